"""The shape of a function: the order of its blocks, its loops, and where its branches meet again."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from collectors.launches.host_code import ir

_EXIT = ""


class Loop(NamedTuple):
    body: frozenset[str]
    results: tuple[str, ...]  # the values that are assigned in it and used after it


class Flow:
    def __init__(self, function: ir.Function, matters: Callable[[ir.Call], bool]) -> None:
        """A block from which it can neither return nor make a call that matters only aborts or throws."""
        self.function = function
        blocks, entry = function.blocks, next(iter(function.blocks))
        every = {name: [it for it in block.successors if it in blocks] for name, block in blocks.items()}
        reached = _reverse_postorder(entry, every.__getitem__)
        sources = _inverted(reached, every)
        self._returns = [name for name in reached if blocks[name].returned is not None]
        live = set(_reverse_postorder(_EXIT, lambda name: sources[name] if name else self._returns))
        goals = [name for name in reached if name not in live and any(map(matters, self.calls([name])))]
        live.update(_reverse_postorder(_EXIT, lambda name: sources[name] if name else goals))
        self.successors = {name: [it for it in every[name] if it in live] for name in reached}
        self.order = _reverse_postorder(entry, self.successors.__getitem__)
        self.rank = {name: position for position, name in enumerate(self.order)}
        self.predecessors = _inverted(self.order, self.successors)
        self.handler_calls = list(self.calls(blocks.keys() - reached))  # made only after a throw
        self.loops = {name: loop for name in self.order if (loop := self._loop_at(name))}
        self.loops_around: dict[str, list[Loop]] = {}
        for loop in self.loops.values():
            for name in loop.body:
                self.loops_around.setdefault(name, []).append(loop)

    def calls(self, names: Iterable[str]) -> Iterator[ir.Call]:
        return (
            it for name in names for it in self.function.blocks[name].statements if isinstance(it, ir.Call)
        )

    @cached_property
    def has_indirect_calls(self) -> bool:
        return any(call.is_indirect for call in self.calls(self.order))

    @cached_property
    def has_constant_stores(self) -> bool:
        return any(self.constant_stores(self.order))

    def constant_stores(self, names: Iterable[str]) -> Iterator[ir.Store]:
        """Under LLVM, each with the expression for its address in the place of the value that holds that."""
        for name in names:
            statements = self.function.blocks[name].statements
            addresses = {it.name: it.value for it in statements if isinstance(it, ir.Assign)}
            for store in statements:
                if isinstance(store, ir.Store) and isinstance(store.value, int):
                    held = addresses.get(store.address.name) if isinstance(store.address, ir.Var) else None
                    yield ir.Store(held, store.value) if isinstance(held, ir.Shift) else store

    def between(self, branch: str) -> list[str]:
        """The blocks that run or not as the branch goes."""
        end = self.meeting(branch)
        return _reverse_postorder(branch, lambda name: [it for it in self.successors[name] if it != end])[1:]

    def _loop_at(self, head: str) -> Loop | None:
        rank = self.rank
        if not (latches := [it for it in self.predecessors[head] if rank[it] >= rank[head]]):
            return None

        def earlier(name: str) -> list[str]:
            sources = self.predecessors[name] if name else latches
            return [it for it in sources if rank[it] >= rank[head] and name != head]

        body = frozenset(_reverse_postorder(_EXIT, earlier)[1:]) | {head}
        blocks = [self.function.blocks[name] for name in sorted(body)]
        assigned = [
            it.name
            for block in blocks
            for it in (*block.phis, *block.statements)
            if isinstance(it, ir.Phi | ir.Assign)
        ]
        return Loop(body, tuple(it for it in assigned if not self._users.get(it, set()) <= body))

    @cached_property
    def _users(self) -> dict[str, set[str]]:
        users: dict[str, set[str]] = {}
        for name in self.order:
            block = self.function.blocks[name]
            for variable in _variables((block.statements, block.condition, block.returned)):
                users.setdefault(variable, set()).add(name)
            for source, value in (it for phi in block.phis for it in phi.sources.items()):
                for variable in _variables(value):
                    users.setdefault(variable, set()).add(source)
        return users

    @cached_property
    def _ends(self) -> list[str]:
        """Where it returns; or, for a `main` that ends in exit(), wherever it stops after real work."""
        return self._returns or [name for name in self.order if not self.successors[name]][-1:]

    @cached_property
    def _meetings(self) -> dict[str, str]:
        """The immediate post-dominator of each block from which the function can return."""
        order = _reverse_postorder(_EXIT, lambda name: self.predecessors[name] if name else self._ends)
        rank = {name: position for position, name in enumerate(order)}
        found = {_EXIT: _EXIT}

        def common(one: str, other: str) -> str:
            while one != other:
                one, other = (found[one], other) if rank[one] > rank[other] else (one, found[other])
            return one

        has_changed = True
        while has_changed:
            has_changed = False
            for name in order[1:]:
                meeting, *others = [it for it in self.successors[name] if it in found] or [_EXIT]
                for other in others:
                    meeting = common(meeting, other)
                has_changed |= found.get(name) != meeting
                found[name] = meeting
        return found

    def meeting(self, branch: str) -> str | None:
        """The first block that runs whichever way the branch goes."""
        return self._meetings.get(branch) or None


def _variables(node: object) -> Iterator[str]:
    if isinstance(node, ir.Var):
        yield node.name
    elif isinstance(node, list | tuple):
        for item in node:
            yield from _variables(item)
    else:
        for field in getattr(node, "__struct_fields__", ()):
            yield from _variables(getattr(node, field))


def _inverted(names: list[str], successors: dict[str, list[str]]) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {name: [] for name in names}
    for name in names:
        for successor in successors[name]:
            sources[successor].append(name)
    return sources


def _reverse_postorder(start: str, successors: Callable[[str], Iterable[str]]) -> list[str]:
    order, seen, stack = [], {start}, [(start, iter(successors(start)))]
    while stack:
        name, rest = stack[-1]
        if (following := next((it for it in rest if it not in seen), None)) is None:
            order.append(name)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, iter(successors(following))))
    return order[::-1]
