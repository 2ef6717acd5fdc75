"""Spare a build the reading of its host code, if an earlier one made the very same files."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from collectors.builds.memory import keep, recall
from collectors.facts.launch_site import LaunchSite
from collectors.launches.host_code.dumps import Dumps
from collectors.report import Omissions, Report


class _Found(msgspec.Struct):
    """All that `find_sites` adds to a report."""

    sites: list[LaunchSite]
    sites_read_as: list[str]
    unlaunched: list[int]
    omissions: Omissions
    notes: list[str]


def with_kept_sites(
    report: Report, binaries: Sequence[Path], dumps: Dumps, circumstances: object, find: Callable[[], None]
) -> None:
    """`circumstances` is what else `find` depends on."""
    cache = dumps.cache
    try:
        files = [(str(path), cache.digest_of(path)) for path in binaries] if cache and cache.writes else None
    except OSError:  # the scan has reported it
        files = None
    if files is None:
        return find()
    inputs = ("sites", files, dumps.digests(), msgspec.json.encode(report.kernels), circumstances)
    if found := recall(cache, inputs, _Found):
        report.sites, report.sites_read_as, report.unlaunched = (
            found.sites,
            found.sites_read_as,
            found.unlaunched,
        )
        report.omissions = found.omissions
        report.notes += found.notes
        return None
    earlier = len(report.notes)
    find()
    notes = report.notes[earlier:]
    # A lack of memory or of a tool may pass.
    if report.sites_read_as is not None and not any("memory" in note for note in notes):
        keep(
            cache,
            inputs,
            _Found(report.sites, report.sites_read_as, report.unlaunched, report.omissions, notes),
        )
    return None
