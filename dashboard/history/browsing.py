"""Find commits and runs by what a visitor asks for."""

import re
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Lower
from django.db.models.lookups import IsNull

from collectors.checkouts.git import git_text
from collectors.errors import BoundwatchError, ConfigError
from dashboard.base.spelling import folded
from dashboard.models.history import LOSES_ITS_KEY, Change, Run
from dashboard.models.projects import NOT_MEASURED, Branch, Commit, Project

STATUSES = ("pass", "warn", "fail", "error", "pending")
EVERY_BRANCH = "*"  # no branch can have this name

_MAX_BRANCH_COMMITS = 5000
_FEW_KEYS = 100


class NotFound(BoundwatchError):
    pass


class CommitQuery(NamedTuple):
    branch: str = ""  # empty: the main one
    author: str = ""
    status: str = ""
    kernel: str = ""


def find_commits(project: Project, query: CommitQuery) -> QuerySet[Commit]:
    """Newest first."""
    if query.status and query.status not in STATUSES:
        raise ConfigError(f"A status is one of {', '.join(STATUSES)}.")
    commits = _of_branch(project, query.branch)
    if query.author:
        commits = commits.filter(by_author(project.commits.all(), query.author, "author", "author_email"))
    if query.status:
        commits = commits.filter(status=query.status)
    if query.kernel:
        commits = commits.filter(changes_a_kernel(project, query.kernel))
    return commits


def by_author(rows: QuerySet[Any], text: str, *fields: str) -> Q:
    """Match in any case and without accents, which SQLite cannot do by itself."""
    wanted, found = folded(text), Q(pk=None)
    for field in fields:
        values = rows.order_by().values_list(field, flat=True).distinct()
        found |= Q((f"{field}__in", [value for value in values if wanted in folded(value)]))
    return found


def find_branch(project: Project, name: str) -> Branch:
    """With no name, the main one."""
    if branch := project.followed_branch(name):
        return branch
    raise NotFound(f"{project} does not follow a branch “{name[:100]}”.")


def changes_a_kernel(project: Project, part_of_name: str, commit: str = "pk") -> Q:
    """Under its new key or its old one. `commit` is the field that holds the commit."""
    keys = project.changed_keys.filter(key__icontains=part_of_name[:4000]).values_list("digest", flat=True)
    changes = Change.objects.filter(run__is_current=True).exclude(kind=Change.Kind.OUTCOME)
    if len(few := list(keys[: _FEW_KEYS + 1])) <= _FEW_KEYS:
        named = Q(digest__in=few) | (Q(base_digest__in=few) & LOSES_ITS_KEY)
        return Q((f"{commit}__in", changes.filter(named).values("run__commit")))
    # So many change often, and going by commit soon fills a page. With `Exists`, or without `Lower`, the database
    # would go by key, and read the whole history.
    own = changes.filter(run__commit=OuterRef(commit)).alias(new=Lower("digest"), old=Lower("base_digest"))
    return Q(IsNull(Subquery(own.filter(Q(new__in=keys) | Q(old__in=keys)).values("pk")[:1]), False))


def latest_runs(project: Project, branch: Branch | None = None) -> list[Run]:
    """Of the newest commit that has a complete one. A fork's says nothing of the project."""
    runs = Run.objects.filter(is_current=True, is_complete=True)
    measured = project.commits.filter(Exists(runs.filter(commit=OuterRef("pk")))).order_by("-depth")
    if branch and not branch.is_main:
        commit = measured.filter(branches=branch).first()
    else:
        commit = (
            measured.filter(on_branch=True).first() or measured.filter(trusted_sha="", branches=None).first()
        )
    return (
        list(commit.runs.filter(is_current=True, is_complete=True).select_related("job").order_by("build"))
        if commit
        else []
    )


def commit_by_hash(project: Project, sha: str) -> Commit | None:
    if not re.fullmatch("[0-9a-fA-F]{4,64}", sha):
        return None
    # A range, since not every database uses an index for LIKE.
    commits = list(project.commits.filter(sha__gte=sha.lower(), sha__lt=f"{sha.lower()}g")[:2])
    return commits[0] if len(commits) == 1 else None


def commit_by_name(project: Project, ref: str) -> Commit:
    """By a hash, a tag or a branch."""
    if commit := commit_by_hash(project, ref):
        return commit
    if not (sha := project.resolve(ref)):
        raise NotFound(f"There is no commit, tag or branch “{ref[:100]}”.")
    if not (commit := project.commits.filter(sha=sha).first()):
        raise NotMeasured(f"{ref[:100]} is {sha[:7]}, which has not been measured.", ref)
    return commit


class NotMeasured(NotFound):
    def __init__(self, message: str, ref: str) -> None:
        super().__init__(message)
        self.ref = ref


def complete_runs(commit: Commit) -> list[Run]:
    """One for each build and toolchain; the current ones first."""
    runs = commit.runs.filter(is_complete=True).select_related("job").order_by("-is_current", "build", "-pk")
    found: dict[tuple[str, str], Run] = {}
    for run in runs.defer("packed_times", "failures"):
        found.setdefault((run.build, run.toolchain_digest), run)
    return list(found.values())


def choose_run(commit: Commit, runs: list[Run], build: str, toolchain: str) -> Run:
    if run := next(
        (it for it in runs if build in ("", it.build) and toolchain in ("", it.toolchain_digest)), None
    ):
        return run
    if commit.problem.startswith(NOT_MEASURED) and not commit.trusted_sha:
        raise NotMeasured(f"{commit} has no run. {commit.problem}", commit.sha)
    what = f" of the build “{build[:64]}”" * bool(build) + " with that toolchain" * bool(toolchain)
    raise NotFound(f"{commit} has no complete run{what}.")


def _of_branch(project: Project, branch: str) -> QuerySet[Commit]:
    if branch == EVERY_BRANCH or (not branch and not project.last):
        return project.commits.order_by("-depth", "sha")
    if followed := project.followed_branch(branch):
        return followed.commits()
    if not (tip := project.current_mirror().refs("refs/heads/").get(branch)):
        raise NotFound(f"There is no branch “{branch[:100]}”.")
    line = git_text(
        project.mirror.folder, "rev-list", "--first-parent", f"--max-count={_MAX_BRANCH_COMMITS}", tip
    )
    return project.commits.filter(sha__in=line.split()).order_by("-depth")
