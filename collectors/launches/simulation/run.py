"""Run a build's `run` command once as each device that the node lacks, side by side."""

import os
import signal
import threading
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import NamedTuple

from collectors.builds.log import BuildLog
from collectors.config.model import Build, Config
from collectors.errors import ToolError
from collectors.facts.observed import Simulation
from collectors.hardware.devices import Device
from collectors.identity.keys import assign_keys
from collectors.kernels import Kernel
from collectors.launches.simulation.attribution import Attribution
from collectors.launches.simulation.doubts import Identity, add_doubts
from collectors.launches.simulation.modules import Function, Modules
from collectors.launches.simulation.record import Record, Refusal
from collectors.launches.simulation.redirects import Redirects
from collectors.launches.simulation.requests import serving
from collectors.launches.simulation.responder import Change, Responder
from collectors.launches.simulation.stand_in import StandIn
from collectors.launches.simulation.static_runtime import runtime_archives
from collectors.launches.trace.run import ending_of, read_records
from collectors.launches.trace.table import Row
from collectors.processes import plain_temporary_folder, run_tree
from collectors.report import Report
from collectors.rules.evidence import stands_for
from collectors.rules.placement import place

_LEAST_AT_ONCE = 4
_PATIENCE_SECONDS = 20
_LOG_CHARACTERS = 20_000
_NAMED_CALLS = 8


class _Run(NamedTuple):
    record: Record
    status: int | None
    records: Path
    log: BuildLog

    @property
    def signal(self) -> int:
        """A shell passes one on as a status."""
        number = -(self.status or 0) if (self.status or 0) < 0 else (self.status or 0) - 128
        return number if 0 < number <= signal.SIGSYS else 0

    @property
    def was_cut_short(self) -> bool:
        return (
            self.status is None
            or bool(self.signal)
            or self.record.has_crashed
            or self.record.was_out_of_memory
        )


class _Outcome(NamedTuple):
    run: _Run
    taken: list[tuple[Function, Row]]
    refused: list[Refusal]


def simulate(
    root: Path, top: Path, report: Report, config: Config, env: Mapping[str, str], log: BuildLog
) -> None:
    """Fill in the report's simulations, and add the kernels that the program compiled."""
    build = config.build(report.build)
    placed = [
        it
        for it in place(report, build.devices, config.devices).copies
        if not report.kernels[it[0]].at_run_time
    ]
    # With no devices listed, each architecture that the build holds is one.
    wanted = build.devices or dict.fromkeys(device for _, device in placed)
    devices = [it for it in wanted if not (report.gpu and report.trace and stands_for(report.gpu, it))]
    if not devices:
        return
    copies = [list(dict.fromkeys(n for n, on in placed if on.arch == device.arch)) for device in devices]
    with plain_temporary_folder() as folder:
        try:
            simulator = _Simulator(root, build, env, folder)
        except ToolError as error:
            report.simulations = [Simulation(device.name, faults=[str(error)]) for device in devices]
            return
        outcomes = simulator.run_all(devices, [[report.kernels[n] for n in own] for own in copies])
    # What `run` builds is the project's too, unless the config says which files count.
    own = [folder.resolve()] if build.artifacts else [folder.resolve(), top]
    built = len(report.kernels)
    for device, indexes, outcome in zip(devices, copies, outcomes, strict=True):
        log.say(f"$ {build.run}  # simulated as {device.name}")
        log.say(outcome.run.log.tail(_LOG_CHARACTERS).rstrip())
        simulation = _summary(device, outcome.run, build)
        Attribution(report, device, indexes, root, top, own).fill(simulation, outcome.taken, outcome.refused)
        report.simulations.append(simulation)
        report.diagnostics += [
            it for it in dict.fromkeys(outcome.run.record.diagnostics) if it not in report.diagnostics
        ]
    if len(report.kernels) > built:
        assign_keys(report.kernels)


