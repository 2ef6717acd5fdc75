"""Findings as cards: what broke, on which GPU, since when, and what to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Q

from collectors.advice.model import Advice
from collectors.grouping import group_by
from collectors.identity.names import template_of
from collectors.output.labels import labels_of
from collectors.rules.figure_changes import FigureChange, figure_changes
from collectors.rules.findings import Finding
from dashboard.alerts.sharing import still_fails
from dashboard.history.blame import blame
from dashboard.history.gaps import Gap, gap_between
from dashboard.jobs.explanations import EXPLAINABLE, alert_explanation, explanations_of
from dashboard.jobs.followups import ADVISABLE, advice_for, advice_of, alert_advice, latest_job
from dashboard.jobs.patches import Patch, patch_for
from dashboard.models.alerts import Alert
from dashboard.models.explanations import KernelExplanation
from dashboard.models.history import Run
from dashboard.models.jobs import Job
from dashboard.models.projects import Branch
from dashboard.models.pull_result import Shift

MAX_CARDS = 25
MAX_LISTED = 12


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

    patch: Patch | None = None
    explanation: KernelExplanation | None = None

    @cached_property
    def labels(self) -> dict[str, str]:
        """For its own kernel, and those that it lists."""
        return labels_of((finding.subject for finding in (self.finding, *self.others[:MAX_LISTED])), 140)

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
    advice, explanations = advice_of(job), explanations_of(run.pk)
    for card, ((position, first), *_) in zip(cards[:MAX_CARDS], groups.values(), strict=False):
        card.advice, card.advice_job = advice_for(advice, first.rule, first.subject), job
        card.explanation = explanations.get(first.key or "") if first.rule in EXPLAINABLE else None
        card.patch = patch_for(run.commit, job, card.advice.patch if card.advice else None)
        if (
            position < len(shifts)
            and (before := shifts[position].before)
            and (after := shifts[position].after)
        ):
            card.shift = [
                it for it in figure_changes(before, after) if it.figure not in ("launch", "occupancy %")
            ]
    return cards


def add_history(cards: list[Card], run: Run, preferred: Branch | None = None) -> None:
    """Since when, and whether the code or the toolchain brought it. `preferred` is a branch that has the run."""
    commit, found = run.commit, blame(run) if cards else None
    branches = [preferred] if preferred else commit.followed_branches() if cards else []
    for card in cards[:MAX_CARDS]:
        finding = card.finding
        if found and not finding.inherited:
            card.cause = found.of(finding.rule, finding.subject, finding.device)[1]
        if branches and finding.severity == "fail":
            alerts = commit.project.alerts.filter(branch__in=[branch.key for branch in branches]).filter(
                Q(build=run.build) | Q(first_build=run.build), rule=finding.rule, device=finding.device or ""
            )
            spanning = alerts.filter(
                first_commit__depth__lte=commit.depth, last_commit__depth__gte=commit.depth
            )
            named = spanning.filter(Q(subject=finding.subject) | Q(first_subject=finding.subject))
            named = named.select_related("first_commit__project", "last_good_commit").order_by("branch", "pk")
            card.alert = min(named, key=lambda alert: not still_fails(alert), default=None)
        if card.alert and card.alert.cause != "toolchain":
            card.gap = gap_between(card.alert.last_good_commit, card.alert.first_commit)
        if card.alert:
            _add_alerts_fix(card, card.alert, run)
            card.explanation = alert_explanation(card.alert) or card.explanation


def _add_alerts_fix(card: Card, alert: Alert, run: Run) -> None:
    """While the branch still fails, the patch that is of use is the one for its newest commit."""
    job, advice = alert_advice(alert)
    target = alert.last_commit if still_fails(alert) else run.commit
    if advice and (not card.advice or still_fails(alert)):
        card.advice, card.advice_job = advice, job
    if card.advice:
        card.patch = patch_for(target, card.advice_job, card.advice.patch)
