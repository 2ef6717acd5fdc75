"""All that follows from commits whose runs or status have changed.

Whatever changes a commit marks it unsettled, and calls this before its transaction ends.
"""

from dashboard.alerts.bisect import bisect
from dashboard.alerts.reconcile import reconcile_alerts
from dashboard.connections.statuses import show_commit
from dashboard.history.blame import blame_alerts, plan_controls
from dashboard.mail.writing import release_held
from dashboard.models.projects import Project
from dashboard.pipeline.announce import announce
from dashboard.pulls.judging import judge_pulls


def settle(project: Project, is_rewritten: bool = False) -> None:
    """Call it with the project locked. `is_rewritten`: commits have left the branch."""
    unsettled = project.commits.filter(is_unsettled=True)
    # A bisection adds commits, which may have their answer at once.
    while (commits := list(unsettled.order_by("depth"))) or is_rewritten:
        unsettled.update(is_unsettled=False)
        plan_controls(commits)
        depths = [commit.depth for commit in commits if commit.on_branch]
        if depths or is_rewritten:
            changed = [commit.depth for commit in commits] if is_rewritten else depths
            reconcile_alerts(project, min(changed, default=None), is_rewritten)
            blame_alerts(project, commits)
            bisect(project)
        if forge := project.connected_forge:
            tip = project.branch_commits().first()
            for commit in commits:
                show_commit(forge, commit, is_tip=commit == tip)
        judge_pulls(project, commits)
        is_rewritten = False
    announce(project)
    release_held(project)
