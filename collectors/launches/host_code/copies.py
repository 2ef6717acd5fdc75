"""Which of a report's compiled copies a kernel in the host code stands for."""

from functools import cache

from collectors.grouping import group_by
from collectors.kernels import Kernel
from collectors.launches.host_code.units import HostCode
from collectors.launches.host_code.values import Name


class Copies:
    def __init__(self, kernels: list[Kernel], code: HostCode) -> None:
        self._kernels, self._code = kernels, code
        self._by_symbol = group_by(range(len(kernels)), lambda index: kernels[index].symbol)
        registered = (
            (symbol, unit) for unit in code.program.units.values() for symbol in set(unit.kernels.values())
        )
        self._units = {
            symbol: {unit for _, unit in own}
            for symbol, own in group_by(registered, lambda it: it[0]).items()
        }
        self.of = cache(self._of)

    def _of(self, kernel: Name) -> tuple[int, ...]:
        """Of the copies with its symbol, those that this unit's host code would launch. Where in doubt, none."""
        program, linked, kernels = self._code.program, self._code.linked, self._kernels
        symbol = program.kernel(kernel) or ""
        unit, namesakes = (
            None if kernel.unit is None else program.unit(kernel),
            self._by_symbol.get(symbol, []),
        )
        chosen: list[int] = []
        for artifact, copies in group_by(namesakes, lambda index: kernels[index].artifact).items():
            holders = [it for it in linked.get(artifact, []) if it in self._units.get(symbol, ())]
            modules = sorted({kernels[index].module for index in copies})
            if unit and unit in holders and unit.is_private(kernel.symbol) and len(modules) > 1:
                if len(modules) == len(holders):
                    chosen += [
                        index for index in copies if kernels[index].module == modules[holders.index(unit)]
                    ]
            elif unit in holders:
                chosen += copies
            elif not unit or not holders:  # looked up by name, stripped, or inside a wheel
                figures = {(kernels[it].key, kernels[it].arch, kernels[it].fingerprint) for it in namesakes}
                chosen += copies if len(figures) == len({kernels[it].arch for it in namesakes}) else []
        return tuple(sorted(chosen))
