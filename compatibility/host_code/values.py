"""What is known of a value: a number, some addresses, or only what it depends on."""

from collections.abc import Iterator
from typing import Literal, NamedTuple


class Cause(NamedTuple):
    """Why a value may differ from one device to another."""

    # status: an opt-in's result; relayed: the same, as a function of the program has returned it;
    # checked: the program has given up if it was bad; hearsay: it may hold a query's answer, or may not.
    kind: Literal["query", "status", "relayed", "checked", "hearsay"]
    text: str
    origin: str = ""  # the kernel of an opt-in
    is_scaled: bool = False  # multiplied or divided since, as in the size of a grid


class Span(NamedTuple):
    start: int
    size: int


class Object(NamedTuple):
    kind: Literal["local", "global", "field"]  # a field stands for itself in every object that we cannot see
    name: str
    owner: object = None  # a local's function, or a private global's unit


Taint = frozenset[Cause]
Path = tuple[str, ...]
Region = Path | Span
Address = tuple[Object, Path | int | None]  # None: anywhere in the object

CLEAN: Taint = frozenset()
WHOLE: Path = ()
_MAX_TARGETS = 32


class Maybe(NamedTuple):
    """Anything but a known number: one of these addresses or, if it is open, something else."""

    taint: Taint = CLEAN
    targets: frozenset[Address] = frozenset()
    is_open: bool = True
    is_shared: bool = False  # in memory: code that we do not follow can change it at any time


class Record:
    """Memory, or a struct's value. The smallest region around a place says what is in it. Never changed."""

    __slots__ = ("_hash", "parts")

    def __init__(self, parts: dict[Region, int | Maybe]) -> None:
        self.parts = parts
        self._hash: int | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.parts == other.parts

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.parts.items()))
        return self._hash

    def base(self, region: Region) -> int | Maybe:
        """What a region holds, leaving aside what was written into parts of it."""
        if (exact := self.parts.get(region)) is not None:
            return exact
        around = [key for key in self.parts if contains(key, region)]
        if not around:
            return UNKNOWN
        key = min(around, key=lambda it: it.size if isinstance(it, Span) else 1e18 / (1 + len(it)))
        value = self.parts[key]
        if isinstance(value, Maybe):
            return value._replace(is_open=True)
        if isinstance(region, Span) and region.size <= 16:
            start = region.start - (key.start if isinstance(key, Span) else 0)
            return value >> 8 * max(start, 0) & (1 << 8 * region.size) - 1
        return UNKNOWN if value else 0


Value = int | Maybe | Record
UNKNOWN = Maybe()
EMPTY = Record({})


def hearsay(text: str) -> Taint:
    return frozenset([Cause("hearsay", text)])


def contains(outer: Region, inner: Region) -> bool:
    if isinstance(outer, Span):
        return isinstance(inner, Span) and outer.start <= inner.start and sum(inner) <= sum(outer)
    return not outer or (not isinstance(inner, Span) and inner[: len(outer)] == outer)


def address_of(thing: Object) -> Maybe:
    return Maybe(CLEAN, frozenset([(thing, WHOLE)]), is_open=False)


def scalars(value: Value) -> Iterator[Maybe]:
    for part in value.parts.values() if isinstance(value, Record) else (value,):
        if isinstance(part, Maybe):
            yield part


def taint_of(*values: Value) -> Taint:
    return CLEAN.union(*(part.taint for value in values for part in scalars(value)))


def blur(*values: Value, taint: Taint = CLEAN) -> Maybe:
    """Something made of these in a way that we do not follow."""
    parts = [
        part for value in values if value is not UNKNOWN and type(value) is not int for part in scalars(value)
    ]
    if not parts and not taint:
        return UNKNOWN
    targets = frozenset((thing, None) for part in parts for thing, _ in part.targets)
    taint = taint.union(*(part.taint for part in parts))
    return Maybe(taint, targets) if taint or targets else UNKNOWN


def tainted(value: Value, taint: Taint) -> Value:
    """A known number stays one: it is the same on every device."""
    if not taint or isinstance(value, int):
        return value
    if isinstance(value, Maybe):
        return value._replace(taint=value.taint | taint)
    parts = {WHOLE: UNKNOWN, **value.parts}
    return Record(
        {at: it if isinstance(it, int) else it._replace(taint=it.taint | taint) for at, it in parts.items()}
    )


def join(one: Value, other: Value, choice: Taint = CLEAN) -> Value:
    """Either of two values. `choice` is what decides between them."""
    if one is other or one == other:
        return one
    if not isinstance(one, Record) and not isinstance(other, Record):
        return _join_scalars(one, other, choice)
    return join_records(as_record(one), as_record(other), choice)


def join_records(one: Record, other: Record, choice: Taint = CLEAN) -> Record:
    regions = one.parts.keys() | other.parts.keys()
    return Record({at: _join_scalars(one.base(at), other.base(at), choice) for at in regions})


def as_record(value: Value) -> Record:
    return value if isinstance(value, Record) else Record({WHOLE: value})


def _join_scalars(one: int | Maybe, other: int | Maybe, choice: Taint) -> int | Maybe:
    if one == other:
        return one
    a, b = (it if isinstance(it, Maybe) else UNKNOWN for it in (one, other))
    targets = a.targets | b.targets
    if len(targets) > len({thing for thing, _ in targets}) + 2 or len(targets) > _MAX_TARGETS:
        # A pointer that walks through a loop would otherwise never settle.
        anywhere = {thing for thing, at in targets if at != WHOLE}
        targets = frozenset((thing, None if thing in anywhere else at) for thing, at in targets)
    vague = {thing for thing, at in targets if at is None}
    targets = frozenset(it for it in targets if it[1] is None or it[0] not in vague)
    return Maybe(a.taint | b.taint | choice, targets, a.is_open or b.is_open, a.is_shared or b.is_shared)
