import sys

import click

from collectors.errors import BoundwatchError
from collectors.processes import end_with_parent
from dashboard.base.startup import start_and_migrate, start_django
from dashboard.commands.roles import as_a_service, logger, production_option, stop_signal


@click.command()
@production_option
def command(production: bool) -> None:
    """Judge reports, poll, and send statuses and mail, until Ctrl-C. Any number may run, on any hosts."""
    with as_a_service(production):
        start_and_migrate()
        from dashboard.background.tasks import workers_app

        workers_app()  # so that a bad setting of either broker is an error at once
        logger.info("The background work has started.")
        _run()


def _run() -> None:
    from dashboard.background.processes import run_background

    run_background(stop_signal())


if __name__ == "__main__":  # as `serve` starts it
    end_with_parent()
    try:
        with as_a_service(production=False):
            start_django()
            _run()
    except BoundwatchError as error:
        click.echo(f"boundwatch: {error}", err=True)
        sys.exit(2)
