"""A mirror as one pack. The origin may be gone by the time of a restore, and forgets what was force-pushed away."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from collectors.checkouts.git import git, git_text
from dashboard.operations.backup.manifest import MirrorHead


def pack_mirror(slug: str, folder: Path, shas: Iterable[str], pack: IO[bytes]) -> MirrorHead:
    """A mirror never loses an object, so a fetch meanwhile does no harm. Submodules are fetched again."""
    repository = ("--git-dir=.",)  # or git would look for one in the folders above
    refs = git(folder, *repository, "for-each-ref", "--format=%(objectname) %(refname)")
    known = git(folder, "cat-file", "--batch-check=%(objectname)", stdin="\n".join(shas).encode())
    tips = {line.split()[0] for line in (refs + known).splitlines() if not line.endswith(b" missing")}
    git(
        folder,
        "pack-objects",
        "--quiet",
        "--revs",
        "--delta-base-offset",
        "--stdout",
        stdin=b"".join(it + b"\n" for it in tips),
        stdout=pack,
    )
    shallow = folder / "shallow"
    object_format = git_text(folder, "rev-parse", "--show-object-format")
    return MirrorHead(slug, object_format, refs, shallow.read_text() if shallow.exists() else "")


def unpack_mirror(head: MirrorHead, pack: IO[bytes], folder: Path) -> None:
    """One that is there, as when a site moves to PostgreSQL, only gains the objects that it lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "HEAD").exists():
        git(folder, "init", "--quiet", "--bare", f"--object-format={head.object_format}")
    git(folder, "config", "gc.pruneExpire", "never")
    with tempfile.TemporaryFile(dir=folder) as file:
        shutil.copyfileobj(pack, file)
        file.seek(0)
        git(folder, "index-pack", "--stdin", stdin=file)
    if not git(folder, "for-each-ref", "--count=1"):
        if head.shallow:
            (folder / "shallow").write_text(head.shallow)
        refs = (line.partition(b" ") for line in head.refs.splitlines())
        git(
            folder,
            "update-ref",
            "--stdin",
            stdin=b"".join(b"create %s %s\n" % (name, sha) for sha, _, name in refs),
        )
