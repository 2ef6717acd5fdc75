"""Rebuild a checkout with a change, in scratch copies."""

import contextlib
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from collectors.builds.log import BuildLog
from collectors.checkouts.places import scratch_checkout
from collectors.checkouts.scratch import checkout_top, copy_working_tree
from collectors.collect import collect
from collectors.config.model import Build, Config
from collectors.errors import ConfigError
from collectors.processes import plain_temporary_folder
from collectors.project import build_environment
from collectors.report import Report
from collectors.source.checkout import Sources
from collectors.source.edits import Edit, as_diff, edited_files

Progress = Callable[[str], object]
Echo = Callable[[bytes], object]


class Change(NamedTuple):
    edits: frozenset[Edit] = frozenset()
    flags: frozenset[tuple[str, str]] = frozenset()  # a compiler's variable, and what to add to it
    opted_in: frozenset[str] = frozenset()  # labels of the config's launches that now opt in

    @classmethod
    def joined(cls, changes: Iterable["Change"]) -> "Change":
        whole = cls()
        for it in changes:
            whole = cls(whole.edits | it.edits, whole.flags | it.flags, whole.opted_in | it.opted_in)
        return whole

    def applied_to(self, config: Config) -> Config:
        launches = (
            replace(it, launch=replace(it.launch, opt_in=True)) if it.scope.label in self.opted_in else it
            for it in config.launches
        )
        return replace(config, launches=tuple(launches))


def register_flag(registers: int) -> tuple[str, str]:
    return "NVCC_APPEND_FLAGS", f"-maxrregcount={registers}"


class Copy(NamedTuple):
    top: Path
    root: Path  # where the build runs


class Rebuilder:
    def __init__(
        self,
        folder: Path,
        scratch: Path,
        config: Config,
        progress: Progress,
        echo: Echo | None,
        trial: Path | None = None,
    ) -> None:
        """`trial` is where most copies go: the path at which the cache knows this checkout."""
        self._trial = trial
        self.config, self.progress, self.echo = config, progress, echo
        self.env = build_environment()
        top = checkout_top(folder)
        self._is_checkout, top = top is not None, top or folder
        self.inside = folder.relative_to(top)
        # Every copy is made from this one, so the checkout may change while we work.
        self._scratch, self._original = scratch, scratch / "original" / (top.name or "checkout")
        copy_working_tree(top, self._original, self._is_checkout)
        self.sources = Sources(self._original, self.inside)

    def copy(self, change: Change, place: str = "trial") -> Copy:
        """Always a fresh one: a build that misses a header's change would give the old figures."""
        contents = edited_files(change.edits, self.sources)
        top = self._trial if self._trial and place == "trial" else self._scratch / place / self._original.name
        shutil.rmtree(top, ignore_errors=True)
        shutil.copytree(self._original, top, symlinks=True)
        for path, content in contents.items():
            (top / path).chmod((top / path).stat().st_mode | 0o200)
            (top / path).write_bytes(content)
        return Copy(top, top / self.inside)

    def build(self, copy: Copy, build: Build, change: Change, use_gpu: bool) -> Report:
        added = tuple((name, f"${name} {flag}") for name, flag in sorted(change.flags))
        build, config = replace(build, env=build.env + added), change.applied_to(self.config)
        config = replace(config, builds=tuple(build if it.name == build.name else it for it in config.builds))
        return collect(copy.root, config, build, self.env, BuildLog(self.echo), top=copy.top, use_gpu=use_gpu)

    def diff(self, change: Change) -> bytes:
        return as_diff(change.edits, self.sources, self._is_checkout)


@contextlib.contextmanager
def open_workshop(
    folder: Path, config: Config, progress: Progress, echo: Echo | None, trial: Path | None = None
) -> Iterator[Rebuilder]:
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder.")
    folder = folder.resolve()
    with (
        plain_temporary_folder() as scratch,
        scratch_checkout((checkout_top(folder) or folder).name) as usual,
    ):
        yield Rebuilder(folder, scratch, config, progress, echo, trial or usual)


def as_text(diff: bytes) -> tuple[str | None, str | None]:
    """The patch for a JSON result, or else why there is none."""
    try:
        return diff.decode(), None
    except UnicodeDecodeError:
        return None, "The source is not UTF-8, so only `boundwatch advise --patch` can print a change to it."
