import click
from django.core.management import execute_from_command_line

from dashboard.base.startup import start_django


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(arguments: tuple[str, ...]) -> None:
    """Run one of Django's own commands, such as `shell` or `makemigrations`."""
    start_django()
    execute_from_command_line(["boundwatch django", *arguments])
