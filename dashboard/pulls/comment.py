"""A pull request's comment, in Markdown."""

from collections.abc import Iterator
from itertools import chain, repeat

from collectors.grouping import group_by
from collectors.hardware.words import words_for
from collectors.identity.names import template_of
from collectors.output.labels import labels_of
from collectors.output.markdown import code, escape, unjudged_lines
from collectors.rules.figure_changes import figure_changes
from collectors.rules.findings import Finding
from collectors.rules.tally import has_no_verdict
from collectors.wording import plural, shorten, with_commas
from dashboard.connections.links import source_link
from dashboard.history.bases import complete_run
from dashboard.history.unjudged import unjudged_in
from dashboard.jobs.explanations import EXPLAINABLE, explanations_of
from dashboard.jobs.followups import advice_for, advice_of, latest_job
from dashboard.models.history import Run
from dashboard.models.jobs import Job
from dashboard.models.pull_result import PullResult, Shift
from dashboard.models.pulls import Pull
from workers.site_url import site_url

_MAX_CHARACTERS = 60_000  # GitHub takes 65,536
_MAX_GROUPS, _MAX_ROWS, _MAX_ITEMS, _MAX_REASONS = 20, 6, 20, 3
_HEADINGS = {
    "fail": "this change breaks a launch or a limit",
    "warn": "no new failure, with warnings",
    "pass": "no new failure",
    "error": "could not check this change",
}

_Row = tuple[Finding, Shift]


def is_worth_a_comment(result: PullResult) -> bool:
    """What could not be checked is the same on every pull request, and the status tells of a broken build."""
    return bool(result.loosenings or result.ignored_loosenings) or any(
        it.rule != "not-checked" for it in result.counted
    )


def comment_of(pull: Pull, result: PullResult) -> str:
    rows = [
        row
        for it in result.builds
        for row in zip(it.counted, chain(it.shifts, repeat(Shift())), strict=False)
    ]
    rows += [(finding, Shift()) for finding in result.config_findings]
    groups = sorted(
        group_by(
            rows, lambda row: (row[0].severity, row[0].rule, template_of(row[0].kernel or row[0].subject))
        ).values(),
        key=lambda group: group[0][0].severity != "fail",
    )
    top = [
        f"### Boundwatch: {_heading(pull, result)}",
        *(f"> **Error:** {escape(shorten(error, 1000))}" for error in result.errors[:5]),
        *_listed("**This pull request loosens the checks.** It", result.loosenings),
        *_listed(
            "**A fork is judged by its base's config**, so it has no effect that this one",
            result.ignored_loosenings,
        ),
    ]
    sections, room = [], _MAX_CHARACTERS - sum(map(len, top)) - 11_000
    for group in groups[:_MAX_GROUPS]:
        if (room := room - len(section := "\n".join(_section(pull, group)))) > 0:
            sections.append(section)
    more = [f"And {len(groups) - len(sections):,} more."] if len(groups) > len(sections) else []
    notes = [
        escape(shorten(note, 500)) for note in dict.fromkeys(it.note for it in result.builds if it.note)
    ][:5]
    against = f" against its merge base{_target(pull)}, {pull.base}" if pull.base else ""
    footer = f"Checked {pull.head}{against}. [The whole comparison]({site_url()}{pull.get_absolute_url()})"
    return "\n\n".join([*top, *sections, *more, *_coverage(result), *notes, footer])


def _target(pull: Pull) -> str:
    return "" if pull.target == pull.project.branch else f" with {_inline(shorten(pull.target, 200))}"


def _heading(pull: Pull, result: PullResult) -> str:
    judged = result.tally.judged if result.tally else None
    return (
        "no verdict, since no kernel is judged"
        if has_no_verdict(pull.status, judged)
        else _HEADINGS[pull.status]
    )


