import csv

import pytest

from collectors.errors import ConfigError
from collectors.facts.launch import UNKNOWN, Launch
from collectors.hardware.devices import GIB, find_device, products, source_of
from collectors.hardware.loading import chosen_image
from collectors.report import Toolchain
from collectors.rules.findings import NotChecked
from collectors.rules.launch import judge_launch
from tests.support.figures import amd_kernel, found, kernel, report, verdict
from tests.support.tools import DATA


@pytest.mark.parametrize(
    ("typed", "name", "arch"),
    [
        ("H100", "h100", "sm_90"),
        ("NVIDIA H100 80GB HBM3", "h100", "sm_90"),
        ("NVIDIA A100-SXM4-80GB", "a100", "sm_80"),
        ("NVIDIA A100-PCIE-40GB", "a100-40gb", "sm_80"),
        ("NVIDIA A100 80GB PCIe", "a100", "sm_80"),
        ("NVIDIA H800 PCIe", "h800-pcie", "sm_90"),
        ("NVIDIA H200 NVL", "h200-nvl", "sm_90"),
        ("NVIDIA GH200 480GB", "gh200-96gb", "sm_90"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "rtx-pro-6000", "sm_120"),
        ("Tesla V100-SXM2-16GB", "v100-16gb", "sm_70"),
        ("NVIDIA RTX 6000 Ada Generation", "rtx-6000-ada", "sm_89"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "rtx-4070-ti-super", "sm_89"),
        ("AMD Radeon AI PRO R9700", "r9700", "gfx1201"),
        ("RTX 4090", "rtx-4090", "sm_89"),
        ("GeForce rtx4090", "rtx-4090", "sm_89"),
        ("jetson-tx1", "jetson-tx1", "sm_53"),
        ("AMD Instinct MI300X", "mi300x", "gfx942"),
        ("Radeon VII", "radeon-vii", "gfx906"),
        ("8.6", "sm_86", "sm_86"),
        ("SM86", "sm_86", "sm_86"),
        ("12.0", "sm_120", "sm_120"),
        ("sm_90a", "sm_90a", "sm_90"),
        ("GFX90A", "gfx90a", "gfx90a"),
        ("gfx942:xnack-", "gfx942:xnack-", "gfx942"),
    ],
)
def test_devices_are_found_by_the_names_that_people_type(typed, name, arch):
    device = find_device(typed)
    assert (device.name, device.arch) == (name, arch)


def test_h100_is_the_sxm_part():
    assert (find_device("h100").sm_count, find_device("h100").memory_bytes) == (132, 80 * GIB)


@pytest.mark.parametrize(
    "name", ["NVIDIA GeForce RTX 4090 Laptop GPU", "NVIDIA A100-SXM4-80GB MIG 1g.10gb", "GTX 1060 3GB"]
)
def test_a_part_with_other_figures_is_not_taken_for_its_namesake(name):
    with pytest.raises(ConfigError, match="unknown device"):
        find_device(name)


@pytest.mark.parametrize(
    "name",
    [
        "H800",
        "A800",
        "L20",
        "B300",
        "A2",
        "A16",
        "RTX 3050",
        "RTX 5060",
        "MI308X",
        "gfx1154",
        "gfx1172",
        "gfx1251",
    ],
)
def test_parts_that_bug_reports_name_are_known(name):
    assert find_device(name).limits.max_threads == 1024


def test_a_b200_has_the_memory_that_cards_report():
    assert find_device("NVIDIA B200").memory_bytes == 179 * GIB


@pytest.mark.parametrize(
    ("registers", "lds", "threads", "waves"),
    [
        (64, 0, 32, 16),
        (65, 0, 32, 12),
        (129, 0, 32, 7),
        (256, 0, 32, 4),
        (8, 0, 64, 8),
        (8, 0, 96, 12),
        (8, 65536, 256, 10),
        (8, 100000, 256, 6),
        (8, 327680, 256, 2),
    ],
)
def test_gfx1250_has_the_occupancy_that_llvm_22_gives(registers, lds, threads, waves):
    built = amd_kernel(arch="gfx1250", registers=registers, shared_bytes=lds, wavefront=32, cu_mode=True)
    assert find_device("gfx1250").limits.waves_per_simd(built, threads) == waves


