"""Advice on the cases, with the real compilers."""

import os
import subprocess

import msgspec
import pytest

from collectors.advice.model import Advice
from tests.collectors.advice.projects import advice_for, apply, device_code_only
from tests.collectors.test_cases import CASES, environment_for
from tests.support import tools
from tests.support.command import check

PATCHES = {
    "regs-double": "__launch_bounds__(1024)",
    "regs-jetson": "__launch_bounds__(1024)",
    "regs-hidden-by-rdc": "__launch_bounds__(1024)",
    "block-over-launch-bounds": "__launch_bounds__(512)",
    "hip-block-over-bound": "__launch_bounds__(512)",
    "hip-default-bound": "__launch_bounds__(1024)",
    "link-regcount": "__launch_bounds__(256, 1)",
}


@pytest.mark.parametrize("case", PATCHES)
def test_the_patch_makes_check_pass_with_the_figures_that_were_promised(repo, monkeypatch, case):
    monkeypatch.setenv("PATH", environment_for(CASES[case]).get("PATH", os.environ["PATH"]))
    repo.commit_case(case, "bad")
    if case != "regs-double":
        device_code_only(repo.path)
        repo.commit()

    (advice,) = advice_for(repo.path)

    assert repo.git("status", "--porcelain") == ""
    assert msgspec.json.decode(msgspec.json.encode(advice), type=Advice) == advice
    assert (advice.rule, advice.best.text) == (CASES[case]["rule"], PATCHES[case])
    assert advice.best.text in advice.summary
    assert ("waves" in advice.explanation) == case.startswith("hip")
    assert {it.verdict for option in advice.options if not option.fault for it in option.figures} == {
        "predicted to launch"
    }
    if case != "link-regcount":
        assert f"at most {advice.current[0].max_block} " in advice.options[-1].text

    apply(repo.path, advice.patch)
    result = check(repo.path)

    assert [it["rule"] for it in result["findings"]] in ([], ["spills"])
    (kernel,), (figures,) = result["kernels"], advice.best.figures
    assert (kernel["registers"], kernel["stack_bytes"]) == (figures.registers, figures.stack_bytes)
    assert (kernel["spill_store_bytes"] or 0) == figures.spill_bytes
    assert len([line for line in advice.patch.splitlines() if line.startswith("+// Launch bound: ")]) == 1


@pytest.mark.gpu
@pytest.mark.parametrize("case", [it for it in PATCHES if CASES[it].get("on_h100")])
def test_the_patched_program_runs(repo, nvcc, case):
    tools.h100()
    repo.commit_case(case, "bad")

    (advice,) = advice_for(repo.path, use_gpu=True)
    apply(repo.path, advice.patch)

    assert [it.verdict for it in advice.best.figures] == ["launched"]
    flags = ["-rdc=true"] if "rdc" in (repo.path / "boundwatch.toml").read_text() else []
    tools.run(nvcc, "-arch=sm_90", *flags, *repo.path.glob("*.cu"), "-o", repo.path / "app")
    assert subprocess.run([repo.path / "app"], capture_output=True, text=True).stdout == "ok\n"
