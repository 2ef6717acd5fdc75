"""Say whose each simulated launch is: a kernel of the build, one that the program compiled, or a library's."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from collectors.facts.observed import Observed, Simulation
from collectors.grouping import group_by
from collectors.hardware.devices import Device
from collectors.identity.names import kernel_name
from collectors.kernels import Kernel, Module
from collectors.launches.simulation.modules import Function
from collectors.launches.simulation.record import Refusal
from collectors.launches.trace.compiled import ARTIFACT, as_run_time_code
from collectors.launches.trace.table import Row
from collectors.report import Report


class Attribution:
    """For one device. Kernels that the program compiled are added to the report, and then need their keys."""

    def __init__(
        self, report: Report, device: Device, copies: Iterable[int], root: Path, top: Path, own: list[Path]
    ) -> None:
        """`copies` are the build's that the device loads. A file under one of `own` is the project's."""
        self._report, self._device, self._root, self._top, self._own = report, device, root, top, own
        self._built = group_by(copies, lambda index: report.kernels[index].symbol)
        self._compiled: dict[str, dict[int | None, int]] = {}  # by symbol and fingerprint

    def fill(
        self, simulation: Simulation, taken: Iterable[tuple[Function, Row]], refused: Iterable[Refusal]
    ) -> None:
        seen = []
        for function, row in taken:
            if kernels := self._copies(function, is_refused=False):
                # The largest grid and the most shared memory of many launches need not fit together.
                launch = replace(row.launch, cooperative=False) if row.is_merged else row.launch
                seen.append(
                    Observed(
                        kernel_name(function.symbol),
                        kernels,
                        launch,
                        row.count,
                        stands_for_more=row.is_merged,
                    )
                )
            else:
                simulation.library_launches += row.count
        for it in refused:
            kernels = self._copies(it.function, is_refused=True)
            seen.append(
                Observed(
                    kernel_name(it.function.symbol), kernels, it.launch, it.count, it.error, doubt=it.doubt
                )
            )
        alike = group_by(seen, lambda it: replace(it, count=0))
        simulation.launches = [
            replace(it, count=sum(one.count for one in same)) for it, same in alike.items()
        ]
        simulation.launches.sort(key=lambda it: (it.name, -it.count, repr(it.launch)))

    def _copies(self, function: Function, is_refused: bool) -> tuple[int, ...]:
        """A library's kernel joins the report only if it is refused, so that the rules can say why."""
        if not (kernel := function.kernel):
            return ()
        kernels = self._report.kernels
        namesakes = self._built.get(function.symbol, [])
        same = [it for it in namesakes if kernels[it].fingerprint == kernel.fingerprint]
        same = [it for it in same if self._root / kernels[it].artifact == function.file] or same
        if same:
            return tuple(it for it in same if kernels[it].key == kernels[same[0]].key)
        return (self._add(kernel),) if is_refused or self._is_own(function.file) else ()

    def _is_own(self, file: Path | None) -> bool:
        return not file or ("site-packages" not in file.parts and any(map(file.is_relative_to, self._own)))

    def _add(self, kernel: Kernel) -> int:
        """A kernel's first variant on each device shares a module, and so a key, and so does its second."""
        report, variants = self._report, self._compiled.setdefault(kernel.symbol, {})
        if kernel.fingerprint not in variants:
            modules = sorted(
                {it.module for it in report.kernels if it.at_run_time and it.symbol == kernel.symbol}
            )
            if len(variants) == len(modules):
                modules.append(max((it.index for it in report.modules), default=-1) + 1)
                report.modules.append(Module(modules[-1], ARTIFACT, 0, ARTIFACT, "loose", []))
            copy = as_run_time_code(kernel, modules[len(variants)], self._top)
            variants[kernel.fingerprint] = len(report.kernels)
            report.kernels.append(replace(copy, compiled_for=self._device.name))
        return variants[kernel.fingerprint]
