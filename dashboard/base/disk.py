"""Whether the site has room to work."""

import re
import tempfile
from pathlib import Path

from workers.home import home
from workers.usage import disk_trouble

LEAST_FREE_BYTES = 16 << 20

# As the C library, git and SQLite say it.
_FULL = re.compile(r"No space left on device|Disk quota exceeded|Out of diskspace|disk is full")


def site_folders() -> dict[str, Path]:
    """A job's source passes through both."""
    return {"home": home(), "temporary": Path(tempfile.gettempdir())}


def full_disk() -> str | None:
    try:
        for role, folder in site_folders().items():
            if disk_trouble(folder, LEAST_FREE_BYTES):
                return f"The disk of the site's {role} folder is full."
    except OSError as error:
        return f"The site cannot use its disk ({error.strerror})."
    return None


def says_full(error: Exception) -> bool:
    return bool(_FULL.search(str(error)))


def disk_fault_behind(error: Exception) -> str | None:
    """git often names only what the lack of room led to."""
    return full_disk() or ("The site's disk is full." if says_full(error) else None)
