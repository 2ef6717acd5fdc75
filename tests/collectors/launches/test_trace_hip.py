"""Real HIP programs, traced on a stand-in for the runtime."""

from pathlib import Path

import pytest

from tests.support import tools
from tests.support.command import check, rules

PRELUDE = """
#include <hip/hip_runtime.h>
#include <csignal>
#include <thread>
#include <sys/wait.h>
#include <unistd.h>
#define KERNEL(name) __global__ void name(int* p) { *p = 1; }
int number(int n) { return atoi(std::to_string(n).c_str()); }
"""
HIPCC = "HIP_PLATFORM=amd hipcc -w --offload-arch=gfx90a --offload-arch=gfx1030"


@pytest.fixture(scope="module")
def runtime(tmp_path_factory, hipcc):
    folder = tmp_path_factory.mktemp("runtime")
    (folder / "versions").write_text("hip_4.2 { global: *; };")
    flags = ("-shared", "-fPIC", "-Wl,-soname,libamdhip64.so.5", "-Wl,--version-script=versions")
    tools.run(
        "g++", *flags, Path(__file__).with_name("stand_in_hip.cpp"), "-o", "libamdhip64.so.5", cwd=folder
    )
    (folder / "libamdhip64.so").symlink_to("libamdhip64.so.5")
    return {"LD_LIBRARY_PATH": str(folder)}


def write(repo, source, before="", rest=""):
    build = f'command = "{HIPCC} main.hip -o app"\nrun = "{before}./app"\ndevices = ["gfx90a", "gfx1030"]'
    repo.write({"main.hip": PRELUDE + source, "boundwatch.toml": f"[[build]]\n{build}\n{rest}"})


def traced(result):
    return {
        it["key"]: [(one["block"][0], one["count"]) for one in it["launches"] if one["source"] == "trace"]
        for it in result["builds"][0]["standings"]
    }


def test_launches_of_threads_children_and_loaded_modules_are_counted(repo, runtime):
    source = """
    KERNEL(plain) KERNEL(together) KERNEL(in_threads) KERNEL(in_child)
    int main() {
      int* p = nullptr;
      void* arguments[] = {&p};
      for (int n = 0; n < 3; ++n) hipLaunchKernelGGL(plain, dim3(2), dim3(number(64)), 0, 0, p);
      hipLaunchCooperativeKernel((void*)together, dim3(1), dim3(number(65)), arguments, 0, 0);
      auto work = [=] { for (int n = 0; n < 50000; ++n) in_threads<<<1, number(66)>>>(p); };
      std::thread one(work), other(work);
      one.join(), other.join();
      if (!fork()) { in_child<<<1, number(67)>>>(p); plain<<<2, number(64)>>>(p); _exit(0); }
      wait(nullptr);
      hipModule_t module;
      hipFunction_t function;
      hipModuleLoad(&module, "late.co");
      hipModuleGetFunction(&function, module, "late");
      hipModuleLaunchKernel(function, 1, 1, 1, 68, 1, 1, 0, 0, arguments, nullptr);
    }"""
    write(repo, source, before=f"{HIPCC} --genco late.hip -o late.co && ")
    repo.write(
        {"late.hip": '#include <hip/hip_runtime.h>\nextern "C" __global__ void late(int* p) { *p = 1; }'}
    )

    result = check(repo.path, env=runtime, gpu=True)

    assert traced(result) == {
        "plain": [(64, 4)],
        "together": [(65, 1)],
        "in_threads": [(66, 100_000)],
        "in_child": [(67, 1)],
        "late": [(68, 1)],
    }
    results = {(it["key"], it["device"]): it["result"] for it in result["builds"][0]["standings"]}
    assert (results["plain", "gfx90a"], results["plain", "gfx1030"]) == ("launched", "predicted to launch")
    assert [it["name"] for it in result["kernels"] if it.get("at_run_time")] == ["late"]
    assert set(rules(result)) <= {"input-limit"}


def test_a_refusal_fails_where_it_was_seen_and_warns_elsewhere_though_the_program_exits_0(repo, runtime):
    write(repo, "__launch_bounds__(256) KERNEL(narrow)\nint main() { narrow<<<1, number(512)>>>(nullptr); }")
    findings = check(repo.path, env=runtime, gpu=True)["findings"]
    findings = [it for it in findings if it["rule"] != "input-limit"]
    assert [(it["rule"], it["device"], it["severity"], it["evidence"]) for it in findings] == [
        ("launch-bound", "gfx90a", "fail", "observed"),
        ("launch-bound", "gfx1030", "warn", "predicted"),
    ]
    assert findings[0]["launch_sites"] == [{"source": "main.hip", "line": 10}]


def test_a_kill_keeps_what_was_recorded_and_millions_of_shapes_take_bounded_room(repo, runtime):
    source = """
    KERNEL(varied)
    int main() { for (int n = 1; n <= 2000000; ++n) varied<<<n, 64>>>(nullptr); raise(SIGKILL); }"""
    write(repo, source)
    result = check(repo.path, env=runtime, gpu=True)
    launches = [it for it in result["builds"][0]["standings"][0]["launches"] if it["source"] == "trace"]
    assert (len(launches), sum(it["count"] for it in launches)) == (65, 2_000_000)
    assert max(it["grid"] for it in launches) == [2_000_000, 1, 1]
    (finding,) = result["findings"]
    assert (finding["rule"], "later launches were not seen" in finding["message"]) == ("not-checked", True)


def test_with_no_gpu_the_program_is_not_run_and_the_report_says_so(repo, hipcc):
    write(repo, "KERNEL(k)\nint main() { k<<<1, number(64)>>>(nullptr); }")
    (build,) = check(repo.path, env={"HIP_VISIBLE_DEVICES": "-1"}, gpu=True)["builds"]
    assert not build["traced"]
    assert any("`./app` was not run" in note for note in build["notes"])
    assert {it["result"] for it in build["standings"]} == {"no known launch"}
