"""`init --try`: configure each worked-out build in a scratch copy, and write down the options that worked."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from collectors.builds.cache import open_cache
from collectors.builds.compilers.interception import Compilers
from collectors.builds.environment import prepared
from collectors.builds.log import BuildLog
from collectors.builds.run import run_build
from collectors.builds.toolchain import find_tool
from collectors.checkouts.places import scratch_checkout
from collectors.checkouts.scratch import checkout_top, copy_working_tree
from collectors.config.parse import parse_config
from collectors.detect.asking import Configurer
from collectors.detect.draft import Draft, as_toml
from collectors.errors import ToolError
from collectors.processes import plain_temporary_folder


def try_out(
    drafts: list[Draft], folder: Path, env: Mapping[str, str], say: Callable[[str], object]
) -> list[str]:
    """Changes the drafts, and returns why each that could not be configured failed."""
    top, errors = checkout_top(folder), []
    for draft, build in zip(drafts, parse_config(as_toml(drafts)).builds, strict=True):
        if not draft.configure:
            continue
        say(f"Configuring {build.name}")
        with scratch_checkout((top or folder).name) as copy, plain_temporary_folder() as dumps:
            copy_working_tree(top or folder, copy, is_checkout=top is not None)
            root, log = copy / folder.relative_to(top or folder), BuildLog()
            configurer = Configurer(build, root, log)
            try:
                with prepared(build, root, env, log) as own:
                    own = Compilers(dumps).intercepted(own, build, open_cache(env))
                    nothing = replace(build, command="true")
                    error = run_build(nothing, root, own, find_tool("nvcc", own), log, dumps, configurer)
            except ToolError as fault:
                error = str(fault)
        errors += [f"{build.name}: {error}"] if error else []
        if words := configurer.added_words:
            draft.configure += f" {words}"
            draft.reasons.append(f"Configuring it showed that it needs {words}.")
    return errors
