import json
from xml.etree import ElementTree

import pytest

from collectors.check import CheckedBuild, CheckResult
from collectors.config.parse import parse_config
from collectors.output.junit import as_junit
from collectors.output.markdown import as_markdown
from collectors.output.sarif import as_sarif
from collectors.output.text import as_text
from collectors.rules.assess import assess
from collectors.rules.judge import judge
from tests.support.command import boundwatch
from tests.support.figures import config_text, kernel, launch_text, report

HOSTILE = "k<a|b, `x`, \x1b[2J</td>]]>"
WAIVER = '[[waiver]]\nkernel = "spiller"\nrule = "spills"\nreason = "<b>ask</b> @all [here](https://example.invalid)"'


@pytest.fixture
def result():
    config = parse_config(config_text(launch_text(block=1024) + WAIVER))
    kernels = [
        kernel(HOSTILE, 80, source="src/a b.cu", line=7),
        kernel("k_fine"),
        kernel("spiller", spill_store_bytes=4),
    ]
    assessment = assess(report(*kernels), config)
    return CheckResult([CheckedBuild(assessment, judge(assessment))])


def test_markdown_keeps_names_and_reasons_as_text(result):
    text = as_markdown(result).decode()
    assert text.startswith("### Boundwatch: Failed: 1 failure, 1 waived; 2 of 3 kernels judged.")
    assert "| `` k<a\\|b, `x`, ?[2J</td>]]> `` |" in text
    assert "\\<b\\>ask\\</b\\> @\u200ball \\[here\\]" in text


def test_sarif_points_at_the_kernel_and_marks_what_is_waived(result):
    (run,) = json.loads(as_sarif(result))["runs"]
    failure, waived = run["results"]
    assert (failure["ruleId"], failure["level"]) == ("registers", "error")
    assert failure["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/a%20b.cu"},
        "region": {"startLine": 7},
    }
    assert (waived["suppressions"][0]["kind"], waived["level"]) == ("external", "note")
    assert {failure["ruleId"], waived["ruleId"]} <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}


def test_junit_skips_a_kernel_with_no_known_launch_and_does_not_pass_it(result):
    root = ElementTree.fromstring(as_junit(result))
    assert [root.get(it) for it in ("tests", "failures", "skipped", "errors")] == ["3", "1", "1", "0"]
    cases = {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")}
    assert cases == {
        HOSTILE.replace("\x1b", "?"): ["failure"],
        "k_fine": [],
        "spiller": ["skipped", "system-out"],
    }


def test_a_name_cannot_steer_the_terminal(result):
    assert "\x1b[2J" not in "".join(as_text(result, None, everything=True))


def test_each_file_says_so_when_nothing_could_be_checked(tmp_path):
    files = ["--markdown", "out/r.md", "--sarif", "out/r.sarif", "--junit", "out/r.xml"]
    assert boundwatch("check", *files, cwd=tmp_path).returncode == 2
    assert "Could not check" in (tmp_path / "out/r.md").read_text()
    assert not json.loads((tmp_path / "out/r.sarif").read_text())["runs"][0]["invocations"][0][
        "executionSuccessful"
    ]
    assert ElementTree.parse(tmp_path / "out/r.xml").getroot().get("errors") == "1"
