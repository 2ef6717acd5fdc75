"""Which kernel a site belongs to, where it is, and what comes of it."""

import json
import tempfile

import pytest

from collectors.binaries.scan import scan
from collectors.commands.check import guarded
from collectors.launches.host_code.dumps import temporary_dumps
from collectors.output.json import as_json
from tests.support import tools
from tests.support.command import check, rules

BOUNDED = "__global__ void __launch_bounds__(256) k(float* p) { *p = 1; }\n"
QUERY = "int major() { cudaDeviceProp it; cudaGetDeviceProperties(&it, 0); return it.major; }\n"


def checked(repo, files, command="nvcc -arch=sm_90 -c main.cu", rest=""):
    repo.write({**files, "boundwatch.toml": f"[[build]]\ncommand = '{command}'\n{rest}"})
    result = check(repo.path)
    assert not result["errors"], result["builds"][0]["log"]
    return result


def launches(result):
    return {it["key"]: it["launches"] for it in result["builds"][0]["standings"]}


def severities(result):
    return [(it["rule"], it["severity"]) for it in result["findings"]]


def test_a_finding_points_at_the_kernel_the_wrapper_and_its_caller_in_another_file(repo, nvcc):
    files = {
        "src/my kernels.cu": BOUNDED + "\nvoid launch(int threads) {\n  k<<<1, threads>>>(nullptr);\n}",
        "src/main.cu": "void launch(int);\nint main() {\n  launch(128);\n  launch(512);\n}",
    }
    result = checked(
        repo, files, 'mkdir out && cd out && nvcc -arch=sm_90 ../src/main.cu "../src/my kernels.cu"'
    )
    (finding,) = result["findings"]
    assert (finding["rule"], finding["source"], finding["line"]) == ("launch-bound", "src/my kernels.cu", 1)
    assert [tuple(it.values()) for it in finding["launch_sites"]] == [
        ("src/my kernels.cu", 4),
        ("src/main.cu", 4),
    ]
    assert result["builds"][0]["coverage"]["by_source"] == {"host code": 1}


def test_a_stale_launch_table_hides_nothing(repo, nvcc):
    files = {"main.cu": BOUNDED + "void f() { k<<<1, 512>>>(0); }"}
    assert rules(checked(repo, files, rest='[[launch]]\nkernel = "k"\nblock = 256')) == ["launch-bound"]


def test_a_kernel_with_one_site_unknown_is_not_shown_as_launching(repo, nvcc):
    result = checked(repo, {"main.cu": BOUNDED + "void f(int n) { k<<<1, 64>>>(0);\nk<<<1, n>>>(0); }"})
    assert result["builds"][0]["standings"][0]["result"] == "partly known"


def test_a_guarded_site_warns_and_names_its_guard_whatever_the_severity(repo, nvcc):
    files = {"main.cu": BOUNDED + "int level();\nvoid f() { if (level() > 9) k<<<1, 512>>>(0); }"}
    result = checked(repo, files, rest='[severity]\nlaunch-bound = "fail"')
    assert severities(result) == [("launch-bound", "warn")]
    assert "depends on level(), whose code was not read" in result["findings"][0]["message"]


@pytest.mark.parametrize(("condition", "fails"), [("major() > 9", False), ("major() > 8", True)])
def test_a_guard_may_lie_in_a_file_that_nvcc_never_sees(repo, nvcc, condition, fails):
    main = "#include <cuda_runtime.h>\n" + QUERY
    files = {
        "k.cu": BOUNDED + "void launch(int threads) { k<<<1, threads>>>(0); }",
        "main.cpp": main + f"void launch(int);\nint main() {{ if ({condition}) launch(512); }}",
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(p CXX CUDA)\n"
        "add_executable(app main.cpp k.cu)\n"
        "target_include_directories(app PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})",
    }
    tools.program("cmake", "cmake")
    result = checked(repo, files, "cmake -B out -DCMAKE_CUDA_ARCHITECTURES=90 && cmake --build out")
    assert severities(result) == [("launch-bound", "fail")] * fails


@pytest.mark.parametrize(("compiler", "expected"), [("g++", []), ("env -u COMPILER_PATH g++", ["warn"])])
def test_the_query_and_the_choice_may_each_lie_in_such_a_file_read_or_not(repo, nvcc, compiler, expected):
    files = {
        "k.cu": BOUNDED + "void launch() { k<<<1, 512>>>(0); }",
        "device.cpp": 'extern "C" int cudaDeviceGetAttribute(int*, int, int);\n'
        "int level() { int it; cudaDeviceGetAttribute(&it, 75, 0); return it; }",
        "choose.cpp": "int level();\nvoid launch();\nvoid run() { if (level() > 9) launch(); }",
    }
    result = checked(repo, files, f"nvcc -arch=sm_90 -c k.cu && {compiler} -c device.cpp choose.cpp")
    assert severities(result) == [("launch-bound", it) for it in expected]


