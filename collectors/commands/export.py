from pathlib import Path

import click

from collectors.check import CheckOptions, CheckResult, check, check_files
from collectors.commands import options
from collectors.commands.answer import as_document, errors_as_json
from collectors.commands.terminal import write_bytes
from collectors.errors import ConfigError, ToolError
from collectors.hardware.devices import find_device
from collectors.portable.header import as_header
from collectors.portable.limits import limits_of
from collectors.processes import exit_on_termination


@click.command()
@click.argument("paths", metavar="[DIR | FILE...]", nargs=-1, type=click.Path(path_type=Path))
@click.option("--header", type=options.FILE, help="Also write a C++ header to this file.")
@click.option(
    "-o", "--output", type=options.FILE, help="Write the JSON to this file, not to standard output."
)
@click.option("--built", is_flag=True, help="Read the files in DIR as they are, and build nothing.")
@click.option(
    "--device", "devices", multiple=True, metavar="NAME", help="For built files: a device to load them."
)
@options.config_option
@options.builds_option
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
@options.verbose_option
def command(
    paths: tuple[Path, ...],
    header: Path | None,
    output: Path | None,
    built: bool,
    devices: tuple[str, ...],
    config_file: Path | None,
    builds: tuple[str, ...],
    verbose: bool,
) -> None:
    """Write each kernel's largest block and dynamic shared memory on each device, as JSON.

    It builds the checkout DIR, or reads files that are already built.
    """
    exit_on_termination()
    paths = paths or (Path(),)
    is_checkout = not built and len(paths) == 1 and paths[0].is_dir()
    if is_checkout and devices:
        raise click.UsageError("A checkout's devices are those of its config. --device is for built files.")
    if not is_checkout and (config_file or builds):
        raise click.UsageError("--config and --build are for a checkout, not for built files.")
    with errors_as_json(not output):
        if is_checkout:
            progress, echo = options.show_progress, options.build_output(verbose)
            how = CheckOptions(config=config_file, builds=builds, use_gpu=False, progress=progress, echo=echo)
            result = check(paths[0], how)
        else:
            result = check_files(paths, tuple(map(find_device, devices)), use_gpu=False)
        _require_figures(result)
        if not (limits := limits_of(it.assessment for it in result.builds)):
            raise ConfigError("None of the devices can load any of the kernels.")
        if header:
            _write(header, as_header(limits))
        if output:
            _write(output, as_document(limits=limits))
    if not output:
        write_bytes([as_document(limits=limits)])


def _require_figures(result: CheckResult) -> None:
    """A table with kernels missing would look whole."""
    stopped = (it.assessment.report.error for it in result.builds)
    if error := next(filter(None, (*result.errors, *stopped)), None):
        raise ToolError(error)


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise ToolError(f"Cannot write {path}: {error.strerror}.") from None
