"""Rank a commit's changes by how much they feed the peak and the spills.

A line's weight is the registers that it holds at the peak, and those that it spills. A change is charged with what
its own line has gained, and with what the lines that depend on it have: a constant or a pragma has no code itself.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

import msgspec

from collectors.explain.model import Explanation, Line
from collectors.explain.rows import Row, Section, Side, arguments_of
from collectors.identity.names import bare_name

_MAX_CAUSES = 3
_MAX_FOLLOWED = 100
_MAX_DEPENDENTS = 500
_MAX_STATEMENT_ROWS = 12
_LEAST_SHARE = 0.3  # of the first cause's score
_WORD = re.compile(r"[A-Za-z_]\w*")
_BOUND = re.compile(r"(?:__launch_bounds__|__maxnreg__|amdgpu_\w+)\s*\([^{]*?\)")
_DECLARED = re.compile(r"[\w>*&,]\s*[\s*&,]([A-Za-z_]\w*)\s*(?=\[|=(?!=)|[;,{)])")
_TYPE = re.compile(r"\s*(?:template\s*<.*>\s*|typedef\s+)?(?:struct|class|union)\b")
_BARRIER = re.compile(r"\b(?:__syncthreads|__syncwarp|__threadfence|sync\s*\()")
_OPENS_A_BLOCK = re.compile(r"\s*(?:#\s*(?:pragma|if|el)|(?:\}\s*)?(?:for|while|do|if|else|switch)\b)")


class Cause(msgspec.Struct, frozen=True, omit_defaults=True):
    # `removed` has the base's line numbers. `inlined` is a call of a function that is new to the kernel.
    kind: Literal["changed", "removed", "inlined", "bounds"]
    source: str
    line: int
    last_line: int
    name: str = ""  # of the function that is inlined, or of the constant, macro or type that changed


class _Position(NamedTuple):
    section: int
    row: int


def find_causes(sections: list[Section], base: Explanation, head: Explanation) -> tuple[list[Cause], bool]:
    """Return the likeliest causes first, and whether they feed the peak or are merely all that changed."""
    scorer = _Scorer(sections, base, head)
    scores = scorer.scores()
    best = max(scores.values(), default=0)
    bounds = [position for position in scores if scorer.changes_bounds(position)]
    arguments = scorer.argument_edits(base, head)
    ranked = sorted(scores, key=lambda position: -scores[position])
    strong = [
        position for position in ranked if scores[position] > 0 and scores[position] >= best * _LEAST_SHARE
    ]
    causes: list[Cause] = []
    for position in dict.fromkeys(bounds + arguments + strong or ranked or scorer.newly_used()):
        causes = _joined(causes, scorer.cause(position, position in bounds))
    return causes, bool(bounds or arguments or strong)


def _joined(causes: list[Cause], new: Cause) -> list[Cause]:
    """Add a line. It widens the causes of its kind that it lies next to."""
    near = [
        cause
        for cause in causes
        if (cause.kind, cause.source, cause.name) == (new.kind, new.source, new.name)
        and cause.line - 1 <= new.line <= cause.last_line + 1
    ]
    if not near:
        return [*causes, new][:_MAX_CAUSES]
    first, last = min(cause.line for cause in (*near, new)), max(cause.last_line for cause in (*near, new))
    wide = Cause(new.kind, new.source, first, last, new.name)
    return list(dict.fromkeys(wide if cause in near else cause for cause in causes))


def _weight(side: Side | None) -> float:
    if not side or not (line := side.figures):
        return 0
    return line.written_for_peak + line.read_after_peak / 2 + (line.spill_bytes + line.called_spill_bytes) / 4


def _growth(row: Row) -> float:
    return _weight(row.head) - _weight(row.base)


def _has_code(row: Row) -> bool:
    return any(side and side.figures for side in (row.base, row.head))


def _is_edit(row: Row) -> bool:
    return row.changes_code and row.change not in ("entered", "left")


class _Scorer:
    def __init__(self, sections: list[Section], base: Explanation, head: Explanation) -> None:
        self._sections, self._peak = sections, head.peak
        self._known = {name for line in base.lines for name in (line.function, *line.calls)}
        self._bounds_differ = (base.launch_bound, base.register_cap) != (head.launch_bound, head.register_cap)
        self._is_definition = [not any(map(_has_code, section.rows)) for section in sections]
        self._statements = [_statements(section.rows) for section in sections]
        self._is_edited = [
            [any(map(_is_edit, rows)) for rows in statements] for statements in self._statements
        ]
        self._growths = [list(map(_growth, section.rows)) for section in sections]
        self._mentions: dict[str, list[_Position]] = {}
        for number, section in enumerate(sections):
            for index, row in enumerate(section.rows):
                for word in set(_WORD.findall(row.side.code)):
                    self._mentions.setdefault(word, []).append(_Position(number, index))

    def scores(self) -> dict[_Position, float]:
        """Following a change to what depends on it is slow, so in a rewrite only some are followed."""
        scores = dict(self._direct_scores())
        ranked = sorted(scores, key=lambda edit: (not self._is_definition[edit.section], -scores[edit]))
        for position in ranked[:_MAX_FOLLOWED]:
            scores[position] += self._indirect(position)
        return scores

    def _direct_scores(self) -> Iterator[tuple[_Position, float]]:
        for number, section in enumerate(self._sections):
            for _, run in groupby(
                enumerate([] if section.sets_arguments else section.rows),
                lambda pair: pair[1].change != "same",
            ):
                hunk = list(run)
                # A rewritten line may be paired with the wrong old one, so a hunk's gain is shared out.
                weight, gain = sum(_weight(row.head) for _, row in hunk), sum(_growth(row) for _, row in hunk)
                for index, row in hunk:
                    if _is_edit(row) and _WORD.search(row.side.code + (row.base.code if row.base else "")):
                        own = _weight(row.head) * (0.25 + max(gain, 0) / weight) if weight else 0
                        position = _Position(number, index)
                        yield position, own + self._in_statement(position)

    def argument_edits(self, base: Explanation, head: Explanation) -> list[_Position]:
        """Return the changes that bring in a new template argument, and reach a line that names the kernel."""
        old, new = (Counter(re.findall(r"\w+", arguments_of(side))) for side in (base, head))
        values = {re.sub(r"(?<=\d)[ul]+$", "", word) for word in new - old}
        uses = self._mentions.get(bare_name(head.kernel), []) if old != new else []
        # A list of arguments may go on for some lines.
        near = {_Position(use.section, use.row + step) for use in uses for step in range(3)}
        edits = [
            _Position(number, index)
            for number, section in enumerate(self._sections if uses else ())
            for index, row in enumerate(section.rows)
            if _is_edit(row) and row.head and number and not _has_code(row)
        ]
        edits = [edit for edit in edits[:_MAX_FOLLOWED] if near.intersection([edit, *self._dependents(edit)])]
        spelled = [
            edit for edit in edits if values.intersection(re.findall(r"\w+", self._row(edit).side.code))
        ]
        return spelled or edits

    def newly_used(self) -> list[_Position]:
        """Return the first row of what only one side uses, as after a change to an #include."""
        firsts = (_Position(number, 0) for number in range(len(self._sections)))
        return [position for position in firsts if self._row(position).change in ("entered", "left")]

    def changes_bounds(self, position: _Position) -> bool:
        row = self._row(position)
        before, after = (
            _BOUND.findall(side.code.replace(" ", "")) if side else [] for side in (row.base, row.head)
        )
        if before != after:
            return True
        if not self._bounds_differ or not self._is_definition[position.section]:
            return False
        return any(_BOUND.search(self._row(other).side.code) for other in self._dependents(position))

    def cause(self, position: _Position, is_bound: bool) -> Cause:
        row, names = self._row(position), self._sections[position.section].names
        source, line = row.side.place.source, row.side.place.line
        is_small = (
            len(self._sections[position.section].rows) <= 2
            or not self._sections[position.section].sets_arguments
        )
        name = names[0] if names and is_small and self._is_definition[position.section] else ""
        if not row.head:
            return Cause("removed", source, line, line, name)
        if is_bound:
            return Cause("bounds", source, line, line)
        if function := self._new_function(row.head.figures):
            return Cause("inlined", source, line, line, function)
        return Cause("changed", source, line, line, name)

    def _new_function(self, line: Line | None) -> str | None:
        new = (name for name in (line.calls if line else ()) if name not in self._known)
        return next((name for name in new if "operator" not in name), None)

    def _row(self, position: _Position) -> Row:
        return self._sections[position.section].rows[position.row]

    def _statement(self, position: _Position) -> list[Row]:
        return self._statements[position.section][position.row]

    def _in_statement(self, position: _Position) -> float:
        """A statement's code counts for one of its lines, which need not be the one that changed."""
        rows = self._statement(position)
        is_peak = any(row.head and row.head.place in self._peak for row in rows)
        return is_peak + max(sum(_growth(row) for row in rows if not _is_edit(row)), 0)

    def _indirect(self, position: _Position) -> float:
        # A function's lines and the line that calls it count the same registers, so sections are not added up.
        gains: dict[str, float] = {}
        for other in self._dependents(position):
            row = self._row(other)
            figures = row.side.figures
            function = figures.function if figures else ""
            # A changed line answers for itself.
            share = 0.25 if self._is_edited[other.section][other.row] else 1
            gains[function] = gains.get(function, 0) + self._growths[other.section][other.row] * share
        gain = max([0, *gains.values()])
        return gain / 2 if any(map(_has_code, self._statement(position))) else gain

    def _dependents(self, start: _Position) -> list[_Position]:
        """Return the lines that name what it defines or lie in its block, and go on from those with no code."""
        reached, seen = [start], {start}
        for position in reached:
            is_barrier = _BARRIER.search(self._row(position).side.code)
            new = list(self._block(position)) if position == start or not is_barrier else []
            if position == start or not any(map(_has_code, self._statement(position))):
                new += self._users(position)
            reached += [other for other in dict.fromkeys(new) if other not in seen]
            seen.update(new)
            if len(reached) > _MAX_DEPENDENTS:
                break
        return reached[1:_MAX_DEPENDENTS]

    def _users(self, position: _Position) -> Iterator[_Position]:
        section, code = self._sections[position.section], self._row(position).side.code
        is_member = any(_TYPE.match(row.side.code) for row in section.rows[:3])
        if self._is_definition[position.section] or (is_member and not _has_code(self._row(position))):
            for name in section.names:
                yield from (
                    other for other in self._mentions.get(name, ()) if other.section != position.section
                )
        statement = self._statement(position)
        is_call = statement[-1].side.code.endswith(";") and "(" in statement[0].side.code
        if is_call and self._row(position) is not statement[0]:
            return  # its arguments look like declarations
        for name in _DECLARED.findall(code.partition("(")[0] if is_call else code) + re.findall(
            r"#\s*define\s+(\w+)", code
        ):
            mentions = self._mentions.get(name, ())
            yield from (other for other in mentions if other.section == position.section and other > position)

    def _block(self, position: _Position) -> Iterator[_Position]:
        """Yield the lines that a loop, a condition, a pragma or a barrier governs, by their indentation."""
        rows = self._sections[position.section].rows
        code = rows[position.row].side.code
        if _BARRIER.search(code):
            # The compiler moves no load across a barrier, so one bears on all of its function.
            yield from (_Position(position.section, index) for index in range(len(rows)))
        if not _OPENS_A_BLOCK.match(code):
            return
        is_conditional = re.match(r"\s*#\s*(?:if|el)", code)
        depth = None if code.lstrip().startswith("#") else _indentation(code)
        for index in range(position.row + 1, len(rows)):
            code = rows[index].side.code
            if is_conditional and re.match(r"\s*#\s*endif", code):
                return
            if code.strip() not in ("", "{") and not code.lstrip().startswith("#") and not is_conditional:
                if depth is not None and _indentation(code) <= depth and rows[index].change != "removed":
                    return
                depth = _indentation(code) if depth is None else depth
            yield _Position(position.section, index)


def _statements(rows: list[Row]) -> list[list[Row]]:
    """Return, for each row, all the rows of its statement."""
    statements: list[list[Row]] = []
    current: list[Row] = []
    for row in rows:
        code = row.side.code.strip()
        current.append(row)
        statements.append(current)
        is_head = code.endswith(")") and _OPENS_A_BLOCK.match(current[0].side.code)
        if (
            not code
            or code.startswith("#")
            or code.endswith((";", "{", "}"))
            or is_head
            or len(current) >= _MAX_STATEMENT_ROWS
        ):
            current = []
    return statements


def _indentation(code: str) -> int:
    return len(code) - len(code.lstrip())
