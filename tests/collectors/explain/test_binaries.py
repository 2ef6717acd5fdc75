"""Machine code of both vendors, against what their own tools print."""

import operator
import os
import re

import msgspec
import pytest

from collectors.binaries.cubin import Cubin
from collectors.binaries.line_table import inlined_frames
from collectors.binaries.scan import scan
from collectors.errors import ToolError
from collectors.explain import excerpts, lines
from collectors.explain.amd import read_code_object
from collectors.explain.amd_operands import registers_of
from collectors.explain.compare import describe
from collectors.explain.files import explain_file
from collectors.explain.flow import find_live_registers, mark_loops
from collectors.explain.instructions import Instruction
from collectors.explain.tools import ensure_nvdisasm
from tests.collectors.explain.commits import FILTERS, line_of
from tests.support import tools

KERNELS = """\
#include "filters.cuh"
#include "../outside.cuh"
__device__ __noinline__ float apart(const float* p, int n) { return relax<30>(p, n); }
__global__ void caller(float* p, int n) {
  p[threadIdx.x] = apart(p + threadIdx.x, n) / secret(p[1]);
}
__global__ void __launch_bounds__(BOUND) crowded(float* p, int n) {
  float table[96];
  for (int k = 0; k < 96; ++k) table[k] = p[k];
  float x = relax<WIDTH>(p + threadIdx.x, n);
  p[threadIdx.x] = x + table[n % 96] + table[threadIdx.x % 96];
}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binaries") / "project"
    folder.mkdir()
    (folder / "../outside.cuh").write_text("__device__ inline float secret(float x) { return x * x + 42; }\n")
    (folder / "filters.cuh").write_text(FILTERS)
    (folder / "kernels.cu").write_text(KERNELS.replace("BOUND)", "1024, 2)").replace("WIDTH", "40"))
    hip = KERNELS.replace("BOUND", "1024").replace("WIDTH", "140")
    (folder / "kernels.hip").write_text(hip)
    return folder


@pytest.fixture(autouse=True)
def _in_the_project(project, monkeypatch):
    monkeypatch.chdir(project)


@pytest.fixture(scope="module")
def cubin(project, nvdisasm):
    tools.run("nvcc", "-arch=sm_86", "-lineinfo", "-cubin", "kernels.cu", "-o", "k.cubin", cwd=project)
    return project / "k.cubin"


@pytest.fixture(scope="module")
def linked(project, nvdisasm):
    (project / "first.cu").write_text(
        '#include "filters.cuh"\n__global__ void first(float* p) { *p = halve(*p); }'
    )
    flags = ["-arch=sm_90", "-lineinfo", "-rdc=true", "-dlink", "-cubin"]
    (project / "rdc.cu").write_text((project / "kernels.cu").read_text())
    tools.run("nvcc", *flags[:3], "-cubin", "first.cu", cwd=project)
    tools.run("nvcc", *flags[:3], "-cubin", "rdc.cu", cwd=project)
    tools.run("nvlink", "-arch=sm_90", "first.cubin", "rdc.cubin", "-o", "linked.cubin", cwd=project)
    return project / "linked.cubin"


@pytest.fixture(scope="module", params=["gfx90a", "gfx1100"])
def code_object(request, project):
    """The code object, and the assembly in which clang marks its spills."""
    arch = request.param
    (project / "hip.h").write_text(
        "#define __global__ __attribute__((global))\n#define __device__ __attribute__((device))\n"
        "#define __launch_bounds__(n) __attribute__((amdgpu_flat_work_group_size(1, n), amdgpu_waves_per_eu(WAVES)))\n"
        "#define threadIdx (Index{__builtin_amdgcn_workitem_id_x()})\nstruct Index { unsigned x; };\n"
    )
    flags = [f"--offload-arch={arch}", "--cuda-device-only", "--no-gpu-bundle-output", "-gline-tables-only"]
    flags += ["-include", "hip.h", f"-DWAVES={4 if arch == 'gfx90a' else 16}", "kernels.hip"]
    tools.program("llvm-objdump-19", "Debian's llvm-19")
    tools.run(*tools.clang19(), *flags, "-c", "-o", f"{arch}.co", cwd=project)
    tools.run(*tools.clang19(), *flags, "-S", "-o", f"{arch}.s", cwd=project)
    return project / f"{arch}.co", (project / f"{arch}.s").read_text()


def explained(path, name):
    return explain_file(path, name, None, lambda line: None).head


@pytest.mark.parametrize("binary", ["cubin", "linked"])
def test_the_line_table_is_read_as_nvdisasm_reads_it(request, nvdisasm, binary):
    path = request.getfixturevalue(binary)
    elf = Cubin(memoryview(path.read_bytes())).elf
    number = next(
        symbol.number for symbol in elf.symbols(elf.of_type(2)[0]) if symbol.name.startswith("_Z7crowded")
    )
    listing = tools.run(nvdisasm, "-c", "-gi", "-fun", number, path)
    printed = {
        int(address, 16): [
            (source, int(line)) for source, line in re.findall(r'File "(.*?)", line (\d+)', comments)
        ]
        for comments, address in re.findall(r"((?:\t//## File.*\n)+)\s+/\*(\w+)\*/", listing)
    }
    frames = inlined_frames(elf, {number})[number]
    assert len(printed) > 10
    assert {address: [frame[:2] for frame in frames[address]] for address in printed} == printed
    names = {re.sub(r"^_Z\d+|I.*", "", frame.function) for stack in frames.values() for frame in stack}
    assert names == {"", "relax", "blend"}


@pytest.mark.parametrize("binary", ["cubin", "linked"])
def test_a_peak_in_a_function_that_is_not_inlined_leads_back_to_its_call(request, binary):
    kernel = explained(request.getfixturevalue(binary), "caller")
    assert kernel.peak[0].source == "filters.cuh"
    assert [place.line for place in kernel.peak[-2:]] == [
        line_of("float apart", KERNELS),
        line_of("= apart", KERNELS),
    ]
    assert 30 <= kernel.peak_registers <= kernel.registers
    assert {line.function for line in kernel.lines} == {"", "apart", "relax", "blend"}
    assert "outside" not in msgspec.json.encode(kernel).decode()
    assert "42;" not in msgspec.json.encode(kernel).decode()


def test_a_local_array_is_no_spill_whether_or_not_the_cubin_marks_its_spills(linked, monkeypatch):
    marked = explained(linked, "crowded")
    assert sum(line.spill_bytes for line in marked.lines) == marked.spill_bytes > 0
    monkeypatch.setattr("collectors.explain.nvidia._spill_marks", lambda *_: set())
    assert explained(linked, "crowded").lines == marked.lines


def test_a_large_kernel_is_cut_to_the_limits_and_says_so(linked, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINES", 3)
    monkeypatch.setattr(excerpts, "MAX_EXCERPT_LINES", 8)
    kernel = explained(linked, "crowded")
    assert (len(kernel.lines), sum(len(excerpt.text) for excerpt in kernel.excerpts)) == (3, 8)
    assert set(kernel.peak) <= {line.place for line in kernel.lines}
    assert sum(line.spill_bytes for line in kernel.lines) + kernel.unplaced_spill_bytes == kernel.spill_bytes
    assert not kernel.has_all_source


def test_a_kernel_outside_the_checkout_has_figures_but_no_text(cubin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kernel = explained(cubin, "crowded")
    assert kernel.lines
    assert (kernel.excerpts, kernel.has_all_source) == ([], False)


def test_a_binary_with_no_line_table_has_a_peak_and_says_how_to_get_lines(nvdisasm, tmp_path):
    path = tools.compiled(tmp_path, "__global__ void k(int* p) { *p += 1; }", "k.cubin", "nvcc", "-cubin")
    kernel = explained(path, "k")
    assert (kernel.lines, kernel.peak) == ([], ())
    assert kernel.peak_registers >= 2
    assert "-lineinfo" in kernel.notes[0]


def test_a_cubin_of_cuda_12_asks_for_its_own_nvdisasm(nvdisasm, tmp_path):
    source, old = "__global__ void k(int* p) { *p += 1; }", tools.cuda12() / "nvcc"
    if "release 12" in tools.run(nvdisasm, "--version"):
        pytest.skip("needs the nvdisasm of CUDA 13")
    with pytest.raises(ToolError, match=r"from CUDA 12\.\d+, and needs that toolkit's nvdisasm"):
        explained(tools.compiled(tmp_path, source, "k.cubin", old, "-cubin", "-arch=sm_80"), "k")


def test_amd_spills_are_those_that_clang_marks_and_not_the_local_array(code_object):
    path, assembly = code_object
    kernel = explained(path, "crowded")
    body = assembly[assembly.index("_Z7crowdedPfi:") :]
    commented = ["Folded" in line for line in re.findall(r"(?:buffer|scratch)_store_.*", body)]
    figures = [copy for copy in scan([path]).kernels() if copy.name == "crowded"]
    code = read_code_object(path, figures, os.environ)[0].functions["_Z7crowdedPfi"]
    marked = [step.is_spill for step in code if step.access and step.access.is_store]
    assert sum(line.spill_bytes for line in kernel.lines) == kernel.spill_bytes > 0
    assert marked.count(False) >= 24
    # On gfx1100, clang leaves a few spills without its comment.
    assert marked == commented if kernel.arch == "gfx90a" else all(map(operator.ge, marked, commented))
    assert any(line.spills_in_loop for line in kernel.lines if line.source == "filters.cuh")
    assert kernel.registers - 16 <= kernel.peak_registers <= kernel.registers


def test_amd_lines_are_followed_through_calls_and_inlined_functions(code_object):
    kernel = explained(code_object[0], "caller")
    assert {line.function for line in kernel.lines} == {"", "apart", "relax", "blend"}
    assert (kernel.peak[0].source, kernel.peak[-1].line) == ("filters.cuh", line_of("= apart", KERNELS))
    assert 30 <= kernel.peak_registers <= kernel.registers


@pytest.mark.parametrize(
    ("text", "reads", "writes"),
    [
        ("v_add_f32_e32 v1, v2, v3", {2, 3}, {1}),
        ("v_fmac_f32_e32 v1, v2, v3", {1, 2, 3}, {1}),
        ("global_load_dwordx4 v[4:7], v[0:1], off offset:16", {0, 1}, {4, 5, 6, 7}),
        ("global_store_dword v[0:1], v2, off", {0, 1, 2}, set()),
        ("global_atomic_add v[0:1], v2, off", {0, 1, 2}, set()),
        ("global_atomic_add v3, v[0:1], v2, off glc", {0, 1, 2}, {3}),
        ("ds_write_b32 v0, v1", {0, 1}, set()),
        ("ds_add_rtn_u32 v2, v0, v1", {0, 1}, {2}),
        ("v_cmp_lt_i32_e32 vcc, v1, v2", {1, 2}, set()),
        ("v_cmpx_lt_i32_e32 v1, v2", {1, 2}, set()),
        ("v_dual_mov_b32 v0, v4 :: v_dual_fmac_f32 v1, v2, v3", {1, 2, 3, 4}, {0, 1}),
    ],
)
def test_which_registers_an_amd_instruction_reads_and_writes(text, reads, writes):
    assert registers_of(*text.split(" ", 1)) == tuple(
        sum(1 << n for n in numbers) for numbers in (reads, writes)
    )


def test_a_value_that_a_loop_reads_is_live_all_round_it_and_a_jump_back_is_not_always_a_loop():
    value, other = 1 << 8, 1 << 9
    code = [
        Instruction(0, writes=value, successors=(5,)),
        Instruction(1, reads=value, writes=other, successors=(2,)),
        Instruction(2, reads=other, successors=(3,)),
        Instruction(3, successors=(1, 4)),
        Instruction(4),
        Instruction(5, successors=(1,)),
    ]
    find_live_registers(code)
    mark_loops(code)
    assert [step.live for step in code] == [value, value | other, value | other, value, 0, value]
    assert [step.address for step in code if step.in_loop] == [1, 2, 3]


def test_without_a_base_the_sentence_names_the_innermost_line_that_holds_most(linked):
    kernel = explained(linked, "caller")
    assert re.search(r"; filters\.cuh:\d+ writes \d\d of those registers\.$", describe(kernel))


def test_nvdisasm_that_cannot_be_fetched_is_an_error_that_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr("collectors.explain.tools.find_cuda_tool", lambda *_: None)
    (tmp_path / "cache").write_text("a file, where a folder is needed")
    with pytest.raises(ToolError, match=r"There is no nvdisasm.*boundwatch toolkit"):
        ensure_nvdisasm({"XDG_CACHE_HOME": str(tmp_path / "cache")})