def test_launches_are_found_through_c_the_driver_api_openmp_and_long_chains_of_calls(repo, nvcc):
    chain = "".join(f"static void f{n}(int t) {{ f{n - 1}(t); }}\n" for n in range(1, 251))
    files = {
        "k.cu": BOUNDED.replace(" k(", " deep(")
        + BOUNDED.replace(" k(", " too_deep(")
        + BOUNDED.replace(" k(", " parallel(")
        + f'extern "C" {BOUNDED.replace(" k(", " by_name(")}'
        + "static void f0(int t) { if (t == 1) deep<<<1, 512>>>(0); else too_deep<<<1, 512>>>(0); }\n"
        + chain
        + "void near() { f60(1); }\nvoid far() { f250(2); }\n"
        + "void many(int n) {\n#pragma omp parallel for\nfor (int i = 0; i < n; i++) parallel<<<1, 512>>>(0);\n}",
        "main.c": "int cuModuleGetFunction(void**, void*, const char*);\n"
        "int cuLaunchKernel(void*, int, int, int, int, int, int, int, void*, void**, void**);\n"
        'void run(void* module) { void* f; cuModuleGetFunction(&f, module, "by_name");\n'
        "cuLaunchKernel(f, 1, 1, 1, 512, 1, 1, 0, 0, 0, 0); }",
    }
    result = checked(repo, files, "nvcc -arch=sm_90 -Xcompiler -fopenmp -c k.cu && gcc -c main.c")
    assert {it["kernel"]: it["severity"] for it in result["findings"]} == {
        "deep": "fail",
        "too_deep": "warn",
        "parallel": "fail",
        "by_name": "fail",
    }
    assert any("nested more than 200 calls deep" in note for note in result["builds"][0]["notes"])


def test_one_programs_opt_in_is_not_credited_to_another(repo, nvcc):
    opt_in = "cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);"
    files = {
        name: BOUNDED + f"int main() {{ {first} k<<<1, 32, 65536>>>(0); }}"
        for name, first in (("one.cu", ""), ("two.cu", opt_in))
    }
    result = checked(repo, files, "nvcc -arch=sm_90 one.cu -o one && nvcc -arch=sm_90 --keep two.cu -o two")
    assert [(it["rule"], it["source"]) for it in result["findings"]] == [("shared-memory", "one.cu")]


def test_namesakes_get_their_own_launches(repo, nvcc):
    static = """static __global__ void __launch_bounds__({0}) k(float* p) {{ *p = {0}; }}
    void f{0}() {{ k<<<1, {0}>>>(0); }}"""
    files = {
        "a.cu": static.format(128),
        "b.cu": static.format(512),
        "main.cu": "__global__ void __launch_bounds__(N) m(float* p) { *p = N; }\nint main() { m<<<1, N>>>(0); }",
    }
    build = "nvcc -arch=sm_90 -DN=64 main.cu b.cu a.cu -o one && nvcc -arch=sm_90 -DN=1024 main.cu -o two"
    result = checked(repo, files, build)
    assert {key: [it["block"][0] for it in own] for key, own in launches(result).items()} == {
        "k in a.cu": [128],
        "k in b.cu": [512],
        "m of one": [64],
        "m of two": [1024],
    }
    assert rules(result) == []


def test_an_extended_launch_gives_its_cluster(repo, nvcc):
    source = """
    template <int N> __global__ void k(float* p) { *p = N; }
    template <int N> void launch(unsigned size, float* p) {
      cudaLaunchAttribute attributes[2];
      attributes[0].id = cudaLaunchAttributePriority;
      attributes[1].id = cudaLaunchAttributeClusterDimension;
      attributes[1].val.clusterDim.x = size;
      attributes[1].val.clusterDim.y = attributes[1].val.clusterDim.z = 1;
      cudaLaunchConfig_t config = {dim3(48), dim3(128), 64, 0, attributes, 2};
      cudaLaunchKernelEx(&config, k<N>, p);
    }
    void f(float* p, int n) {
      launch<0>(4, p), launch<1>(16, p), launch<2>(16, p), launch<3>(n, p);
      cudaFuncSetAttribute(k<2>, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    }"""
    result = checked(repo, {"main.cu": source})
    assert {
        key: (it["block"], it["grid"], it["dynamic_shared"], it["cluster"])
        for key, (it,) in launches(result).items()
    } == {
        f"k<{n}>": ([128, 1, 1], [48, 1, 1], 64, size and [size, 1, 1])
        for n, size in enumerate((4, 16, 16, None))
    }
    assert [(it["rule"], it["kernel"], it["severity"]) for it in result["findings"]] == [
        ("cluster", "k<1>", "fail")
    ]


