from pathlib import Path

import click

from collectors.processes import exit_on_termination
from dashboard.base.keys import keys_in_home, lend_missing_keys
from dashboard.base.startup import explained_faults, insist_on_a_site, start_django


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--no-mirrors", is_flag=True, help="Leave the git mirrors out. A restore fetches them again.")
@click.option(
    "--no-keys", is_flag=True, help="Leave out the keys in BOUNDWATCH_HOME, and keep them yourself."
)
def command(file: Path, no_mirrors: bool, no_keys: bool) -> None:
    """Write the database, the git mirrors and the home folder's keys to FILE. The site can go on running.

    Only its owner can read FILE. Keys that come from the environment are never in it.
    """
    exit_on_termination()  # so that a half-written file is removed
    insist_on_a_site()
    keys = {} if no_keys else keys_in_home()
    lend_missing_keys()
    start_django()
    from dashboard.operations.backup.saving import save

    with explained_faults():
        outcome = save(file, keys, with_mirrors=not no_mirrors)
    click.echo(f"{file} holds {outcome}{', and keys: guard it as you do BOUNDWATCH_HOME' if keys else ''}.")
    for note in outcome.notes:
        click.echo(f"Note: {note}", err=True)
