import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from collectors.binaries.scan import Scan, scan
from collectors.commands.terminal import EXIT_STATUS, terminal_width, write_bytes
from collectors.output.scan import scan_json, scan_text
from collectors.wording import printable

if TYPE_CHECKING:
    from collectors.check import CheckResult


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
@click.option("--device", "devices", multiple=True, metavar="NAME", help="Judge the code that it would load.")
@click.option("--probe", is_flag=True, help="Launch each kernel on this machine's GPU, body skipped.")
@click.option("--config", type=click.Path(path_type=Path), help="Judge by its devices, launches and waivers.")
@click.option(
    "--build", metavar="NAME", help="The build of that config that the files are. Default: its first."
)
@click.option(
    "--base",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Count only what is new since this release.",
)
@click.option("--all", "everything", is_flag=True, help="List every kernel and finding that is judged.")
def command(
    paths: tuple[Path, ...],
    as_json: bool,
    devices: tuple[str, ...],
    probe: bool,
    config: Path | None = None,
    build: str | None = None,
    base: tuple[Path, ...] = (),
    everything: bool = False,
) -> None:
    """List the kernels in built files and folders, with their registers and limits."""
    gc.disable()  # a scan makes many objects and no cycles
    if build and not config:
        raise click.UsageError("--build needs --config.")
    if devices or probe or config or base:
        from collectors.commands.check import finish, guarded

        finish(guarded(lambda: _judged(paths, devices, probe, config, build, base)), as_json, everything)
    found = scan(paths)
    errors = [str(problem) for problem in found.problems] + _add_estimates(found)
    if not found.count and not errors:
        is_unlinked = any(module.relocatable for module in found.modules)
        hint = " Their GPU code has no figures until it is device-linked." if is_unlinked else ""
        errors.append(f"No kernel found in {', '.join(map(click.format_filename, paths))}.{hint}")
    if as_json:
        write_bytes(scan_json(found, errors))
    else:
        click.echo("\n".join(scan_text(found, terminal_width())), nl=False)
    for error in errors:
        click.echo(f"boundwatch: {printable(error)}", err=True)
    sys.exit(EXIT_STATUS["error" if errors else "pass"])


def _add_estimates(found: Scan) -> list[str]:
    """A module that holds only PTX has no figures until ptxas has compiled it."""
    modules = [
        it for it in found.modules if it.images and all(name.startswith("compute_") for name in it.images)
    ]
    if not modules:
        return []
    from collectors.builds.estimates import estimate
    from collectors.builds.selection import Selection

    kernels, gaps = estimate(Path(), Selection(modules, [], {}), (), os.environ)
    found.add(kernels)
    return list({it.module: f"{found.modules[it.module].artifact}: {it.cause}" for it in gaps}.values())


def _judged(
    paths: tuple[Path, ...],
    names: tuple[str, ...],
    probe: bool,
    file: Path | None,
    build: str | None,
    base: tuple[Path, ...],
) -> "CheckResult":
    from msgspec.structs import replace

    from collectors.check import check_files
    from collectors.config.parse import read_config_for_files
    from collectors.hardware.devices import find_device
    from collectors.project import chosen_builds

    config = read_config_for_files(file) if file else None
    if config and build:
        first = chosen_builds(config, [build])
        config = replace(config, builds=tuple(dict.fromkeys([*first, *config.builds])))
    devices = tuple(find_device(name, config.devices if config else ()) for name in names)
    return check_files(paths, devices, probe, config, base)
