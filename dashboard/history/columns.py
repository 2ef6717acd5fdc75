"""A report as two documents, its names and its figures. Like values compress best side by side, so in columns."""

from collections.abc import Sequence
from itertools import accumulate, repeat
from operator import sub
from typing import Any

import msgspec

from collectors.kernels import Kernel
from collectors.report import Report

_FIELDS = msgspec.structs.fields(Kernel)
_SHARED_BY_COPIES = ("name", "symbol", "key", "source", "artifact")
_Columns = msgspec.defstruct("Columns", [(it.name, list[it.type] | None, None) for it in _FIELDS])  # type: ignore[name-defined]
_Figures = msgspec.defstruct("Figures", [("report", Report), ("columns", _Columns)])

Columns = dict[str, Sequence[Any]]  # by field of Kernel, a value for each copy
Stored = tuple[Report, Columns]  # the report has no kernels


class _Names(msgspec.Struct):
    """A kernel's names are there once, however many copies it has."""

    name: Sequence[str]
    symbol: Sequence[str]
    key: Sequence[str | None]  # None where it is the name
    source: Sequence[str | None]
    artifact: Sequence[str]
    # For each copy, how far its names lie from those of the copy before. An insertion would move every position.
    steps: Sequence[int]
    arch: Sequence[str]


def encode_report(report: Report) -> tuple[bytes, bytes]:
    rows = list(map(msgspec.structs.astuple, report.kernels))
    values = zip(*rows, strict=True) if rows else [()] * len(_FIELDS)
    columns: Columns = dict(zip((it.name for it in _FIELDS), values, strict=True))
    names = _encode_names(columns)
    telling = {
        it.name: column
        for it in _FIELDS
        if it.name not in (*_SHARED_BY_COPIES, "arch")
        if (column := columns[it.name]).count(it.default) < len(column)
    }
    figures = {"report": msgspec.structs.replace(report, kernels=[]), "columns": telling}
    return names, msgspec.json.encode(figures)


def decode_names(content: bytes) -> Columns:
    if content.startswith(b"{"):  # the older form: JSON, with a name for each copy
        return _present(msgspec.json.decode(content, type=_Columns))
    names = msgspec.msgpack.decode(content, type=_Names)
    names.key = [name if key is None else key for name, key in zip(names.name, names.key, strict=True)]
    positions = list(accumulate(names.steps))
    columns: Columns = {it: list(map(getattr(names, it).__getitem__, positions)) for it in _SHARED_BY_COPIES}
    return columns | {"arch": names.arch}


def decode_figures(content: bytes) -> Stored:
    figures: Any = msgspec.json.decode(content, type=_Figures)
    return figures.report, _present(figures.columns)


def kernels_of(columns: Columns, indexes: list[int] | None = None) -> list[Kernel]:
    """All of them, or those at these indexes. A field with no column takes its default."""
    if indexes is not None:
        columns = {name: [column[it] for it in indexes] for name, column in columns.items()}
    count = len(columns["key"])
    return list(map(Kernel, *(columns.get(it.name) or repeat(it.default, count) for it in _FIELDS)))


def _encode_names(columns: Columns) -> bytes:
    keys = [None if key == name else key for name, key in zip(columns["name"], columns["key"], strict=True)]
    rows = zip(columns["name"], columns["symbol"], keys, columns["source"], columns["artifact"], strict=True)
    distinct: dict[tuple[Any, ...], int] = {}
    positions = [distinct.setdefault(row, len(distinct)) for row in rows]
    shared = zip(*distinct, strict=True) if distinct else [()] * len(_SHARED_BY_COPIES)
    name, symbol, key, source, artifact = shared
    steps = list(map(sub, positions, [0, *positions]))
    return msgspec.msgpack.encode(_Names(name, symbol, key, source, artifact, steps, columns["arch"]))


def _present(columns: Any) -> Columns:
    return {name: it for name, it in msgspec.structs.asdict(columns).items() if it is not None}
