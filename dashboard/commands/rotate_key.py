import contextlib
import os

import click

from collectors.errors import ConfigError
from collectors.wording import plural
from dashboard.base.keys import key_file, key_variable, known_key
from dashboard.base.startup import explained_faults, insist_on_a_site, only_server, start_and_migrate


@click.command()
def command() -> None:
    """Encrypt the stored secrets with a new key.

    A key in the home folder is replaced, while `serve` is stopped. For one in the environment, first give every
    process the new one as BOUNDWATCH_ENCRYPTION_KEY and the old one as BOUNDWATCH_OLD_ENCRYPTION_KEY. The site can
    then go on running.
    """
    insist_on_a_site()
    is_in_home = not os.environ.get(key_variable("encryption_key"))
    old_file = key_file("old_encryption_key")
    with (
        explained_faults(),
        only_server("Stop `serve` first. It is using") if is_in_home else contextlib.nullcontext(),
    ):
        # Django's settings make the new one. If this is cut short, the site reads both, and a second run goes on.
        if is_in_home and not known_key("old_encryption_key") and key_file("encryption_key").exists():
            key_file("encryption_key").rename(old_file)
        if not (old_key := known_key("old_encryption_key")):
            raise ConfigError(
                "Set BOUNDWATCH_ENCRYPTION_KEY to the new key and BOUNDWATCH_OLD_ENCRYPTION_KEY to the old one, "
                "here and for each of the site's processes."
            )
        start_and_migrate()
        from dashboard.operations.stored_secrets import rekey_all

        os.sync()  # the new key must outlast any row that it encrypts
        done, lost = rekey_all(old_key)
        if lost and not is_in_home:
            raise ConfigError(
                f"Neither key opens {plural(lost, 'secret')}, and `boundwatch doctor` names them. "
                "Is BOUNDWATCH_OLD_ENCRYPTION_KEY right? Nothing was lost."
            )
        old_file.unlink(missing_ok=True)
    click.echo(f"The new key encrypts {plural(done, 'secret')}.")
    if lost:
        click.echo(f"The old key did not open {plural(lost, 'other')}. `boundwatch doctor` names them.")
    if os.environ.get(key_variable("old_encryption_key")):
        click.echo("Take BOUNDWATCH_OLD_ENCRYPTION_KEY out of the environment. Keep it for older backups.")
