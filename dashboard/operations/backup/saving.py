"""Write a backup. It never migrates, so the one made before an upgrade holds the data as it was."""

import contextlib
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from collectors.errors import ConfigError, GitError
from collectors.wording import plural
from dashboard.base.disk import says_full
from dashboard.base.schema import Migration, applied_migrations, insist_on_known, known_migrations
from dashboard.models.projects import mirror_folder
from dashboard.operations.backup.archive import MANIFEST, Writer, writing
from dashboard.operations.backup.manifest import Manifest, Table
from dashboard.operations.backup.mirrors import pack_mirror
from dashboard.operations.backup.outcome import Outcome
from dashboard.operations.backup.rows import read_chunks
from dashboard.operations.backup.tables import Model, fields_of, last_id, models_at
from dashboard.operations.stored_secrets import opens, stored_secrets
from workers.order import own_version


def save(path: Path, keys: dict[str, str], with_mirrors: bool = True) -> Outcome:
    outcome, shas = Outcome(), defaultdict[str, list[str]](list)
    with writing(path) as archive:
        if keys and not archive.is_private:
            raise ConfigError(
                f"Other users could read {path}, and the keys in it. Choose another disk, or --no-keys."
            )
        with _snapshot():
            insist_on_known(applied := applied_migrations(), "The database")
            models = models_at(migrations := applied & known_migrations())
            if "dashboard_project" not in models:
                raise ConfigError("The database holds no site. Set BOUNDWATCH_DATABASE_URL as for `serve`.")
            archive.add(MANIFEST, msgspec.json.encode(_manifest(migrations, models, keys, outcome)))
            for table, model in models.items():
                for number, (rows, chunk) in enumerate(read_chunks(model)):
                    archive.add(f"rows/{table}/{number}", chunk)
                    outcome.rows += rows
            for slug, sha in models["dashboard_project"]._base_manager.values_list("slug", "commits__sha"):
                shas[slug] += [sha] if sha else []
        # After the rows, so that the mirrors hold each commit that those name.
        for slug in sorted(shas) if with_mirrors else ():
            _add_mirror(archive, slug, shas[slug], path.resolve().parent, outcome)
    return outcome


@contextlib.contextmanager
def _snapshot() -> Iterator[None]:
    """Every read sees the same moment, and no writer waits."""
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock
        try:
            yield
        finally:
            connection.rollback()


def _manifest(
    migrations: set[Migration], models: dict[str, Model], keys: dict[str, str], outcome: Outcome
) -> Manifest:
    secrets = [it.stored for it in stored_secrets(models.values())]
    readable = [it for it in secrets if opens(settings.ENCRYPTION_KEY, it)]
    if lost := len(secrets) - len(readable):
        outcome.notes.append(
            f"The encryption key here does not open {plural(lost, 'stored secret')}. A restore needs the one that does."
        )
    elif secrets and "encryption_key" not in keys:
        outcome.notes.append("The encryption key is not in the backup. Keep it: a restore needs it.")
    return Manifest(
        version=own_version(),
        made_at=timezone.now(),
        migrations=sorted(migrations),
        tables=[Table(table, list(fields_of(model)), last_id(model)) for table, model in models.items()],
        keys=keys,
        sample_secret=next(iter(readable or secrets), ""),
    )


def _add_mirror(archive: Writer, slug: str, shas: list[str], scratch: Path, outcome: Outcome) -> None:
    with tempfile.TemporaryFile(dir=scratch) as pack:
        try:
            head = pack_mirror(slug, mirror_folder(slug), shas, pack)
        except GitError as error:
            if says_full(error):
                raise ConfigError(f"Cannot write in {scratch}: the disk is full.") from None
            # The rows are what cannot be had again, so a broken mirror must not cost the backup.
            outcome.notes.append(
                f"The mirror of {slug} is left out, and a restore will fetch it again: {error}."
            )
            return
        archive.add(f"mirrors/{slug}/head", msgspec.msgpack.encode(head))
        archive.add(f"mirrors/{slug}/pack", pack)
        outcome.mirrors += 1
