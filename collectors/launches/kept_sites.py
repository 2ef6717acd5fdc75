"""Spare a build the reading of its host code, if an earlier one made the very same files."""

import hashlib
import mmap
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from collectors.builds.memory import keep, recall
from collectors.checkouts.git import find_commit
from collectors.facts.launch_site import LaunchSite
from collectors.launches.host_code.dumps import Dumps
from collectors.launches.host_code.member_defaults import MemberDefault, member_default
from collectors.launches.host_code.outcomes import OUT_OF_MEMORY
from collectors.report import Omissions, Report

_SHORTEST_ID = 7
_BUILD_ID = re.compile(rb"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0.{20}", re.S)


class _Found(msgspec.Struct):
    """All that `find_sites` adds to a report."""

    sites: list[LaunchSite]
    sites_read_as: list[str]
    unlaunched: list[int]
    omissions: Omissions
    notes: list[str]
    defaults: list[MemberDefault]  # which no binary shows, so they are looked up again


def with_kept_sites(
    report: Report,
    top: Path,
    binaries: Sequence[Path],
    dumps: Dumps,
    circumstances: object,
    find: Callable[[], list[MemberDefault]],
) -> None:
    """`circumstances` is what else `find` depends on."""
    if not (cache := dumps.cache):
        find()
        return
    commit = find_commit(top, "HEAD") if (top / ".git").exists() else None
    try:
        files = [(str(path), _digest(path, commit, cache.digest_of)) for path in binaries]
        # A dump's name is two process ids, and then perhaps its source's name.
        dumped = sorted(
            (_digest(path, commit, dumps.digest_of), path.name.split(".")[2:]) for path in dumps.paths()
        )
    except OSError:  # the scan has reported it
        find()
        return
    inputs = ("sites", files, dumped, msgspec.json.encode(report.kernels), circumstances)
    found = recall(cache, inputs, _Found)
    if found and all(member_default(top, owner, field) == value for owner, field, value in found.defaults):
        report.sites, report.sites_read_as, report.unlaunched = (
            found.sites,
            found.sites_read_as,
            found.unlaunched,
        )
        report.omissions = found.omissions
        report.notes += found.notes
        return
    earlier = len(report.notes)
    defaults = find()
    notes = report.notes[earlier:]
    # A lack of memory or of a tool may pass.
    if report.sites_read_as is not None and not any(OUT_OF_MEMORY in note for note in notes):
        keep(
            cache,
            inputs,
            _Found(report.sites, report.sites_read_as, report.unlaunched, report.omissions, notes, defaults),
        )


def _digest(path: Path, commit: str | None, of_file: Callable[[Path], str]) -> str:
    """Many builds put the commit's id into a version string. Neither it nor the build id bears on a launch."""
    if not commit or not path.stat().st_size:
        return of_file(path)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(start := commit[:_SHORTEST_ID].encode()) < 0:
            return of_file(path)
        content = re.sub(start + rb"[0-9a-f]{0,57}", b"<commit>", data)
    return hashlib.sha256(_BUILD_ID.sub(b"", content)).hexdigest()
