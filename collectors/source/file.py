"""One source file, and the declarations of a name in it."""

import re
from functools import cached_property

from collectors.source.declarations import Declaration, read_declaration
from collectors.source.macros import Macro, Macros, macros_in
from collectors.source.tokens import Token, tokenize

_INCLUDE = re.compile(r"""^[ \t]*#[ \t]*include[ \t]*["<](?:[^">\n]*/)?([^">\n/]+)[">]""", re.MULTILINE)


class SourceFile:
    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        # Whatever its encoding, it must be written back byte for byte.
        self.text = content.decode(errors="surrogateescape")

    @cached_property
    def tokens(self) -> list[Token]:
        return tokenize(self.text)

    @cached_property
    def macros(self) -> list[Macro]:
        return list(macros_in(self.path, self.tokens))

    @cached_property
    def included_names(self) -> set[str]:
        return set(_INCLUDE.findall(self.text))

    def line_of(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def span_of(self, line: int) -> range:
        lines = self.text.split("\n")
        start = sum(len(it) + 1 for it in lines[: line - 1])
        return range(start, start + len("".join(lines[line - 1 : line])))

    def declarations(self, name: str, macros: Macros) -> list[Declaration]:
        found = []
        scopes: list[tuple[str, ...]] = []
        at_conditions: list[list[tuple[str, ...]]] = []
        for index, token in enumerate(self.tokens):
            if token.text == "{":
                scopes.append(self._scope_opened_at(index))
            elif token.text == "}":
                del scopes[-1:]
            elif token.keyword.startswith("if"):
                at_conditions.append(list(scopes))
            elif token.keyword.startswith("el") and at_conditions:
                # Each branch may open the same brace.
                scopes = list(at_conditions[-1])
            elif token.keyword == "endif":
                del at_conditions[-1:]
            elif token.text == name:
                scope = tuple(part for it in scopes for part in it)
                found.append(read_declaration(self.path, self.tokens, index, scope, macros))
        return [it for it in found if it]

    def _scope_opened_at(self, brace: int) -> tuple[str, ...]:
        first = brace
        while first and (self.tokens[first - 1].is_name or self.tokens[first - 1].text == "::"):
            first -= 1
        words = [it.text for it in self.tokens[first:brace] if it.is_name]
        keyword = next((word for word in ("namespace", "struct", "class") if word in words), None)
        return tuple(words[words.index(keyword) + 1 :]) if keyword else ()
