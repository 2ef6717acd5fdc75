"""Change a project's settings, or remove it."""

import shutil
from collections.abc import Mapping

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction

from collectors.config.parse import parse_config
from collectors.config.text import decode_text
from collectors.errors import ConfigError
from dashboard.accounts.roles import Role
from dashboard.connections.connecting import disconnect
from dashboard.history.commit_graph import first_parent_line
from dashboard.jobs.planning import hand_over
from dashboard.models.projects import Project
from dashboard.pipeline.branch_sync import MAX_COMMITS_PER_PUSH, sync
from dashboard.pipeline.pull_lifecycle import start_waiting
from dashboard.pipeline.settle import settle
from dashboard.projects.tracking import addresses_in

FOR_MAINTAINERS = ("notify", "forks", "whole_push", "rebuild_hours", "poll_seconds")
# These decide what the workers run, and who sees it.
FOR_ADMINISTRATORS = ("config", "builder", "allow_network", "is_public")

MOST = {"whole_push": MAX_COMMITS_PER_PUSH, "rebuild_hours": 24 * 365, "poll_seconds": 10**7}


@transaction.atomic
def change_settings(project: Project, role: Role, given: Mapping[str, object]) -> list[str]:
    """Return the names of those that changed."""
    project.lock()
    project.refresh_from_db()
    values = {name: _checked(name, value) for name, value in given.items()}
    changed = [name for name, value in values.items() if getattr(project, name) != value]
    if role < Role.ADMINISTRATOR and (barred := [name for name in changed if name not in FOR_MAINTAINERS]):
        raise PermissionDenied(f"Only an administrator can change {barred[0]}.")
    for name in changed:
        setattr(project, name, values[name])
    try:
        project.clean_fields(
            exclude=[it.name for it in Project._meta.fields if it.name not in changed or it.name == "notify"]
        )
    except ValidationError as error:
        raise ConfigError(" ".join(error.messages)) from None
    project.save(update_fields=changed)
    if "builder" in changed:
        hand_over(project)
    if {"forks", "builder"} & set(changed):
        start_waiting(project)
    if (
        "config" in changed
        and project.builder != Project.Builder.CI
        and (tip := project.branch_commits().first())
    ):
        sync(project, first_parent_line(project, tip.sha), config_changed=True, is_fetched=False)
    settle(project)
    return changed


def remove_project(project: Project) -> None:
    folder = project.mirror.folder
    disconnect(project)
    with transaction.atomic():
        project.lock()
        project.delete()
    shutil.rmtree(folder, ignore_errors=True)


def _checked(name: str, value: object) -> object:
    if name == "notify" and isinstance(value, list):
        return list(dict.fromkeys(addresses_in(value)))
    if name == "config" and isinstance(value, str):
        text = decode_text(value.encode(errors="replace"), "The config") if value.strip() else ""
        if text:
            parse_config(text)
        return text
    if name in MOST and isinstance(value, int) and not 0 <= value <= MOST[name]:
        raise ConfigError(f"{name} is from 0 to {MOST[name]:,}.")
    return value
