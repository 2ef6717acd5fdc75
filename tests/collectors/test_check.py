import os

from tests.support import tools
from tests.support.command import boundwatch, check, rules

BOUNDED = "__global__ void __launch_bounds__(256) {}(int* p) {{ *p = {}; }}\n"
MAKEFILE = "k.cubin: k.cu\n\tnvcc -arch=sm_90 -cubin k.cu\n"


def project(block=256, command="make", names=("k",)):
    config = f'[[build]]\ncommand = "{command}"\n[[launch]]\nkernel = "k*"\nblock = {block}\n'
    source = "".join(BOUNDED.format(name, number) for number, name in enumerate(names))
    return {"boundwatch.toml": config, "Makefile": MAKEFILE, "k.cu": source}


def test_the_checkout_is_judged_as_it_stands_and_left_as_it_was(repo, nvcc):
    repo.commit(project())
    repo.write(project(block=512, command="make && echo >> k.cu && git tag built && git describe --tags"))
    before = (repo.git("status", "--porcelain", "--ignored"), repo.git("diff"))
    assert rules(check(repo.path, "--base", "HEAD")) == ["launch-bound"]
    assert (repo.git("status", "--porcelain", "--ignored"), repo.git("diff")) == before
    assert repo.git("tag") == ""


def test_an_output_of_an_earlier_build_is_not_taken_for_this_ones(tmp_path, nvcc):
    for name, text in project().items():
        (tmp_path / name).write_text(text)
    tools.run("make", cwd=tmp_path)
    (tmp_path / "k.cu").write_text(BOUNDED.format("k_new", 1))
    os.utime(tmp_path / "k.cu", (1000, 1000))
    assert [it["name"] for it in check(tmp_path)["kernels"]] == ["k_new"]


def test_only_what_is_new_since_the_merge_base_counts(repo, nvcc):
    repo.commit(project(block=512))
    repo.git("branch", "feature")
    repo.commit(project(), "Main is mended meanwhile")
    repo.git("switch", "feature")
    repo.commit(project(block=512, names=("k", "k2")))
    result = check(repo.path, "--base", "main")
    assert [[it["kernel"] for it in result[group]] for group in ("findings", "inherited")] == [["k2"], ["k"]]


def test_a_base_that_does_not_build_excuses_nothing(repo, nvcc):
    base = repo.commit(project(block=512, command="make && false"))
    repo.commit(project(block=512))
    result = check(repo.path, "--base", base)
    assert rules(result) == ["launch-bound"]
    assert "The base gave nothing to compare with" in result["builds"][0]["notes"][-1]


def test_a_project_in_a_subfolder_can_use_the_rest_of_its_checkout(repo, nvcc):
    files = {f"gpu/{name}": text for name, text in project(block=512).items()}
    repo.commit(files | {"gpu/k.cu": '#include "../common/k.cuh"', "common/k.cuh": BOUNDED.format("k", 1)})
    (inherited,) = check(repo.path / "gpu", "--base", "HEAD")["inherited"]
    assert (inherited["source"], inherited["line"]) == ("common/k.cuh", 1)


def test_in_place_builds_with_the_files_that_git_ignores(repo, nvcc):
    repo.commit(project() | {".gitignore": "k.cu\n*.cubin"})
    assert check(repo.path)["status"] == "error"
    assert [check(repo.path, "--in-place")["status"] for _ in range(2)] == ["pass", "pass"]


def test_a_glob_needs_a_kernel_in_only_one_build(repo, nvcc):
    builds = "".join(
        f'[[build]]\nname = "{it}"\ncommand = "nvcc -arch=sm_90 -cubin -DK={it} k.cu"\n' for it in "ab"
    )
    launches = "".join(f'[[launch]]\nkernel = "{it}"\nblock = 32\n' for it in "abc")
    repo.write({"boundwatch.toml": builds + launches, "k.cu": BOUNDED.format("K", 1)})
    assert [it["message"] for it in check(repo.path)["findings"]] == ['[[launch]] 3: "c" matches no kernel.']


def test_the_table_says_predicted_when_nothing_was_launched(repo, nvcc):
    repo.write(project(names=("k", "other")))
    lines = boundwatch("check", "--no-gpu", cwd=repo.path).stdout.splitlines()
    assert "2 kernels, 1 with a known launch" in lines[0]
    assert [line.split("  ")[-1] for line in lines[3:5]] == ["no known launch", "predicted to launch"]
    assert lines[-1] == "Passed: 1 of 2 kernels judged."


def test_what_stops_a_check_is_one_line_and_still_json(repo):
    assert "There is no boundwatch.toml" in check(repo.path)["errors"][0]
    repo.commit(project())
    assert check(repo.path, "--base", "nowhere")["errors"] == [
        '--base: there is no commit "nowhere". In CI, fetch it first.'
    ]
    repo.write({"boundwatch.toml": '[[build]]\ncomand = "make"'})
    result = boundwatch("check", cwd=repo.path)
    assert (result.returncode, result.stdout) == (2, "")
    assert (
        result.stderr
        == 'boundwatch: boundwatch.toml: [[build]] 1: unknown key "comand". Did you mean "command"?\n'
    )


def test_scan_imports_neither_the_server_nor_the_rules():
    imports = boundwatch("scan", "/bin/sh", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "collectors.binaries.scan" in imports
    assert [name for name in ("django", "celery", "collectors.rules", "zstandard") if name in imports] == []
