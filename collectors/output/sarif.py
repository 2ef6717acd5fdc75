"""A check's result as SARIF 2.1.0, for code scanning."""

import hashlib
from urllib.parse import quote

import msgspec

from collectors.check import CheckResult
from collectors.config.model import CONFIG_FILE
from collectors.config.rule_catalogue import RULES
from collectors.identity.names import template_of
from collectors.rules.findings import Finding
from collectors.rules.templates import by_template

_LEVELS = {"fail": "error", "warn": "warning"}


def as_sarif(result: CheckResult) -> bytes:
    rules = [
        {
            "id": name,
            "shortDescription": {"text": rule.summary},
            "defaultConfiguration": {"level": _LEVELS[rule.severity]},
        }
        for name, rule in RULES.items()
    ]
    invocation = {
        "executionSuccessful": not result.errors,
        "toolExecutionNotifications": [
            {"level": "error", "message": _message(error)} for error in result.errors
        ],
    }
    run = {
        "tool": {"driver": {"name": "Boundwatch", "rules": rules}},
        "invocations": [invocation],
        "results": [
            _result(finding, has_base=result.base is not None) for finding in by_template(result.findings)
        ],
    }
    return msgspec.json.format(msgspec.json.encode({"version": "2.1.0", "runs": [run]})) + b"\n"


def _result(finding: Finding, has_base: bool) -> dict[str, object]:
    subject = template_of(finding.subject) if finding.instantiations > 1 else finding.subject
    identity = "\0".join((finding.rule, subject, finding.device or "", finding.build or ""))
    # Code scanning drops a result with no location, so the config stands in for an unknown one.
    location = {
        "artifactLocation": {"uri": quote(finding.source or CONFIG_FILE)},
        "region": {"startLine": finding.line or 1},
    }
    text = f"{finding.title}: {finding.message}" if finding.title else finding.message
    result: dict[str, object] = {
        "ruleId": finding.rule,
        # Some readers ignore `suppressions`, as GitHub's code scanning does.
        "level": "note" if finding.waived else _LEVELS[finding.severity],
        "message": _message(f"Waived ({finding.waived}). {text}" if finding.waived else text),
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"boundwatch/v1": hashlib.sha256(identity.encode()).hexdigest()},
        "properties": {"kernel": finding.kernel, "device": finding.device, "evidence": finding.evidence},
    }
    if finding.launch_sites:
        result["relatedLocations"] = [
            {
                "id": number,
                "physicalLocation": {
                    "artifactLocation": {"uri": quote(it.source)},
                    "region": {"startLine": it.line},
                },
                "message": _message("Called from here" if number else "Launched here"),
            }
            for number, it in enumerate(finding.launch_sites)
        ]
    if has_base:
        result["baselineState"] = "unchanged" if finding.inherited else "new"
    if finding.waived:
        result["suppressions"] = [{"kind": "external", "justification": finding.waived}]
    return result


def _message(text: str) -> dict[str, str]:
    """In SARIF, square brackets make a link."""
    return {"text": text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")}
