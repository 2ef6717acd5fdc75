import sys

import click

from dashboard.base.startup import start_and_migrate


@click.command()
@click.argument("username")
@click.option("--email", help="Mail about their own commits goes here.")
@click.option(
    "--password", "sets_password", is_flag=True, help="Ask for a password, or read it from standard input."
)
@click.option(
    "--admin/--no-admin", "is_administrator", default=None, help="Whether they administer the site."
)
@click.option("--enable/--disable", "is_active", default=None, help="Whether they may sign in.")
@click.option("--viewer", multiple=True, metavar="SLUG", help="Let them read this project.")
@click.option("--maintainer", multiple=True, metavar="SLUG", help="Let them maintain this project.")
@click.option("--leave", multiple=True, metavar="SLUG", help="Take them off this project.")
def command(
    username: str,
    email: str | None,
    sets_password: bool,
    is_administrator: bool | None,
    is_active: bool | None,
    **roles: tuple[str, ...],
) -> None:
    """Make an account, or change one."""
    start_and_migrate()
    from django.contrib.auth.models import User
    from django.db import transaction

    from dashboard.accounts.people import save_user, set_role, user_named
    from dashboard.projects.tracking import project_named

    password = _read_password() if sets_password else None
    with transaction.atomic():
        user = user_named(username) or User(username=username)
        is_new, was_active = user.pk is None, user.is_active
        save_user(
            user, email=email, password=password, is_administrator=is_administrator, is_active=is_active
        )
        for role, slugs in roles.items():
            for slug in slugs:
                set_role(project_named(slug), user, None if role == "leave" else role)
    held = [f"{it.role} of {it.project}" for it in user.memberships.order_by("project__slug")]
    standing = ", ".join(["administrator"] * user.is_superuser + held) or "no role yet"
    news = ["created"] * is_new + (["enabled"] * (not was_active) if user.is_active else ["disabled"])
    click.echo(f"{user.username}: {'; '.join([*news, standing])}.")


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True))
    if not (password := sys.stdin.readline().rstrip("\r\n")):
        raise click.UsageError("--password found nothing on standard input.")
    return password
