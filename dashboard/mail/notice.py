"""What one push has to tell, before it is written out for each reader."""

from email.utils import make_msgid, parseaddr

import msgspec
from django.conf import settings

from collectors.grouping import group_by
from collectors.identity.names import template_of
from collectors.wording import plural, printable, shorten
from dashboard.alerts.authors import is_cause_certain, merged_authors
from dashboard.alerts.groups import Group, topics_of
from dashboard.alerts.relapses import earlier_alert
from dashboard.alerts.sharing import branch_names, follows_several, still_failing_on
from dashboard.history.gaps import gap_between
from dashboard.jobs.explanations import alert_explanation
from dashboard.models.alerts import Alert
from dashboard.models.history import Run
from dashboard.models.jobs import Batch, Job
from dashboard.models.projects import Commit, Project
from workers.site_url import site_url

MAX_ITEMS = 50


class Item(msgspec.Struct, kw_only=True):
    """A group of alerts, or of warnings."""

    title: str
    name: str
    rule: str
    subject: str
    message: str
    facts: list[tuple[str, str]]
    url: str
    authors: list[str] = []  # addresses
    advice_job: int | None = None
    advice: str = ""
    explanation: int | None = None
    why: str = ""


class Notice(msgspec.Struct, kw_only=True):
    subject: str  # empty if it has only warnings
    message_id: str
    references: list[str]
    is_backfill: bool
    failing: list[Item]
    fixed: list[Item]
    warnings: list[Item]
    unlisted: int = 0
    topics: list[str] = []
    removed: list[Item] = []
    waived: list[Item] = []

    @property
    def items(self) -> list[Item]:
        """Those of alerts."""
        return [*self.failing, *self.fixed, *self.removed, *self.waived]


def notice_of(
    project: Project,
    batch: Batch | None,
    failing: list[Group],
    fixed: list[Group],
    warned: list[Run],
    advice_jobs: dict[tuple[int, str], int],
) -> Notice:
    """`fixed` are all that have ended, in whatever way."""
    ended = group_by(fixed[:MAX_ITEMS], lambda it: it.lead.ending or Alert.Ending.FIXED)
    is_backfill = batch is not None and batch.kind == Batch.Kind.BACKFILL
    answered = [*(it.lead for it in fixed), *(earlier_alert(it.lead) for it in failing[:MAX_ITEMS])]
    return Notice(
        subject=one_line(_subject(project, is_backfill, failing, fixed)),
        message_id=message_id(),
        references=list(dict.fromkeys(it.thread_id for it in answered if it and it.thread_id))[:10],
        is_backfill=is_backfill,
        failing=[_failing(it, is_backfill, advice_jobs) for it in failing[:MAX_ITEMS]],
        fixed=[_ended(it) for it in ended.get(Alert.Ending.FIXED, [])],
        removed=[_ended(it) for it in ended.get(Alert.Ending.REMOVED, [])],
        waived=[_ended(it) for it in ended.get(Alert.Ending.WAIVED, [])],
        warnings=[item for run in warned for item in _warnings(run)][:MAX_ITEMS],
        topics=topics_of([*failing, *fixed]),
        unlisted=sum(len(groups[MAX_ITEMS:]) for groups in (failing, fixed)),
    )


def message_id() -> str:
    return make_msgid(domain=parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2] or "localhost")


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def listing(names: list[str]) -> str:
    names = list(dict.fromkeys(shorten(name, 60) for name in names))
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def _subject(project: Project, is_backfill: bool, failing: list[Group], fixed: list[Group]) -> str:
    if not failing:
        endings = group_by(fixed, lambda it: (it.lead.ending or Alert.Ending.FIXED).capitalize())
        parts = [
            f"{word}{_where(own)}: {_kernels(own)} ({_rules(own)})" for word, own in sorted(endings.items())
        ]
        return f"[{project}] {'; '.join(parts)}" if fixed else ""
    kernels = _kernels(failing)
    if is_backfill:
        return (
            f"[{project}] History measured, {plural(len(failing), 'alert')} open{_where(failing)}: {kernels}"
        )
    lead = failing[0].lead
    since = "with the new toolchain" if lead.cause == "toolchain" else f"since {lead.first_commit}"
    verb = "Failing again" if earlier_alert(lead) else "Failing"
    return f"[{project}] {verb}{_where(failing)} {since}: {kernels} ({_rules(failing)})"


def _where(groups: list[Group]) -> str:
    names = _branches([alert for group in groups for alert in group.alerts])
    return names and f" on {names}"


