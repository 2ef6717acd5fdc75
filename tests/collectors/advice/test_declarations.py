"""Patches for the ways in which people write kernels. Each project holds many, since they share their rebuilds."""

from collectors.advice.model import Option
from collectors.advice.wording import explanation
from tests.collectors.advice.projects import HUNGRY, bounds, config, patched
from tests.support.command import check

HEADER = """#pragma once
#define BOUNDS(n) __launch_bounds__(n)
#define KERNEL __global__ void
#define SMALL __launch_bounds__(64)
#define THREADS 128
namespace a::b {
__global__ void __launch_bounds__(256) declared(float* x, int n = 0);
__global__ void __launch_bounds__(128) declared(int* x, int n = 0);
}
__global__ void __launch_bounds__(128) inherited(float*);
static __global__ void __launch_bounds__(32) in_header(float* x) { x[0] = 1; }"""
FORMS = (
    '#include "my kernels.cuh"\n'
    + HUNGRY
    + """
// __global__ void plain(double* x) { in a comment }
const char* text = "__global__ void plain(double* x) {";
extern "C" __global__ void plain(double* x) { work(x, x[0]); }
namespace { KERNEL through_macro(double* x) { work(x, x[0]); } }
__global__ void __maxnreg__(128) capped(double* x) { work(x, x[0]); }
namespace a {
namespace b {
__global__ void __launch_bounds__(256) declared(float* y, int n) { y[0] = n; }
__global__ void __launch_bounds__(128) declared(int* y, int n) { y[0] = n; }
}
}
__global__ void inherited(float* x) { x[0] = 2; }
static __global__ void
    __launch_bounds__(
        THREADS,  // per block
        2)
    spread(float* x) { x[0] = 3; }
__global__ void BOUNDS(64) wrapped(float* x) { x[0] = 4; }
__global__ void SMALL named(float* x) { x[0] = 5; }
#define DEFINE(name, value) \\
  __global__ void __launch_bounds__(64) name##_kernel(float* x) { x[0] = value; }
DEFINE(first, 6)
DEFINE(second, 7)

void launch(float* f, double* d, int* i) {
  plain<<<1, 1024>>>(d);
  through_macro<<<1, dim3(32, 32)>>>(d);
  capped<<<1, 1024>>>(d);
  a::b::declared<<<1, 512>>>(f);
  a::b::declared<<<1, 128>>>(i);
  inherited<<<1, 256>>>(f);
  in_header<<<1, 64>>>(f);
  spread<<<1, 256>>>(f);
  wrapped<<<1, 128>>>(f);
  named<<<1, 96>>>(f);
  first_kernel<<<1, 128>>>(f);
  second_kernel<<<1, 64>>>(f);
}
"""
)
MAKEFILE = 'main.o: src/main.cu\n\tnvcc -arch=sm_90 "-Iodd folder" -c src/main.cu\n'


def test_one_patch_fits_each_way_of_declaring_a_kernel(tmp_path, nvcc):
    folder = tmp_path / "no git here"
    header = folder / "odd folder/my kernels.cuh"
    files = {"src/main.cu": FORMS, "Makefile": MAKEFILE, "boundwatch.toml": config("make")}
    for path, text in (
        *((folder / name, it) for name, it in files.items()),
        (header, HEADER.replace("\n", "\r\n")),
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())

    status, errors = patched(folder)

    assert status == 0, errors
    result = check(folder)
    assert {it["rule"] for it in result["findings"]} <= {"spills"}
    assert sorted(it["launch_bound"] for it in result["kernels"] if "declared" in it["name"]) == [128, 512]
    source = (folder / "src/main.cu").read_text()
    assert "    __launch_bounds__(\n        256,  // per block\n        2)\n" in source
    assert "BOUNDS(128) wrapped" in source
    assert "__global__ void inherited(float* x)" in source
    assert b"__launch_bounds__(512) declared(float* x" in header.read_bytes()
    assert b"#define THREADS 128" in header.read_bytes()
    assert header.read_bytes().count(b"\n") == header.read_bytes().count(b"\r\n")


def test_a_register_cap_is_not_explained_as_a_launch_bound():
    assert "most registers" in explanation(False, Option("register-cap", "__maxnreg__(64)"))
    assert "largest block" in explanation(False, Option("bound", "__launch_bounds__(1024)"))


TEMPLATES = (
    HUNGRY
    + """
template <class T> __global__ void by_type(T* x) { work(x, x[0]); }
template <int N, bool WIDE>
__global__ void __launch_bounds__(64) by_value(float* x) { work<float, 8 * N * N * N + WIDE>(x, x[0]); }
template <class Op> __global__ void __launch_bounds__(64) by_late_type(float* x) { x[0] = sizeof(Op); }
struct Late {};

void launch(float* f, double* d, int threads) {
  by_type<<<1, 1024>>>(d);
  by_type<<<1, 128>>>(f);
  by_value<1, true><<<1, 512>>>(f);
  by_value<1, false><<<1, 1024>>>(f);
  by_value<2, true><<<1, threads>>>(f);
  by_late_type<Late><<<1, 256>>>(f);
  by_late_type<Late*><<<1, 32>>>(f);
}
"""
)


def test_each_instantiation_gets_its_own_bound_where_the_source_can_say_so(repo, nvcc):
    repo.commit({"gpu/main.cu": TEMPLATES, "gpu/boundwatch.toml": config()})

    status, errors = patched(repo.path / "gpu")

    assert status == 0, errors
    found = bounds(check(repo.path / "gpu"))
    assert found == {
        "by_type<double>": 1024,
        "by_type<float>": None,
        "by_value<1, true>": 512,
        "by_value<1, false>": 1024,
        "by_value<2, true>": 64,
        "by_late_type<Late>": 256,
        "by_late_type<Late*>": 256,
    }


UNSAFE = """
#define TILE 128
#define KERNEL __global__ __launch_bounds__(64)
__global__ void __launch_bounds__(TILE) tiled(float* x) {
  __shared__ float tile[TILE];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[TILE - 1 - threadIdx.x];
}
KERNEL void fused(float* x) { x[0] = 1; }
__global__ void
#ifdef OTHER
__launch_bounds__(32)
#else
__launch_bounds__(64)
#endif
chosen(float* x) { x[0] = 2; }
#include "made.cuh"
void launch(float* x) {
  tiled<<<1, 256>>>(x);
  fused<<<1, 256>>>(x);
  chosen<<<1, 256>>>(x);
  made<<<1, 256>>>(x);
}
"""


def test_where_no_edit_is_safe_it_says_why_and_prints_no_patch(repo, nvcc):
    made = "__global__ void __launch_bounds__(64) made(float* x) { x[0] = 3; }\n"
    command = "cp made.txt made.cuh && nvcc -arch=sm_90 -c main.cu"
    repo.commit({"main.cu": UNSAFE, "made.txt": made, "boundwatch.toml": config(command)})

    status, errors = patched(repo.path)

    assert (status, repo.git("status", "--porcelain")) == (1, "")
    why = {line.split()[5]: line for line in errors.splitlines() if line.startswith("No patch")}
    assert "Its body uses TILE too" in why["tiled"]
    assert "comes from KERNEL" in why["fused"]
    assert "#if chooses" in why["chosen"]
    assert "generated" in why["made"]
