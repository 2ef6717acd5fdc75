import sys
from pathlib import Path

import click

from collectors.advice.advise import Adviser, open_adviser
from collectors.advice.text import advice_text, paragraph
from collectors.check import CheckOptions, bases_of
from collectors.commands import options
from collectors.commands.answer import as_document, errors_as_json
from collectors.commands.terminal import EXIT_STATUS, terminal_width, write_bytes
from collectors.portable.copied import copied_values
from collectors.processes import exit_on_termination
from collectors.project import find_config
from collectors.rules.findings import Finding
from collectors.wording import printable


@click.command()
@options.folder_argument
@click.option(
    "--patch", is_flag=True, help="Print only a diff for `git apply`, once a rebuild has proven it."
)
@click.option(
    "--base", metavar="REF", help="Also advise on what has got worse since the merge base with REF."
)
@options.config_option
@options.builds_option
@options.json_option
@click.option("--no-gpu", is_flag=True, help="Launch nothing, even where there is a GPU.")
@click.option("--simulate", is_flag=True, help="Also run `run` as each listed device that is not present.")
@options.verbose_option
def command(
    folder: Path,
    patch: bool,
    base: str | None,
    config_file: Path | None,
    builds: tuple[str, ...],
    only_json: bool,
    no_gpu: bool,
    verbose: bool,
    simulate: bool = False,
) -> None:
    """Compile the ways out of each finding, and recommend one.

    Exit status: 0, or with --patch 1 if a failure is left that the patch does not clear; 2 could not advise.
    """
    if patch and only_json:
        raise click.UsageError("Give --patch or --json. The JSON holds each finding's patch.")
    exit_on_termination()
    progress, echo = options.show_progress, options.build_output(verbose)
    with errors_as_json(only_json):
        config = find_config(folder, config_file).config
        config = config.simulated() if simulate else config
        how = CheckOptions(
            base=base,
            config=config_file,
            builds=builds,
            use_gpu=not no_gpu,
            progress=progress,
            echo=echo,
            simulate=simulate,
        )
        bases = bases_of(folder, how)
        with open_adviser(folder, config, builds, progress, echo, not no_gpu, bases) as adviser:
            if patch:
                print_patch(adviser)
            else:
                _print_advice(adviser, only_json)


def print_patch(adviser: Adviser) -> None:
    diff, left = adviser.patch()
    write_bytes([diff])
    for finding, why in left:
        click.echo(printable(f"No patch for {_title(finding)}: {why}"), err=True)
    if not diff and not left:
        click.echo("There is no finding, so there is no patch.", err=True)
    sys.exit(EXIT_STATUS["fail" if any(it.severity == "fail" for it, _ in left) else "pass"])


def _print_advice(adviser: Adviser, only_json: bool) -> None:
    advice, bench, width = adviser.advice(), adviser.bench, terminal_width()
    helped = {(it.rule, it.key or it.kernel, it.build, it.device) for it in advice}
    others = [it for it in bench.findings if (it.rule, it.subject, it.build, it.device) not in helped]
    copied = copied_values(bench.reference, bench.sources)
    if only_json:
        write_bytes([as_document(advice=advice, without_advice=others, copied_values=copied)])
        return
    lines = list(advice_text(advice, width))
    for it in others:
        lines += paragraph(f"No advice on {_title(it)}: {it.message}", width, "")
    for value in copied:
        lines += paragraph(f"Note: {value}", width, "")
    click.echo(
        "\n".join(lines if advice or others else [*lines, "There is no finding to advise on."]).rstrip()
    )


def _title(finding: Finding) -> str:
    return f"{finding.rule} of {finding.title}" if finding.title else finding.rule
