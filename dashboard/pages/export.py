"""`?format=csv` and `?format=json`: all that a view lists, with its filters and without its paging."""

import csv
import io
from collections.abc import Iterable, Mapping

import msgspec
from django.http import HttpResponse
from django.utils.http import content_disposition_header

from collectors.errors import ConfigError
from dashboard.pages.guards import Visit

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def wants_export(visit: Visit) -> bool:
    if visit.get("format") not in ("", "csv", "json"):
        raise ConfigError("The format is csv or json.")
    return bool(visit.get("format"))


def export(visit: Visit, name: str, kind: type, records: Iterable[Mapping[str, object]]) -> HttpResponse:
    """`kind` is the records' TypedDict, which gives an empty list its columns too."""
    if visit.get("format") == "json":
        return HttpResponse(msgspec.json.encode({"items": list(records)}), content_type="application/json")
    text, columns = io.StringIO(), list(kind.__annotations__)
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(record[column]) for column in columns] for record in records)
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.csv") or ""}
    return HttpResponse(text.getvalue(), content_type="text/csv; charset=utf-8", headers=headers)


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = "; ".join(
            ":".join(map(str, it.values())) if isinstance(it, dict) else str(it) for it in value
        )
    # A spreadsheet would run it.
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
