"""`?format=csv` and `?format=json`: all that a view lists, with its filters and without its paging."""

import csv
import io
from collections.abc import Iterable, Mapping

import msgspec
from django.http import HttpResponse
from django.utils.http import content_disposition_header

from collectors.errors import ConfigError
from collectors.rules.findings import Finding
from dashboard.history.changes import KernelChange
from dashboard.pages.guards import Visit
from dashboard.records.history import FindingRecord, finding_record
from dashboard.records.kernels import ChangeRecord, change_records

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def wants_export(visit: Visit) -> bool:
    if visit.get("format") not in ("", "csv", "json"):
        raise ConfigError("The format is csv or json.")
    return bool(visit.get("format"))


def export(visit: Visit, name: str, kind: type, records: Iterable[Mapping[str, object]]) -> HttpResponse:
    """`kind` is the records' TypedDict, which gives an empty list its columns too."""
    if visit.get("format") == "json":
        return HttpResponse(msgspec.json.encode({"items": list(records)}), content_type="application/json")
    return _csv(name, list(kind.__annotations__), records)


def export_findings(
    visit: Visit, name: str, findings: Iterable[Finding], changes: Iterable[tuple[str, list[KernelChange]]]
) -> HttpResponse:
    """The findings, and then each build's changes. In CSV, a change is a row with a direction and no rule."""
    items = [finding_record(finding) for finding in findings]
    changed = [{"build": build, **record} for build, own in changes for record in change_records(own)]
    if visit.get("format") == "json":
        return HttpResponse(
            msgspec.json.encode({"items": items, "changes": changed}), content_type="application/json"
        )
    return _csv(name, list(FindingRecord.__annotations__ | ChangeRecord.__annotations__), [*items, *changed])


def _csv(name: str, columns: list[str], records: Iterable[Mapping[str, object]]) -> HttpResponse:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(record.get(column)) for column in columns] for record in records)
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.csv") or ""}
    return HttpResponse(text.getvalue(), content_type="text/csv; charset=utf-8", headers=headers)


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = "; ".join(
            ":".join(map(str, it.values())) if isinstance(it, dict) else str(it) for it in value
        )
    # A spreadsheet would run it.
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
