"""What a build that ended well has left out of its checkout: files with compiler errors, and kernels not built."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from collectors.builds.diagnostics import read_diagnostics
from collectors.grouping import group_by
from collectors.identity.names import bare_name
from collectors.paths import portable_path
from collectors.report import Report
from collectors.source.inventory import Inventory

_ERROR = re.compile(
    r"""^(?P<place>[^:(]+)(?:\(\d+\)|:\d+(?::\d+)?): (?:fatal |catastrophic )?error\b"""
    r"""|errors? detected in the compilation of "(?P<unit>[^"]+)\""""
)
_UNITS = (".cu", ".hip")
_MAX_ERRORS, _MAX_UNBUILT = 100, 5000


def note_omissions(report: Report, inventory: Inventory, lines: list[str], top: Path) -> None:
    """Call it once the report has all its kernels and sites."""
    report.omissions.unbuilt = _unbuilt(report, inventory)
    errors = dict(reversed([*_errors_in_files(inventory, lines, top), *_limits_that_were_hit(report, lines)]))
    report.omissions.compile_errors = dict(sorted(errors.items())[:_MAX_ERRORS])


def _unbuilt(report: Report, inventory: Inventory) -> dict[str, list[str]]:
    built = {bare_name(name) for name in {kernel.name for kernel in report.kernels}}
    used = {kernel.source for kernel in report.kernels} | set(report.omissions.unread)
    used.update(place.source for site in report.sites for place in site.places)
    unbuilt = {}
    for path, (defined, launched) in inventory.items():
        # Of a file that nothing came from, the templates that it launches may lack an instantiation.
        is_left_out = path.endswith(_UNITS) and path not in used and not defined & built
        if names := defined - built | (launched if is_left_out else frozenset()):
            unbuilt[path] = sorted(names)
    return dict(list(unbuilt.items())[:_MAX_UNBUILT])


def _errors_in_files(inventory: Inventory, lines: list[str], top: Path) -> Iterable[tuple[str, str]]:
    """A configure test's source is not among the checkout's, so its errors do not count."""
    by_name = group_by(inventory, lambda it: PurePosixPath(it).name)
    for line in lines:
        if match := _ERROR.search(line):
            path = portable_path(match["place"] or match["unit"], top)
            ending = "/" + "/".join(part for part in path.split("/") if part != "..")
            namesakes = by_name.get(PurePosixPath(path).name, [])
            if found := [it for it in namesakes if f"/{it}".endswith(ending)]:
                yield min(found, key=len), " ".join(line.replace(f"{top}/", "").split())[:300]


def _limits_that_were_hit(report: Report, lines: list[str]) -> Iterable[tuple[str, str]]:
    """ptxas and nvlink name a kernel, and no file."""
    for diagnostic in read_diagnostics(lines):
        if diagnostic.rule != "bound-ignored" and diagnostic.kernel:
            name = bare_name(diagnostic.kernel)
            yield from (
                (path, diagnostic.message) for path, own in report.omissions.unbuilt.items() if name in own
            )
