"""Keep a report whole and small: its names apart from its figures, each as a difference from an earlier run's."""

from functools import lru_cache

from msgspec.structs import replace

from collectors.config.model import Build, Config
from collectors.config.parse import parse_config
from collectors.report import Report
from collectors.rules.assess import Assessment, assess
from dashboard.history.columns import Columns, Stored, decode_figures, decode_names, encode_report, kernels_of
from dashboard.history.recent import Recent
from dashboard.models.history import Blob, Run

_Content = tuple[str, str, str]  # the digests of a run's names, figures and config

_assessments = Recent[_Content | None, Assessment](lambda assessment: len(assessment.judged))
_last_assessed: dict[tuple[int, str], _Content] = {}  # by project and build


def store_report(report: Report, like: Run | None = None) -> tuple[str, str]:
    """The digests of its names and of its figures."""
    names, figures = encode_report(report)
    return (
        Blob.store(names, like.names_id if like else None),
        Blob.store(figures, like.figures_id if like else None),
    )


def load_report(names_digest: str, figures_digest: str) -> Report:
    report, columns = _columns(names_digest, figures_digest)
    return replace(report, kernels=kernels_of(columns))


def columns_of(run: Run) -> Stored:
    """Far cheaper than the report with its kernels. Shared between callers, who must not change it."""
    return _columns(run.names_id, run.figures_id)


@lru_cache(maxsize=4)
def _columns(names_digest: str, figures_digest: str) -> Stored:
    report, figures = decode_figures(Blob.load(figures_digest))
    return report, names_of(names_digest) | figures


@lru_cache(maxsize=8)
def names_of(digest: str) -> Columns:
    return decode_names(Blob.load(digest))


@lru_cache(maxsize=64)
def load_config(digest: str) -> Config:
    return parse_config(Blob.load(digest).decode())


def build_of(run: Run) -> Build:
    return load_config(run.job.config_id).build(run.build)


def report_of(run: Run) -> Report:
    """Shared between callers, who must not change it."""
    assessment = _assessments.get(_content_of(run))
    return assessment.report if assessment else _report(run.names_id, run.figures_id)


@lru_cache(maxsize=4)
def _report(names_digest: str, figures_digest: str) -> Report:
    return load_report(names_digest, figures_digest)


def assessment_of(run: Run, like: Assessment | None = None, report: Report | None = None) -> Assessment:
    """Shared between callers, who must not change it. `like` and the run's own `report` only save time."""
    if not (assessment := _assessments.get(_content_of(run))):
        # Another process may have judged this run, and this one an earlier run that differs little.
        build = run.commit.project_id, run.build
        like = like or _assessments.get(_last_assessed.get(build))
        assessment = assess(report or report_of(run), load_config(run.job.config_id), like=like)
        _last_assessed[build] = content = _content_of(run)
        _assessments.put(content, assessment)
    return assessment


def _content_of(run: Run) -> _Content:
    return run.names_id, run.figures_id, run.job.config_id
