"""Sizes and offsets of LLVM's types, on a 64-bit host."""

import re
from typing import NamedTuple

from collectors.launches.host_code.text import split_list

NAME = r'(?:"[^"]*"|[\w.$-]+)'
_SCALAR = re.compile(rf"%{NAME}|\w+")
_SEQUENCE = re.compile(r"[\[<](\d+) x (.*)[\]>]")
_FLOAT_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "x86_fp80": 16, "fp128": 16}


class Layout(NamedTuple):
    size: int
    alignment: int
    fields: tuple[tuple[int, str], ...] = ()  # offset and type
    element: str | None = None


def split_type(text: str) -> tuple[str, str]:
    """The type that the text begins with, and the rest."""
    if match := _SCALAR.match(text):
        return match[0], text[match.end() :].strip()
    depth = 0
    for mark in re.finditer(r'"[^"]*"|[\[\]{}<>]', text):
        depth += (mark[0] in "[{<") - (mark[0] in "]}>")
        if not depth:
            return text[: mark.end()], text[mark.end() :].strip()
    return text, ""


class Types:
    def __init__(self, module: str) -> None:
        self._bodies = dict(re.findall(rf"(?m)^(%{NAME}) = type (.*)$", module))
        self._layouts: dict[str, Layout] = {}

    def layout(self, name: str) -> Layout:
        if name not in self._layouts:
            self._layouts[name] = self._work_out(self._bodies.get(name, name))
        return self._layouts[name]

    def _work_out(self, text: str) -> Layout:
        if text.startswith(("{", "<{")):
            fields, offset, widest = [], 0, 1
            for member in split_list(text[2:-2] if text[0] == "<" else text[1:-1]):
                size, alignment = self.layout(member)[:2]
                alignment = 1 if text[0] == "<" else alignment
                offset += -offset % alignment
                fields.append((offset, member))
                offset, widest = offset + size, max(widest, alignment)
            return Layout(offset + -offset % widest, widest, tuple(fields))
        if match := _SEQUENCE.fullmatch(text):
            element = self.layout(match[2])
            size = int(match[1]) * element.size
            return Layout(size, max(size, 1) if text[0] == "<" else element.alignment, element=match[2])
        bits = int(text[1:]) if re.fullmatch(r"i\d+", text) else 8 * _FLOAT_BYTES.get(text, 8)
        size = 1 << max((bits - 1).bit_length() - 3, 0)
        return Layout(size, min(size, 16))
