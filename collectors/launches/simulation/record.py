"""What a simulated device refused in one run, and what it could not model. The launches that it took are counted
by the program's own processes, in the tracer's table."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import count
from typing import Literal

import msgspec

from collectors.facts.launch import Launch
from collectors.launches.simulation.modules import Function
from collectors.report import Diagnostic

_MAX_REFUSALS_PER_KERNEL = 64
_MAX_FAULTS = 20
_WENT_ON = "The program went on to launch other kernels, so it may have meant only to try this."

# An opt-in or a load may be a way to ask what the device takes. A tuner's candidate is expected to be refused.
Kind = Literal["launch", "opt-in", "load", "candidate"]


class Results(IntEnum):
    """What the process had read of results that were never computed."""

    NONE = 0
    CHANGEABLE = 1  # a second run can give it other values
    UNCHANGEABLE = 2  # such as a replaced library's


class Refusal(msgspec.Struct):
    kind: Kind
    function: Function
    launch: Launch
    error: str
    reasons: tuple[str, ...]  # the rules' messages, which hold only the figures that matter
    results_read: Results
    process: int
    moment: int = 0
    count: int = 1
    doubt: str | None = None

    @property
    def identity(self) -> tuple[str, tuple[str, ...]]:
        """The same in another run, if that was refused for the same cause."""
        return self.function.symbol, self.reasons


class Record:
    def __init__(self) -> None:
        self.faults: list[str] = []
        self.diagnostics: list[Diagnostic] = []
        self.has_crashed = self.was_out_of_memory = False
        self.unsupported_calls: set[str] = set()
        self.replaced_libraries: set[str] = set()
        self.identities: set[tuple[str, tuple[str, ...]]] = set()  # of all refusals so far
        self._refusals: dict[tuple[Kind, str], dict[tuple[object, ...], Refusal]] = {}
        self._moments = count(1)
        self._last_taken: dict[int, int] = {}  # by process
        self._last_asked: dict[tuple[int, str], int] = {}  # by process and symbol
        self._last_loaded: dict[int, int] = {}  # by process
        self._taken: set[str] = set()

    def add_fault(self, fault: str) -> None:
        if fault not in self.faults and len(self.faults) < _MAX_FAULTS:
            self.faults.append(fault)

    def add_launch(self, process: int, symbol: str) -> None:
        self._last_taken[process] = self._last_asked[process, symbol] = next(self._moments)
        self._taken.add(symbol)

    def add_load(self, process: int) -> None:
        self._last_loaded[process] = next(self._moments)

    def add_refusal(self, refusal: Refusal) -> None:
        symbol, refusal.moment = refusal.function.symbol, next(self._moments)
        if refusal.kind == "launch":
            self._last_asked[refusal.process, symbol] = refusal.moment
        own = self._refusals.setdefault((refusal.kind, symbol), {})
        kernel = refusal.function.kernel
        key = (kernel and kernel.fingerprint, refusal.launch, refusal.results_read)
        if key in own:
            own[key].count += 1
        elif len(own) < _MAX_REFUSALS_PER_KERNEL:
            own[key] = refusal
            self.identities.add(refusal.identity)

    def refusals(self) -> Iterator[Refusal]:
        """Less those that the program got round."""
        for refusal in (it for own in self._refusals.values() for it in own.values()):
            symbol = refusal.function.symbol
            went_on = self._last_taken.get(refusal.process, 0) > refusal.moment
            was_launched = self._last_asked.get((refusal.process, symbol), 0) > refusal.moment
            was_replaced = self._last_loaded.get(refusal.process, 0) > refusal.moment
            if refusal.kind in ("opt-in", "load") and went_on:
                refusal.doubt = _WENT_ON
            is_moot = {"opt-in": was_launched, "load": was_replaced, "candidate": symbol in self._taken}
            if not is_moot.get(refusal.kind):
                yield refusal
