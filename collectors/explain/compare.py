"""Say why a kernel grew, from the explanations of a base and a head alone."""

import posixpath
from typing import Literal

import msgspec

from collectors.explain.causes import Cause, find_causes
from collectors.explain.model import Explanation, Line
from collectors.explain.rows import Section, arguments_of, sections_of
from collectors.grouping import group_by
from collectors.wording import listed, plural, shorten

# `unknown`: the source or the line table of one side is missing, wholly or in part.
Origin = Literal["diff", "elsewhere", "unknown", "no-growth"]


class Comparison(msgspec.Struct):
    sentence: str  # plain text, which holds paths and names but no line of source
    origin: Origin
    causes: list[Cause]  # at most three, the likeliest first
    sections: list[Section]


def compare(base: Explanation, head: Explanation) -> Comparison:
    """Compare two explanations of one kernel, for one architecture. This reads no file."""
    sections = sections_of(head, base)
    if head.registers > base.registers or (
        base.spill_bytes is not None and (head.spill_bytes or 0) > base.spill_bytes
    ):
        why, origin, causes = _why_it_grew(sections, base, head)
    else:
        more = "registers" if None in (base.spill_bytes, head.spill_bytes) else "registers or spills"
        why, origin, causes = f"it has no more {more} than in the base", "no-growth", []
    return Comparison(_brief(f"{_where(head, base)}; {why}.", head), origin, causes, sections)


def _why_it_grew(
    sections: list[Section], base: Explanation, head: Explanation
) -> tuple[str, Origin, list[Cause]]:
    causes, do_feed = find_causes(sections, base, head) if base.excerpts and head.excerpts else ([], False)
    others = _other_differences(base, head, any(cause.kind == "bounds" for cause in causes))
    also = f", and {listed(others)}" if others else ""
    if do_feed:
        return f"it is fed by {_described(causes)}{also}", "diff", causes
    if arguments_of(base) != arguments_of(head):
        return listed(others), "unknown", []
    if causes:
        why = f"no changed line holds a register there, but the compiler may have reacted to {_described(causes)}"
        return why + also, "unknown" if others else "diff", causes
    if not (base.has_all_source and head.has_all_source):
        return f"its source could not all be compared, so the cause is unknown{also}", "unknown", []
    hint = f"but {listed(others)}" if others else "so look at the build's flags and the toolkit's headers"
    return f"the cause is not in the diff of its source: none of its lines changed, {hint}", "elsewhere", []


def describe(head: Explanation) -> str:
    """Return the sentence for a kernel that has no base."""
    own = {line.place: line.written_for_peak for line in head.lines}
    for line in head.lines:
        for caller in own.keys() & line.called_from:
            own[caller] -= line.written_for_peak
    holder = max(head.lines, key=lambda line: own[line.place], default=None)
    if not holder or not holder.written_for_peak:
        return f"{_where(head, None)}."
    return _brief(
        f"{_where(head, None)}; {holder.place} writes {holder.written_for_peak} of those registers.", head
    )


def _brief(sentence: str, head: Explanation) -> str:
    """Give a file's folders only the first time, unless another file of the kernel has its name."""
    for name, (path, *others) in group_by(
        {part.source for part in head.excerpts}, posixpath.basename
    ).items():
        before, first, rest = sentence.partition(f" {path}:")
        sentence = sentence if others else before + first + rest.replace(first or "\0", f" {name}:")
    return sentence


def _where(head: Explanation, base: Explanation | None) -> str:
    before = f" ({base.peak_registers} in the base)" if base else ""
    text = f"The peak of {plural(head.peak_registers, 'live register')}{before} is "
    if not head.peak:
        return text + "on no known line"
    text += f"at {head.peak[0]}"
    if len(head.peak) > 1:
        function = next((line.function for line in head.lines if line.place == head.peak[0]), "")
        text += f"{f' in {function}' if function else ''}, called from {head.peak[-1]}"
    if head.spill_bytes and head.lines and (line := max(head.lines, key=_spill_rank)).spill_bytes:
        before = f" ({base.spill_bytes:,} in the base)" if base and base.spill_bytes is not None else ""
        part = (
            f"{line.loop_spill_bytes:,} of them in a loop"
            if line.loop_spill_bytes
            else f"{line.spill_bytes:,} of them"
        )
        text += f", with {head.spill_bytes:,} bytes spilled{before}, {part} at {line.place}"
    return text


def _spill_rank(line: Line) -> tuple[int, int]:
    return line.loop_spill_bytes, line.spill_bytes


def _described(causes: list[Cause]) -> str:
    plain = [cause for cause in causes if cause.kind == "changed" and not cause.name]
    parts = []
    for previous, cause in zip([None, *(cause.kind for cause in causes)], causes, strict=False):
        span = _span(cause)
        if cause.kind == "inlined":
            parts.append(f"the new call of {cause.name} at {span}")
        elif cause.kind == "bounds":
            parts.append(f"the change to its launch bounds at {span}")
        elif cause.kind == "removed":
            parts.append(span if parts and previous == "removed" else f"the removal of the base's {span}")
        elif cause.name:
            parts.append(f"the change to {cause.name} at {span}")
        elif cause == plain[0]:
            is_one = len(plain) == 1 and cause.line == cause.last_line
            parts += [f"the changed line{'' if is_one else 's'} {span}", *map(_span, plain[1:])]
    return listed(parts)


def _span(cause: Cause) -> str:
    return f"{cause.source}:{cause.line}" + (f"-{cause.last_line}" if cause.last_line > cause.line else "")


def _other_differences(base: Explanation, head: Explanation, is_bound_named: bool) -> list[str]:
    arguments = shorten(arguments_of(base), 80), shorten(arguments_of(head), 80)
    figures: list[tuple[str, object, object]] = [("architecture", base.arch, head.arch)]
    figures.append(("template arguments", *arguments))
    if base.compiler and head.compiler:
        figures.append(("compiler", base.compiler, head.compiler))
    if not is_bound_named and base.launch_bound != head.launch_bound:
        figures.append(("launch bound", base.launch_bound, head.launch_bound))
    elif not is_bound_named:
        figures.append(("register cap", base.register_cap, head.register_cap))
    return [
        f"its {name} went from {old or 'none'} to {new or 'none'}" for name, old, new in figures if old != new
    ]
