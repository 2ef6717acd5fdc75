"""A build that a compiler stops at a limit is a failure with both numbers, and no mere broken build."""

import shlex

import pytest

from collectors.builds.diagnostics import fill_in_spills
from tests.support import tools
from tests.support.command import check, rules
from tests.support.figures import kernel

SHARED = """template <int N> __global__ void k(float* p) { __shared__ volatile float s[N]; s[(int)*p] = 1; *p = s[7]; }
template __global__ void k<20000>(float*);
"""
STACK = "__global__ void k(float* p) { volatile float a[200000]; a[(int)p[2]] = 1; *p = a[(int)p[1]]; }"
PARAMETERS = "struct B { float a[10000]; }; __global__ void k(B b, float* p) { *p = b.a[3]; }"
CONSTANT = "__constant__ float c[20000]; __global__ void k(float* p) { *p = c[threadIdx.x]; }"
WITHOUT_HEADERS = "#define __global__ __attribute__((global))\n#define __shared__ __attribute__((shared))\n"


def checked(repo, command, source):
    repo.write({"k.cu": source, "boundwatch.toml": f'[[build]]\ncommand = "{command}"'})
    return check(repo.path)


def assert_limit(result, name, used, limit, device=None):
    assert (result["status"], result["errors"]) == ("fail", [])
    (finding,) = result["findings"]
    assert (finding["rule"], finding["evidence"]) == ("compile-limit", "compiler")
    assert (finding["kernel"], finding["device"]) == (name, device)
    assert used in finding["message"]
    assert limit in finding["message"]


@pytest.mark.parametrize(
    ("flags", "source", "expected"),
    [
        ("-cubin", SHARED, ("k<20000>", "80,000", "49,152")),
        ("-rdc=true", SHARED + "int main() { k<20000><<<1, 1>>>(0); }", ("k<20000>", "80,000", "49,152")),
        ("-cubin", PARAMETERS, ("k", "40,008", "32,764")),
        ("-cubin", CONSTANT, (None, "80,000", "65,536")),
    ],
)
def test_nvcc_stops_at_a_limit(repo, nvcc, flags, source, expected):
    assert_limit(checked(repo, f"nvcc -arch=sm_90 {flags} k.cu", source), *expected)


@pytest.mark.parametrize(
    ("source", "expected"), [(SHARED, ("k<20000>", "80,000", "65,536")), (STACK, ("k", "800,0", "131,056"))]
)
@pytest.mark.parametrize("compiler", ["hipcc", "clang 19"])
def test_clang_stops_at_a_limit(repo, hipcc, compiler, source, expected):
    command = "HIP_PLATFORM=amd hipcc -O3 -x hip" if compiler == "hipcc" else shlex.join(tools.clang19())
    result = checked(
        repo, f"{command} --offload-arch=gfx90a --cuda-device-only -c k.cu", WITHOUT_HEADERS + source
    )
    assert_limit(result, *expected, "gfx90a")


def test_a_link_error_names_the_callee_and_both_counts(repo, nvcc):
    repo.commit_case("link-regcount", "bad")
    (finding,) = check(repo.path)["findings"]
    assert finding["message"].startswith(
        f"It is capped at 64 registers, but calls smooth_field, which needs {finding['value']}."
    )


@pytest.mark.parametrize(
    ("arch", "bounds"), [("sm_86", "1024, 4"), ("sm_86", "32, 64"), ("sm_86", "2048"), ("sm_90", "2048")]
)
def test_a_bound_that_ptxas_cannot_honour_warns(repo, nvcc, arch, bounds):
    result = checked(
        repo,
        f"nvcc -arch={arch} -cubin k.cu",
        f"__global__ void __launch_bounds__({bounds}) k(int* p) {{ *p = 1; }}",
    )
    assert (result["status"], rules(result), result["findings"][0]["kernel"]) == (
        "warn",
        ["bound-ignored"],
        "k",
    )


def test_waves_that_clang_cannot_reach_warn(repo):
    source = "__attribute__((global, amdgpu_waves_per_eu(40))) void k(int* p) { *p = 1; }"
    result = checked(
        repo, f"{shlex.join(tools.clang19())} --offload-arch=gfx90a --cuda-device-only k.cu -o k.co", source
    )
    assert rules(result) == ["bound-ignored"]
    assert "40 waves per SIMD" in result["findings"][0]["message"]


def test_a_limit_that_only_a_configure_test_hits_fails_nothing(repo, nvcc):
    repo.write({"test.in": SHARED})
    command = "nvcc -arch=sm_90 -cubin -x cu test.in; nvcc -arch=sm_90 -cubin k.cu"
    assert checked(repo, command, "__global__ void fine() {}")["status"] == "pass"


def test_a_limit_that_the_build_hides_in_a_file_of_the_project_warns(repo, nvcc):
    repo.write({"fine.cu": "__global__ void fine() {}"})
    result = checked(repo, "nvcc -arch=sm_90 -cubin k.cu; nvcc -arch=sm_90 -cubin fine.cu", SHARED)
    assert result["status"] == "warn" and "k.cu" in result["findings"][0]["message"]


def test_spills_that_an_old_cubin_does_not_mark_come_from_the_log():
    old, other = (kernel(symbol="_Z1kv", arch=arch, spill_store_bytes=None) for arch in ("sm_80", "sm_70"))
    lines = [
        "ptxas info    : Compiling entry function '_Z1kv' for 'sm_80'",
        "ptxas info    : Function properties for _Z1kv",
        "    128 bytes stack frame, 212 bytes spill stores, 216 bytes spill loads",
        "ptxas info    : Function properties for _Z6calleev",
        "    8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads",
    ]
    fill_in_spills([old, other], lines)
    assert (old.spill_store_bytes, old.spill_load_bytes, other.spill_store_bytes) == (212, 216, None)
