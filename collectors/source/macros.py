"""A checkout's `#define`s."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from collectors.source.tokens import Token, closing


class Macro(NamedTuple):
    name: str
    path: str
    start: int
    parameters: tuple[str, ...] | None  # None: it takes no parentheses
    body: tuple[Token, ...]


Macros = Callable[[str], Sequence[Macro]]  # every definition of a name


def macros_in(path: str, tokens: Sequence[Token]) -> Iterator[Macro]:
    for token in tokens:
        if not token.directive or token.keyword != "define" or len(token.directive) < 2:
            continue
        _, name, *rest = token.directive
        end = closing(rest, 0) if rest and rest[0].text == "(" and rest[0].start == name.end else None
        if end is None:
            yield Macro(name.text, path, token.start, None, tuple(rest))
        else:
            parameters = tuple(it.text for it in rest[1:end] if it.text != ",")
            yield Macro(name.text, path, token.start, parameters, tuple(rest[end + 1 :]))


def expands_to(name: str, words: Collection[str], macros: Macros) -> bool:
    """Whether it is one of the words, or may expand to something that holds one."""
    seen, waiting = {name}, [name]
    while waiting:
        if (current := waiting.pop()) in words:
            return True
        found = {it.text for macro in macros(current) for it in macro.body if it.is_name} - seen
        seen |= found
        waiting += found
    return False
