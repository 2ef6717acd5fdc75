"""What `check` says of kernels that it cannot judge, or no longer sees. Built with the real compilers."""

import shutil

import pytest

from tests.collectors.advice.projects import advice_for
from tests.support import tools
from tests.support.command import boundwatch, check, rules
from tests.support.repository import Repository

BOUNDED = "__global__ void __launch_bounds__(256) {0}(int* p) {{ *p = 1; }}\n"
LAUNCHED = BOUNDED + "void run_{0}(int* p, int* sizes) {{ {0}<<<1, {1}>>>(p); }}\n"
FAULT, SOUND = LAUNCHED.format("k", 512), LAUNCHED.format("other", 32)
HIDDEN = "#include <vector>\n" + LAUNCHED.format("k", "std::vector<int>(1, 512).back()")
LOOP = 'for f in *.cu; do nvcc -arch=sm_90 -c \\"$f\\"; done; true'


def config(command=LOOP, top=""):
    return {"boundwatch.toml": f'{top}\n[[build]]\ncommand = "{command}"\ndevices = ["h100"]\n'}


def last_line(repo, *arguments):
    return boundwatch("check", "--no-gpu", *arguments, cwd=repo.path).stdout.splitlines()[-1]


def messages(result, rule):
    return [it["message"] for it in result["findings"] if it["rule"] == rule]


def test_a_block_from_the_arguments_still_fails_by_its_default(repo, nvcc):
    main = "int main(int n, char** words) { k<<<1, n > 1 ? atoi(words[1]) : 1024>>>(0); }"
    repo.write(config() | {"k.cu": BOUNDED.format("k") + main})
    assert "launch-bound" in rules(check(repo.path))


def test_a_failure_whose_launch_goes_out_of_sight_is_not_taken_for_mended(repo, nvcc):
    base = repo.commit(config() | {"k.cu": FAULT})
    repo.commit({"k.cu": HIDDEN})
    (message,) = messages(check(repo.path, "--base", base), "coverage-fell")
    assert message.startswith("It fails launch-bound on the base, and cannot be confirmed as mended.")
    assert last_line(repo) == "No verdict: 0 of 1 kernel judged."


def test_a_build_that_exits_0_after_compiler_errors_says_which_kernels_are_gone(repo, nvcc):
    base = repo.commit(config() | {"k.cu": FAULT, "other.cu": SOUND})
    repo.commit({"k.cu": FAULT + "syntax error"})
    result = check(repo.path, "--base", base)
    assert result["status"] == "warn"
    assert "printed errors for k.cu. Its kernels are gone: k." in messages(result, "not-checked")[0]
    assert "the compiler printed errors for k.cu" in messages(result, "coverage-fell")[0]


def test_a_kernel_whose_source_remains_is_missed_and_a_deleted_one_is_not(repo, nvcc):
    base = repo.commit(config() | {"k.cu": LAUNCHED.format("k", 32), "other.cu": SOUND})
    repo.commit(config("nvcc -arch=sm_90 -c other.cu"))
    assert messages(check(repo.path, "--base", base), "coverage-fell") == [
        "It is gone from the build, though its source remains in k.cu."
    ]
    (repo.path / "k.cu").unlink()
    assert last_line(repo, "--base", base) == "Passed: 1 of 1 kernel judged."


def test_in_place_keeps_the_launches_of_files_that_were_not_compiled_again(repo, nvcc):
    makefile = (
        "app.so: k.o other.o\n\tnvcc -shared $^ -o $@\n%.o: %.cu\n\tnvcc -arch=sm_90 -Xcompiler -fPIC -c $<\n"
    )
    repo.commit(config("make") | {"Makefile": makefile, "k.cu": FAULT, "other.cu": SOUND})
    seen = [rules(check(repo.path, "--in-place")) for _ in range(2)]
    for files in ({"other.cu": SOUND + "\n"}, {"k.cu": LAUNCHED.format("k", 256)}):
        repo.write(files)
        seen.append(rules(check(repo.path, "--in-place")))
    assert seen == [["launch-bound"]] * 3 + [[]]

    shutil.rmtree(repo.path / ".boundwatch-cache")
    assert last_line(repo, "--in-place") == "No verdict: 0 of 2 kernels judged."


