"""Judge a pull request against its merge base, and tell the forge."""

import msgspec
from django.db.models import Q
from msgspec.structs import replace

from collectors.config.loosening import loosenings
from collectors.config.parse import parse_config
from collectors.detect.files import commit_files
from collectors.grouping import group_by
from collectors.identity.names import template_of
from collectors.rules.findings import Finding, Status, worst
from collectors.rules.judge import counterparts, judge
from collectors.rules.tally import NO_VERDICT
from collectors.wording import plural, shorten
from dashboard.connections.statuses import show_head
from dashboard.connections.writes import want_comment
from dashboard.history.bases import complete_run, find_base
from dashboard.history.blame import ask_for_control, control_run, differ, toolchain_change
from dashboard.history.renames import builds_of, earlier_name, renames
from dashboard.history.storage import assessment_of
from dashboard.history.tables import table_of
from dashboard.hooks.events import pull_checked
from dashboard.jobs.configs import config_of, is_held_to_base
from dashboard.jobs.explanations import offer_explanations
from dashboard.jobs.followups import offer_advice
from dashboard.models.history import Blob, Run
from dashboard.models.jobs import Job
from dashboard.models.projects import Commit, Project
from dashboard.models.pull_result import BuildResult, PullResult, Shift
from dashboard.models.pulls import Pull
from dashboard.pulls.comment import comment_of, is_worth_a_comment

_MAX_SHIFTS = 2000


class _Waiting(Exception):
    pass


def judge_pulls(project: Project, commits: list[Commit]) -> None:
    """Those whose head or merge base is among the commits."""
    pulls = project.pulls.filter(Q(head__in=commits) | Q(base__in=commits), state=Pull.State.OPEN)
    for pull in pulls:
        was = pull.status, pull.summary
        try:
            result = _result(pull)
            pull.status = _status(result)
            pull.summary = _summary(result)
        except _Waiting as reason:
            result, pull.status, pull.summary = PullResult(), "pending", str(reason)
        pull.result = result
        pull.save(update_fields=["status", "summary", "packed_result"])
        _tell(pull, result, is_news=was != (pull.status, pull.summary))
    if forge := project.connected_forge:
        for head in dict.fromkeys(pull.head for pull in pulls):
            show_head(forge, head)


def _tell(pull: Pull, result: PullResult, is_news: bool) -> None:
    if pull.status == "pending":
        return
    if is_news:
        pull_checked(pull)
    if not pull.queue_ref:
        for build in result.builds:
            if rules := [it.rule for it in build.counted]:
                offer_advice(run := Run.objects.get(pk=build.run_id), rules)
                _explain(run, build)
        if forge := pull.project.connected_forge:
            want_comment(forge, pull.number, comment_of(pull, result), is_worth_a_comment(result))


def _explain(run: Run, build: BuildResult) -> None:
    """The kernel that heads each of the comment's sections, failures first."""
    findings = sorted(build.counted, key=lambda finding: finding.severity != "fail")
    groups = group_by(
        findings, lambda finding: (finding.severity, finding.rule, template_of(finding.subject))
    )
    subjects = [(first.rule, first.key or "", first.device or "") for first, *_ in groups.values()]
    offer_explanations(run, Run.objects.filter(pk=build.base_run_id or 0).first(), subjects)


def _result(pull: Pull) -> PullResult:
    head, base = pull.head, pull.base
    if head.trusted_sha and pull.needs_approval and not head.problem:
        raise _Waiting(f"Waiting for a maintainer to approve {head}")
    if waiting := head.jobs.deciding().count():
        raise _Waiting(f"Measuring: {plural(waiting, 'build')} to go")
    # CI may never upload the base. If it does, this is judged again.
    builds = list(renames(builds_of(base), builds_of(head)).values()) if base else []
    if base and base.jobs.deciding().filter(build__in=builds).exclude(state=Job.State.AWAITED).exists():
        raise _Waiting(f"Measuring the merge base, {base}")
    runs = head.runs.filter(is_current=True).select_related("job__batch", "commit__project").order_by("build")
    result = PullResult(builds=[_build_result(pull, run) for run in runs])
    result.errors = (
        [head.problem] if head.problem else [it for own in result.builds for it in own.verdict.errors]
    )
    if not result.errors and not (runs and {run.build for run in runs} >= set(head.builds)):
        result.errors = ["Not all of its builds were measured."]
    if not result.errors and (rival := _rival(pull, list(runs))):
        result.errors = [f"It was built for {rival}, whose base has another config. Close one of the two."]
    if not result.errors and any(it.base_run_id is None for it in result.builds) and _eases_a_launch(pull):
        result.errors = ["A fork that eases a declared launch needs a merge base that was measured."]
    known = {it.get("key") for it in base.config_findings} if base else set()
    result.config_findings = [
        it for it in msgspec.convert(head.config_findings, list[Finding]) if it.key not in known
    ]
    if base:
        result.loosenings, result.ignored_loosenings = _loosenings(pull.project, base, head)
    return result


