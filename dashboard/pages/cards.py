"""Findings as cards: what broke, on which GPU, since when, and what to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db.models import Q

from collectors.advice.model import Advice
from collectors.grouping import group_by
from collectors.identity.names import template_of
from collectors.rules.figure_changes import FigureChange, figure_changes
from collectors.rules.findings import Finding
from dashboard.history.blame import blame
from dashboard.history.gaps import Gap, gap_between
from dashboard.jobs.followups import ADVISABLE, advice_for, advice_of, alert_advice, latest_job
from dashboard.models.alerts import Alert
from dashboard.models.history import Run
from dashboard.models.jobs import Job
from dashboard.models.pull_result import Shift

MAX_CARDS = 25


@dataclass
class Card:
    """One finding, which stands for those of the same rule and template."""

    finding: Finding
    others: list[Finding]
    advice: Advice | None = None
    advice_job: Job | None = None
    alert: Alert | None = None
    cause: str = ""
    shift: list[FigureChange] = field(default_factory=list)
    gap: Gap | None = None  # before its alert's first commit

    @property
    def devices(self) -> list[str]:
        return list(dict.fromkeys(it.device for it in (self.finding, *self.others) if it.device))

    @property
    def instantiations(self) -> int:
        return len({it.subject for it in (self.finding, *self.others)})

    @property
    def is_advisable(self) -> bool:
        return self.finding.rule in ADVISABLE and not self.finding.waived


def cards_of(findings: Sequence[Finding], run: Run | None = None, shifts: Sequence[Shift] = ()) -> list[Card]:
    """`shifts` go with the first findings. Only the first MAX_CARDS are filled in."""
    groups = group_by(
        enumerate(findings),
        lambda it: (
            it[1].rule,
            it[1].severity,
            it[1].inherited,
            it[1].waived,
            template_of(it[1].kernel or it[1].message),
        ),
    )
    cards = [Card(own[0][1], [it for _, it in own[1:]]) for own in groups.values()]
    if not run or not cards:
        return cards
    job = latest_job(run.commit, run.build, Job.Task.ADVISE)
    advice = advice_of(job)
    for card, ((position, first), *_) in zip(cards[:MAX_CARDS], groups.values(), strict=False):
        card.advice, card.advice_job = advice_for(advice, first.rule, first.subject), job
        if (
            position < len(shifts)
            and (before := shifts[position].before)
            and (after := shifts[position].after)
        ):
            card.shift = [
                it for it in figure_changes(before, after) if it.figure not in ("launch", "occupancy %")
            ]
    return cards


def add_history(cards: list[Card], run: Run) -> None:
    """Since when, and whether the code or the toolchain brought it."""
    commit, found = run.commit, blame(run) if cards else None
    for card in cards[:MAX_CARDS]:
        finding = card.finding
        if found and not finding.inherited:
            card.cause = found.of(finding.rule, finding.subject, finding.device)[1]
        if commit.on_branch and finding.severity == "fail":
            alerts = commit.project.alerts.filter(
                Q(build=run.build) | Q(first_build=run.build), rule=finding.rule, device=finding.device or ""
            )
            spanning = alerts.filter(
                first_commit__depth__lte=commit.depth, last_commit__depth__gte=commit.depth
            )
            named = spanning.filter(Q(subject=finding.subject) | Q(first_subject=finding.subject))
            card.alert = named.select_related("first_commit__project", "last_good_commit").first()
        if card.alert and card.alert.cause != "toolchain":
            card.gap = gap_between(card.alert.last_good_commit, card.alert.first_commit)
        if card.alert and not card.advice:
            card.advice = alert_advice(card.alert)[1]
