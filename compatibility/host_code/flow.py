"""The shape of a function: the order of its blocks, where branches meet again, and which only leave."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from compatibility.host_code.ir import Assign, Call, Function, Store
from compatibility.host_code.symbols import only_cleans_up, prints

_EXIT = ""


class Flow:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.successors = {
            name: [it for it in block.successors if it in function.blocks]
            for name, block in function.blocks.items()
        }
        self.order = _reverse_postorder(next(iter(function.blocks)), self.successors.__getitem__)
        self.rank = rank = {name: position for position, name in enumerate(self.order)}
        self.predecessors: dict[str, list[str]] = {name: [] for name in self.order}
        for name in self.order:
            for successor in self.successors[name]:
                self.predecessors[successor].append(name)
        self.loop_heads = {
            it for it, sources in self.predecessors.items() if any(rank[at] >= rank[it] for at in sources)
        }

    @cached_property
    def _ends(self) -> list[str]:
        """Where it returns; or, for a `main` that ends in exit(), wherever it stops after real work."""
        blocks = self.function.blocks
        returns = [name for name in self.order if blocks[name].returned is not None]
        return returns or [name for name in self.order if not self.successors[name]][-1:]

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

    def live_sides(self, branch: str) -> list[str]:
        """Those that do not end in an abort or a throw."""
        sides = self.successors[branch]
        if branch in self._meetings:
            return [side for side in sides if side in self._meetings]
        return [side for side in sides if self._calls_on_way_out(side) is None]

    def gives_up(self, side: str, may_be_silent: bool) -> bool:
        """Whether it reports an error and leaves. Quietly returning false asks the caller to try something else."""
        if (way := self._calls_on_way_out(side)) is None:
            return False
        statements = [it for name in way for it in self.function.blocks[name].statements]
        if any(isinstance(it, Call) and prints(it.symbol) for it in statements):
            return True
        values = [it.value for it in statements if isinstance(it, Assign | Store)]
        return 0 not in values and (may_be_silent or bool(values))

    def leaves_loop(self, head: str, side: str) -> bool:
        return head not in _reverse_postorder(
            side, lambda name: self.successors[name] if self.rank[name] >= self.rank[head] else []
        )

    @cached_property
    def handler_calls(self) -> set[str]:
        """What is called only once an exception has been thrown."""
        blocks = (block for name, block in self.function.blocks.items() if name not in self.rank)
        return {it.symbol for block in blocks for it in block.statements if isinstance(it, Call)}

    def always_reaches(
        self, branch: str, blocks: Collection[str], is_taken: Callable[[str, str], bool]
    ) -> bool:
        """Whether every way on from the branch goes through one of the blocks."""

        def onward(name: str) -> list[str]:
            sides = [] if name in blocks and name != branch else self.live_sides(name)
            return [side for side in sides if is_taken(name, side)]

        return all(name in blocks or name not in self._ends for name in _reverse_postorder(branch, onward))

    def _calls_on_way_out(self, start: str) -> list[str] | None:
        """The blocks from here to the function's end, if they do nothing but clean up."""
        blocks = self.function.blocks
        # A return through destructors ends in a switch on where to go next.
        way = _reverse_postorder(start, lambda name: [] if blocks[name].is_switch else self.successors[name])
        calls = (it for name in way for it in blocks[name].statements if isinstance(it, Call))
        return way if all(only_cleans_up(call.symbol) for call in calls) else None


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
