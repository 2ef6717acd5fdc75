"""Code or toolchain? Where both changed, a control settles it: the older commit, built with the new toolchain."""

from typing import Literal, NamedTuple

from django.db.models import Q, QuerySet

from collectors.grouping import group_by
from collectors.rules.judge import Verdict
from dashboard.history.storage import report_of
from dashboard.models.alerts import Alert
from dashboard.models.history import Run
from dashboard.models.jobs import Batch, Job
from dashboard.models.projects import Commit, Project

Cause = Literal["", "checking", "code", "toolchain", "unknown"]  # empty: the toolchain did not change

_Identity = tuple[str, str, str]  # rule, subject and device


class Blame(NamedTuple):
    """For the findings that are new in one run."""

    cause: Cause = ""
    note: str = ""
    toolchains: frozenset[_Identity] = frozenset()  # those that the toolchain brought
    toolchain_note: str = ""

    def of(self, rule: str, subject: str, device: str | None) -> tuple[Cause, str]:
        if (rule, subject, device or "") in self.toolchains:
            return "toolchain", self.toolchain_note
        return self.cause, self.note


def blame(run: Run) -> Blame:
    if earlier := _same_commit_before(run):
        change = toolchain_change(earlier, run)
        note = f"The toolchain is to blame: this same commit did not have it before {change}."
        rest = _against_base(earlier)
        return rest._replace(
            toolchains=_identities(run.verdict) - _identities(earlier.verdict), toolchain_note=note
        )
    return _against_base(run)


def plan_controls(commits: list[Commit]) -> None:
    runs = Run.objects.filter(commit__in=commits, is_current=True, is_complete=True).exclude(status="pass")
    for run in runs.select_related("job__batch", "base__job", "commit__project"):
        is_news = run.base and any(not it.inherited and not it.waived for it in run.verdict.findings)
        if run.base and is_news and run.commit.is_followed and not _same_commit_before(run):
            ask_for_control(run.base, run, run.job.batch)


def ask_for_control(base: Run, head: Run, batch: Batch) -> Job | None:
    """The job, new or not, that builds `base` with the toolchain of `head`. None if there is no call for one."""
    if not differ(base, head):
        return None
    if (job := _control_job(base, head)) or head.commit.project.builder == Project.Builder.CI:
        return job
    return base.commit.jobs.create(
        task=Job.Task.CONTROL,
        batch=batch,
        build=base.build,
        config_id=base.job.config_id,
        queue=head.job.queue,
        priority=batch.priority,
        protocol=base.job.protocol,
        is_trusted=base.job.is_trusted,
        toolchain=head.toolchain_digest,
        wants_tools=head.job.worker_tools,
    )


def control_run(job: Job | None) -> Run | None:
    """If it built, and with the toolchain that was asked for."""
    runs: QuerySet[Run] = Run.objects.filter(job=job, is_complete=True).select_related("job", "commit")
    return runs.filter(toolchain_digest=job.toolchain).first() if job else None


def blame_alerts(project: Project, commits: list[Commit]) -> None:
    alerts = project.alerts.exclude(state=Alert.State.RESOLVED)
    alerts = alerts.filter(
        Q(first_commit__in=commits) | Q(last_good_commit__in=commits) | Q(cause="checking")
    )
    for (commit_id, build), own in group_by(
        alerts, lambda it: (it.first_commit_id, it.build_at_first)
    ).items():
        if run := Run.objects.filter(commit=commit_id, build=build, is_current=True).first():
            _note_blame(own, blame(run))


def _note_blame(alerts: list[Alert], found: Blame) -> None:
    for (cause, note), alike in group_by(
        alerts, lambda it: found.of(it.rule, it.first_subject, it.device)
    ).items():
        Alert.objects.filter(pk__in=[it.pk for it in alike]).update(cause=cause, cause_note=note)


def differ(one: Run, other: Run) -> bool:
    """A run from before toolchains were hashed has only their names."""
    if one.toolchain_digest and other.toolchain_digest:
        return one.toolchain_digest != other.toolchain_digest
    return one.toolchain != other.toolchain


def toolchain_change(before: Run, after: Run) -> str:
    """Such as "nvcc changed from 12.9 to 13.0"."""
    old, new = ({tool.name: tool for tool in report_of(run).toolchain.tools} for run in (before, after))
    parts = [
        f"{name} changed from {old[name].version} to {tool.version}"
        if old[name].version != tool.version
        else f"{name} {tool.version} changed its executable from {old[name].sha256[:8]} to {tool.sha256[:8]}"
        for name, tool in new.items()
        if old.get(name, tool) != tool
    ]
    return ", and ".join(parts) or f"the toolchain changed from {before.toolchain} to {after.toolchain}"


def _against_base(run: Run) -> Blame:
    base = run.base
    if not base or not run.is_complete or not differ(base, run):
        return Blame()
    change, job = toolchain_change(base, run), _control_job(base, run)
    if job and job.state in Job.UNFINISHED:
        return Blame(
            "checking",
            f"Meanwhile {change}, so {base.commit} is being built again to tell which is to blame.",
        )
    if control := control_run(job):
        brought = _identities(control.verdict) - _identities(base.verdict)
        return Blame(
            "code",
            f"The code is to blame: though {change}, {base.commit} does not have it with the new toolchain.",
            brought,
            f"The toolchain is to blame: {change}, and with the new one {base.commit} has it too.",
        )
    # The node is as it was, and only the commit's own choice of compiler differs.
    if job and job.wants_tools and job.wants_tools == job.worker_tools == base.job.worker_tools:
        return Blame("code", f"The commit itself changes the toolchain: {change}.")
    return Blame(
        "unknown",
        f"Meanwhile {change}. {base.commit} was not built with the new one, so either may be to blame.",
    )


def _control_job(base: Run, head: Run) -> Job | None:
    jobs = base.commit.jobs.filter(task=Job.Task.CONTROL, build=base.build, toolchain=head.toolchain_digest)
    return jobs.exclude(state=Job.State.CANCELLED).order_by("-pk").first()


def _same_commit_before(run: Run) -> Run | None:
    """The last run of this commit and config that had another toolchain."""
    others = run.commit.runs.filter(
        build=run.build, is_complete=True, job__config=run.job.config_id, pk__lt=run.pk
    )
    others = others.exclude(job__task=Job.Task.CONTROL).filter(job__is_trusted=run.job.is_trusted)
    return next((it for it in others.order_by("-pk") if run.is_complete and differ(it, run)), None)


def _identities(verdict: Verdict) -> frozenset[_Identity]:
    return frozenset((it.rule, it.subject, it.device or "") for it in verdict.findings if not it.waived)
