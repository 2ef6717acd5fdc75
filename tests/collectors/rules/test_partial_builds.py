from collectors.report import Diagnostic
from tests.support.figures import kernel, report, verdict


def test_a_failure_that_the_base_has_too_does_not_excuse_a_build_that_broke():
    ignored = [Diagnostic("bound-ignored", "The bound is out of range.", kernel="k", arch="sm_90")]
    base = report(kernel(), diagnostics=ignored)
    head = report(kernel(), diagnostics=ignored, error="The build failed.")
    result = verdict(head, '[severity]\nbound-ignored = "fail"', base)
    assert [(finding.severity, finding.inherited) for finding in result.findings] == [("fail", True)]
    assert result.errors == ["The build failed."]
