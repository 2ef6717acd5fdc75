from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from django.contrib.auth.models import AbstractBaseUser, AnonymousUser
from django.db import models
from django.urls import reverse
from django.utils import timezone

from collectors.checkouts.git import Login, find_commit, git, without_credentials
from collectors.checkouts.mirror import Mirror, is_local
from collectors.errors import ConfigError, GitError
from collectors.rules.tally import coverage_text
from dashboard.base.encryption import EncryptedField
from dashboard.base.mirror_cache import MirrorCache
from dashboard.base.origin import Origin
from workers.home import home

if TYPE_CHECKING:
    from dashboard.models.alerts import Alert
    from dashboard.models.forges import Forge

DEFAULT_LAST = 20
NOT_MEASURED = "Not measured:"  # how a commit's problem starts if no build was tried
DEFAULT_WHOLE_PUSH = 16
DEFAULT_POLL_SECONDS = 60


def mirror_folder(slug: str) -> Path:
    return home() / "mirrors/projects" / slug


class Project(models.Model):
    class Builder(models.TextChoices):
        WORKERS = "workers", "Boundwatch's workers"
        CI = "ci", "Our own CI, which uploads its reports"

    class Forks(models.TextChoices):
        APPROVE = "approve", "Build after a maintainer approves the commit"
        BUILD = "build", "Build at once"

    slug = models.SlugField(max_length=64, unique=True)
    url = models.TextField()
    credentials = EncryptedField(blank=True, default="")  # "user:password", taken out of the URL
    branch = models.TextField(blank=True)  # its main one. Empty: whatever the origin's HEAD is.
    other_branches = models.JSONField(default=list, blank=True)  # names and globs
    is_public = models.BooleanField(default=False)
    config = models.TextField(blank=True)  # for commits with no boundwatch.toml
    notify = models.JSONField(default=list)  # email addresses
    last = models.PositiveIntegerField(default=DEFAULT_LAST)  # 0: the branch is not followed
    poll_seconds = models.PositiveIntegerField(default=DEFAULT_POLL_SECONDS)
    fetched_at = models.DateTimeField(default=timezone.now)
    fetch_error = models.TextField(blank=True)
    fetch_due_at = models.DateTimeField(null=True, blank=True)  # asked for, ahead of the next poll
    is_following = models.BooleanField(
        default=True
    )  # False until the first fetch of one added in the browser
    builder = models.CharField(max_length=16, choices=Builder, default=Builder.WORKERS)
    forks = models.CharField(max_length=16, choices=Forks, default=Forks.APPROVE)
    allow_network = models.BooleanField(default=False)  # for its builds
    whole_push = models.PositiveIntegerField(default=DEFAULT_WHOLE_PUSH)  # of a longer one, only the tip
    rebuild_hours = models.PositiveIntegerField(default=24)  # 0: the tip is never built again
    first_tip_sha = models.CharField(max_length=64, blank=True, default="")  # see `first_tip`
    refs_digest = models.CharField(
        max_length=16, blank=True, default=""
    )  # of its branches and tags, as last fetched

    def __str__(self) -> str:
        return self.slug

    def get_absolute_url(self) -> str:
        return reverse("project", args=[self.slug])

    @classmethod
    def visible_to(cls, user: AbstractBaseUser | AnonymousUser) -> "models.QuerySet[Project]":
        if getattr(user, "is_superuser", False):
            return cls.objects.all()
        joined = cls.objects.filter(members__user=user.pk or 0).values("pk")
        return cls.objects.filter(models.Q(is_public=True) | models.Q(pk__in=joined))

    @property
    def mirror(self) -> Mirror:
        """This host's copy, as it is. To fetch into it, `origin` adds the credentials."""
        return Mirror(self._cache.folder, self.url)

    @property
    def origin(self) -> Origin:
        first, spare, *_ = *self._logins(), None, None
        return Origin(self._cache.folder, self.url, login=first, spare_login=spare)

    @property
    def _cache(self) -> MirrorCache:
        return MirrorCache(mirror_folder(self.slug), self.pk, lambda: self.origin)

    def mirror_with(self, sha: str) -> Path:
        """The folder of a mirror that has this commit. Raises GitError if it cannot be fetched."""
        return self._cache.with_commit(sha)

    def current_mirror(self) -> Mirror:
        """With the branches and tags that the site last saw, if the origin can be reached."""
        if not self._cache.has_seen(self.refs_digest):
            self.refresh_from_db(fields=["refs_digest"])
            self._cache.catch_up(self.refs_digest)
        return self.mirror

    def note_fetch(self) -> None:
        """Tell the other hosts that this one has fetched."""
        self.refs_digest = self._cache.note_refs()
        Project.objects.filter(pk=self.pk).exclude(refs_digest=self.refs_digest).update(
            refs_digest=self.refs_digest
        )

    def login(self) -> Login | None:
        """For submodules. The URL's own comes first, since a forge's token may serve one repository alone."""
        return self._own_login() or self._forge_login()

    def _logins(self) -> list[Login]:
        """The forge's token comes first: the URL's own may have served only to add the project."""
        own = self._own_login()
        try:
            return [it for it in (self._forge_login(), own) if it]
        except GitError:
            if not own:
                raise
            return [own]

    def _own_login(self) -> Login | None:
        return Login(self.url, *self.credentials.partition(":")[::2]) if self.credentials else None

    def _forge_login(self) -> Login | None:
        forge = self.connected_forge
        return forge.git_login() if forge and self.url.startswith(("http://", "https://")) else None

    def first_tip(self) -> str | None:
        """The tip that a project which CI builds began with, until its branch moves.

        CI may have built it before it knew of us, so no report of it is awaited, and it has no row.
        """
        return self.first_tip_sha or None if self.builder == Project.Builder.CI else None

    @property
    def connected_forge(self) -> "Forge | None":
        return getattr(self, "forge", None)

    def resolve(self, ref: str) -> str | None:
        """The commit that a branch, a tag or a hash names in the mirror."""
        if "\0" in ref or len(ref) > 4096:  # it must fit an argument
            return None
        folder = self.current_mirror().folder
        return find_commit(folder, ref) if folder.exists() else None

    def holds(self, sha: str) -> bool:
        """Whether somebody who may push has put this commit on a branch or a tag."""
        names = ("refs/heads/", "refs/tags/", "refs/boundwatch/head")
        return bool(git(self.current_mirror().folder, "for-each-ref", "--count=1", "--contains", sha, *names))

    def needs_workers(self) -> None:
        if self.builder == Project.Builder.CI:
            raise ConfigError("This project's own CI does its builds, so no worker can be asked for one.")

    def ask_for_fetch(self) -> None:
        Project.objects.filter(pk=self.pk).update(fetch_due_at=timezone.now())

    @property
    def shown_url(self) -> str:
        return without_credentials(self.url)

    @property
    def is_local(self) -> bool:
        return is_local(self.url)

    def lock(self) -> None:
        """Inside a transaction: wait until nothing else is changing this project's history."""
        Project.objects.select_for_update(no_key=True).filter(pk=self.pk).first()

    def branch_commits(self) -> "models.QuerySet[Commit]":
        """Those of the main branch, newest first."""
        return self.commits.filter(on_branch=True).order_by("-depth")

    @property
    def main_branch(self) -> "Branch":
        return Branch(project=self, name=self.branch)

    def followed_branches(self) -> list["Branch"]:
        """The main one first."""
        return [self.main_branch, *self.branches.order_by("name")]

    def followed_branch(self, name: str) -> "Branch | None":
        return self.main_branch if name in ("", self.branch) else self.branches.filter(name=name).first()

    def wanted_branches(self, names: Iterable[str]) -> list[str]:
        """Return those of the repository's branches that are to be followed beside the main one."""
        return [
            name
            for name in names
            if name != self.branch and any(fnmatchcase(name, pattern) for pattern in self.other_branches)
        ]

    def tips(self) -> list["Commit"]:
        """Return the newest commit of each followed branch, once."""
        return list(dict.fromkeys(filter(None, (branch.tip() for branch in self.followed_branches()))))


