"""What `boundwatch explain` has found, and its JSON."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from collectors.errors import ToolError
from collectors.explain.built import Built
from collectors.explain.compare import compare, describe
from collectors.explain.model import Explanation, Line, Wanted
from collectors.explain.rows import Row, Section, sections_of


class Answer(NamedTuple):
    build: str
    head: Explanation
    base: Explanation | None = None
    base_commit: str | None = None
    notes: Sequence[str] = ()

    def document(self) -> dict[str, object]:
        fields = msgspec.structs.asdict(self.head) | {
            "build": self.build,
            "notes": [*self.head.notes, *self.notes],
        }
        if not self.base:
            return fields | {
                "sentence": describe(self.head),
                "lines": _lines(sections_of(self.head), False),
                "base": None,
            }
        comparison = compare(self.base, self.head)
        return fields | {
            "sentence": comparison.sentence,
            "origin": comparison.origin,
            "causes": comparison.causes,
            "lines": _lines(comparison.sections, True),
            "base": msgspec.structs.asdict(self.base) | {"commit": self.base_commit},
        }


def explain_one(built: Built, wanted: Wanted, progress: Callable[[str], object]) -> Explanation:
    result = built.explain([wanted], progress)
    for unexplained in result.unexplained:
        archs = dict.fromkeys(kernel.arch for kernel in built.kernels if kernel.key == wanted.key)
        hint = "" if built.copy_of(wanted) else f" It is compiled for {', '.join(archs)}."
        raise ToolError(f"Cannot explain {wanted.key}. {unexplained.cause}{hint}")
    return result.explanations[0]


def _lines(sections: list[Section], has_base: bool) -> list[dict[str, object]]:
    """Return the head's lines that have code, and those without that the commit has changed."""
    rows = [row for section in sections for row in section.rows if row.head]
    rows = [row for row in rows if row.side.figures or (row.changes_code and row.change != "entered")]
    return [_line(row, has_base) for row in sorted(rows, key=lambda row: row.side.place)]


def _line(row: Row, has_base: bool) -> dict[str, object]:
    head = row.side
    figures = head.figures or Line(head.place.source, head.place.line, 0, 0)
    fields = msgspec.structs.asdict(figures) | {"text": head.text}
    if not has_base:
        return fields
    before = row.base and (row.base.figures or Line(row.base.place.source, row.base.place.line, 0, 0))
    return fields | {"changed": row.change in ("changed", "added"), "change": row.change, "base": before}
