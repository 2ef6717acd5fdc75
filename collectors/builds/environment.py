"""The environment that a build runs in: its toolkit, its packages and its own variables."""

import contextlib
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from collectors.builds.cache import open_cache
from collectors.builds.chosen_toolkit import with_toolkit
from collectors.builds.log import BuildLog
from collectors.builds.setup import with_setup
from collectors.builds.toolkit import with_compilers
from collectors.config.model import Build

_REFERENCE = re.compile(r"\$\$|\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}", re.ASCII)


@contextlib.contextmanager
def prepared(build: Build, root: Path, env: Mapping[str, str], log: BuildLog) -> Iterator[dict[str, str]]:
    """Fetches what the cache lacks, and raises a ToolError if it cannot. `root` is the config's folder."""
    cache, folder = open_cache(env), root / build.folder
    with (
        with_toolkit(build, folder, env, cache, log) as with_cuda,
        with_setup(build, folder, with_cuda, cache, log) as with_packages,
    ):
        yield _with_rocm(build, with_compilers(expanded(build.env, with_packages, folder)))


def _with_rocm(build: Build, env: dict[str, str]) -> dict[str, str]:
    """Projects assume /opt/rocm unless they are told, and Debian's is in /usr."""
    is_amd = any(arch.startswith("gfx") for arch in build.architectures)
    if not is_amd or not (hipcc := shutil.which("hipcc", path=env["PATH"])):
        return env
    return dict.fromkeys(("ROCM_PATH", "HIP_PATH"), str(Path(hipcc).resolve().parents[1])) | env


def expanded(variables: Iterable[tuple[str, str]], env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Each may use those before it. A name that is not set stays as it is written, as a linker's $ORIGIN must."""
    result = dict(env)
    for name, value in variables:
        known = {name: "", **result, "PWD": str(folder)}

        def replacement(match: re.Match[str], known: dict[str, str] = known) -> str:
            found = known.get(match[1] or match[2] or "")
            return found or match[3] if match[3] is not None else match[0] if found is None else found

        # In a list of folders, an empty entry would mean the current one.
        text = _REFERENCE.sub(replacement, value)
        result[name] = text.strip(":") if name.endswith("PATH") and text != value else text
    return result
