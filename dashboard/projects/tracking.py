"""Start or update the tracking of a repository."""

import os
import re
import shutil
from collections.abc import Sequence
from copy import copy
from pathlib import Path

import msgspec
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.utils import timezone
from django.utils.text import slugify

from collectors.checkouts.git import split_credentials
from collectors.checkouts.mirror import is_local
from collectors.config.parse import parse_config
from collectors.config.text import read_text
from collectors.errors import ConfigError, GitError, suggestion
from dashboard.base.locks import exclusive
from dashboard.jobs.planning import hand_over
from dashboard.models.projects import DEFAULT_LAST, Project
from dashboard.pipeline.branch_sync import Synced, fetch_branch, sync
from dashboard.pipeline.pull_lifecycle import start_waiting
from dashboard.projects.branches import choose_branches

_NAME_FIELD = "the field Name"


class Tracking(msgspec.Struct, kw_only=True):
    """What is None is left as it was."""

    source: str
    name: str | None = None
    last: int | None = None
    commits: Sequence[str] = ()
    branch: str | None = None
    config: Path | None = None
    is_public: bool | None = None
    notify: Sequence[str] = ()
    stop_notifying: Sequence[str] = ()
    poll_seconds: int | None = None
    rerun: bool = False
    builder: str | None = None
    allow_network: bool | None = None
    forgets_credentials: bool = False
    branches: Sequence[str] = ()  # names and globs to follow too, after `branch`
    stop_following: Sequence[str] = ()

    @property
    def added_branches(self) -> list[str]:
        return [*filter(None, [self.branch]), *self.branches]


class AlreadyAdded(ConfigError):
    """The same repository, under the same name."""

    def __init__(self, project: Project) -> None:
        super().__init__(f'There is a project "{project}" already. Choose another name.')
        self.project = project


def track(request: Tracking) -> tuple[Project, Synced]:
    """If anything is wrong, nothing is stored."""
    project = _project_for(request, name_field="--name")
    stored = Project.objects.filter(pk=project.pk).first()
    earlier, is_new = stored or copy(project), stored is None
    was_following = bool(stored and stored.last and stored.is_following)
    _apply(project, request, is_new)
    if request.rerun:
        project.needs_workers()
    try:
        choose_branches(project, request.added_branches, request.stop_following, bool(stored and stored.last))
        branch = fetch_branch(project)
        named = [_find_commit(project, ref) for ref in request.commits]
    except (ConfigError, GitError):
        if is_new:
            shutil.rmtree(project.mirror.folder, ignore_errors=True)
        raise
    has_new_main = not is_new and project.branch != earlier.branch
    is_new_to_ci = project.builder == Project.Builder.CI != earlier.builder
    with transaction.atomic():
        project.fetched_at, project.fetch_error, project.is_following = timezone.now(), "", True
        project.fetch_due_at = timezone.now() if project.connected_forge else None  # for its pull requests
        _save_changes(project, stored)
        if project.builder != earlier.builder:
            hand_over(project)
            start_waiting(project)
        synced = sync(
            project,
            branch,
            named,
            config_changed=project.config != earlier.config,
            rerun=request.rerun,
            starts_following=not was_following or is_new_to_ci or has_new_main,
            old_main=earlier.branch if has_new_main else None,
            fills_in=request.last is not None or request.rerun,
        )
    return project, synced


def _save_changes(project: Project, stored: Project | None) -> None:
    """The fetch took time, and what somebody else has saved meanwhile stays."""
    if not stored:
        project.save()
        return
    names = [field.attname for field in Project._meta.concrete_fields]
    project.save(update_fields=[name for name in names if getattr(project, name) != getattr(stored, name)])
    project.refresh_from_db()


def add_project(request: Tracking, config_text: str = "") -> Project:
    """It only asks whether the branches are there, and leaves the first fetch, which can be long, to polling."""
    with exclusive(f"adding-{_project_for(request, _NAME_FIELD).slug}", wait=True):
        return _add(request, config_text)