class Branch(models.Model):
    """The first-parent line of a followed branch.

    The main branch has no row. Every ingest reads its line, so `Commit.on_branch` marks that, under an index.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="branches")
    name = models.TextField()
    tip_sha = models.CharField(max_length=64)  # as last fetched
    tip_depth = models.PositiveIntegerField(default=0)
    members = models.ManyToManyField("Commit", related_name="branches")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_row_per_branch")]

    def __str__(self) -> str:
        return self.name or "HEAD"

    @property
    def is_main(self) -> bool:
        return self.pk is None

    @property
    def key(self) -> str:
        """What alerts and URLs call it. It is empty for the main branch, whose name may change."""
        return "" if self.is_main else self.name

    def commits(self) -> "models.QuerySet[Commit]":
        """Newest first."""
        if self.is_main:
            return self.project.branch_commits()
        return self.project.commits.filter(branches=self).order_by("-depth")

    def tip(self) -> "Commit | None":
        return self.commits().first()

    def holding(self, field: str) -> models.Q:
        """Return a filter for the rows whose commit, in that field, is on this branch."""
        return models.Q((f"{field}__on_branch", True) if self.is_main else (f"{field}__branches", self))

    def among(self, commits: Iterable["Commit"]) -> set[int]:
        """Return the ids of those that are on this branch."""
        if self.is_main:
            return {commit.pk for commit in commits if commit.on_branch}
        return set(self.members.filter(pk__in={commit.pk for commit in commits}).values_list("pk", flat=True))

    def has(self, commit: "Commit") -> bool:
        return bool(self.among([commit]))

    def alerts(self) -> "models.QuerySet[Alert]":
        return self.project.alerts.filter(branch=self.key)


def on_a_followed_branch(field: str = "") -> models.Q:
    """Return a filter for commits, or for the rows that hold one in that field."""
    prefix = f"{field}__" if field else ""
    links = Branch.members.through.objects.filter(commit=models.OuterRef(field or "pk"))
    return models.Q((f"{prefix}on_branch", True)) | models.Q(models.Exists(links))


class Commit(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="commits")
    sha = models.CharField(max_length=64)
    subject = models.TextField()
    author = models.TextField()
    author_email = models.TextField(blank=True)
    committed_at = models.DateTimeField()  # shown, but never used for order
    depth = models.PositiveIntegerField()  # how many first-parent ancestors it has
    first_parent_sha = models.CharField(max_length=64, blank=True)
    # The nearest first-parent ancestor that is tracked.
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    on_branch = models.BooleanField(default=False)  # on the first-parent line of the main branch's tip
    has_own_config = models.BooleanField(default=False)
    builds = models.JSONField(default=list)  # the names in its config
    problem = models.TextField(blank=True)  # why it has no builds
    config_findings = models.JSONField(default=list)
    status = models.CharField(max_length=8, default="pending")
    # Of its builds' kernels. Null until they are measured, or if a release that did not count measured them.
    kernels_judged = models.PositiveIntegerField(null=True)
    kernels_to_judge = models.PositiveIntegerField(null=True)
    trusted_sha = models.CharField(max_length=64, blank=True)  # for a fork's commit: its merge base
    is_unsettled = models.BooleanField(default=False)  # see history/settle.py

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "sha"], name="one_row_per_commit")]
        indexes = [
            models.Index(fields=["project", "on_branch", "depth"]),
            models.Index(fields=["project", "depth"]),
            models.Index(fields=["project"], condition=models.Q(is_unsettled=True), name="unsettled_commits"),
        ]

    def __str__(self) -> str:
        return self.sha[:7]

    def get_absolute_url(self) -> str:
        return reverse("commit", args=[self.project.slug, self.sha])

    @property
    def is_followed(self) -> bool:
        return self.on_branch or self.branches.exists()

    def followed_branches(self) -> list[Branch]:
        """Those that it is on, the main one first."""
        return [*[self.project.main_branch] * self.on_branch, *self.branches.order_by("name")]

    def branch(self, preferred: Branch | None = None) -> Branch | None:
        """Return a followed branch that it is on. All of those have the same commits below it."""
        if preferred and preferred.has(self):
            return preferred
        return self.project.main_branch if self.on_branch else self.branches.order_by("name").first()

    @property
    def coverage(self) -> str:
        """Such as "212 of 230 kernels judged"."""
        return coverage_text(self.kernels_judged, self.kernels_to_judge)
