"""Tell of new alerts, fixes and warnings: once for each push, when its builds have said all that they will."""

from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef, QuerySet, Subquery

from collectors.grouping import group_by
from dashboard.alerts.groups import groups_of, with_commits
from dashboard.alerts.sharing import on_other_branches, still_fails
from dashboard.history.bases import complete_run
from dashboard.hooks.events import alerts_changed
from dashboard.jobs.explanations import offer_explanations
from dashboard.jobs.followups import offer_advice
from dashboard.mail.notice import notice_of
from dashboard.mail.writing import send_notice
from dashboard.models.alerts import Alert, AlertEvent
from dashboard.models.history import Run
from dashboard.models.jobs import Batch, Job, Jobs
from dashboard.models.projects import Commit, Project, on_a_followed_branch


@dataclass
class _News:
    failing: list[Alert] = field(default_factory=list)
    fixed: list[Alert] = field(default_factory=list)
    warned: list[Run] = field(default_factory=list)


def announce(project: Project) -> None:
    """Call it with the project locked."""
    unfinished = Job.objects.unfinished().filter(batch__project=project).exclude(task__in=Job.LATER_TASKS)
    news: dict[Batch | None, _News] = {}
    opened = with_commits(
        _not_held_back(
            project.alerts.exclude(state=Alert.State.RESOLVED).filter(is_announced=False), unfinished
        )
    )
    for alerts in group_by(opened, lambda it: (it.first_commit_id, it.build)).values():
        if batch := _settled_batch(alerts[0], alerts[0].first_commit, alerts[0].last_good_commit, unfinished):
            news.setdefault(batch, _News()).failing += alerts
    told = project.alerts.filter(state=Alert.State.RESOLVED, is_announced=True, is_fix_announced=False)
    for alerts in group_by(
        with_commits(told.filter(is_dismissed=False)), lambda it: (it.fix_commit_id, it.build, it.branch)
    ).values():
        fix = alerts[0].fix_commit
        batch = _settled_batch(alerts[0], fix, alerts[0].last_commit, unfinished) if fix else None
        if batch or not (fix or _is_measuring(alerts[0], unfinished)):
            news.setdefault(batch, _News()).fixed += alerts
    for batch in project.batches.filter(has_news=True).exclude(pk__in=unfinished.values("batch")):
        runs = Run.objects.filter(on_a_followed_branch("commit"), job__batch=batch, is_current=True).exclude(
            status="pass"
        )
        news.setdefault(batch, _News()).warned += runs.exclude(base=None).order_by("commit__depth", "build")
        Batch.objects.filter(pk=batch.pk).update(has_news=False)
    for batch, own in news.items():
        _tell(project, batch, own)


def _not_held_back(alerts: QuerySet[Alert], unfinished: Jobs) -> QuerySet[Alert]:
    """Leave out those of a long push that is still being built, which every ingest would otherwise ask about."""
    jobs = Job.objects.filter(commit=OuterRef("first_commit"), build=OuterRef("build"), state=Job.State.DONE)
    newest = jobs.filter(task__in=(Job.Task.MEASURE, Job.Task.REBUILD)).order_by("-pk").values("batch")[:1]
    busy = unfinished.filter(batch=OuterRef("own_batch"), build=OuterRef("build"))
    return alerts.alias(own_batch=Subquery(newest)).exclude(Exists(busy))


def _is_measuring(alert: Alert, unfinished: Jobs) -> bool:
    branch = alert.project.followed_branch(alert.branch)
    return bool(branch and unfinished.filter(branch.holding("commit"), build=alert.build).exists())


def _settled_batch(alert: Alert, commit: Commit, before: Commit | None, unfinished: Jobs) -> Batch | None:
    """The batch that measured the commit, if that is done and no older commit might still take its place."""
    own_jobs = commit.jobs.filter(task__in=(Job.Task.MEASURE, Job.Task.REBUILD)).order_by("-pk")
    job = own_jobs.filter(build=alert.build, state=Job.State.DONE).first() or own_jobs.first()
    if job is None or alert.cause == "checking":
        return None
    earlier = unfinished.filter(
        (commit.branch() or alert.project.main_branch).holding("commit"),
        build=alert.build,
        commit__depth__lt=commit.depth,
        commit__depth__gt=before.depth if before else -1,
    )
    # A build that waits for a queue with no worker must not hold back the news of another.
    own = unfinished.filter(batch=job.batch, queue__in=job.batch.jobs.filter(build=job.build).values("queue"))
    return None if earlier.exists() or own.exists() else job.batch


def _tell(project: Project, batch: Batch | None, news: _News) -> None:
    for alerts in (news.failing, news.fixed):
        alerts.sort(key=lambda it: (it.first_commit.depth, it.subject, it.rule))
    advice_jobs = {}
    for (commit, build), alerts in group_by(news.failing, lambda it: (it.last_commit, it.build)).items():
        run = commit.runs.filter(build=build, is_current=True).first()
        if job := run and offer_advice(run, [alert.rule for alert in alerts]):
            advice_jobs[commit.pk, build] = job.pk
    _explain(news.failing)
    news.failing = _not_yet_told(news.failing)
    endings = group_by(news.fixed, lambda alert: (alert.ending, alert.fix_commit_id))
    failing, fixed = groups_of(news.failing), [group for own in endings.values() for group in groups_of(own)]
    notice = notice_of(project, batch, failing, fixed, news.warned, advice_jobs)
    send_notice(project, notice)
    for alert in news.failing:
        alert.is_announced, alert.thread_id, alert.thread_subject = True, notice.message_id, notice.subject
    Alert.objects.bulk_update(news.failing, ["is_announced", "thread_id", "thread_subject"], batch_size=200)
    for alert in news.fixed:
        alert.is_fix_announced = True
    Alert.objects.bulk_update(news.fixed, ["is_fix_announced"], batch_size=200)
    alerts_changed(project, AlertEvent.Kind.OPENED, failing)
    alerts_changed(project, AlertEvent.Kind.RESOLVED, fixed)


def _explain(alerts: list[Alert]) -> None:
    """One kernel of each group, at the commit with which it began to fail."""
    leads = [group.lead for group in groups_of([alert for alert in alerts if alert.cause != "toolchain"])]
    for (commit, build), own in group_by(
        leads, lambda lead: (lead.first_commit, lead.build_at_first)
    ).items():
        if run := complete_run(commit, build):
            offer_explanations(run, run.base, [(lead.rule, lead.first_subject, lead.device) for lead in own])


def _not_yet_told(alerts: list[Alert]) -> list[Alert]:
    """One whose fault was told for another branch, and is still there, joins that thread without a word."""
    others, news, known = on_other_branches(alerts), [], []
    for alert in alerts:
        if told := next(
            (other for other in others[alert.pk] if other.is_announced and still_fails(other)), None
        ):
            alert.is_announced, alert.thread_id, alert.thread_subject = (
                True,
                told.thread_id,
                told.thread_subject,
            )
            known.append(alert)
        else:
            news.append(alert)
    Alert.objects.bulk_update(known, ["is_announced", "thread_id", "thread_subject"], batch_size=200)
    return news
