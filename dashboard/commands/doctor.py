import sys
from collections import Counter

import click

from collectors.wording import plural
from dashboard.operations.doctor.examination import examine


@click.command()
@click.option("--production", is_flag=True, help="Also fail on what `serve --production` refuses.")
def command(production: bool) -> None:
    """Look at this site or node, and say what to do about each fault. It changes nothing.

    Run it with the environment of `serve` or `worker`. The status is 2 if anything fails, and otherwise 0.
    """
    levels: Counter[str] = Counter()
    for diagnosis in examine(production):
        click.echo(diagnosis)
        levels[diagnosis.level] += 1
    click.echo(f"\n{plural(levels['fail'], 'failure')}, {plural(levels['warn'], 'warning')}.")
    sys.exit(2 if levels["fail"] else 0)
