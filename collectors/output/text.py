"""A check's result for a terminal."""

import textwrap
from collections.abc import Iterator

import click

from collectors.check import CheckedBuild, CheckResult
from collectors.grouping import group_by
from collectors.identity.names import template_of
from collectors.output.columns import figure, table
from collectors.output.summary import headline
from collectors.output.toolkits import comparisons
from collectors.output.unjudged import unjudged_of
from collectors.rules.findings import Finding
from collectors.rules.standing import Standing
from collectors.rules.tally import has_no_verdict
from collectors.rules.templates import by_template
from collectors.wording import plural, printable, shorten

_MAX_ROWS = 25
_MAX_FINDINGS = 50
_MAX_UNJUDGED = 3
_LOG_LINES = 20
_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "error": "red"}


def as_text(result: CheckResult, width: int | None, everything: bool) -> Iterator[str]:
    for build in result.builds:
        yield from _build(build, width, everything)
    for comparison in comparisons(result):
        yield from (click.style(str(comparison), bold=True), "")
        rows = [it.cells for it in comparison.differences[: None if everything else _MAX_ROWS]]
        yield from (*table(comparison.header, rows, width, spare=(5,)), "") if rows else ()
        if len(rows) < len(comparison.differences):
            yield f"{len(comparison.differences) - len(rows):,} more rows. --all shows them.\n"
    yield from _findings(result.config_findings, width, everything)
    colour = "yellow" if has_no_verdict(result.status, result.tally.judged) else _COLOURS[result.status]
    yield click.style(headline(result), fg=colour, bold=True)


def _build(build: CheckedBuild, width: int | None, everything: bool) -> Iterator[str]:
    report, verdict = build.assessment.report, build.verdict
    tools = ", ".join(filter(None, (str(report.toolchain), report.gpu.name if report.gpu else None)))
    title = click.style(f"Build {verdict.build}", bold=True) + (printable(f" ({tools})") if tools else "")
    title += ", partial" * report.is_partial
    yield f"{title}: {verdict.coverage}." if report.kernels else title
    yield ""
    standings = sorted(build.assessment.standings.values(), key=lambda standing: standing.urgency)
    shown = standings
    if not everything and len(standings) > _MAX_ROWS:  # the tightest of each template stands for it
        templates = group_by(standings, lambda it: (template_of(it.kernel.name), it.device.name))
        shown = [own[0] for own in templates.values()][:_MAX_ROWS]
    for words, group in group_by(shown, lambda standing: standing.device.words).items():
        header = (
            *("Kernel", "Device", words.registers[0].upper() + words.registers[1:]),
            *("LDS B" if words.shared == "LDS" else "Shared B", "Spills B"),
            *(words.block.title(), f"Max {words.block}", "Occupancy", "Launch"),
        )
        yield from table(header, [_row(standing) for standing in group], width, spare=(3, 7, 4))
        yield ""
    if len(shown) < len(standings):
        yield f"{len(standings) - len(shown):,} more rows, with more room or of these templates. --all shows them.\n"
    yield from _unjudged(build, width, everything)
    if ((verdict.errors and report.error) or report.has_failed_run) and build.log:
        yield from (f"  | {printable(line[:400])}" for line in build.log.splitlines()[-_LOG_LINES:])
        yield ""
    yield from _findings(verdict.findings, width, everything)
    for error in verdict.errors:
        yield f"{click.style('ERROR', fg='red', bold=True)} {printable(error)}"
    yield from (click.style(f"Note: {printable(note)}", dim=True) for note in verdict.notes)
    if verdict.errors or verdict.notes:
        yield ""


def _unjudged(build: CheckedBuild, width: int | None, everything: bool) -> Iterator[str]:
    for group in unjudged_of(build.assessment):
        yield f"{click.style('NOT JUDGED', bold=True)} {plural(len(group.kernels), 'kernel')}. {group.reason}"
        yield _indented(group.listing(None if everything else _MAX_UNJUDGED), width)
        yield _indented(group.step, width)
        yield ""


def _indented(text: str, width: int | None) -> str:
    text = printable(text)
    return textwrap.indent(textwrap.fill(text, width - 6, break_long_words=False) if width else text, " " * 5)


def _row(standing: Standing) -> list[str]:
    kernel = standing.kernel
    probed = f" (the GPU took {standing.probed_block})" if standing.probed_block else ""
    return [
        kernel.key,
        standing.device.name,
        f"{kernel.registers}{'*' if kernel.from_ptx else ''}",
        *map(figure, (kernel.shared_bytes, kernel.spill_bytes, standing.block, standing.max_block)),
        f"{standing.occupancy:.0%}" if standing.block else "?",
        standing.result + probed,
    ]


def _findings(findings: list[Finding], width: int | None, everything: bool) -> Iterator[str]:
    findings = findings if everything else by_template(findings)
    shown = findings if everything else findings[:_MAX_FINDINGS]
    for finding in shown:
        if finding.waived or finding.inherited:
            label = click.style("WAIVED" if finding.waived else "ON BASE", dim=True)
        else:
            label = click.style(finding.severity.upper(), fg=_COLOURS[finding.severity], bold=True)
        about = (
            finding.rule,
            shorten(finding.title, 200),
            f"({finding.basis})" if finding.title else "",
            finding.place,
        )
        yield f"{label} {printable('  '.join(filter(None, about)))}"
        yield _indented(finding.full_text, width)
        yield ""
    if len(shown) < len(findings):
        yield f"{len(findings) - len(shown):,} more findings. --all shows them.\n"
