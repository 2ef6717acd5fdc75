"""Keep a report whole and small: its names apart from its figures, each as a difference from an earlier run's."""

import threading
from collections import OrderedDict
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec

from collectors.config.model import Config
from collectors.config.parse import parse_config
from collectors.kernels import Kernel
from collectors.report import Report
from collectors.rules.assess import Assessment, assess
from dashboard.history.models import Blob, Run

_NAME_FIELDS = ("name", "symbol", "key", "source", "artifact", "arch")
_FIELDS = msgspec.structs.fields(Kernel)
_Columns = msgspec.defstruct("Columns", [(it.name, list[it.type] | None, None) for it in _FIELDS])  # type: ignore[name-defined]
_Figures = msgspec.defstruct("Figures", [("report", Report), ("columns", _Columns)])
_MAX_CACHED_KERNELS = 200_000


def store_report(report: Report, like: Run | None = None) -> tuple[str, str]:
    """The digests of its names and of its figures. Like values compress best side by side, so in columns."""
    columns = {it.name: list(map(attrgetter(it.name), report.kernels)) for it in _FIELDS}
    names = {field: columns.pop(field) for field in _NAME_FIELDS}
    figures = {"report": msgspec.structs.replace(report, kernels=[]), "columns": columns}
    return (
        Blob.store(msgspec.json.encode(names), like.names_id if like else None),
        Blob.store(msgspec.json.encode(figures), like.figures_id if like else None),
    )


def load_report(names_digest: str, figures_digest: str) -> Report:
    names: Any = _names(names_digest)
    figures: Any = msgspec.json.decode(Blob.load(figures_digest), type=_Figures)
    # A field that Kernel has gained since takes its default.
    columns = [
        getattr(names if it.name in _NAME_FIELDS else figures.columns, it.name)
        or [it.default] * len(names.key)
        for it in _FIELDS
    ]
    report: Report = figures.report
    report.kernels = list(map(Kernel, *columns))
    return report


@lru_cache(maxsize=4)
def _names(digest: str) -> object:
    return msgspec.json.decode(Blob.load(digest), type=_Columns)


@lru_cache(maxsize=64)
def load_config(digest: str) -> Config:
    return parse_config(Blob.load(digest).decode())


def report_of(run: Run) -> Report:
    """Shared between callers, who must not change it."""
    assessment = _assessments.get(run)
    return assessment.report if assessment else _report(run.names_id, run.figures_id)


@lru_cache(maxsize=4)
def _report(names_digest: str, figures_digest: str) -> Report:
    return load_report(names_digest, figures_digest)


def assessment_of(run: Run, like: Assessment | None = None, report: Report | None = None) -> Assessment:
    """Shared between callers, who must not change it. `like` and the run's own `report` only save time."""
    if not (assessment := _assessments.get(run)):
        assessment = assess(report or report_of(run), load_config(run.job.config_id), like=like)
        _assessments.add(run, assessment)
    return assessment


class _Assessments:
    """The last few, within a limit on their kernels."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[tuple[str, str, str], Assessment] = OrderedDict()

    def get(self, run: Run) -> Assessment | None:
        key = run.names_id, run.figures_id, run.job.config_id
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)

    def add(self, run: Run, assessment: Assessment) -> None:
        with self._lock:
            self._kept[run.names_id, run.figures_id, run.job.config_id] = assessment
            while len(self._kept) > 2 and (
                len(self._kept) > 16
                or sum(len(it.judged) for it in self._kept.values()) > _MAX_CACHED_KERNELS
            ):
                self._kept.popitem(last=False)


_assessments = _Assessments()
