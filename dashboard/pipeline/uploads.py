"""Take in the reports that a team's own CI made. Where each commit belongs is read from git, never from the upload."""

import hashlib

import msgspec
from django.db import transaction
from django.urls import reverse

from collectors.checkouts.git import git_text
from collectors.config.parse import parse_config
from collectors.errors import ConfigError, GitError
from collectors.upload.message import BuildReport, CiUpload, CommitReports
from dashboard.history.bases import complete_run
from dashboard.history.commit_graph import first_parent_line, track_commits
from dashboard.history.recording import record, toolchain_digest
from dashboard.jobs.configs import CommitConfig, config_of, held_to_base
from dashboard.jobs.planning import new_batch, new_job, plan_commit
from dashboard.models.history import Blob
from dashboard.models.jobs import Batch, Job
from dashboard.models.projects import Commit, Project
from dashboard.models.pulls import Pull
from dashboard.pipeline.branch_sync import fetch_branch, sync
from dashboard.pipeline.settle import settle
from workers.protocol import check_report
from workers.site_url import site_url


def take_upload(project: Project, upload: CiUpload) -> tuple[Commit, int]:
    """The head, and how many reports were new. It is stored whole, or not at all."""
    parts = [it for it in (upload.base, upload.head) if it]
    for part in parts:
        _validate(part)
    forks = _find(project, [it.sha for it in parts])
    with transaction.atomic():
        project.lock()
        stored = 0
        # Where a stranger's code has run, the base's report is theirs too.
        if upload.base and not forks[upload.head.sha]:
            stored += _take(_row(project, upload.base.sha, forks), upload.base, is_base=True)
        stored += _take(_row(project, upload.head.sha, forks), upload.head, is_base=False)
        settle(project)
    return project.commits.get(sha=upload.head.sha), stored


def _validate(part: CommitReports) -> None:
    names = [build.name for build in parse_config(part.config).builds]
    given = [it.report.build for it in part.builds]
    for build in part.builds:
        check_report(build.report)
        if build.report.build not in names or given.count(build.report.build) > 1:
            raise ConfigError(
                f'The build "{build.report.build[:64]}" is not in the config, or is reported twice.'
            )


def _find(project: Project, shas: list[str]) -> dict[str, str]:
    """For each that is not in the repository's own branches, its merge base with the followed ones."""
    forks = dict(project.commits.filter(sha__in=shas).values_list("sha", "trusted_sha"))
    if new := [sha for sha in shas if sha not in forks]:
        branch = fetch_branch(project)
        for sha in new:
            if sha not in branch and project.origin.find(sha) != sha:
                raise ConfigError(f"The repository has no commit {sha}. Push it first.")
            forks[sha] = "" if sha in branch or project.holds(sha) else _fork_point(project, sha, branch[0])
        sync(project, branch, settles_later=True)
        project.ask_for_fetch()  # it may be a new pull request's
    return forks


def _fork_point(project: Project, sha: str, tip: str) -> str:
    merged = git_text(project.mirror.folder, "rev-list", "--parents", "--no-walk", sha).split()[2:]
    if pull := project.pulls.filter(state=Pull.State.OPEN, head__sha__in=merged).first():
        raise ConfigError(
            f"{sha[:12]} is the forge's trial merge of {pull}. Check out its head, {pull.head.sha}."
        )
    heads = project.mirror.refs("refs/heads/")
    tips = [tip, *(heads[name] for name in project.wanted_branches(heads))]
    try:
        return git_text(project.mirror.folder, "merge-base", sha, *tips)
    except GitError:
        raise ConfigError(f"{sha[:12]} shares no commit with the project's branch.") from None


def _row(project: Project, sha: str, forks: dict[str, str]) -> Commit:
    if not project.commits.filter(sha=sha).exists():
        track_commits(project, first_parent_line(project, sha), [sha])
        project.commits.filter(sha=sha).update(trusted_sha=forks[sha])
    return project.commits.get(sha=sha)


def _take(commit: Commit, part: CommitReports, is_base: bool) -> int:
    config = _config(commit, part.config)
    jobs = commit.jobs.filter(task=Job.Task.MEASURE, config=Blob.store(config.text.encode()))
    if not (earlier := jobs.exclude(state=Job.State.CANCELLED).order_by("-pk").first()):
        if is_base and commit.runs.filter(is_current=True).exists():
            return 0  # what the branch's own run said stands
        kind = Batch.Kind.PUSH if commit.is_followed and not is_base else Batch.Kind.COMMIT
        earlier = plan_commit(
            commit, new_batch(commit.project, kind), config, may_reuse=False, by_upload=True
        )[0]
    builds = {build.name: build for build in parse_config(config.text).builds}
    stored = 0
    for build in (it for it in part.builds if it.report.build in builds):  # a fork may have more
        digest = hashlib.sha256(msgspec.json.encode(build.report)).hexdigest()
        if commit.jobs.filter(attempt=digest).exists():
            continue
        waiting = jobs.unfinished().filter(build=build.report.build).first()
        job = waiting or new_job(
            commit, earlier.batch, builds[build.report.build], config.text, by_upload=True
        )
        if is_base and not waiting and not _is_of_use(job, build):
            continue
        job.state, job.attempt, job.worker, job.lease_until, job.inputs = (
            Job.State.DONE,
            digest,
            "CI",
            None,
            "",
        )
        job.save()
        record(job, build.report, build.log)
        stored += 1
    return stored


def _config(commit: Commit, text: str) -> CommitConfig:
    project = commit.project
    own = config_of(project, commit.sha)
    # Our workers run what a stored config says, and an upload's token is no right to that.
    if project.builder != Project.Builder.CI:
        if own.problem or parse_config(text) != parse_config(own.text):
            raise ConfigError(_other_config(project, own))
        text = own.text
    config = CommitConfig(text, own.is_own)
    if commit.trusted_sha and (config := held_to_base(project, config, commit.trusted_sha)).problem:
        raise ConfigError(config.problem)
    return config


def _other_config(project: Project, own: CommitConfig) -> str:
    if own.is_own:
        way_out = "Leave out --config"
    elif project.config:
        page = site_url() + reverse("settings-uploads", args=[project.slug])
        way_out = f"Its config is kept in the project's settings: run the command at {page}, which passes it"
    else:
        way_out = "Commit this config as boundwatch.toml"
    return (
        f"The upload's config is not the commit's. {way_out}. "
        "Or have an administrator set “Who builds” to CI, and any config is taken."
    )


def _is_of_use(job: Job, build: BuildReport) -> bool:
    """A base that was measured already is kept only as a control: the same commit, with the head's toolchain."""
    if not (run := complete_run(job.commit, job.build)):
        return True
    job.task, job.toolchain = Job.Task.CONTROL, toolchain_digest(build.report.toolchain)
    has_one = job.commit.jobs.filter(task=job.task, build=job.build, toolchain=job.toolchain).exists()
    return run.toolchain_digest != job.toolchain and not has_one