def _add(request: Tracking, config_text: str) -> Project:
    project = _project_for(request, _NAME_FIELD)
    if stored := Project.objects.filter(pk=project.pk).first():
        error = AlreadyAdded(stored)
        raise error if stored.url == project.url else ConfigError(str(error))
    _apply(project, request, is_new=True)
    if config_text.strip():
        parse_config(config_text)
        project.config = config_text
    try:
        choose_branches(project, request.added_branches, (), is_following=False)
    except (ConfigError, GitError):
        shutil.rmtree(project.mirror.folder, ignore_errors=True)
        raise
    project.is_following, project.fetch_due_at = False, timezone.now()
    project.save()
    return project


def project_named(slug: str) -> Project:
    if project := Project.objects.filter(slug=slug).first():
        return project
    raise ConfigError(
        f'There is no project "{slug}".{suggestion(slug, Project.objects.values_list("slug", flat=True))}'
    )


def split_source(source: str) -> tuple[str, str]:
    """Return the URL or the whole path, and any credentials that came with it."""
    if not source.strip() or any(ord(character) < 32 for character in source):
        raise ConfigError("Give the repository's URL or path, on one line.")
    return split_credentials(_url_of(source))


def _url_of(source: str) -> str:
    if source.startswith("file:") or (not is_local(source) and not os.path.exists(source)):  # noqa: PTH110 - it takes any text
        return source.rstrip("/")
    path = Path(os.path.expanduser(source)).resolve()  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        raise GitError(f"Cannot fetch {source}: there is no such folder.")
    return str(path)


def _project_for(request: Tracking, name_field: str) -> Project:
    """`name_field` is where the name is typed, for an error to point at."""
    url, credentials = split_source(request.source)
    project = _named_project(url, request.name, name_field)
    if credentials or request.forgets_credentials or project.url != url:
        project.credentials = credentials
    project.url = url
    return project


def _named_project(url: str, name: str | None, name_field: str) -> Project:
    if name is None and (project := Project.objects.filter(url=url).order_by("pk").first()):
        return project
    if name is not None and not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name, re.ASCII):
        raise ConfigError(
            f'"{name}" does not fit {name_field}: use at most 64 letters, digits, - and _, such as "{_slug(name)}".'
        )
    slug = name or _slug(re.split("[/:]", url.removesuffix(".git").rstrip("/"))[-1])
    project = Project.objects.filter(slug=slug).first() or Project(slug=slug, url=url)
    if project.url != url and name is None:
        raise ConfigError(
            f'The project "{slug}" already tracks {project.shown_url}. Choose another with {name_field}.'
        )
    return project


def _slug(text: str) -> str:
    return slugify(text.replace(".", "-"))[:64] or "project"


def _apply(project: Project, request: Tracking, is_new: bool) -> None:
    if request.config:
        project.config = read_text(request.config)
        parse_config(project.config, str(request.config))
    if request.last is not None:
        project.last = request.last
    elif is_new:
        project.last = 0 if request.commits else DEFAULT_LAST
    if request.is_public is not None:
        project.is_public = request.is_public
    if request.builder is not None:
        project.builder = request.builder
    if request.allow_network is not None:
        project.allow_network = request.allow_network
    if request.poll_seconds is not None:
        project.poll_seconds = request.poll_seconds
    addresses = [*project.notify, *addresses_in(request.notify)]
    project.notify = [it for it in dict.fromkeys(addresses) if it not in addresses_in(request.stop_notifying)]


def addresses_in(given: Sequence[str]) -> list[str]:
    addresses = [address.strip() for text in given for address in text.split(",")]
    for address in addresses:
        try:
            validate_email(address)
        except ValidationError:
            raise ConfigError(f"{address!r} is not an email address.") from None
    return addresses


def _find_commit(project: Project, ref: str) -> str:
    if sha := project.origin.find(ref):
        return sha
    raise GitError(f'{project.shown_url} has no commit "{ref}".')