def test_a_file_that_is_compiled_with_no_environment_is_named(repo, nvcc):
    command = "env -i PATH=$PATH nvcc -arch=sm_90 -c k.cu && nvcc -arch=sm_90 -c other.cu"
    repo.write(config(command) | {"k.cu": FAULT, "other.cu": SOUND})
    (build,) = check(repo.path)["builds"]
    assert any(note.startswith("The host code was not read for k.cu,") for note in build["notes"])
    assert {it["key"]: (it["coverage"], it["reason"]) for it in build["standings"]} == {
        "k": ("unknown", "The host code of its file was not read."),
        "other": ("judged", None),
    }


def test_a_launch_is_predicted_only_when_all_that_can_refuse_it_is_known(repo, nvcc):
    source = "".join(map(BOUNDED.format, ("whole", "shared", "grid", "guarded", "idle")))
    source += """
void a(int* p) { whole<<<1, 64>>>(p); }
void b(int* p, float size) { shared<<<1, 64, (int)sqrtf(size)>>>(p); }
void c(void** arguments, float size) { cudaLaunchCooperativeKernel((void*)grid, (int)sqrtf(size), 64, arguments); }
void d(int* p) {
  size_t left, all;
  cudaMemGetInfo(&left, &all);
  if (left > 1000000) guarded<<<1, 512>>>(p);
}
"""
    repo.write(config(top="min_coverage = 0.5") | {"k.cu": source})
    result = check(repo.path)
    assert {
        it["key"]: (it["block"], it["result"], it["coverage"]) for it in result["builds"][0]["standings"]
    } == {
        "whole": (64, "predicted to launch", "judged"),
        "shared": (64, "partly known", "partly judged"),
        "grid": (64, "partly known", "partly judged"),
        "guarded": (512, "partly known", "partly judged"),
        "idle": (None, "no known launch", "never launched"),
    }
    assert result["coverage"] == {"judged": 1, "partly_judged": 3, "never_launched": 1, "unknown": 0}
    assert messages(result, "budget") == [
        "It has 1 of 5 kernels judged (20%), and min_coverage asks for 50%. "
        "The others: 3 partly judged, 1 never launched."
    ]


def test_an_amd_kernel_with_a_dynamic_stack_is_partly_known(repo):
    source = """
__attribute__((device, noinline)) int deep(int n) { return n < 2 ? n : deep(n - 1) * deep(n - 2) + 1; }
__attribute__((global)) void k(int* p) { *p = deep(*p); }
"""
    command = " ".join([*tools.clang19(), "--offload-arch=gfx90a --cuda-device-only -c k.hip -o k.o"])
    text = f'[[build]]\ncommand = "{command}"\n[[launch]]\nkernel = "k"\nblock = 64\n'
    repo.write({"boundwatch.toml": text, "k.hip": source})
    (standing,) = check(repo.path)["builds"][0]["standings"]
    assert (standing["result"], standing["reason"][:22]) == ("partly known", "Its stack has no bound")


@pytest.mark.parametrize("compiler", ["nvcc", "hipcc"])
def test_a_checkout_whose_name_is_not_ascii_gives_the_source_line_and_a_patch(tmp_path, request, compiler):
    request.getfixturevalue(compiler)
    repo = Repository(tmp_path / "café")
    case, place = ("regs-double", ("main.cu", 22)) if compiler == "nvcc" else ("hip-block-over-bound", None)
    repo.commit_case(case, "bad", without="launch")
    (finding,) = check(repo.path)["findings"]
    assert (finding["source"], finding["line"]) == (place or ("main.hip", finding["line"]))
    (advice,) = advice_for(repo.path)
    assert f"+++ b/{finding['source']}" in advice.patch
