"""Install conda-forge's packages into a folder. Each download is checked against the channel's SHA-256."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from collectors.errors import ToolError
from collectors.processes import python_command, run_tree

_UNSOLVABLE = 3


class NoSuchPackages(ToolError):
    """The channel has no versions of them that go together."""


def install_packages(packages: Sequence[str], prefix: Path, env: Mapping[str, str], seconds: int) -> None:
    """In a process of its own: the installer's threads would keep the readers from forking."""
    channel, output = env.get("BOUNDWATCH_CONDA_CHANNEL") or "conda-forge", bytearray()
    command = [*python_command(__name__), channel, str(prefix), *packages]
    status = run_tree(command, prefix.parent, env, seconds, output.extend)
    if status != 0:
        cause = " ".join(output.decode(errors="replace").split())[:400] or f"no answer in {seconds:,} s"
        raise (NoSuchPackages if status == _UNSOLVABLE else ToolError)(cause.rstrip("."))


async def _install(channel: str, prefix: Path, packages: Sequence[str]) -> int:
    import rattler
    from rattler.exceptions import SolverError

    # Beside the prefix, so that its files are links that outlive this folder, and not copies.
    prefix.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prefix) as downloads:
        try:
            records = await rattler.solve(
                [channel],
                packages,
                gateway=rattler.Gateway(cache_dir=Path(downloads, "index")),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(
                records, prefix, Path(downloads, "packages"), execute_link_scripts=False, show_progress=False
            )
        except Exception as error:  # its errors share no base class
            print(error, flush=True)
            return _UNSOLVABLE if isinstance(error, SolverError) else 1
    return 0


if __name__ == "__main__":
    status = asyncio.run(_install(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
    os._exit(status)  # the installer's threads can crash an interpreter that is shutting down
