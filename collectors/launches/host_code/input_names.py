"""What inputs are called: each goes by the first variable that holds it on the way to a launch."""

import contextlib
from collections.abc import Iterator

from collectors.launches.host_code.terms import Symbol, Term, symbols_of


class InputNames:
    def __init__(self) -> None:
        self._renamed: list[tuple[Symbol, str]] = []  # each with its earlier name

    def give(self, value: Term, label: str, is_variable: bool = True) -> None:
        """A field's name is better than a helper's parameter's."""
        if value.depth > 6 or not label:
            return
        if value.op in ("cast", "?"):
            for operand in value.operands[value.op == "?" :]:
                if isinstance(operand, Term) and (
                    value.op == "cast" or len(symbols_of(*value.operands[1:])) == 1
                ):
                    self.give(operand, label, is_variable)
        elif isinstance(value, Symbol) and not value.is_named and (is_variable or value.step is None):
            self._renamed.append((value, value.name))
            value.name, value.is_named = label, True

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Of a launcher's call. A dispatcher gives one field to many launchers, and each has its own word for it."""
        count = len(self._renamed)
        yield
        while len(self._renamed) > count:
            symbol, name = self._renamed.pop()
            symbol.name, symbol.is_named = name, False
