"""A check's result as JUnit XML: a suite for each build, and a case for each kernel on each device."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from collectors.check import CheckedBuild, CheckResult
from collectors.grouping import group_by
from collectors.rules.findings import Finding
from collectors.rules.unjudged import reason_text

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def as_junit(result: CheckResult) -> bytes:
    root = Element("testsuites", name="boundwatch")
    for build in result.builds:
        _add_build(SubElement(root, "testsuite", name=build.verdict.build), build)
    if result.error or result.config_findings:
        suite = SubElement(root, "testsuite", name="config")
        _add_errors(suite, [result.error] if result.error else [])
        for finding in result.config_findings:
            _add_case(suite, "config", finding.subject, [finding], None)
    for element in (*root, root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(len(list(element.iter(tag)))))
    indent(root)
    return (
        f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_XML.sub("?", tostring(root, "unicode"))}\n'.encode()
    )


def _add_build(suite: Element, build: CheckedBuild) -> None:
    name = build.verdict.build
    findings = group_by(build.verdict.findings, lambda finding: (finding.subject, finding.device or ""))
    for (key, device), standing in build.assessment.standings.items():
        own = findings.pop((key, device), [])
        # What is unknown, or is refused but excused, is no pass.
        reasons = [it.message for it in own if it.rule == "not-checked"]
        reasons += [standing.result] if standing.is_refused or not standing.block else []
        reasons += [reason_text(standing.reason)] if standing.reason else []
        _add_case(suite, f"{name}.{device}", key, own, reasons[0] if reasons else None)
    for (subject, device), others in findings.items():
        _add_case(suite, f"{name}.{device or 'build'}", subject or others[0].rule, others, others[0].message)
    _add_errors(suite, build.verdict.errors)


def _add_case(
    suite: Element, group: str, name: str, findings: list[Finding], skip_reason: str | None
) -> None:
    case = SubElement(suite, "testcase", classname=group, name=name)
    failures = [it for it in findings if it.severity == "fail" and not it.inherited and not it.waived]
    text = "\n".join(
        f"{it.severity} {it.rule} ({it.basis}): {it.full_text} {it.place}".strip() for it in findings
    )
    if failures:
        SubElement(case, "failure", type=failures[0].rule, message=failures[0].message).text = text
    elif skip_reason:
        SubElement(case, "skipped", message=skip_reason)
    if text and not failures:
        SubElement(case, "system-out").text = text


def _add_errors(suite: Element, errors: list[str]) -> None:
    for error in errors:
        SubElement(
            SubElement(suite, "testcase", classname=suite.get("name", ""), name="build"),
            "error",
            message=error,
        )