@pytest.mark.parametrize(
    ("opt_in", "expected"),
    [
        ("", "without opting in"),
        ("cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);", "which is too few"),
        ("cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 300000);", "which is refused"),
        ("cudaFuncSetAttribute(table[n], cudaFuncAttributeMaxDynamicSharedMemorySize, n);", None),
        ("prepare((void*)k);", None),
    ],
)
def test_a_missing_or_wrong_opt_in_fails_and_one_that_may_be_there_does_not(repo, nvcc, opt_in, expected):
    source = (
        BOUNDED + f"void prepare(void*);\nvoid f(void** table, int n) {{ {opt_in} k<<<1, 32, 65536>>>(0); }}"
    )
    findings = checked(repo, {"main.cu": source})["findings"]
    assert [expected in it["message"] for it in findings] == [True] * bool(expected)


@pytest.mark.parametrize(
    "otherwise", ["", "__trap();", 'printf("no code for %d", *p); __trap();', "assert(false);"]
)
def test_a_stub_is_shown_and_never_judged(repo, nvcc, otherwise):
    source = f"""
    #include <cassert>
    #include <cstdio>
    __global__ void k(int* p) {{
    #if __CUDA_ARCH__ >= 900
      if (*p) __trap();
    #else
      {otherwise}
    #endif
    }}
    void f() {{ cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 200000);
                k<<<1, 32, 200000>>>(0); }}"""
    repo.write(
        {
            "main.cu": source,
            "boundwatch.toml": '[[build]]\nsources = ["main.cu"]\ndevices = ["sm_86", "h100"]',
        }
    )
    result = check(repo.path)
    assert [it["result"] for it in result["builds"][0]["standings"]] == ["stub", "predicted to launch"]
    assert result["status"] == "pass"


@pytest.mark.parametrize(
    "command",
    [
        "nvcc -O3 -arch=sm_90 -rdc=true main.cu -o app",
        "HIP_PLATFORM=amd hipcc -w -x hip -include hip/hip_runtime.h --offload-arch=gfx90a main.cu -o app",
        "HIP_PLATFORM=amd hipcc -w -x hip -include hip/hip_runtime.h --offload-arch=gfx90a -fgpu-rdc main.cu -o app",
    ],
)
def test_the_device_figures_are_those_of_the_plain_build(repo, command):
    tools.nvcc() if command.startswith("nvcc") else tools.program("hipcc", "Debian's hipcc")
    source = """
    static __global__ void __launch_bounds__(1024) k(double* p, int n) {
      double a[80];
    #pragma unroll
      for (int i = 0; i < 80; ++i) a[i] = p[i * n];
      for (int s = 0; s < n; ++s)
    #pragma unroll
        for (int i = 0; i < 80; ++i) a[i] = a[i] * a[(i + 7) % 80] + s;
    #pragma unroll
      for (int i = 0; i < 80; ++i) p[i * n] = a[i];
    }
    int main() { k<<<1, 96>>>(nullptr, 1); }"""
    result = checked(repo, {"main.cu": source}, command)
    tools.run("sh", "-c", command, cwd=repo.path)
    (plain,), (ours,) = scan([repo.path / "app"], detailed=True).kernels()[-1:], result["kernels"]
    assert plain.stack_bytes > 0
    assert (ours["registers"], ours["stack_bytes"]) == (plain.registers, plain.stack_bytes)
    assert [it["block"] for it in launches(result)["k"]] == [[96, 1, 1]]


def test_a_host_compiler_that_refuses_our_flags_still_builds(repo, nvcc):
    refuser = (
        '#!/bin/sh\ncase "$*" in *fdump*) echo "error: what is -fdump-tree?" >&2; exit 1; esac\nexec g++ "$@"'
    )
    files = {"main.cu": BOUNDED + "void f() { k<<<1, 64>>>(0); }", "g++": refuser}
    result = checked(repo, files, "chmod +x g++ && nvcc -ccbin $PWD/g++ -arch=sm_90 -c main.cu")
    assert result["builds"][0]["standings"][0]["result"] == "no known launch"
    assert any("host code was not read" in note for note in result["builds"][0]["notes"])


def test_gcc_before_11_can_take_the_name_of_the_folder_for_its_dumps(tmp_path, monkeypatch):
    (hyphenated := tmp_path / "a-b").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(hyphenated))
    with temporary_dumps() as dumps:
        assert "-" not in str(dumps.folder)


def test_running_out_of_memory_is_a_result_like_any_other():
    def work():
        raise MemoryError

    assert json.loads(as_json(guarded(work)))["status"] == "error"
