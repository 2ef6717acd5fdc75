from pathlib import Path

import click

from collectors.advice.advise import open_adviser
from collectors.advice.model import Advice
from collectors.advice.subjects import Target
from collectors.advice.text import advice_text
from collectors.commands import options
from collectors.commands.answer import as_document, errors_as_json
from collectors.commands.terminal import terminal_width, write_bytes
from collectors.config.model import Config
from collectors.errors import ConfigError
from collectors.processes import exit_on_termination
from collectors.project import chosen_builds, find_config
from collectors.tuning.text import tuning_text
from collectors.tuning.tune import DEFAULT_REPEATS, LEAST_REPEATS, tune
from collectors.wording import printable


@click.command()
@click.argument("kernel", required=False)
@options.folder_argument
@click.option("--gpu", type=click.IntRange(0), default=0, metavar="N", help="Which GPU to time on, from 0.")
@click.option(
    "--repeats",
    type=click.IntRange(LEAST_REPEATS),
    default=DEFAULT_REPEATS,
    metavar="N",
    help=f"Runs of each candidate; {DEFAULT_REPEATS} unless set.",
)
@click.option("--patch", is_flag=True, help="Print only the winner, as a diff for `git apply`.")
@click.option(
    "--wide-bounds",
    is_flag=True,
    help="With no KERNEL, and no need of a GPU: find bounds wider than any known launch that cause spills.",
)
@options.config_option
@options.builds_option
@options.json_option
@options.verbose_option
def command(
    kernel: str | None,
    folder: Path,
    gpu: int,
    repeats: int,
    patch: bool,
    wide_bounds: bool,
    config_file: Path | None,
    builds: tuple[str, ...],
    only_json: bool,
    verbose: bool,
) -> None:
    """Time a kernel under each candidate bound, in the build's own `run` command.

    KERNEL is a name or a glob. Exit status: 0 whether or not a candidate wins, 2 could not tune.
    """
    if patch and only_json:
        raise click.UsageError("Give --patch or --json. The JSON holds the patch.")
    if wide_bounds and kernel and folder != Path():
        raise click.UsageError("--wide-bounds takes no KERNEL, only a DIR.")
    if not kernel and not wide_bounds:
        raise click.UsageError("Name a KERNEL, or give --wide-bounds.")
    exit_on_termination()
    with errors_as_json(only_json):
        folder = Path(kernel) if wide_bounds and kernel else folder
        config, echo = find_config(folder, config_file).config, options.build_output(verbose)
        if wide_bounds or not kernel:
            _wide_bounds(folder, config, builds, patch, only_json, verbose)
            return
        build = _sole_build(config, builds)
        tuning = tune(
            folder, config, build, kernel, gpu, repeats=repeats, progress=options.show_progress, echo=echo
        )
    if only_json:
        write_bytes([as_document(tuning=tuning)])
    elif patch:
        write_bytes([(tuning.patch or "").encode()])
        why = f" No patch: {tuning.why_no_patch}" if tuning.best and not tuning.patch else ""
        click.echo(printable(tuning.summary + why), err=True)
    else:
        click.echo("\n".join(tuning_text(tuning, terminal_width())))


def _sole_build(config: Config, names: tuple[str, ...]) -> str:
    builds = chosen_builds(config, names)
    runnable = [it.name for it in builds if it.run] or [builds[0].name]
    if len(runnable) > 1:
        raise ConfigError(f"Choose one build with --build: {', '.join(runnable)}.")
    return runnable[0]


def _wide_bounds(
    folder: Path, config: Config, builds: tuple[str, ...], patch: bool, only_json: bool, verbose: bool
) -> None:
    def is_wide(target: Target) -> bool:
        return bool(target.wide_bound) and "spills" in target.goals and not target.has_unknown_block

    echo = options.build_output(verbose)
    with open_adviser(folder, config, builds, options.show_progress, echo, True, {}, is_wide) as adviser:
        if patch:
            write_bytes([diff := adviser.patch().diff])
            if not diff:
                click.echo("No wide bound could be narrowed so that its spills end.", err=True)
            return
        advice = [it for it in adviser.advice() if _spills_less(it)]
    if only_json:
        write_bytes([as_document(advice=advice)])
    else:
        none = "No bound that is wider than its kernel's known launches causes spills."
        click.echo("\n".join(advice_text(advice, terminal_width())).rstrip() or none)


def _spills_less(advice: Advice) -> bool:
    now = max(it.spill_bytes or 0 for it in advice.current)
    bounds = (it for it in advice.options if it.kind == "bound" and it.figures)
    return any(max(one.spill_bytes or 0 for one in it.figures) < now for it in bounds)
