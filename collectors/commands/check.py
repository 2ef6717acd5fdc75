import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import click

from collectors.check import CheckOptions, CheckResult, check
from collectors.commands.progress import shown_progress
from collectors.commands.terminal import EXIT_STATUS, terminal_width, write_bytes
from collectors.errors import BoundwatchError
from collectors.output.json import as_json
from collectors.output.junit import as_junit
from collectors.output.markdown import as_markdown
from collectors.output.sarif import as_sarif
from collectors.output.text import as_text
from collectors.processes import exit_on_termination
from collectors.wording import plural, printable

_FILE = click.Path(path_type=Path, dir_okay=False)
_WRITERS = {"markdown": as_markdown, "sarif": as_sarif, "junit": as_junit}


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
@click.option("--base", metavar="REF", help="Count only what is new since the merge base with REF.")
@click.option("--config", type=_FILE, help="Use this file, not DIR/boundwatch.toml.")
@click.option("--build", "builds", multiple=True, metavar="NAME", help="Check only this build.")
@click.option("--json", "only_json", is_flag=True, help="Print only JSON.")
@click.option("--markdown", type=_FILE, help="Also write Markdown to this file.")
@click.option("--sarif", type=_FILE, help="Also write SARIF to this file.")
@click.option("--junit", type=_FILE, help="Also write JUnit XML to this file.")
@click.option("--upload", metavar="URL", help="Send the reports to this dashboard, with BOUNDWATCH_TOKEN.")
@click.option("--all", "everything", is_flag=True, help="List every kernel and finding.")
@click.option("--no-gpu", is_flag=True, help="Launch nothing, even where there is a GPU.")
@click.option("--simulate", is_flag=True, help="Also run `run` as each listed device that is not present.")
@click.option("--in-place", is_flag=True, help="Build in DIR, not in a copy without git's ignored files.")
@click.option("--clean", is_flag=True, help="Compile every file, and take nothing from the cache.")
@click.option("-v", "--verbose", is_flag=True, help="Show the build's output as it runs.")
def command(
    folder: Path,
    base: str | None,
    config: Path | None,
    builds: tuple[str, ...],
    only_json: bool,
    everything: bool,
    no_gpu: bool,
    in_place: bool,
    verbose: bool,
    upload: str | None = None,
    simulate: bool = False,
    clean: bool = False,
    **files: Path | None,
) -> None:
    """Build, launch and judge a checkout as it stands.

    Exit status: 0 passed or warned, 1 failed, 2 could not check.
    """
    exit_on_termination()
    options = CheckOptions(
        base=base,
        config=config,
        builds=builds,
        use_gpu=not no_gpu,
        in_place=in_place,
        simulate=simulate,
        only_tracked=bool(upload),
        clean=clean,
        echo=(lambda chunk: click.echo(chunk, err=True, nl=False)) if verbose else None,
    )
    errors: list[str] = []
    with shown_progress(verbose) as progress:
        options.progress, options.follow = progress.say, progress.follow
        result = guarded(
            lambda: _check_and_upload(folder, options, upload, errors) if upload else check(folder, options)
        )
    errors += [
        error for name, path in files.items() if path and (error := _write(path, _WRITERS[name](result)))
    ]
    finish(result, only_json, everything, errors)


def _check_and_upload(folder: Path, options: CheckOptions, url: str, errors: list[str]) -> CheckResult:
    """A failed upload is added to `errors`, so that the result is still shown."""
    from collectors.upload.send import Uploader

    uploader = Uploader(folder, url, options.in_place)
    if names := uploader.left_out:
        what = f"{plural(len(names), 'untracked source')}, such as {printable(names[0])}"
        click.echo(f"Warning: --upload reports on the commit, so it builds without {what}.", err=True)
    result = check(folder, options)
    options.progress("Uploading")
    try:
        click.echo(f"Uploaded: {printable(uploader.upload(result).url)}", err=True)
    except BoundwatchError as error:
        errors.append(str(error))
    return result


def guarded(work: Callable[[], CheckResult]) -> CheckResult:
    """An error is a result too, so that JSON and report files are written whatever happens."""
    try:
        return work()
    except BoundwatchError as error:
        return CheckResult(error=str(error))
    except MemoryError:
        pass  # until the handler ends, the exception keeps all that filled the memory
    return CheckResult(error="Memory ran out. Give the check more, or narrow the build's artifacts.")


def finish(
    result: CheckResult, only_json: bool, everything: bool, errors: list[str] | None = None
) -> NoReturn:
    if only_json:
        write_bytes([as_json(result)])
    elif not result.error:
        click.echo("\n".join(as_text(result, terminal_width(), everything)))
    for error in (*(result.errors if only_json or result.error else ()), *(errors or ())):
        click.echo(f"boundwatch: {printable(error)}", err=True)
    sys.exit(EXIT_STATUS["error" if errors and result.status != "fail" else result.status])


def _write(path: Path, content: bytes) -> str | None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        return f"Cannot write {path}: {error.strerror}."
    return None
