"""What host code alone says of faults in the shape of public bug reports. The simulation's test builds their fixes."""

import json
import shutil

import pytest

from tests.support.command import check
from tests.support.tools import DATA

CASES = {it.parent.name: json.loads(it.read_text()) for it in DATA.glob("reported/*/expected.json")}


@pytest.mark.parametrize("name", sorted(name for name, it in CASES.items() if it["from_host_code"]))
def test_the_fault_fails_or_its_largest_input_is_named(name, tmp_path, nvcc):
    expected = CASES[name]

    findings = check(shutil.copytree(DATA / "reported" / name / "bad", tmp_path / "bad"))["findings"]

    failures = [
        (it["rule"], it["kernel"], it["launch_source"]) for it in findings if it["severity"] == "fail"
    ]
    if expected["from_host_code"] == "fail":
        assert failures == [(expected["rule"], expected["kernel"], "host code")]
        return
    (limit,) = (it for it in findings if it["rule"] == "input-limit")
    assert not failures
    assert limit["kernel"] == expected["kernel"] or expected["kernel"] in limit["message"]
    assert limit["largest"] == expected.get("largest_on_h100", 32)
    if name == "grid-y-follows-input":
        assert (
            "grid y is ceil(pairs / 1024), so it is refused above pairs = 67,107,840 on h100"
            in limit["message"]
        )
