import hashlib
import json
import re
import shutil
import struct
import zipfile

import pytest

from benchmarks import agreement
from collectors.binaries import nv_info
from collectors.binaries.cubin import Cubin
from collectors.binaries.sass import exit_instruction
from collectors.binaries.scan import scan
from tests.collectors.binaries.conftest import CUDA
from tests.support import tools
from tests.support.command import boundwatch
from tests.support.figures import kernel

SPILLING = (tools.DATA / "cases/spill-regression/bad/main.cu").read_text()
EXPECTED = {"tiled<100>": (400, 0, 128), "deep": (0, 200, None)}
THREE_ARCHS = " ".join(f"-gencode arch=compute_{sm},code=sm_{sm}" for sm in ("80", "90a", "120f"))


def kernels_in(path):
    found = scan([path])
    assert found.problems == []
    return found.kernels()


def figures(path):
    return {it.name: (it.shared_bytes, it.stack_bytes, it.launch_bound) for it in kernels_in(path)}


@pytest.mark.parametrize(
    ("output", "flags"),
    [
        ("k.cubin", "-arch=sm_90 -cubin"),
        ("k.cubin", "-arch=sm_75 -cubin"),
        ("k.fatbin", f"{THREE_ARCHS} -fatbin"),
        ("k.fatbin", "-arch=sm_90 -fatbin -Xfatbin -compress-all --compress-mode=speed"),
        ("k.fatbin", "-arch=sm_90 -fatbin -Xfatbin -compress-all --compress-mode=size"),
        ("k.o", "-arch=sm_90 -c"),
        ("libk.a", "-arch=sm_90 -lib"),
        ("libk.so", "-arch=sm_90 -shared -Xcompiler -fPIC"),
        ("app", THREE_ARCHS),
    ],
)
def test_every_kind_of_file_gives_the_figures_in_the_source(cuda, output, flags):
    assert figures(cuda(output, flags)) == EXPECTED


def test_each_compiled_copy_is_listed_with_its_suffix(cuda):
    copies = [it.arch for it in kernels_in(cuda("app", THREE_ARCHS)) if it.name == "deep"]
    assert sorted(copies) == ["sm_120f", "sm_80", "sm_90a"]
    assert {it.arch for it in kernels_in(cuda("k.cubin", "-arch=sm_90a -cubin"))} == {"sm_90a"}


def test_it_agrees_with_cuobjdump(cuda):
    cuobjdump = tools.need(agreement.find_cuobjdump(), "cuobjdump (`boundwatch toolkit --force`)")
    app = cuda("app", THREE_ARCHS)
    theirs = agreement.cuobjdumps(app, cuobjdump)
    assert theirs.total() == 6
    assert agreement.ours(app)[0] == theirs


@pytest.mark.parametrize("arch", ["sm_52", "sm_70", "sm_80", "sm_90", "sm_120"])
def test_registers_and_spills_are_those_that_ptxas_prints(tmp_path, nvcc, arch):
    compiler = tools.cuda12() / "nvcc" if arch in ("sm_52", "sm_70") else nvcc
    (tmp_path / "k.cu").write_text(SPILLING)
    said = tools.run(compiler, f"-arch={arch}", "-cubin", "-Xptxas=-v", "k.cu", cwd=tmp_path)
    numbers = re.search(
        r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes.*Used (\d+) reg", said, re.S
    )
    (it,) = kernels_in(tmp_path / "k.cubin")
    assert (it.stack_bytes, it.spill_store_bytes, it.spill_load_bytes, it.registers) == tuple(
        map(int, numbers.groups())
    )
    assert it.spill_store_bytes > 0


def test_a_program_gives_its_figures_after_the_device_link(tmp_path, nvcc):
    source = (tools.DATA / "cases/regs-hidden-by-rdc/bad/main.cu").read_text()
    (linked,) = kernels_in(tools.compiled(tmp_path, source, "app", nvcc, "-arch=sm_90", "-rdc=true"))
    (unlinked,) = kernels_in(tools.compiled(tmp_path, source, "k.o", nvcc, "-arch=sm_90", "-dc"))
    assert (linked.linked, unlinked.linked) == (True, False)
    assert unlinked.registers < 64 < linked.registers


def test_line_information_gives_each_kernels_place(cuda):
    places = {
        it.name: (it.source.rpartition("/")[2], it.line)
        for it in kernels_in(cuda("k.cubin", "-arch=sm_90 -cubin -lineinfo"))
    }
    assert places == {"tiled<100>": ("kernels.cu", 2), "deep": ("kernels.cu", 9)}


