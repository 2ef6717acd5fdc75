from pathlib import Path

import click

from collectors.commands import options
from collectors.commands.answer import as_document, errors_as_json
from collectors.commands.terminal import terminal_width, write_bytes
from collectors.explain.files import explain_file
from collectors.explain.text import answer_text
from collectors.processes import exit_on_termination


@click.command()
@click.argument("kernel")
@options.folder_argument
@click.option("--base", metavar="REF", help="Show the difference from the merge base with REF.")
@click.option(
    "--arch", metavar="ARCH", help="Explain the code for this architecture, such as sm_90 or gfx90a."
)
@options.config_option
@options.builds_option
@click.option(
    "--all", "everything", is_flag=True, help="Print every line, not only those around what matters."
)
@options.json_option
@options.verbose_option
def command(
    kernel: str,
    folder: Path,
    base: str | None,
    arch: str | None,
    config_file: Path | None,
    builds: tuple[str, ...],
    everything: bool,
    only_json: bool,
    verbose: bool,
) -> None:
    """Show a kernel's live registers and spills by source line.

    KERNEL is a name or a glob. DIR is a checkout to build, or else a file that is already built.

    Exit status: 0, or 2 if it could not be explained.
    """
    if folder.is_file() and (base or config_file or builds):
        raise click.UsageError(f"--base, --config and --build need a checkout, and {folder} is a file.")
    exit_on_termination()
    with errors_as_json(only_json):
        if folder.is_file():
            answer = explain_file(folder, kernel, arch, options.show_progress)
        else:
            # Importing what builds a checkout takes longer than explaining a file does.
            from collectors.check import CheckOptions
            from collectors.explain.checkout import explain_checkout

            echo = options.build_output(verbose)
            how = CheckOptions(
                base=base, config=config_file, builds=builds, progress=options.show_progress, echo=echo
            )
            answer = explain_checkout(folder, kernel, arch, how)
    if only_json:
        write_bytes([as_document(**answer.document())])
    else:
        click.echo("\n".join(answer_text(answer, terminal_width(), everything)))
