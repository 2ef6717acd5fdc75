"""The conditions under which a statement runs."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from collectors.launches.host_code.arithmetic import ANY, BOOL
from collectors.launches.host_code.effort import Effort
from collectors.launches.host_code.terms import Number, Symbol, Term, binary, both, choice, either, negation

_T = TypeVar("_T")
_MAX_CHECK_DEPTH = 8


class Path:
    """One condition, after those of its parent. Paths with the same conditions are the same object."""

    __slots__ = (
        "_last_binding",
        "_longer",
        "_may_need_an_error",
        "condition",
        "depth",
        "effort",
        "holds",
        "interval",
        "model",
        "parent",
        "subject",
        "unsettled",
    )

    def __init__(self, parent: "Path | None" = None, condition: Term | None = None) -> None:
        self.parent, self.condition = parent, condition
        self.effort: Effort = parent.effort if parent else Effort()
        self.depth: int = parent.depth + 1 if parent else 0
        self.model: dict[Symbol, int] | bool | None = None  # the solver's answer, once it has been asked
        # The symbols in it that no input settles: the device may decide them, or other symbols do.
        self.unsettled: frozenset[Symbol] = parent.unsettled if parent else frozenset()
        if condition and (new := {it for it in condition.symbols if it.doubt or it.sources} - self.unsettled):
            self.unsettled |= new
        self._longer: dict[Term, Path] = {}
        self._last_binding: Path | None = parent and parent._last_binding
        self._may_need_an_error: bool = bool(parent and parent._may_need_an_error)
        if condition and _without_errors(condition) != 1:
            self._last_binding = self
            self._may_need_an_error |= _has_status(condition.symbols)
        self.subject: Term | None
        self.subject, self.interval, self.holds = _comparison(condition) if condition else (None, ANY, True)
        if self.subject:
            self.subject.first_depth = min(self.subject.first_depth, self.depth)

    def where(self, condition: Number) -> "Path | None":
        """None if the conditions so far plainly rule it out."""
        if not isinstance(condition, Term):
            return self if condition else None
        if condition in self._longer:
            return self._longer[condition]
        if condition.op == "?" and condition.operands[2] == 0:
            first = self.where(condition.operands[0])
            return first and first.where(condition.operands[1])
        if (decided := self._decides(condition)) is not None:
            return self if decided else None
        longer = self._longer[condition] = Path(self, condition)
        return longer

    def conditions(self) -> Iterator[Term]:
        """The latest first."""
        path = self
        while path.parent and path.condition:
            yield path.condition
            path = path.parent

    def conditions_on(self, symbols: Iterable[Symbol]) -> Iterator[Term]:
        """Where no error is in question, leave out the checks that earlier launches have succeeded.

        A long function has one for each launch, and each would otherwise be solved again for every later launch.
        """
        if self._may_need_an_error or _has_status(symbols):
            yield from self.conditions()
            return
        path = self._last_binding
        while path and path.parent and path.condition:
            yield path.condition
            path = path.parent._last_binding

    def since(self, start: "Path") -> Number:
        """All that it has added to a path that it continues."""
        result: Number = 1
        path = self
        while path is not start and path.parent and path.condition:
            result, path = both(path.condition, result), path.parent
        return result

    def _decides(self, condition: Term) -> bool | None:
        subject, (start, end), holds = _comparison(condition)
        low, high = subject.low, subject.high
        path: Path | None = self
        while path and path.depth >= subject.first_depth:
            if path.subject is subject:
                first, last = path.interval
                if path.holds:
                    low, high = max(low, first), min(high, last)
                elif first <= start and end <= last:
                    return not holds
            path = path.parent
        if high < start or end < low:
            return not holds
        return holds if start <= low and high <= end else None


def common_start(one: Path, other: Path) -> Path:
    while one is not other:
        if one.depth < other.depth:
            one, other = other, one
        assert one.parent
        one = one.parent
    return one


def merge_ways(ways: list[tuple[Path, _T]], join: Callable[[Number, _T, _T], _T]) -> tuple[Path, _T]:
    """Where ways meet. Those that parted last are joined first, so that a branch and its opposite cancel out."""
    if len(ways) > 2:
        ways = _in_tree_order(ways)
    stack = [ways[0]]
    for way in ways[1:]:
        while len(stack) > 1 and (
            common_start(stack[-2][0], stack[-1][0]).depth >= common_start(stack[-1][0], way[0]).depth
        ):
            stack[-2:] = [_merge_two(stack[-2], stack[-1], join)]
        stack.append(way)
    while len(stack) > 1:
        stack[-2:] = [_merge_two(stack[-2], stack[-1], join)]
    return stack[0]


def _in_tree_order(ways: list[tuple[Path, _T]]) -> list[tuple[Path, _T]]:
    root = ways[0][0]
    children: dict[Path, list[Path]] = {}
    ending: dict[Path, list[tuple[Path, _T]]] = {}
    for way in ways:
        root = common_start(root, way[0]) if way[0] not in ending else root
        ending.setdefault(way[0], []).append(way)
    seen = {root}
    for path in ending:
        while path not in seen and path.parent:
            seen.add(path)
            children.setdefault(path.parent, []).append(path)
            path = path.parent
    ordered, waiting = [], [root]
    while waiting:
        path = waiting.pop()
        ordered += ending.get(path, [])
        waiting += children.get(path, [])
    return ordered


def _merge_two(
    one: tuple[Path, _T], other: tuple[Path, _T], join: Callable[[Number, _T, _T], _T]
) -> tuple[Path, _T]:
    start = common_start(one[0], other[0])
    first, second = _first_after(start, one[0]), _first_after(start, other[0])
    if first and second and first.condition and negation(first.condition) is second.condition:
        # The branch at which they parted tells them apart, whatever each has asserted since.
        selector: Number = first.condition
        reached = choice(selector, one[0].since(first), other[0].since(second))
    elif first and second:
        selector = one[0].since(start)
        reached = either(selector, other[0].since(start))
    elif first:
        selector, reached = one[0].since(start), 1
    else:
        selector, reached = negation(other[0].since(start)) if second else Symbol("unknown", kind=BOOL), 1
    return start.where(reached) or start, join(selector, one[1], other[1])


def _first_after(start: Path, path: Path) -> Path | None:
    while path.parent is not start:
        if path is start or not path.parent:
            return None
        path = path.parent
    return path


def _comparison(condition: Term) -> tuple[Term, tuple[int, int], bool]:
    """A term, an interval, and whether the condition puts the term inside it or outside."""
    holds = condition.op != "!"
    inner = condition if holds else condition.operands[0]
    assert isinstance(inner, Term)
    if inner.op in ("<", "=="):
        subject, bound = inner.operands
        if isinstance(subject, Term) and isinstance(bound, int):
            if inner.op == "==":
                return subject, (bound, bound), holds
            return subject, (ANY[0], bound - 1) if holds else (bound, ANY[1]), True
    return inner, (int(holds), int(holds)), True


def _has_status(symbols: Iterable[Symbol]) -> bool:
    return any(symbol.origin == "status" for symbol in symbols)


def _without_errors(value: Number) -> Number:
    """What a simple term is when every launch and opt-in succeeds."""
    if not isinstance(value, Term) or value.depth > _MAX_CHECK_DEPTH or not _has_status(value.symbols):
        return value
    operands = [_without_errors(operand) for operand in value.operands]
    match value.op:
        case "symbol":
            return 0
        case "?":
            return choice(*operands)
        case "!":
            return negation(*operands)
        case "==":
            return binary("==", operands[0], operands[1])
    return value
