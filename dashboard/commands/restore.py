from pathlib import Path

import click

from collectors.processes import exit_on_termination
from dashboard.base.keys import lend_missing_keys
from dashboard.base.startup import explained_faults, start_django
from dashboard.operations.backup.archive import reading


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--check", "only_checks", is_flag=True, help="Only read FILE through, and test its checksum.")
@click.option("--without-secrets", is_flag=True, help="Go on even though the encryption key is lost.")
def command(file: Path, only_checks: bool, without_secrets: bool) -> None:
    """Fill an empty site from a backup of this release or an earlier one, made from either database.

    Set BOUNDWATCH_HOME and BOUNDWATCH_DATABASE_URL as for `serve`, which must not be running.
    """
    exit_on_termination()
    with explained_faults(), reading(file) as archive:
        archive.verify()
        made = f"made at {archive.manifest.made_at:%F %T} UTC by Boundwatch {archive.manifest.version}"
        if only_checks:
            click.echo(f"{file} is whole. It was {made}.")
            return
        new_keys = lend_missing_keys(archive.manifest.keys)
        start_django()
        from dashboard.operations.backup.restoring import restore

        outcome = restore(archive, new_keys, without_secrets)
    click.echo(f"Restored {outcome}, from a backup {made}.")
    for note in outcome.notes:
        click.echo(f"Note: {note}", err=True)
