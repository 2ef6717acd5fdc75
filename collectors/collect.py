"""From a checkout to a report: build, read the binaries, launch."""

import contextlib
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from collectors.binaries.scan import Chooser, scan
from collectors.builds.architectures import architecture_notes
from collectors.builds.artifacts import Stamps, find_artifacts, stamp_files
from collectors.builds.diagnostics import fill_in_spills, read_diagnostics
from collectors.builds.estimates import estimate
from collectors.builds.failure import missing_program
from collectors.builds.log import BuildLog
from collectors.builds.omissions import note_omissions
from collectors.builds.run import run_build
from collectors.builds.selection import select_final
from collectors.builds.toolchain import find_tool, producers
from collectors.builds.toolkit import with_compilers
from collectors.config.model import Build, Config
from collectors.hardware.loading import own_images
from collectors.identity.keys import assign_keys
from collectors.launches.host_code.dumps import Dumps, temporary_dumps
from collectors.launches.host_code.earlier_dumps import FOLDER, EarlierDumps
from collectors.launches.host_code.sites import find_sites
from collectors.launches.simulation.run import simulate
from collectors.launches.simulation.stand_in import with_driver_to_link
from collectors.launches.trace.run import trace
from collectors.paths import portable_path
from collectors.probe.run import probe
from collectors.report import Gap, Report, Tool, Toolchain
from collectors.source.inventory import take_inventory

_UNLINKED = "its GPU code has no figures until it is device-linked, and the build does not link it."


def collect(
    root: Path,
    config: Config,
    build: Build,
    env: Mapping[str, str],
    log: BuildLog,
    *,
    top: Path | None = None,
    use_gpu: bool = True,
    is_fresh: bool = True,
) -> Report:
    """Build in `root`, which lies in the checkout `top`.

    In a tree that is not fresh, a build remakes only part of its files, so those already there count too.
    """
    started = time.monotonic()
    root = root.resolve()
    top = (top or root).resolve()
    env = with_compilers({**env, **dict(build.env)})
    nvcc = find_tool("nvcc", env)
    stamps, inventory = stamp_files(root), take_inventory(top)
    before = stamps if is_fresh else {}
    with temporary_dumps() as dumps:
        linking = with_driver_to_link(env, dumps.folder) if build.simulate and build.command else env
        with dumps.being_written():
            report = Report(build=build.name, error=run_build(build, root, linking, nvcc, log, dumps.folder))
        _read_diagnostics(report, log, top)
        if not report.error:
            paths, report.problems = find_artifacts(root, build.artifacts, before)
            read_artifacts(report, root, paths, build, env, top)
            fill_in_spills(report.kernels, log.notable_lines)
        report.toolchain = _toolchain(root, report, build, nvcc, env)
        if not report.error and report.kernels:
            made = find_artifacts(root, (), before)[0] if build.artifacts else []
            binaries = list(dict.fromkeys(paths + made))
            with (
                contextlib.nullcontext() if is_fresh else _with_earlier(report, root, binaries, stamps, dumps)
            ):
                find_sites(report, root, top, binaries, dumps, env, build.devices, config.devices, inventory)
    if not report.error:
        build_lines = list(log.notable_lines)  # a program may try compiles that fail
        if use_gpu:
            _launch(root, top, report, config, env, log)
        if build.simulate and build.run:
            simulate(root, top, report, config, env, log)
        note_omissions(report, inventory, build_lines, top)
        if not report.kernels:
            report.error = missing_program(log) or _why_no_kernels(report, build, len(paths))
    report.notes += architecture_notes(build, report, log, root, top, env)
    report.seconds = round(time.monotonic() - started, 2)
    return report


