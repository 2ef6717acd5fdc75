"""Plan the jobs for what is new on a project's branches."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction

from dashboard.history.commit_graph import first_parent_line, relink, track_commits
from dashboard.jobs.configs import config_of
from dashboard.jobs.planning import lacks_a_result, plan, trust
from dashboard.models.jobs import Batch, Job
from dashboard.models.projects import NOT_MEASURED, Commit, Project, on_a_followed_branch
from dashboard.pipeline.other_branches import (
    Moves,
    change_main_branch,
    move_branches,
    moved_lines,
    to_measure,
)
from dashboard.pipeline.settle import settle

MAX_COMMITS_PER_PUSH = 500


class Synced(NamedTuple):
    commits: int
    jobs: int
    problems: list[str]  # why some commits got no job


def sync(
    project: Project,
    branch: list[str],
    named: Sequence[str] = (),
    *,
    config_changed: bool = False,
    rerun: bool = False,
    starts_following: bool = False,
    fills_in: bool = False,
    old_main: str | None = None,
    is_fetched: bool = True,
    settles_later: bool = False,
) -> Synced:
    """`branch` is the main tip's first-parent line, and `named` are more commits to measure.

    `old_main` is the name of the main branch, if that has just been changed. Unless the mirror `is_fetched`,
    the other branches stay where they are. `settles_later`: the caller is about to settle the project itself.
    """
    is_ci = project.builder == Project.Builder.CI
    history = branch[: 0 if is_ci else project.last] if starts_following or fills_in else []
    news = [] if starts_following else _news(project, branch)
    known = set(project.commits.values_list("sha", flat=True))
    fills_others = starts_following or fills_in
    lines = moved_lines(project, every=fills_others) if is_fetched else {}
    others = (
        sha
        for name, line in lines.items()
        for shas in to_measure(project, name, line, fills_others).values()
        for sha in shas
    )
    for sha in {*news, *history, *named, *others} - known:
        config_of(project, sha)
    with transaction.atomic():
        project.lock()
        stored = Project.objects.filter(pk=project.pk).values_list("branch", "other_branches").first()
        if stored != (project.branch, project.other_branches):
            return Synced(0, 0, [])  # whoever changed them meanwhile has brought them in step
        if old_main is not None:
            change_main_branch(project, old_main, branch)
        _note_first_tip(project, branch[0], is_first=is_ci and starts_following)
        news = [] if starts_following else _news(project, branch)
        planned = {
            Batch.Kind.PUSH: track_commits(project, branch, news),
            Batch.Kind.BACKFILL: track_commits(project, branch, history),
            Batch.Kind.COMMIT: [
                it for sha in named for it in track_commits(project, first_parent_line(project, sha), [sha])
            ],
        }
        moved = relink(project, branch)
        moves = move_branches(project, lines, fills_others) if is_fetched else Moves({}, [], [], [])
        for kind, own in moves.new.items():
            planned[kind] += own
        new = {commit.pk for commits in planned.values() for commit in commits}
        # A pull request's commit may have been a fork's, or cancelled.
        arrived = dict.fromkeys([*(commit for commit in moved if commit.on_branch), *moves.joined])
        landed = [commit for commit in arrived if commit.pk not in new and lacks_a_result(commit)]
        planned[Batch.Kind.PUSH] += map(trust, landed)
        new.update(commit.pk for commit in landed)
        recent = {sha for line in (branch, *lines.values()) for sha in line[: project.last]}
        if (named or fills_in) and not is_ci:
            for commit in project.commits.filter(problem__startswith=NOT_MEASURED, trusted_sha=""):
                if commit.pk not in new and (commit.sha in named or (fills_in and commit.sha in recent)):
                    planned[Batch.Kind.COMMIT if commit.sha in named else Batch.Kind.BACKFILL].append(commit)
                    new.add(commit.pk)
        # CI would not hear of it, and its uploads bring their own config.
        measures_again = (rerun or config_changed) and not is_ci
        for commit in project.commits.filter(trusted_sha="") if measures_again else []:
            is_rerun = rerun and commit.sha in (named or recent)
            if commit.pk not in new and (is_rerun or (config_changed and not commit.has_own_config)):
                planned[Batch.Kind.COMMIT if commit.sha in named else Batch.Kind.BACKFILL].append(commit)
        fresh = project.commits.in_bulk([it.pk for group in planned.values() for it in group])
        jobs = sum(
            plan(project, [fresh[it.pk] for it in group], kind, may_reuse=not rerun)
            for kind, group in planned.items()
        )
        dropped = [commit for commit in moved if not commit.on_branch]
        rebuilds = Job.objects.filter(commit__in=[*dropped, *moves.left], task=Job.Task.REBUILD)
        rebuilds.exclude(on_a_followed_branch("commit")).cancel()
        is_rewritten = bool(dropped) or old_main is not None
        if is_rewritten or moves.rewritten or not settles_later:  # no row records a rewrite
            settle(project, is_rewritten, moves.rewritten)
    commits: list[Commit] = list(fresh.values())
    return Synced(len(commits), jobs, [commit.problem for commit in commits if commit.problem])


def fetch_branch(project: Project) -> list[str]:
    tip = project.origin.update(project.branch or None)
    project.note_fetch()
    return first_parent_line(project, tip)


def _note_first_tip(project: Project, tip: str, is_first: bool) -> None:
    project.refresh_from_db(fields=["first_tip_sha"])
    if is_first or project.first_tip() not in (None, tip):
        project.first_tip_sha = tip if is_first else ""
        project.save(update_fields=["first_tip_sha"])


def _news(project: Project, branch: list[str]) -> list[str]:
    """What lies above the newest commit that we knew. Of a long push, a bisection finds the commits that matter."""
    if not project.last or project.first_tip() == branch[0]:
        return []
    followed = set(project.commits.filter(on_branch=True).values_list("sha", flat=True))
    count = next((position for position, sha in enumerate(branch) if sha in followed), project.last)
    is_whole = (
        count <= min(project.whole_push, MAX_COMMITS_PER_PUSH) and project.builder != Project.Builder.CI
    )
    return branch[: count if is_whole else min(count, 1)]
