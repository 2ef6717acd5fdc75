"""The examples of docs/python.md."""

import pytest

import boundwatch
from tests.support import tools


def test_predict_names_the_rule_and_the_largest_block():
    answer = boundwatch.predict("h100", registers=65, block=(32, 32))
    assert (answer.launches, answer.rules, answer.max_block) == (False, ["registers"], 896)
    assert boundwatch.predict("RTX 4090", 32, 256, dynamic_shared="64 KiB", opt_in=True).launches
    with pytest.raises(boundwatch.BoundwatchError, match="registres"):
        boundwatch.predict("h100", 32, 256, registres=1)


def test_scan_gives_kernels_and_refuses_a_file_that_it_cannot_read(tmp_path, nvcc):
    source = "__global__ void __launch_bounds__(128) k(int* p) { *p = 1; }"
    (kernel,) = boundwatch.scan(tools.compiled(tmp_path, source, "k.cubin", nvcc, "-arch=sm_90", "-cubin"))
    assert (kernel.name, kernel.arch, kernel.launch_bound) == ("k", "sm_90", 128)
    with pytest.raises(boundwatch.BoundwatchError, match="nowhere"):
        boundwatch.scan(tmp_path / "nowhere")


def test_check_gives_the_status_the_findings_and_the_coverage(repo, nvcc):
    repo.commit_case("block-over-launch-bounds", "bad")
    result = boundwatch.check(repo.path, gpu=False)
    assert (result.status, [finding.rule for finding in result.counted]) == ("fail", ["launch-bound"])
    assert str(result.tally) == "1 of 1 kernel judged"
