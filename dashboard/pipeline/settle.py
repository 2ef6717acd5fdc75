"""All that follows from commits whose runs or status have changed.

Whatever changes a commit marks it unsettled, and calls this before its transaction ends.
"""

from collections.abc import Collection

from dashboard.alerts.bisect import bisect
from dashboard.alerts.reconcile import reconcile_alerts
from dashboard.connections.statuses import show_commit
from dashboard.history.blame import blame_alerts, plan_controls
from dashboard.jobs.patches import renew_stale_patches
from dashboard.mail.writing import release_held
from dashboard.models.projects import Branch, Commit, Project
from dashboard.pipeline.announce import announce
from dashboard.pulls.judging import judge_pulls


def settle(project: Project, is_rewritten: bool = False, rewritten: Collection[str] = ()) -> None:
    """Call it with the project locked.

    `is_rewritten`: commits have left the main branch. `rewritten` names other such branches, and new ones.
    """
    refolded = {*rewritten, *[""] * is_rewritten}
    unsettled = project.commits.filter(is_unsettled=True)
    # A bisection adds commits, which may have their answer at once.
    while (commits := list(unsettled.order_by("depth"))) or refolded:
        unsettled.update(is_unsettled=False)
        plan_controls(commits)
        for branch in project.followed_branches():
            _settle_alerts(branch, commits, is_rewritten=branch.key in refolded)
        if forge := project.connected_forge:
            tips = project.tips()
            for commit in commits:
                show_commit(forge, commit, is_tip=commit in tips)
        judge_pulls(project, commits)
        refolded = set()
    announce(project)
    release_held(project)
    renew_stale_patches(project)


def _settle_alerts(branch: Branch, commits: list[Commit], is_rewritten: bool) -> None:
    project, held = branch.project, branch.among(commits)
    if not (held or is_rewritten):
        return
    depths = (commit.depth for commit in commits if is_rewritten or commit.pk in held)
    reconcile_alerts(project, min(depths, default=None), is_rewritten, branch)
    # A new branch can have alerts that begin at commits which were settled long ago.
    older = project.commits.filter(pk__in=branch.alerts().values("first_commit")) if is_rewritten else ()
    blame_alerts(project, [*commits, *older])
    bisect(project, branch)
