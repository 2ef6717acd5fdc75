"""The options of the commands that build a checkout to advise on it."""

from collections.abc import Callable
from pathlib import Path

import click

from collectors.wording import printable

FILE = click.Path(path_type=Path, dir_okay=False)

folder_argument = click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
config_option = click.option(
    "--config", "config_file", type=FILE, help="Use this file, not DIR/boundwatch.toml."
)
builds_option = click.option("--build", "builds", multiple=True, metavar="NAME", help="Use only this build.")
json_option = click.option("--json", "only_json", is_flag=True, help="Print only JSON.")
verbose_option = click.option(
    "-v", "--verbose", is_flag=True, help="Show the output of each build as it runs."
)


def show_progress(line: str) -> None:
    click.echo(printable(line if line.endswith(".") else f"{line}…"), err=True)


def build_output(verbose: bool) -> Callable[[bytes], object] | None:
    return (lambda chunk: click.echo(chunk, err=True, nl=False)) if verbose else None
