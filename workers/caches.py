"""A cache for each project, and what one job may do with it."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from collectors.builds.eviction import trim
from workers.home import home
from workers.protocol import Claim

# The same for every build, since a toolkit's path goes into what it compiles.
MOUNT_POINT = Path("/tmp/boundwatch-cache")


class CacheAccess(NamedTuple):
    folder: Path
    is_writable: bool
    is_clean: bool

    def environment(self, seen_at: Path | None, workspace: Path, limit_bytes: int) -> dict[str, str]:
        """What a job may not keep, or a sandbox cannot reach, goes into its own folder and ends with it."""
        own = seen_at if seen_at and self.is_writable else workspace / "cache"
        return {
            "BOUNDWATCH_CACHE": str(own),
            "BOUNDWATCH_SHARED_CACHE": str(seen_at) if seen_at and not self.is_writable else "",
            "BOUNDWATCH_CACHE_SIZE": str(limit_bytes),
            "BOUNDWATCH_CACHE_MODE": "clean"
            if self.is_clean
            else os.environ.get("BOUNDWATCH_CACHE_MODE", "on"),
        }


def cache_for(claim: Claim) -> CacheAccess:
    """A project that takes over a deleted one's name does not get its cache."""
    name = hashlib.sha256(f"{claim.project_id} {claim.project}".encode()).hexdigest()[:16]
    (folder := home() / "cache" / name).mkdir(parents=True, exist_ok=True)
    return CacheAccess(folder, claim.is_trusted, claim.is_clean)


def trim_caches(limit_bytes: int) -> None:
    with contextlib.suppress(OSError):
        trim((home() / "cache").iterdir(), limit_bytes)
