from collections.abc import Sequence

import click

from collectors.errors import ConfigError
from collectors.output.columns import table
from dashboard.base.startup import start_and_migrate


@click.group()
def command() -> None:
    """Make, list and revoke tokens."""


@command.command()
@click.option(
    "--scope", required=True, type=click.Choice(["read", "write", "admin", "upload", "worker", "metrics"])
)
@click.option("--name", required=True, help="What it is for, such as the node's name.")
@click.option("--user", "username", help="Whose rights a read, write or admin token has.")
@click.option(
    "--project",
    "slug",
    multiple=True,
    help="The only project that it serves. An upload token needs one, and a worker's may have several.",
)
@click.option(
    "--queue",
    "queues",
    multiple=True,
    help="The only queue that a worker's token serves. Repeat it for several.",
)
@click.option("--expires", "days", type=int, metavar="DAYS", help="It stops working after so many days.")
def create(
    scope: str,
    name: str,
    username: str | None,
    slug: Sequence[str] | None,
    queues: Sequence[str] = (),
    days: int | None = None,
) -> None:
    """Print a new token. Only its hash is kept."""
    start_and_migrate()
    from dashboard.accounts.people import find_user
    from dashboard.accounts.tokens import create_token
    from dashboard.models.accounts import Token
    from dashboard.projects.tracking import project_named

    if scope in Token.PERSONAL and not username:
        raise ConfigError(f"A token of scope {scope} has a user's rights. Name that user with --user.")
    if scope not in Token.PERSONAL and username:
        raise ConfigError(f"A token of scope {scope} has no user. Leave out --user.")
    if scope == Token.Scope.UPLOAD and not slug:
        raise ConfigError("An upload token serves one project. Name it with --project.")
    projects = [project_named(one) for one in ([slug] if isinstance(slug, str) else slug or ())]
    user = find_user(username) if username else None
    click.echo(create_token(name, scope, user, projects=projects, queues=queues, days=days)[1])


@command.command("list")
def list_tokens() -> None:
    """List those that are not revoked."""
    start_and_migrate()
    from dashboard.models.accounts import Token

    rows = [
        (
            it.name,
            str(it.pk),
            it.scope,
            str(it.user or "-"),
            "-" if it.projects is None else ",".join(it.projects) or "none",
            f"{it.used_at:%F}" if it.used_at else "never",
            ",".join(it.queues or "-"),
            f"{it.expires_at:%F}" if it.expires_at else "never",
        )
        for it in Token.objects.filter(revoked_at=None).order_by("pk")
    ]
    click.echo(
        "\n".join(table(("name", "id", "scope", "user", "project", "used", "queues", "expires"), rows, None))
    )


@command.command()
@click.argument("token_id", metavar="ID", type=click.IntRange(0, 2**62))
def revoke(token_id: int) -> None:
    """Revoke one, at once."""
    start_and_migrate()
    from dashboard.accounts import tokens
    from dashboard.models.accounts import Token

    if not (token := Token.objects.filter(pk=token_id).first()):
        raise ConfigError(f"There is no token {token_id}. `boundwatch token list` gives the ids.")
    tokens.revoke(token)
    click.echo(f"{token} was revoked already." if token.revoked_at else f"{token} is revoked.")