@contextlib.contextmanager
def _with_earlier(
    report: Report, root: Path, binaries: list[Path], stamps: Stamps, dumps: Dumps
) -> Iterator[None]:
    """Add the dumps of the files that this build did not compile again, and keep its own for the next."""
    readable = [it for it in binaries if os.access(root / it, os.R_OK)]
    earlier = EarlierDumps(root, readable, find_artifacts(root, (), stamps)[0])
    earlier.restore(dumps)
    yield
    try:
        earlier.store(dumps)
    except OSError as error:
        report.notes.append(
            f"The host code could not be kept in {FOLDER} for the next build: {error.strerror}."
        )


def _read_diagnostics(report: Report, log: BuildLog, top: Path) -> None:
    # A limit that did not stop the build was hit by something else, such as a configure test.
    diagnostics = [
        it for it in read_diagnostics(log.notable_lines) if report.error or it.rule == "bound-ignored"
    ]
    report.diagnostics = [
        replace(it, source=it.source and portable_path(it.source, top)) for it in diagnostics
    ]


def _toolchain(
    root: Path, report: Report, build: Build, nvcc: Tool | None, env: Mapping[str, str]
) -> Toolchain:
    has_amd = any(it.is_amd for it in report.kernels) or any(it.is_amd for it in build.devices)
    has_nvidia = not has_amd or any(not kernel.is_amd for kernel in report.kernels)
    tools = [nvcc, find_tool("g++", env)] if has_nvidia else []
    tools += [find_tool("hipcc", env)] if has_amd else []
    return Toolchain(producers(root, report.modules), tuple(filter(None, tools)))


def _launch(
    root: Path, top: Path, report: Report, config: Config, env: Mapping[str, str], log: BuildLog
) -> None:
    build = config.build(report.build)
    if report.kernels:
        probe(root, report, config)
    if build.run:
        trace(root, top, report, build, env, log)


def read_artifacts(
    report: Report,
    root: Path,
    paths: Iterable[Path],
    build: Build,
    env: Mapping[str, str],
    top: Path,
    choose: Chooser | None = None,
) -> None:
    found = scan(paths, root, detailed=True, choose=choose)
    selection = select_final(found.modules, found.kernels())
    estimates, gaps = estimate(root, selection, build.devices, env)
    gaps += [Gap(it.index, None, _UNLINKED) for it in selection.modules if not own_images(it.images)]
    # Estimates show which PTX-only objects went into which programs.
    report.modules, report.kernels, _ = select_final(selection.modules, selection.kernels + estimates)
    kept = {module.index for module in report.modules}
    report.gaps = [gap for gap in gaps if gap.module in kept]
    report.problems += found.problems
    for kernel in report.kernels:
        kernel.source = kernel.source and portable_path(kernel.source, top)
    assign_keys(report.kernels)


def _why_no_kernels(report: Report, build: Build, binaries: int) -> str:
    artifacts = {module.index: module.artifact for module in report.modules}
    if report.gaps:
        cause = f"{artifacts[report.gaps[0].module]}: {report.gaps[0].cause}"
    elif errors := report.omissions.compile_errors:
        cause = f"It exited with 0, but the compiler printed errors: {next(iter(errors.values()))}"
    elif report.problems:
        cause = "Some of its files could not be read."
    elif build.run and not build.command and not build.sources:
        cause = _why_none_compiled(report, build)
    elif binaries:
        cause = "Its binaries hold no GPU code. Does the build need an option to turn CUDA or HIP on?"
    else:
        cause = "It made no binary inside the checkout."
    return f"The build yields no kernel. {cause}"


def _why_none_compiled(report: Report, build: Build) -> str:
    if build.simulate and not build.devices and not report.trace:
        return 'List the "devices" to simulate it as.'
    if not report.trace and not report.simulations:
        return "Those that its program compiles show only on a GPU, or with `simulate = true`."
    ending = report.trace.failure if report.trace else report.simulations[0].ending
    faults = (fault for simulation in report.simulations for fault in simulation.faults)
    return next(faults, None) or (f"It {ending}." if ending else "It compiled and launched none.")
