import click

from dashboard.base.startup import start_and_migrate


@click.command()
@click.argument("username", required=False)
def command(username: str | None = None) -> None:
    """Print a link that signs you in, as the administrator or as USERNAME. It works for 12 hours."""
    start_and_migrate()
    from dashboard.accounts.people import find_user
    from dashboard.pages.sign_in import sign_in_link

    click.echo(sign_in_link(find_user(username) if username else None))