def test_every_product_has_a_source():
    assert [device.name for device in products() if not source_of(device)] == []


@pytest.mark.parametrize(("cuda", "expected"), [("13.1.80", [("no-image", "fail")]), ("13.2.51", [])])
def test_orin_runs_desktop_code_from_cuda_13_2_on(cuda, expected):
    built = report(kernel(arch="sm_80"), toolchain=Toolchain((f"CUDA {cuda}",)))
    assert found(verdict(built, devices=["jetson-agx-orin"])) == expected


def test_spirv_stands_in_for_any_amd_gpu_and_is_not_checked():
    built = report(amd_kernel())
    built.modules[0].images.append("ir_amdgcnspirv")
    assert found(verdict(built, devices=["mi300x"])) == [("not-checked", "warn")]


@pytest.mark.parametrize(
    ("device", "launch", "rule"),
    [
        ("rtx-5090", Launch(cluster=(16, 1, 1), non_portable_cluster=True), "cluster"),
        ("mi300x", Launch(grid=(1, 70000, 1)), "grid-shape"),
    ],
)
def test_what_is_only_assumed_is_not_passed(device, launch, rule):
    assert isinstance(judge_launch(kernel(), launch, find_device(device))[rule], NotChecked)


def test_an_unknown_device_gets_the_nearest_name():
    with pytest.raises(ConfigError, match='Did you mean "rtx-4090"'):
        find_device("rtx-4091")


def test_the_catalogue_has_each_compute_capability_with_its_published_limits():
    with (DATA / "nvidia-limits.csv").open() as file:
        for row in csv.DictReader(file):
            limits = find_device(row["cc"]).limits
            assert (limits.registers_per_block, limits.shared_per_block, limits.max_blocks_per_sm) == tuple(
                int(row[it]) for it in ("regs_per_block", "shared_per_block_optin", "max_blocks_per_sm")
            )


def test_the_stack_that_passes_on_a_bare_architecture_fits_every_product():
    deep = kernel(stack_bytes=64 * 1024)
    assert judge_launch(deep, UNKNOWN, find_device("sm_90")) == {}
    assert [device.name for device in products() if judge_launch(deep, UNKNOWN, device)] == []


@pytest.mark.parametrize(
    ("device", "images", "chosen"),
    [
        ("rtx-4090", "sm_80 sm_86 sm_90 compute_80", "sm_86"),
        ("a100", "sm_86 compute_86", None),
        ("h100", "sm_80 compute_70 compute_80", "compute_80"),
        ("h100", "sm_90 sm_90a", "sm_90a"),
        ("b200", "sm_90a compute_90a", None),
        ("gb300", "sm_100a", None),
        ("gb300", "sm_100f sm_100a", "sm_100f"),
        ("gb10", "compute_120f", "compute_120f"),
        ("rtx-5090", "sm_100f compute_100f", None),
        ("jetson-agx-orin", "sm_80 sm_86", None),
        ("jetson-agx-orin", "sm_80 compute_80", "compute_80"),
        ("rtx-4090", "sm_87", None),
        ("jetson-thor", "sm_101", "sm_101"),
        ("mi250x", "gfx90a:xnack+ gfx90a:xnack-", "gfx90a:xnack-"),
        ("gfx90a:xnack+", "gfx90a:xnack-", None),
        ("gfx90a:xnack+", "gfx90a", "gfx90a"),
        ("rx-6700-xt", "gfx1030", None),
        ("rx-6700-xt", "gfx1030 gfx10-3-generic", "gfx10-3-generic"),
        ("mi300x", "sm_90 compute_90", None),
    ],
)
def test_a_device_is_judged_by_the_image_that_its_driver_would_load(device, images, chosen):
    assert chosen_image(images.split(), find_device(device)) == chosen