def _coverage(result: PullResult) -> list[str]:
    if not (tally := result.tally) or not tally.total:
        return []
    runs = (
        Run.objects.filter(pk__in=[it.run_id for it in result.builds]).select_related("job").order_by("build")
    )
    groups = [group for run in runs for group in unjudged_in(run)] if tally.rest else []
    lines = unjudged_lines(sorted(groups, key=lambda it: not it.kernels[0].is_at_risk)[:_MAX_REASONS])
    return [f"**{tally}**{f'; {tally.rest}' if tally.rest else ''}.", *["\n".join(lines)] * bool(lines)]


def _listed(lead: str, items: list[str]) -> list[str]:
    lines = [f"- {escape(shorten(item, 300))}" for item in items[:_MAX_ITEMS]]
    lines += [f"- and {len(items) - _MAX_ITEMS:,} more"] if len(items) > _MAX_ITEMS else []
    return [f"{lead}:", "\n".join(lines)] if items else []


def _section(pull: Pull, group: list[_Row]) -> Iterator[str]:
    first = group[0][0]
    kernels = len({finding.subject for finding, _ in group})
    name = first.subject if kernels == 1 else template_of(first.kernel or first.subject)
    count = f" ({plural(kernels, 'instantiation')})" if kernels > 1 else ""
    kind = "Fails" if first.severity == "fail" else "Warns"
    yield f"**{kind}: {first.rule}** {_inline(shorten(name, 200))}{count}{_place(pull, first)}"
    yield ""
    yield escape(shorten(first.full_text, 1000))
    if first.kernel and first.device:
        yield "\n| Kernel | Device | Before → after | Limit | Evidence |\n|---|---|---|---|---|"
        labels = labels_of((finding.subject for finding, _ in group[:_MAX_ROWS]), 120)
        for finding, shift in group[:_MAX_ROWS]:
            cells = (
                escape(finding.device or ""),
                _change(shift),
                _limit(finding, shift),
                escape(finding.basis),
            )
            yield f"| {code(shorten(labels[finding.subject], 400))} | {' | '.join(cells)} |"
    if len(group) > _MAX_ROWS:
        yield f"\nAnd {len(group) - _MAX_ROWS:,} more like these."
    run = complete_run(pull.head, first.build or "") if first.rule in EXPLAINABLE else None
    if run and (why := explanations_of(run.pk).get(first.key or "")) and why.sentence:
        yield f"\n**Why:** {escape(shorten(why.sentence, 1000))} [See the lines]({site_url()}{why.get_absolute_url()})"
    advice = advice_of(latest_job(pull.head, first.build or "", Job.Task.ADVISE))
    if found := advice_for(advice, first.rule, first.subject):
        yield f"\n**What fixes it:** {escape(shorten(found.summary, 1000))}"


def _inline(text: str) -> str:
    """Outside a table, a backslash before a bar would show."""
    return code(text).replace("\\|", "|")


def _place(pull: Pull, finding: Finding) -> str:
    if not finding.place:
        return ""
    text, link = (
        _inline(shorten(finding.place, 200)),
        source_link(pull.project, pull.head.sha, finding.source, finding.line),
    )
    return f" at [{text}]({link})" if link and len(link) < 1000 else f" at {text}"


def _change(shift: Shift) -> str:
    if not shift.after:
        return ""
    if not shift.before:
        return f"new, with {shift.after.registers} {words_for(shift.after.arch).registers}"
    found = [
        it for it in figure_changes(shift.before, shift.after) if it.figure not in ("launch", "occupancy %")
    ]
    return (
        escape(", ".join(f"{it.figure} {with_commas(it.before)} → {with_commas(it.after)}" for it in found))
        or "the same figures"
    )


def _limit(finding: Finding, shift: Shift) -> str:
    """For other rules, the message gives it."""
    if not (point := shift.after):
        return ""
    words = words_for(point.arch)
    if finding.rule in ("registers", "near-limit", "spills"):
        return f"{point.register_limit} {words.registers} for {point.limit_block} {words.threads}"
    return (
        f"{point.max_block} {words.threads}"
        if finding.rule in ("launch-bound", "max-block-fell")
        else "see above"
    )
