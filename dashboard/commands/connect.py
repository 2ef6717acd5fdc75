import os
from pathlib import Path

import click

from collectors.config.text import read_text
from collectors.errors import ConfigError
from dashboard.base.startup import start_and_migrate

_WHERE = {
    "url": "Pass it with --url.",
    "repository": "Pass it with --repository.",
    "token": "Put it in BOUNDWATCH_FORGE_TOKEN.",
    "app_id": "Pass the ID with --app-id.",
    "app_key": "Pass the key's file with --app-key.",
}


@click.command()
@click.argument("slug")
@click.option(
    "--kind", type=click.Choice(["github", "gitlab", "gitea"]), help="Default: what the host's name tells."
)
@click.option("--url", help="The forge's address. Default: the repository's host.")
@click.option("--repository", metavar="TEAM/NAME", help="Default: the path of the repository's URL.")
@click.option("--app-id", default="", help="Of a GitHub App, in place of a token.")
@click.option("--app-key", type=click.Path(path_type=Path), help="The file with the App's private key.")
@click.option("--new-secret", is_flag=True, help="Replace the webhook's secret.")
def command(
    slug: str,
    kind: str | None,
    url: str | None,
    repository: str | None,
    app_id: str,
    app_key: Path | None,
    new_secret: bool,
) -> None:
    """Connect a project to its forge, with the token in BOUNDWATCH_FORGE_TOKEN, and print the webhook to add there."""
    start_and_migrate()
    from dashboard.connections.connecting import BadField, connect, renew_webhook_secret
    from dashboard.forges.client import Connection
    from dashboard.forges.kinds import guess_forge
    from dashboard.projects.tracking import project_named

    project = project_named(slug)
    old = project.connected_forge
    known = (old.kind, old.url, old.repository) if old else guess_forge(project.url)
    if not (kind := kind or known[0]):
        raise ConfigError("Say which forge it is, with --kind.")
    token, key = os.environ.get("BOUNDWATCH_FORGE_TOKEN", ""), read_text(app_key) if app_key else ""
    try:
        forge = connect(
            project, kind, Connection(url or known[1], repository or known[2], token, app_id, key)
        )
    except BadField as error:
        raise ConfigError(f"{error} {_WHERE[error.field]}") from None
    if new_secret:
        renew_webhook_secret(forge)
    click.echo(
        f"{project} is connected to {forge}. Add a JSON webhook there, for {forge.client_class.webhook_events}."
    )
    click.echo(f"URL: {forge.webhook_url}\nSecret: {forge.webhook_secret}")
