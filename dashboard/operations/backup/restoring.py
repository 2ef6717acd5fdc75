"""Fill an empty site from a backup: the tables of its release, then its rows, then the migrations since."""

import contextlib
import os
import shutil
from functools import partial
from pathlib import Path

import msgspec
from django.conf import settings
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from collectors.errors import ConfigError
from dashboard.base.keys import key_file
from dashboard.base.schema import insist_on_known, known_migrations
from dashboard.base.startup import has_database, only_migrator, only_server
from dashboard.models.projects import Project, mirror_folder
from dashboard.operations.backup.archive import Reader
from dashboard.operations.backup.manifest import Manifest, MirrorHead
from dashboard.operations.backup.mirrors import unpack_mirror
from dashboard.operations.backup.outcome import Outcome
from dashboard.operations.backup.rows import write_chunk
from dashboard.operations.backup.tables import Model, fields_of, models_at, set_last_id
from dashboard.operations.backup.target import insist_on_empty, make_tables
from dashboard.operations.stored_secrets import opens, rekeyed

_WITH_ANOTHER = {
    "secret_key": "This site has another secret key, so everybody signs in again, and links in old mail stop working.",
    "worker_token": "This site has another shared worker token. Give it to the workers that had the old one.",
}


def restore(archive: Reader, new_keys: dict[str, str], without_secrets: bool = False) -> Outcome:
    """`archive` has been verified. `new_keys` are those that this site has only been lent so far."""
    manifest = archive.manifest
    models = _models_of(archive)
    old_key = _old_key(manifest, without_secrets)
    if has_database():
        insist_on_empty()
    with only_server("Stop `serve` first. It is using"), only_migrator():
        insist_on_empty()  # now that no other command can be starting on it
        make_tables(sorted(set(manifest.migrations) & known_migrations()))
        with contextlib.ExitStack() as undo:
            with transaction.atomic():
                outcome = _load(archive, models, old_key, undo)
                # Before the commit: rows without their key would be of no use.
                for name, key in new_keys.items():
                    undo.callback(key_file(name).unlink, missing_ok=True)
                    _write_key(key_file(name), key)
            undo.pop_all()
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    for project in Project.objects.order_by("slug"):
        if not (project.mirror.folder / "HEAD").exists():
            Project.objects.filter(pk=project.pk).update(fetch_due_at=timezone.now())
            outcome.notes.append(f"The backup has no mirror of {project}. `serve` will fetch it.")
    for name, note in _WITH_ANOTHER.items():
        own = getattr(settings, name.upper())
        if own != manifest.keys.get(name, None if name in new_keys else own):
            outcome.notes.append(note)
    return outcome


def _models_of(archive: Reader) -> dict[str, Model]:
    insist_on_known(migrations := set(archive.manifest.migrations), str(archive.path))
    models = models_at(migrations & known_migrations())
    ours = {table: set(fields_of(model)) for table, model in models.items()}
    theirs = {table.name: set(table.columns) for table in archive.manifest.tables}
    if odd := sorted(table for table in {*ours, *theirs} if ours.get(table) != theirs.get(table)):
        raise ConfigError(
            f'The table "{odd[0]}" in {archive.path} is not as this release\'s migrations make it. '
            f"Restore it with the code that made it, Boundwatch {archive.manifest.version}."
        )
    return models


def _old_key(manifest: Manifest, without_secrets: bool) -> str:
    """The one that opens the backup's secrets."""
    for key in filter(None, (settings.ENCRYPTION_KEY, manifest.keys.get("encryption_key"))):
        if not manifest.sample_secret or opens(key, manifest.sample_secret):
            return str(key)
    if without_secrets:
        return str(settings.ENCRYPTION_KEY)
    raise ConfigError(
        "The backup's secrets need an encryption key that neither it nor this site has. Set "
        "BOUNDWATCH_ENCRYPTION_KEY to the old site's. If that is lost, give --without-secrets, and enter them again."
    )


def _load(archive: Reader, models: dict[str, Model], old_key: str, undo: contextlib.ExitStack) -> Outcome:
    outcome, head = Outcome(), None
    tables = {table.name: table for table in archive.manifest.tables}
    for member, content in archive.members():
        match member.name.split("/"):
            case ["rows", name, _]:
                outcome.rows += write_chunk(
                    models[name], tables[name].columns, content.read(), partial(rekeyed, old_key)
                )
            case ["mirrors", _, "head"]:
                head = msgspec.msgpack.decode(content.read(), type=MirrorHead)
            case ["mirrors", _, "pack"] if head:
                if not (folder := mirror_folder(head.slug)).exists():
                    undo.callback(shutil.rmtree, folder, ignore_errors=True)
                unpack_mirror(head, content, folder)
                outcome.mirrors += 1
    for name, model in models.items():
        set_last_id(model, tables[name].last_id)
    return outcome


def _write_key(path: Path, key: str) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(key)
        file.flush()
        os.fsync(file.fileno())