def _branches(alerts: list[Alert]) -> str:
    return listing(branch_names(alerts)) if follows_several(alerts[0].project) else ""


def _kernels(groups: list[Group]) -> str:
    return listing([it.name if it.kernels > 1 else it.lead.kernel or it.title for it in groups])


def _rules(groups: list[Group]) -> str:
    return ", ".join(dict.fromkeys(it.lead.rule for it in groups))


def _failing(group: Group, is_backfill: bool, advice_jobs: dict[tuple[int, str], int]) -> Item:
    lead, earlier = group.lead, earlier_alert(group.lead)
    merged = listing([it.name for it in merged_authors(group)]) if is_cause_certain(group) else ""
    gap = gap_between(lead.last_good_commit, lead.first_commit)
    doubt = (
        str(gap or "") if group.suspects else "That is the oldest commit measured, so the cause may be older."
    )
    facts = [
        ("Rule", f"{lead.rule} ({lead.evidence}), in build {lead.build}"),
        ("Branch", _branches(group.alerts)),
        ("Source", lead.place),
        ("Since", _described(lead.first_commit)),
        ("", "" if lead.cause == "toolchain" else doubt),
        ("", merged and f"It merges commits by {merged}."),
        (
            "Again",
            f"{earlier.fix_commit} had {earlier.ending} it: {site_url()}{earlier.get_absolute_url()}"
            if earlier
            else "",
        ),
        ("Cause", lead.cause_note),
        ("Commit", site_url() + lead.first_commit.get_absolute_url()),
    ]
    item = _item(group, facts)
    item.authors = _authors(group) if not is_backfill else []
    item.advice_job = advice_jobs.get((lead.last_commit_id, lead.build))
    item.explanation = explanation.pk if (explanation := alert_explanation(lead)) else None
    return item


def _ended(group: Group) -> Item:
    fix, event = group.lead.fix_commit, group.lead.events.order_by("-pk").first()
    label = (group.lead.ending or Alert.Ending.FIXED).capitalize()
    how = (
        [(label, _described(fix)), ("", group.lead.ending_note)]
        if fix
        else [(label, event.reason if event else "")]
    )
    others = listing(still_failing_on(group.alerts))
    item = _item(
        group, [*how, ("Branch", _branches(group.alerts)), ("", others and f"It still fails on {others}.")]
    )
    item.message, item.authors = (
        f"It had failed {group.lead.rule} since {group.lead.first_commit}.",
        _authors(group),
    )
    return item


def _authors(group: Group) -> list[str]:
    if not is_cause_certain(group):
        return []
    return [group.lead.first_commit.author_email, *(it.address for it in merged_authors(group))]


def _item(group: Group, facts: list[tuple[str, str]]) -> Item:
    lead = group.lead
    return Item(
        title=shorten(group.title, 400),
        name=group.name,
        rule=lead.rule,
        subject=lead.subject,
        message=lead.message,
        facts=[fact for fact in facts if fact[1]],
        url=site_url() + lead.get_absolute_url(),
    )


def _warnings(run: Run) -> list[Item]:
    new = (it for it in run.verdict.findings if it.severity == "warn" and not it.inherited and not it.waived)
    old = _findings_before_rebuild(run)
    branches = listing([str(branch) for branch in run.commit.followed_branches()])
    groups = group_by(
        (it for it in new if it.rule != "not-checked" and (it.rule, it.subject, it.device) not in old),
        lambda it: (it.rule, template_of(it.subject)),
    )
    return [
        Item(
            title=shorten(first.title, 400) + (f", and {len(rest):,} like it" if rest else ""),
            name=first.kernel or first.subject,
            rule=first.rule,
            subject=first.subject,
            message=first.full_text,
            facts=[
                ("Rule", f"{first.rule} ({first.basis}), in build {run.build}"),
                ("Since", _described(run.commit)),
                *[("Branch", branches)] * follows_several(run.commit.project),
            ],
            url=site_url() + run.commit.get_absolute_url(),
        )
        for first, *rest in groups.values()
    ]


def _findings_before_rebuild(run: Run) -> set[tuple[str, str, str | None]]:
    """What the commit itself brought is new against its base each time that it is built."""
    if run.job.task != Job.Task.REBUILD:
        return set()
    runs = run.commit.runs.filter(build=run.build, is_complete=True, pk__lt=run.pk)
    earlier = runs.exclude(job__task=Job.Task.CONTROL).order_by("-pk").first()
    return {(it.rule, it.subject, it.device) for it in earlier.verdict.findings} if earlier else set()


def _described(commit: Commit) -> str:
    return f"{commit} {commit.subject} ({commit.author})"
