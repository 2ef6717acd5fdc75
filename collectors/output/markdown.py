"""A check's result as Markdown, for a job summary or a comment."""

import re

from collectors.check import CheckResult
from collectors.output.summary import headline
from collectors.output.toolkits import comparisons
from collectors.output.unjudged import ReasonGroup, unjudged_of
from collectors.rules.findings import Finding
from collectors.rules.templates import by_template
from collectors.wording import printable, shorten

_MAX_ROWS, _MAX_UNJUDGED = 100, 3
# GitLab runs a line of a comment that starts with a slash as a command, such as /merge.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~#!$]|^[/+=-]")
# GitHub makes a mention or a link of these even when they are escaped, so a zero-width space follows.
_AUTOLINK = re.compile(r"@|:(?=//)|www(?=\.)")


def as_markdown(result: CheckResult) -> bytes:
    lines = [f"### Boundwatch: {headline(result)}", ""]
    lines += [f"> **Error:** {escape(error)}\n" for error in result.errors]
    lines += _table(result.counted)
    for title, findings in (
        ("Already on the base", [it for it in result.findings if it.inherited and not it.waived]),
        ("Waived", [it for it in result.findings if it.waived]),
    ):
        if findings:
            lines += [
                f"<details><summary>{title} ({len(findings):,})</summary>",
                "",
                *_table(findings),
                "</details>",
                "",
            ]
    for build in result.builds:
        if build.assessment.report.kernels:
            notes = "".join(f" {escape(note)}" for note in build.verdict.notes)
            lines.append(f"- Build {escape(build.verdict.build)}: {build.verdict.coverage}.{notes}")
            lines += [f"  {line}" for line in unjudged_lines(unjudged_of(build.assessment))]
    for comparison in comparisons(result):
        rows = [[code(shorten(it.kernel, 200)), *map(escape, it.cells[1:])] for it in comparison.differences]
        table = [list(map(escape, comparison.header)), ["---"] * len(comparison.header), *rows[:_MAX_ROWS]]
        lines += ["", escape(str(comparison)), "", *(f"| {' | '.join(cells)} |" for cells in table if rows)]
    return "\n".join([*lines, ""]).encode()


def unjudged_lines(groups: list[ReasonGroup]) -> list[str]:
    return [
        f"- Not judged: {escape(it.listing(_MAX_UNJUDGED))}. {escape(it.reason)} {escape(it.step)}"
        for it in groups
    ]


def escape(text: str) -> str:
    return _AUTOLINK.sub("\\g<0>\u200b", _SPECIAL.sub(r"\\\g<0>", printable(" ".join(text.split()))))


def code(text: str) -> str:
    """A code span that is safe in a table cell."""
    if not text:
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return fence + padding + printable(text).replace("|", "\\|") + padding + fence


def _table(findings: list[Finding]) -> list[str]:
    if not findings:
        return []
    findings = by_template(findings)
    lines = ["| | Rule | Kernel | Device | What | Evidence | Where |", "|---|---|---|---|---|---|---|"]
    for it in findings[:_MAX_ROWS]:
        name = code(shorten(it.subject if it.kernel else it.artifact or "", 200))
        severity = "**fail**" if it.severity == "fail" else "warn"
        cells = (
            severity,
            it.rule,
            name,
            escape(it.device or ""),
            escape(it.full_text),
            escape(it.basis),
            code(it.place),
        )
        lines.append(f"| {' | '.join(cells)} |")
    more = [f"And {len(findings) - _MAX_ROWS:,} more.", ""] if len(findings) > _MAX_ROWS else []
    return [*lines, "", *more]