def _loosenings(project: Project, base: Commit, head: Commit) -> tuple[list[str], list[str]]:
    """Those that have an effect, and those of a fork that have none."""
    earlier, own = (config_of(project, it.sha) for it in (base, head))
    if earlier.problem or own.problem or earlier.text == own.text:
        return [], []
    before, files = parse_config(earlier.text), commit_files(project.mirror_with(head.sha), head.sha).paths
    eased = list(loosenings(before, parse_config(own.text), files))
    if not head.trusted_sha:
        return eased, []
    held = config_of(project, head.sha, base.sha)
    # A launch that it only declares away is kept: see `kept_launches`.
    used = before if held.problem else replace(parse_config(held.text), launches=before.launches)
    effective = list(loosenings(before, used, files))
    return effective, [it for it in eased if it not in effective]


def _eases_a_launch(pull: Pull) -> bool:
    """Of a fork. With no run of the base, there is nothing to keep its launches from."""
    if not (pull.head.trusted_sha and pull.base):
        return False
    earlier, own = (config_of(pull.project, it.sha) for it in (pull.base, pull.head))
    if earlier.problem or own.problem:
        return False
    before = parse_config(earlier.text)
    return any(loosenings(before, replace(before, launches=parse_config(own.text).launches)))


def _rival(pull: Pull, runs: list[Run]) -> Pull | None:
    """A fork's commit is built by one base's config, and must not borrow a laxer one from a second pull request."""
    if not (pull.head.trusted_sha and pull.base):
        return None
    other = pull.head.pulls.filter(state=Pull.State.OPEN).exclude(base=pull.base).order_by("-pk").first()
    configs = (Blob.load(run.job.config_id).decode() for run in runs)
    if other and not all(is_held_to_base(pull.project, it, pull.base.sha) for it in configs):
        return other
    return None


def _build_result(pull: Pull, run: Run) -> BuildResult:
    base, note = _base_run(pull, run.build)
    result = _against(run, base, note)
    if not (base and run.is_complete and result.counted and differ(base, run)):
        return result
    change, job = toolchain_change(base, run), ask_for_control(base, run, run.job.batch)
    if job and job.state in Job.UNFINISHED:
        raise _Waiting(f"The toolchain has changed, so {base.commit} is being built again")
    if control := control_run(job):
        return _against(run, control, f"Since {change}, the base was built again, and only the code differs.")
    result.note = f"The toolchain differs too, and may be to blame: {change}."
    return result


def _base_run(pull: Pull, build: str) -> tuple[Run | None, str]:
    if not pull.base:
        return None, f"It shares no commit with {pull.target}, so every finding counts."
    build = earlier_name(pull.base, pull.head, build)
    if run := complete_run(pull.base, build):
        return run, ""
    is_missing = (
        not pull.base.runs.filter(build=build, is_current=True).exists() and build in pull.base.builds
    )
    if is_missing and pull.project.builder == Project.Builder.CI and (run := find_base(pull.base, build)):
        return run, f"CI has not uploaded the merge base, so it is compared with {run.commit}."
    return None, "The merge base gave nothing to compare with, so every finding counts."


def _against(run: Run, base: Run | None, note: str) -> BuildResult:
    earlier = assessment_of(base) if base else None
    head = assessment_of(run, like=earlier)
    pairs = counterparts(head, earlier)
    verdict = judge(head, earlier, pairs, is_fork=not run.job.is_trusted)
    result = BuildResult(run_id=run.pk, base_run_id=base.pk if base else None, verdict=verdict, note=note)
    if counted := result.counted[:_MAX_SHIFTS]:
        before, after = table_of(base) if base else {}, table_of(run)
        result.shifts = [
            Shift(before.get(pairs.get(key, ""), {}).get(device), after.get(key, {}).get(device))
            for key, device in ((it.key or "", it.device or "") for it in counted)
        ]
    return result


def _status(result: PullResult) -> Status:
    return worst([*(it.severity for it in result.counted), "error" if result.errors else "pass"])


def _summary(result: PullResult) -> str:
    failures, warnings = ([it for it in result.counted if it.severity == level] for level in ("fail", "warn"))
    tally = result.tally
    if failures:
        # A forge shows 140 characters.
        first = f"{failures[0].rule}, {shorten(failures[0].title, 70) or 'the build'}"
        return "; ".join(filter(None, (f"{plural(len(failures), 'new failure')}: {first}", str(tally or ""))))
    if result.errors:
        return f"Could not check: {result.errors[0]}"[:500]
    inherited = sum(
        it.inherited and it.severity == "fail" and not it.waived
        for own in result.builds
        for it in own.verdict.findings
    )
    parts = [
        f"{NO_VERDICT}: {tally}" if tally and not tally.judged else "No new failure",
        tally and tally.judged and str(tally),
        warnings and plural(len(warnings), "warning"),
        inherited and f"{inherited:,} already on the base",
        result.loosenings and "the config is loosened",
    ]
    return "; ".join(str(part) for part in parts if part)
