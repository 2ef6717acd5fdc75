"""From a checkout to a report: build, read the binaries, launch."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from collectors.binaries.scan import Chooser, scan
from collectors.builds.architectures import architecture_notes
from collectors.builds.artifacts import Stamps, find_artifacts, stamp_files
from collectors.builds.asked import departures, wrong_toolkit
from collectors.builds.cache import Cache, open_cache
from collectors.builds.compilers.interception import Compilers
from collectors.builds.dependencies import missing_dependency
from collectors.builds.diagnostics import fill_in_spills, read_diagnostics
from collectors.builds.environment import prepared
from collectors.builds.estimates import estimate
from collectors.builds.eviction import trim
from collectors.builds.failure import missing_program
from collectors.builds.log import BuildLog
from collectors.builds.memory import remembered
from collectors.builds.omissions import note_omissions
from collectors.builds.run import run_build
from collectors.builds.selection import select_final
from collectors.builds.toolchain import find_tool, producers
from collectors.config.model import Build, Config
from collectors.detect.asking import Configurer
from collectors.errors import ToolError
from collectors.hardware.loading import own_images
from collectors.identity.keys import assign_keys
from collectors.launches.host_code.dumps import Dumps, temporary_dumps
from collectors.launches.host_code.earlier_dumps import FOLDER, EarlierDumps
from collectors.launches.host_code.member_defaults import MemberDefault
from collectors.launches.host_code.sites import find_sites
from collectors.launches.kept_sites import with_kept_sites
from collectors.launches.simulation.run import simulate
from collectors.launches.simulation.stand_in import with_driver_to_link
from collectors.launches.trace.run import trace
from collectors.paths import portable_path
from collectors.probe.run import probe
from collectors.report import Gap, Report, Tool, Toolchain
from collectors.source.inventory import take_inventory
from collectors.wording import plural

_UNBUILT = "code that the failed build may not have compiled"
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
    cache = open_cache(env)
    with contextlib.ExitStack() as stack:
        try:
            env = stack.enter_context(prepared(build, root, env, log))
        except ToolError as error:
            return Report(build=build.name, error=str(error))
        report = _Collection(root, top, config, build, env, log, cache, is_fresh).report(use_gpu)
    trim([cache.folder], cache.limit_bytes)
    report.seconds = round(time.monotonic() - started, 2)
    return report


class _Collection:
    def __init__(
        self,
        root: Path,
        top: Path,
        config: Config,
        build: Build,
        env: Mapping[str, str],
        log: BuildLog,
        cache: Cache,
        is_fresh: bool,
    ) -> None:
        self._root, self._top, self._config, self._build = root, top, config, build
        self._env, self._log, self._cache, self._is_fresh = env, log, cache, is_fresh
        self._nvcc = find_tool("nvcc", env)
        self._stamps, self._inventory = stamp_files(root), take_inventory(top)
        self._before = self._stamps if is_fresh else {}
        self._report = Report(build=build.name)

    def report(self, use_gpu: bool) -> Report:
        root, top, build, env, log, report = (
            self._root,
            self._top,
            self._build,
            self._env,
            self._log,
            self._report,
        )
        with temporary_dumps(self._cache) as dumps:
            compilers = Compilers(dumps.folder)
            self._compile(dumps, compilers)
            paths = self._read_binaries()
            if error := wrong_toolkit(build, report, compilers):
                return Report(build=build.name, error=error, toolchain=report.toolchain)
            report.notes += departures(build, report, compilers)
            if report.kernels:
                self._read_host_code(paths, dumps)
        if not report.error:
            build_lines = list(log.notable_lines)  # a program may try compiles that fail
            if use_gpu:
                log.phase = "Launching"
                _launch(root, top, report, self._config, env, log)
            if build.simulate and build.run:
                log.phase = "Simulating"
                simulate(root, top, report, self._config, env, log)
            note_omissions(report, self._inventory, build_lines, top)
            if not report.kernels:
                report.error = missing_program(log) or _why_no_kernels(report, build, len(paths), log)
        report.notes += architecture_notes(build, report, log, root, top, env)
        log.phase = "Judging"
        return report

    def _compile(self, dumps: Dumps, compilers: Compilers) -> None:
        build, log, report = self._build, self._log, self._report
        env = with_driver_to_link(self._env, dumps.folder) if build.simulate and build.command else self._env
        try:
            env = compilers.intercepted(env, build, self._cache) if build.command or build.sources else env
        except ToolError as error:
            report.notes.append(f"Nothing is cached, and no architecture is set at the compiler: {error}.")
        configurer = Configurer(build, self._root, log) if build.configure else None
        log.files_done = lambda: (len(compilers.told("compiled")), len(compilers.told("reused")))
        with dumps.being_written():
            report.error = run_build(build, self._root, env, self._nvcc, log, dumps.folder, configurer)
        compiled, cached = done = log.files_done()
        log.files_done = lambda: done
        if compiled or cached:
            log.say(f"{plural(compiled, 'file')} compiled, and {cached:,} taken from the cache.")
        if configurer and configurer.added_words:
            report.notes.append(
                f'CMake gave GPU code only with {configurer.added_words} added to "configure".'
            )
        _read_diagnostics(report, log, self._top)

    def _read_binaries(self) -> list[Path]:
        """Of a build that failed, all that it made by then: the files that `artifacts` names may come last."""
        root, build, report = self._root, self._build, self._report
        self._log.phase = "Reading the binaries"
        if report.error:
            made = find_artifacts(root, (), self._stamps)[0]
            named = set(find_artifacts(root, build.artifacts, self._stamps)[0])
            paths = [path for path in made if path in named] or made
        else:
            paths, report.problems = find_artifacts(root, build.artifacts, self._before)
        read_artifacts(report, root, paths, build, self._env, self._top, cache=self._cache)
        if report.error:  # a file that it was writing is no fault of its own
            report.problems, report.modules = [], report.modules if report.kernels else []
            report.gaps = []
        fill_in_spills(report.kernels, self._log.notable_lines)
        report.toolchain = _toolchain(root, report, build, self._nvcc, self._env)
        return paths

    def _read_host_code(self, paths: list[Path], dumps: Dumps) -> None:
        root, top, build, report = self._root, self._top, self._build, self._report
        self._log.phase = "Reading the host code"
        made = find_artifacts(root, (), self._before)[0] if build.artifacts else []
        binaries = list(dict.fromkeys(paths + made))
        devices = build.devices, self._config.devices

        def find() -> list[MemberDefault]:
            return find_sites(report, root, top, binaries, dumps, self._env, *devices, self._inventory)

        if self._is_fresh:
            named = {path: [sorted(names) for names in own] for path, own in self._inventory.items()}
            circumstances = repr((devices, named, report.modules, report.toolchain))
            with_kept_sites(report, top, [root / path for path in binaries], dumps, circumstances, find)
        else:
            with _with_earlier(report, root, binaries, self._stamps, dumps):
                find()
        if report.error:  # a file that is missing may hold a launch's guard, or its opt-in
            report.sites = [replace(site, guard=site.guard or _UNBUILT) for site in report.sites]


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
    cache: Cache | None = None,
) -> None:
    def keeper(inputs: object, read: Callable[[], bytes]) -> bytes:
        return remembered(cache, inputs, bytes, read)

    found = scan(paths, root, detailed=True, choose=choose, kept=keeper if cache and cache.writes else None)
    selection = select_final(found.modules, found.kernels())
    estimates, gaps = estimate(root, selection, build.devices, env, cache)
    gaps += [Gap(it.index, None, _UNLINKED) for it in selection.modules if not own_images(it.images)]
    # Estimates show which PTX-only objects went into which programs.
    report.modules, report.kernels, _ = select_final(selection.modules, selection.kernels + estimates)
    kept = {module.index for module in report.modules}
    report.gaps = [gap for gap in gaps if gap.module in kept]
    report.problems += found.problems
    for kernel in report.kernels:
        kernel.source = kernel.source and portable_path(kernel.source, top)
    assign_keys(report.kernels)


def _why_no_kernels(report: Report, build: Build, binaries: int, log: BuildLog) -> str:
    artifacts = {module.index: module.artifact for module in report.modules}
    if report.gaps:
        cause = f"{artifacts[report.gaps[0].module]}: {report.gaps[0].cause}"
    elif errors := report.omissions.compile_errors:
        cause = f"It exited with 0, but the compiler printed errors: {next(iter(errors.values()))}"
    elif report.problems:
        cause = "Some of its files could not be read."
    elif build.run and not build.command and not build.sources:
        cause = missing_dependency(log) or _why_none_compiled(report, build)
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
