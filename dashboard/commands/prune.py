import click

from dashboard.base.startup import explained_faults, insist_on_a_site, start_and_migrate


@click.command()
def command() -> None:
    """Remove old logs, closed pull requests, sent messages and the like, as `serve` does each hour.

    BOUNDWATCH_KEEP_LOGS_DAYS, _PULLS_DAYS, _OUTBOX_DAYS and _WORKERS_DAYS say what is old. A branch's history stays.
    """
    insist_on_a_site()
    start_and_migrate()
    from django.conf import settings

    from dashboard.operations.retention.pruning import prune

    with explained_faults():
        click.echo(prune(settings.RETENTION))
