"""What running a function does, as far as launches go."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from collectors.facts.launch_site import Place
from collectors.launches.host_code.paths import Path, merge_ways
from collectors.launches.host_code.terms import Number, Symbol
from collectors.launches.host_code.values import Name

Axes = tuple[Number, Number, Number]


class Shape(NamedTuple):
    """A launch, as expressions."""

    grid: Axes
    block: Axes
    shared: Number
    cluster: Axes | None = None
    is_cooperative: bool = False
    has_known_attributes: bool = True

    @property
    def sizes(self) -> tuple[Number, ...]:
        return (*self.block, *self.grid, self.shared)


class Launched(NamedTuple):
    kernel: Name
    shape: Shape
    path: Path
    places: tuple[Place, ...]
    status: Symbol  # what cudaGetLastError then gives
    doubt: str | None = None
    names: frozenset[tuple[Symbol, str]] = frozenset()  # of the symbols in its sizes, as it was made


def sizes_of(launched: Launched) -> Hashable:
    return launched.kernel, launched.shape._replace(has_known_attributes=True)


def merged_launches(ways: Sequence[Launched]) -> Launched:
    """One launch for several that have the same sizes."""
    paths = [(path, None) for path in dict.fromkeys(launched.path for launched in ways)]
    shape = min((launched.shape for launched in ways), key=lambda shape: shape.has_known_attributes)
    return ways[0]._replace(shape=shape, path=merge_ways(paths, lambda *_: None)[0])


class AttributeSet(NamedTuple):
    """A call of cudaFuncSetAttribute. What is None is not known."""

    kernel: Name | None
    attribute: int | None
    value: int | None


class Tally(NamedTuple):
    steps: int
    effects: int
    launches: int
    blocks: int  # distinct pairs of a kernel and a constant block


@dataclass
class Events:
    """Of the run from one function."""

    launches: list[Launched] = field(default_factory=list)
    blocks: set[tuple[Name, Axes]] = field(default_factory=set)
    attributes: set[AttributeSet] = field(default_factory=set)
    opt_ins: dict[Symbol, Path] = field(default_factory=dict)  # by status, where the device refuses one
    allocations: list[tuple[Path, Number]] = field(default_factory=list)  # of bytes on the device
    entered: set[Name] = field(default_factory=set)
    given_answers: set[Name] = field(default_factory=set)  # called with an argument that the device decides
    deferred: set[Name] = field(default_factory=set)  # launchers that were called and not followed
    called_freely: set[Name] = field(default_factory=set)  # those of them that got only a caller's data
    exposed: dict[Name, Path] = field(default_factory=dict)  # functions whose addresses were taken
    escaped: set[Name] = field(default_factory=set)  # kernels whose addresses went out of sight
    constructed: dict[str, Path] = field(default_factory=dict)  # classes
    # The arities of the indirect calls that the device decides.
    chosen_calls: set[int] = field(default_factory=set)
