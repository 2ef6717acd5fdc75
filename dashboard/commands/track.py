from collections import Counter
from pathlib import Path
from typing import Any

import click

from collectors.wording import plural, printable
from dashboard.base.startup import start_and_migrate
from workers.sandbox import sandbox_warning
from workers.site_url import site_url


@click.command()
@click.argument("source", metavar="URL_OR_PATH")
@click.option("--name", metavar="SLUG", help="The project's name in URLs. Default: the repository's.")
@click.option(
    "--last", type=click.IntRange(0, 10**6), metavar="N", help="How many commits to go back. Default: 20."
)
@click.option("--commit", "commits", multiple=True, metavar="REF", help="Measure this commit, on any branch.")
@click.option(
    "--branch",
    "branches",
    multiple=True,
    metavar="NAME",
    help="Also follow this branch, or all that a glob matches. Default: the repository's HEAD.",
)
@click.option("--stop-following", multiple=True, metavar="NAME", help="No longer follow this branch or glob.")
@click.option(
    "--config", type=click.Path(path_type=Path), help="Keep this for commits with no boundwatch.toml."
)
@click.option(
    "--public/--private", "is_public", default=None, help="Whether anyone may read it. Default: private."
)
@click.option("--notify", multiple=True, metavar="EMAIL", help="Mail alerts to this address too.")
@click.option("--stop-notifying", multiple=True, metavar="EMAIL", help="No longer mail this address.")
@click.option(
    "--poll",
    "poll_seconds",
    type=click.IntRange(0, 10**7),
    metavar="SECONDS",
    help="How often to fetch; 0 for never. Default: 60.",
)
@click.option(
    "--builder",
    type=click.Choice(["workers", "ci"]),
    help="Who builds: our workers, or your CI with `check --upload`. Default: workers.",
)
@click.option(
    "--network/--no-network", "allow_network", default=None, help="Whether builds may use it. Default: no."
)
@click.option(
    "--forget-credentials",
    "forgets_credentials",
    is_flag=True,
    help="Delete the user and password that came with its URL.",
)
@click.option("--rerun", is_flag=True, help="Measure the chosen commits again.")
def command(**options: Any) -> None:
    """Measure a repository's last commits, newest first, and follow it for new ones.

    It fetches, queues the builds and returns; `boundwatch serve` does the work. Run it again to
    fetch now or to change an option. A project begun with --commit alone follows no branch until
    it is given --last.
    """
    start_and_migrate()
    from dashboard.mail.readers import notify_warnings
    from dashboard.projects.branches import unmatched
    from dashboard.projects.tracking import Tracking, track

    project, synced = track(Tracking(**options))
    is_ci = project.builder == project.Builder.CI
    verb, idle = ("awaited", "its own CI builds it") if is_ci else ("queued", "nothing new to measure")
    planned = f"{plural(synced.jobs, 'build')} {verb} for {plural(synced.commits, 'commit')}"
    click.echo(f"{project}: {planned if synced.commits else idle}.")
    click.echo(
        f"{site_url()}{project.get_absolute_url()}{'' if project.is_public else ' (private: sign in first)'}"
    )
    if project.last and (project.other_branches or options.get("branches") or options.get("stop_following")):
        click.echo(f"It follows {printable(', '.join(map(str, project.followed_branches())))}.")
    for pattern in unmatched(project):
        click.echo(f"Warning: no branch matches {printable(pattern)} yet.", err=True)
    for problem, count in Counter(synced.problems).most_common(5):
        click.echo(f"Warning: {plural(count, 'commit')} cannot be built. {printable(problem)}", err=True)
    for hint in notify_warnings(project):
        click.echo(f"Warning: {hint}", err=True)
    if is_ci:
        click.echo(
            f"Make a token with `boundwatch token create --scope upload --name ci --project {project}`.\n"
            f"In CI, put it in BOUNDWATCH_TOKEN, and run `boundwatch check --upload {site_url()}`."
        )
    elif warning := sandbox_warning():
        click.echo(f"Warning: {warning}", err=True)