def test_a_kernel_that_begins_with_an_inlined_call_is_placed_in_its_own_file(tmp_path, nvcc):
    source = """__global__ void early(const float* x, float* y, int n) {
      cudaTriggerProgrammaticLaunchCompletion();
      float sum = 0;
      for (int i = threadIdx.x; i < n; i += 32) sum += x[i];
      for (int i = threadIdx.x; i < n; i += 32) y[i] = x[i] * sum;
    }"""
    (kernel,) = kernels_in(tools.compiled(tmp_path, source, "k.o", nvcc, "-arch=sm_90", "-lineinfo", "-c"))
    assert kernel.source.endswith(".cu") and 1 <= kernel.line <= 6


def test_a_wheel_is_read_down_to_the_objects_of_an_archive_in_it(cuda, tmp_path):
    with zipfile.ZipFile(tmp_path / "k.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("k/__init__.py", "")
        wheel.write(cuda("libk.a", "-arch=sm_90 -lib"), "k/libk.a")
    assert figures(tmp_path / "k.whl") == EXPECTED
    assert kernels_in(tmp_path / "k.whl")[0].artifact.endswith("k.whl/k/libk.a")


def test_the_caches_of_cupy_and_triton_are_read(cuda, tmp_path):
    cubin = cuda("k.cubin", "-arch=sm_90 -cubin").read_bytes()
    (tmp_path / "cupy").mkdir()
    (tmp_path / "cupy/0a1b.cubin").write_bytes(hashlib.sha1(cubin).hexdigest().encode() + cubin)
    (tmp_path / "triton/ABC").mkdir(parents=True)
    (tmp_path / "triton/ABC/k.cubin").write_bytes(cubin)
    (tmp_path / "triton/ABC/k.json").write_text("{}")
    shutil.copy(cuda("k.ptx", "-arch=sm_80 -ptx"), tmp_path / "triton/ABC")
    for cache in ("cupy", "triton"):
        listed = json.loads(boundwatch("scan", tmp_path / cache, "--json").stdout)["kernels"]
        assert sorted(it["name"] for it in listed) == sorted(EXPECTED)


def test_ptx_alone_gives_estimates(cuda):
    listed = json.loads(boundwatch("scan", cuda("k.ptx", "-arch=sm_80 -ptx"), "--json").stdout)["kernels"]
    assert {
        it["name"]: (it["shared_bytes"], it["stack_bytes"], it["launch_bound"]) for it in listed
    } == EXPECTED
    assert {(it["arch"], it["from_ptx"]) for it in listed} == {("sm_80", "compute_80")}


def test_a_file_shared_among_processes_reads_the_same(cuda, tmp_path, monkeypatch):
    (tmp_path / "many.fatbin").write_bytes(cuda("k.fatbin", f"{THREE_ARCHS} -fatbin").read_bytes() * 9)
    alone = kernels_in(tmp_path / "many.fatbin")
    monkeypatch.setattr(
        "collectors.binaries.parallel._shares", lambda weights: [[4, 0], [8, 1, 2], [3, 5, 6, 7]]
    )
    assert kernels_in(tmp_path / "many.fatbin") == alone
    assert len(alone) == 54


def test_a_value_that_looks_like_a_record_is_not_taken_for_one():
    bound, cap = struct.pack("<4I", 0xC0504, 128, 1, 1), struct.pack("<I", 0x401B03)
    decoy = struct.pack("<5I", 0x101C04, 0xC0504, 7, 7, 7)
    it = kernel()
    nv_info.apply_attributes(memoryview(bound + decoy + cap), it)
    assert (it.launch_bound, it.register_cap) == (128, 64)


@pytest.mark.parametrize("sm", [53, 61, 70, 86, 90, 120])
def test_a_skipped_body_begins_with_the_exit_of_an_empty_kernel(tmp_path, nvcc, sm):
    command = [tools.cuda12() / "nvcc" if sm <= 70 else nvcc, f"-arch=sm_{sm}", "-cubin"]
    empty = tools.compiled(tmp_path, "__global__ void k() {}", "empty.cubin", *command).read_bytes()
    assert exit_instruction(sm)[8:] in empty
    original = Cubin(memoryview(tools.compiled(tmp_path, CUDA, "k.cubin", *command).read_bytes()))
    skipped = Cubin(memoryview(original.with_bodies_skipped()))
    assert skipped.kernels(original.arch) == original.kernels(original.arch)
    assert skipped.elf.data != original.elf.data
