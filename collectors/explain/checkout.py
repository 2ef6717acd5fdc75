"""Explain a kernel of the user's working tree, and of its base, in scratch copies."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from collectors.check import CheckOptions, _base_config, _merge_base
from collectors.checkouts.places import scratch_checkout
from collectors.checkouts.scratch import checkout_top, copy_working_tree
from collectors.checkouts.snapshot import check_out_snapshot, write_snapshot
from collectors.checkouts.submodules import Tree
from collectors.config.model import Build, Config
from collectors.config.parse import parse_config
from collectors.config.renames import earlier_names
from collectors.errors import BoundwatchError, GitError, ToolError
from collectors.explain.answer import Answer, explain_one
from collectors.explain.built import Built
from collectors.explain.explain import build_kernels
from collectors.explain.model import Wanted
from collectors.explain.selection import key_in_base, matching_keys, no_such_kernel, sole_key
from collectors.kernels import Kernel
from collectors.processes import plain_temporary_folder
from collectors.project import chosen_builds, find_config


def explain_checkout(folder: Path, word: str, arch: str | None, options: CheckOptions) -> Answer:
    """Use the first build that has the kernel."""
    folder = folder.resolve()
    config, text, guess = find_config(folder, options.config)
    top = checkout_top(folder)
    commit = _merge_base(top, options.base) if options.base else None
    with plain_temporary_folder() as scratch, contextlib.ExitStack() as copies:
        head, keys = _first_with(word, _builds(folder, top, config, copies, options), arch)
        key = sole_key(word, keys)
        if not top or not commit:
            return Answer(head.name, explain_one(head, Wanted(key, arch), options.progress))
        options.progress(f"Building {head.name} at the base, {commit[:12]}")
        tree = Tree(top, str(top), commit)
        try:
            earlier = parse_config(_base_config(tree, folder, None if guess else text, options))
            name = earlier_names(earlier.builds, config.builds).get(head.name, head.name)
            base = _build_base(tree, folder, earlier, chosen_builds(earlier, [name])[0], scratch, options)
            if not (old_key := key_in_base(key, base, head)):
                raise ToolError("It has no such kernel.")
            arch = arch or _grown_most(base, old_key, head, key)
            old = explain_one(
                base, Wanted(old_key, arch if base.copy_of(Wanted(old_key, arch)) else None), options.progress
            )
        except BoundwatchError as error:
            old, notes = None, [f"The base gave nothing to compare with. {error}"]
        else:
            notes = [] if old_key == key else [f"In the base it is {old_key}."]
        return Answer(head.name, explain_one(head, Wanted(key, arch), options.progress), old, commit, notes)


def _builds(
    folder: Path, top: Path | None, config: Config, copies: contextlib.ExitStack, options: CheckOptions
) -> Iterator[Built | BoundwatchError]:
    for build in chosen_builds(config, options.builds):
        options.progress(f"Building {build.name}")
        copy = copies.enter_context(scratch_checkout((top or folder).name))
        copy_working_tree(top or folder, copy, is_checkout=top is not None)
        try:
            yield build_kernels(copy / folder.relative_to(top or folder), copy, config, build, options.echo)
        except ToolError as error:
            yield error


def _first_with(
    word: str, builds: Iterator[Built | BoundwatchError], arch: str | None
) -> tuple[Built, list[str]]:
    seen: list[Kernel] = []
    errors, for_another_arch = [], []
    for built in builds:
        if isinstance(built, BoundwatchError):
            errors.append(built)
        elif not (keys := matching_keys(word, built.kernels)):
            seen += built.kernels
        elif fitting := [key for key in keys if built.copy_of(Wanted(key, arch))]:
            return built, fitting
        else:
            for_another_arch.append((built, keys))
    if for_another_arch and not errors:
        return for_another_arch[0]
    raise errors[0] if errors else no_such_kernel(word, seen)


def _build_base(
    tree: Tree, folder: Path, config: Config, build: Build, scratch: Path, options: CheckOptions
) -> Built:
    copy, inside = scratch / "base" / tree.folder.name, folder.relative_to(tree.folder)
    with tempfile.TemporaryFile() as snapshot:
        write_snapshot(tree, scratch / "mirrors", snapshot)
        snapshot.seek(0)
        check_out_snapshot(snapshot, copy)
    if not (copy / inside).is_dir():
        raise GitError(f"It has no folder {inside}.")
    return build_kernels(copy / inside, copy, config, build, options.echo)


def _grown_most(base: Built, old_key: str, head: Built, key: str) -> str | None:
    """Return the architecture on which its spills, and then its registers, have grown most."""
    growth = {}
    for arch in dict.fromkeys(kernel.arch for kernel in head.kernels if kernel.key == key):
        if (old := base.copy_of(Wanted(old_key, arch))) and (new := head.copy_of(Wanted(key, arch))):
            growth[arch] = (
                max((new.spill_bytes or 0) - (old.spill_bytes or 0), 0),
                new.registers - old.registers,
            )
    return max(growth, key=growth.__getitem__, default=None)
