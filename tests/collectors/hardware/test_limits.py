"""Our arithmetic beside the vendors' own."""

import csv
import random
import re
import subprocess
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.binaries.scan import scan
from collectors.builds.toolkit import toolkit_folder
from collectors.hardware.amd import AmdLimits
from collectors.hardware.devices import architectures, find_device
from collectors.predict import predict
from tests.support import tools
from tests.support.figures import kernel

LIMITS = (
    "regs_per_block",
    "max_threads_per_sm",
    "shared_per_sm",
    "shared_per_block_optin",
    "reserved_shared_per_block",
)


def test_nvidia_occupancy_agrees_with_cuda_occupancy_h(tmp_path, nvcc):
    newest = toolkit_folder() / "nvidia/cu13/include"
    tools.need(newest.exists(), "the cuda_occupancy.h of CUDA 13.5 (`boundwatch toolkit --force`)")
    tools.run("g++", "-O1", f"-I{newest}", Path(__file__).with_name("occupancy.cpp"), "-o", tmp_path / "ask")
    chance, lines, ours = random.Random(1), [], []
    with (tools.DATA / "nvidia-limits.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        for _ in range(2000):
            registers, threads = chance.randint(1, chance.choice([64, 255])), chance.randint(1, 1024)
            threads = chance.choice([threads, max(threads // 32, 1) * 32, chance.randint(1, 64)])
            static = chance.choice([0, chance.randint(0, 4096), chance.randint(0, 49152)])
            dynamic = chance.choice([0, 0, chance.randint(0, int(row["shared_per_block_optin"]) + 2000)])
            question = {
                "registers": registers,
                "shared_bytes": static,
                "block": threads,
                "dynamic_shared": dynamic,
            }
            answer, _ = predict({"device": row["cc"], "opt_in": True, **question}, "test")
            ours.append((row["cc"], question, answer.blocks_per_sm))
            assert answer.launches == (answer.blocks_per_sm > 0)
            lines.append(
                " ".join([*row["cc"].split("."), *(row[it] for it in LIMITS), *map(str, question.values())])
            )

    output = subprocess.run(
        [tmp_path / "ask"], input="\n".join(lines), capture_output=True, text=True, check=True
    )

    theirs = map(int, output.stdout.split())
    assert [(*mine, other) for mine, other in zip(ours, theirs, strict=True) if mine[2] != other][:5] == []


def test_amd_occupancy_agrees_with_clang_for_every_target_that_it_knows(tmp_path):
    clang, chance, source = tools.clang19(), random.Random(2), []
    for number in range(24):
        bound, lds = (
            chance.choice([64, 128, 192, 256, 512, 1024]),
            chance.choice([0, 0, chance.randint(1, 16000)]),
        )
        vgpr, sgpr = chance.randint(4, 60 if bound > 256 else 250), chance.randint(10, 90)
        shared = f"__attribute__((shared)) volatile float s[{lds}]; s[*p] = 1;" if lds else ""
        source.append(
            f'extern "C" __attribute__((global, amdgpu_flat_work_group_size({bound}, {bound}))) void k{number}(int* p) '
            f'{{ {shared} asm volatile("" ::: "v{vgpr}", "s{sgpr}"); }}'
        )
    (tmp_path / "k.hip").write_text("\n".join(source))
    targets = [it for it, limits in architectures().items() if isinstance(limits, AmdLimits)]
    listed = subprocess.run(
        [clang[0], "--target=amdgcn-amd-amdhsa", "-nogpulib", "--print-supported-cpus"],
        capture_output=True,
        text=True,
    )
    modes = [(it, []) for it in targets if it in (listed.stdout + listed.stderr).split()]
    assert len(modes) > 20
    modes += [
        (it, [flag]) for it in ("gfx1010", "gfx1030", "gfx1100") for flag in ("-mcumode", "-mwavefrontsize64")
    ]
    for target, flags in modes:
        options = [f"--offload-arch={target}", "--cuda-device-only", "-Rpass-analysis=kernel-resource-usage"]
        remarks = tools.run(*clang, *options, *flags, "k.hip", "-o", "k.co", cwd=tmp_path)
        theirs = dict(re.findall(r"Function Name: (\w+).*?Occupancy \[waves/SIMD\]: (\d+)", remarks, re.S))
        limits = find_device(target).limits
        ours = {
            it.name: str(limits.waves_per_simd(it, it.launch_bound))
            for it in scan([tmp_path / "k.co"]).kernels()
        }
        assert len(ours) == 24
        assert ours == theirs, (target, flags)


@settings(derandomize=True, max_examples=400, database=None, deadline=None)
@given(st.sampled_from(sorted(architectures())), st.integers(1, 1024))
def test_the_registers_that_would_fit_do_fit_and_one_more_does_not(arch, threads):
    limits = find_device(arch).limits
    most = limits.max_registers(kernel(), threads)
    assert limits.max_block(kernel(registers=most)) >= threads > limits.max_block(kernel(registers=most + 1))
