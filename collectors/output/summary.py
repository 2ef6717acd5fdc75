"""The one line that every format leads or ends with."""

from collectors.check import CheckResult
from collectors.rules.tally import NO_VERDICT, has_no_verdict
from collectors.wording import plural

_HEADLINES = {"pass": "Passed", "warn": "Passed with warnings", "fail": "Failed", "error": "Could not check"}


def headline(result: CheckResult) -> str:
    severities = [finding.severity for finding in result.counted]
    inherited = sum(finding.inherited and not finding.waived for finding in result.findings)
    waived = sum(bool(finding.waived) for finding in result.findings)
    parts = [
        plural(severities.count("fail"), "failure") if "fail" in severities else "",
        plural(severities.count("warn"), "warning") if "warn" in severities else "",
        f"{inherited:,} already on the base" if inherited else "",
        f"{waived:,} waived" if waived else "",
    ]
    tally = result.tally
    detail = "; ".join(filter(None, (", ".join(filter(None, parts)), str(tally))))
    lead = NO_VERDICT if has_no_verdict(result.status, tally.judged) else _HEADLINES[result.status]
    return f"{lead}{f': {detail}' if detail else ''}."