class _Simulator:
    def __init__(self, root: Path, build: Build, env: Mapping[str, str], folder: Path) -> None:
        self._root, self._build, self._env, self._folder = root, build, env, folder
        self._stand_in = StandIn(folder, env)
        archives = runtime_archives(build.command or "", env)
        self._redirects = {it: Redirects(self._stand_in.functions, archives, it) for it in (False, True)}
        self._numbers = count()
        self._is_abandoned = threading.Event()

    def run_all(self, devices: list[Device], kernels: list[list[Kernel]]) -> list[_Outcome]:
        with ThreadPoolExecutor(
            self._build.simulate_jobs or max(_LEAST_AT_ONCE, len(os.sched_getaffinity(0)))
        ) as pool:
            try:
                return list(pool.map(self._simulate, devices, kernels))
            finally:
                self._is_abandoned.set()  # after a signal, the pool must not wait for the programs

    def _simulate(self, device: Device, kernels: list[Kernel]) -> _Outcome:
        estimates: dict[Path, dict[str, Kernel]] = {}
        for kernel in (it for it in kernels if it.from_ptx):
            estimates.setdefault(self._root / kernel.artifact, {})[kernel.symbol] = kernel
        modules, caches = Modules(device, estimates, self._env), self._new_folder()

        def rerun(change: Change, awaited: Collection[Identity]) -> tuple[Collection[Identity], bool]:
            again = self._run(device, modules, caches, change, awaited)
            return again.record.identities, again.was_cut_short

        run = self._run(device, modules, caches, Change(), ())
        refused = list(run.record.refusals())
        add_doubts(refused, rerun)
        try:
            rows = read_records(run.records, run.record.faults)
            return _Outcome(run, [(modules.function(int(row.symbol)), row) for row in rows], refused)
        except (ValueError, IndexError):
            run.record.add_fault("The record of one process was damaged.")
            return _Outcome(run, [], refused)

    def _run(
        self, device: Device, modules: Modules, caches: Path, change: Change, awaited: Collection[Identity]
    ) -> _Run:
        seconds, records, log = self._build.simulation_seconds, self._new_folder(), BuildLog()
        redirects, patience = self._redirects[device.is_amd], min(_PATIENCE_SECONDS, seconds / 3)
        responder = Responder(device, modules, self._stand_in.functions, redirects, change, patience)
        env = self._stand_in.environment(device.name, records / "device", records, caches)

        def should_stop() -> bool:
            return self._is_abandoned.is_set() or (
                bool(awaited) and responder.record.identities.issuperset(awaited)
            )

        with serving(records / "device", responder):
            # Crashes are to be expected, and a core file would hold all of the device's memory.
            command = ["/bin/sh", "-c", f"ulimit -c 0; {self._build.run}"]
            status = run_tree(command, self._root, env, seconds, log.write, should_stop)
        return _Run(responder.record, status, records, log)

    def _new_folder(self) -> Path:
        (folder := self._folder / str(next(self._numbers))).mkdir()
        return folder


def _summary(device: Device, run: _Run, build: Build) -> Simulation:
    record = run.record
    ending = ending_of(-run.signal or run.status, build.simulation_seconds)
    simulation = Simulation(
        device.name, replaced_libraries=sorted(record.replaced_libraries), faults=record.faults, ending=ending
    )
    if calls := sorted(record.unsupported_calls):
        more = f" and {len(calls) - _NAMED_CALLS} more" if len(calls) > _NAMED_CALLS else ""
        simulation.faults.append(
            f"These calls are not modelled, and were refused as unsupported: {', '.join(calls[:_NAMED_CALLS])}{more}."
        )
    if run.status is None or (run.signal and not record.has_crashed):
        advice = ' Raise "simulate_timeout" if it needs longer.' if run.status is None else ""
        simulation.faults.append(f"It {ending}, so later launches were not seen.{advice}")
    if ending:
        simulation.last_line = run.log.tail(_LOG_CHARACTERS).strip().rpartition("\n")[2].strip()[:200]
    return simulation
