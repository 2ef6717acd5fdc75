"""Follow the branches that a project names beside its main one."""

from typing import NamedTuple

from django.db.models import Q

from dashboard.alerts.sharing import close_alerts
from dashboard.history.commit_graph import first_parent_line, move_branch, track_commits
from dashboard.jobs.planning import cancel_commit
from dashboard.models.jobs import Batch, Job
from dashboard.models.projects import Branch, Commit, Project, on_a_followed_branch
from dashboard.models.pulls import Pull


class Moves(NamedTuple):
    new: dict[Batch.Kind, list[Commit]]  # commits that had no row
    joined: list[Commit]  # those that had one
    left: list[Commit]
    rewritten: list[str]  # the branches that are new, or that commits have left


def wanted_tips(project: Project) -> dict[str, str]:
    """Return the tip of each, by name, as the mirror has it."""
    if not (project.last and project.other_branches):
        return {}
    heads, forge = project.current_mirror().refs("refs/heads/"), project.connected_forge
    queue = forge.client_class.queue_prefix if forge else None
    return {
        name: heads[name] for name in project.wanted_branches(heads) if not (queue and name.startswith(queue))
    }


def have_moved(project: Project) -> bool:
    return wanted_tips(project) != dict(project.branches.values_list("name", "tip_sha"))


def moved_lines(project: Project, every: bool = False) -> dict[str, list[str]]:
    """Return the first-parent line of each branch that is new or has moved, by name."""
    known = {} if every else dict(project.branches.values_list("name", "tip_sha"))
    tips = wanted_tips(project)
    return {name: first_parent_line(project, tip) for name, tip in tips.items() if known.get(name) != tip}


def to_measure(project: Project, name: str, line: list[str], fills_in: bool) -> dict[Batch.Kind, list[str]]:
    """A new branch is measured back to where it leaves a followed one, but no further than `last`."""
    branch = project.branches.filter(name=name).first()
    is_ci = project.builder == Project.Builder.CI
    history = line[: project.last] if fills_in and not is_ci else []
    if (branch and branch.tip_sha == line[0]) or (not branch and (is_ci or fills_in)):
        return {Batch.Kind.BACKFILL: history}
    followed = set(project.commits.filter(on_a_followed_branch()).values_list("sha", flat=True))
    count = next((position for position, sha in enumerate(line) if sha in followed), None)
    if count is not None and count <= project.whole_push and not is_ci:
        return {Batch.Kind.PUSH: line[:count], Batch.Kind.BACKFILL: history}
    if branch:
        return {Batch.Kind.PUSH: line[:1], Batch.Kind.BACKFILL: history}
    return {Batch.Kind.BACKFILL: line[: min(count or project.last, project.last)]}


def move_branches(project: Project, lines: dict[str, list[str]], fills_in: bool) -> Moves:
    """Call it with the project locked, once the main branch is in step."""
    moves, wanted = Moves({}, [], [], []), wanted_tips(project)
    # A newer fetch has come first, and its own sync takes these.
    for name, line in ((name, line) for name, line in lines.items() if wanted.get(name) == line[0]):
        shas = to_measure(project, name, line, fills_in)
        branch = project.branches.filter(name=name).first() or Branch(project=project, name=name)
        is_new = branch.pk is None
        joined, left = move_branch(branch, line)
        moves.joined.extend(commit for commit in joined if not (is_new and commit.on_branch))
        moves.left.extend(left)
        moves.rewritten.extend([name] * bool(is_new or left))
        for kind, own in shas.items():
            moves.new.setdefault(kind, []).extend(track_commits(project, line, own))
        changed = [*(joined if not is_new else []), *left, *filter(None, [branch.tip()])]
        for commit in changed:
            commit.is_unsettled = True
        Commit.objects.bulk_update(changed, ["is_unsettled"], batch_size=200)
    for branch in project.branches.exclude(name__in=wanted):
        is_deleted = bool(project.last and project.wanted_branches([branch.name]))
        _drop(branch, f"The branch {branch} {'was deleted' if is_deleted else 'is no longer followed'}.")
    return moves


def change_main_branch(project: Project, old_name: str, line: list[str]) -> None:
    """Leave each branch its own alerts. Call it with the project locked, before the lines are brought in step."""
    old = Branch(project=project, name=old_name)
    tip, promoted = old.tip(), project.branches.filter(name=project.branch).first()
    stays = old_name in wanted_tips(project)
    if not promoted and not stays and (not tip or tip.sha in line):
        return  # it has only another name
    if not stays:
        close_alerts(old, f"The branch {old} is no longer followed.")
    old.alerts().update(branch=str(old))
    project.alerts.filter(branch=project.branch).update(branch="")
    if promoted:
        promoted.delete()


def _drop(branch: Branch, reason: str) -> None:
    project = branch.project
    close_alerts(branch, reason)
    jobs = Job.objects.unfinished().filter(
        batch__project=project, commit__branches=branch, commit__on_branch=False
    )
    waiting = list(jobs.exclude(batch__kind=Batch.Kind.COMMIT).values_list("commit", flat=True))
    branch.delete()
    pulls = project.pulls.filter(state=Pull.State.OPEN)
    for commit in project.commits.filter(pk__in=waiting).exclude(on_a_followed_branch()):
        if not pulls.filter(Q(head=commit) | Q(base=commit)).exists():
            cancel_commit(commit, "its branch is no longer followed.")
