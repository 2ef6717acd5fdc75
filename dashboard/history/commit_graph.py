"""Keep commit rows in step with git: which exist, which are on which branch, and who is whose parent."""

from datetime import UTC, datetime

from django.db.models import Q

from collectors.checkouts.git import git, git_text
from collectors.errors import GitError
from collectors.wording import printable
from dashboard.history.bases import find_base
from dashboard.history.judging import judge_run, rejudge_after
from dashboard.models.projects import Branch, Commit, Project

_LATEST_TIME = 253402300799  # git takes dates that datetime does not


def first_parent_line(project: Project, sha: str) -> list[str]:
    """From this commit back to the root."""
    return git_text(project.mirror_with(sha), "rev-list", "--first-parent", sha).split()


def add_commits(project: Project, line: list[str], shas: list[str]) -> list[Commit]:
    """Rows for those of `shas` that have none. They all lie on `line`."""
    known = set(project.commits.values_list("sha", flat=True)) if shas else set()
    if not (new := [sha for sha in shas if sha not in known]):
        return []
    positions = {sha: position for position, sha in enumerate(line)}
    arguments = ("--no-walk=unsorted", "--stdin", "--no-show-signature", "--encoding=UTF-8", "-z")
    log = git(
        project.mirror.folder,
        "log",
        *arguments,
        "--format=%H%x00%ct%x00%aN%x00%aE%x00%s",
        stdin="\n".join(new).encode(),
    )
    fields = iter(log.decode(errors="replace").split("\0"))
    commits = [
        Commit(
            project=project,
            sha=sha,
            subject=printable(subject[:1000]),
            author=printable(author[:200]),
            author_email=printable(address[:254]),
            committed_at=datetime.fromtimestamp(min(int(seconds or 0), _LATEST_TIME), UTC),
            depth=len(line) - 1 - positions[sha],
            first_parent_sha=line[positions[sha] + 1] if positions[sha] + 1 < len(line) else "",
        )
        for sha, seconds, author, address, subject in zip(
            fields, fields, fields, fields, fields, strict=False
        )
    ]
    return Commit.objects.bulk_create(commits, batch_size=500)


def track_commits(project: Project, line: list[str], shas: list[str]) -> list[Commit]:
    """As `add_commits`, and with the new rows linked to their ancestors and their descendants."""
    if not (new := add_commits(project, line, shas)):
        return []
    ids = dict(project.commits.values_list("sha", "pk"))
    nearest, parents = None, dict[str, int | None]()
    for sha in reversed(line):
        parents[sha], nearest = nearest, ids.get(sha, nearest)
    # Ancestry never changes, so only a commit whose link leaps over a new one can have a nearer ancestor now.
    lowest, highest = min(it.depth for it in new), max(it.depth for it in new)
    leaping = project.commits.filter(Q(parent=None) | Q(parent__depth__lt=highest), depth__gt=lowest)
    added = {commit.pk for commit in new}
    moved = []
    for commit in [*new, *(it for it in leaping if it.pk not in added)]:
        if commit.sha in parents:
            parent_id = parents[commit.sha]
        else:
            own_line = _ancestors(project, commit.sha, commit.depth - lowest)
            parent_id = next((ids[sha] for sha in own_line if sha in ids), commit.parent_id)
        if parent_id != commit.parent_id:
            commit.parent_id = parent_id
            moved.append(commit)
    on_branch = project.commits.filter(on_branch=True).order_by("-depth")
    tip = on_branch.first()
    below_tip = set(
        line
        if tip and line[0] == tip.sha
        else _ancestors(project, tip.sha, tip.depth - lowest)
        if tip
        else ()
    )
    if first_tip := project.first_tip():
        below_tip.update(first_parent_line(project, first_tip))
    for commit in new:
        commit.on_branch = commit.sha in below_tip
    Commit.objects.bulk_update({*moved, *new}, ["parent", "on_branch"], batch_size=200)
    for branch in project.branches.filter(tip_depth__gte=lowest):
        held = {branch.tip_sha, *_ancestors(project, branch.tip_sha, branch.tip_depth - lowest)}
        branch.members.add(*(commit for commit in new if commit.sha in held))
    return new


def relink(project: Project, branch: list[str]) -> list[Commit]:
    """Mark the commits that are on `branch`, the tip's line. Returns those that have joined or left it."""
    depths = {sha: len(branch) - 1 - position for position, sha in enumerate(branch)}
    rows = project.commits.values_list("pk", "sha", "on_branch", "depth")
    stale = [
        pk
        for pk, sha, on_branch, depth in rows
        if (on_branch, depth) != (sha in depths, depths.get(sha, depth))
    ]
    moved = list(project.commits.in_bulk(stale).values())
    for commit in moved:
        commit.on_branch, commit.depth = commit.sha in depths, depths.get(commit.sha, commit.depth)
        commit.is_unsettled = True
    Commit.objects.bulk_update(moved, ["on_branch", "depth", "is_unsettled"], batch_size=200)
    for commit in moved:
        for run in commit.runs.filter(is_current=True):
            base = find_base(commit, run.build)
            if run.base_id != (base and base.pk):
                judge_run(run)
            if commit.on_branch:
                rejudge_after(commit, run.build)
    return moved


def move_branch(branch: Branch, line: list[str]) -> tuple[list[Commit], list[Commit]]:
    """Make `line` that of a branch other than the main one. Return the commits that joined it, and that left."""
    branch.tip_sha, branch.tip_depth = line[0], len(line) - 1
    branch.save()
    commits, shas = branch.project.commits, set(line)
    wanted = {pk for pk, sha in commits.values_list("pk", "sha") if sha in shas}
    held = set(branch.members.values_list("pk", flat=True))
    joined, left = (list(commits.in_bulk(ids).values()) for ids in (wanted - held, held - wanted))
    branch.members.add(*joined)
    branch.members.remove(*left)
    return joined, left


def _ancestors(project: Project, sha: str, count: int) -> list[str]:
    """First parents, nearest first."""
    if count < 1:
        return []
    try:
        folder = project.mirror_with(sha)
    except GitError:  # a force push dropped it before this host fetched
        return []
    return git_text(folder, "rev-list", "--first-parent", "--skip=1", f"--max-count={count}", sha).split()
