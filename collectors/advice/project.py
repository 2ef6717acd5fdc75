"""A checkout's config, builds and base, taken exactly as `check` takes them."""

from collections.abc import Sequence
from pathlib import Path

from collectors import check
from collectors.checkouts.scratch import checkout_top
from collectors.checkouts.submodules import Tree
from collectors.config.model import Config
from collectors.errors import BoundwatchError
from collectors.rules.assess import Assessment

chosen_builds = check._chosen_builds
environment = check._environment


def config_of(folder: Path, file: Path | None) -> Config:
    return check._config_of(folder.resolve(), check.CheckOptions(config=file))[0]


def bases_of(folder: Path, names: Sequence[str], options: check.CheckOptions) -> dict[str, Assessment]:
    """By build. A base that does not build is left out, and so excuses nothing."""
    if not options.base:
        return {}
    folder, bases = folder.resolve(), {}
    (config, guess), top = check._config_of(folder, options), checkout_top(folder)
    sha = check._merge_base(top, options.base)
    tree = Tree(top or folder, str(top), sha)
    for build in chosen_builds(config, names):
        options.progress(f"Building {build.name} at the base, {sha[:12]}")
        try:
            own = check._base_config(tree, folder, None if guess else config, options)
            bases[build.name] = check._assess_base(tree, folder, own, build.name, options)
        except BoundwatchError as error:
            options.progress(f"The base gave nothing to compare with, so every finding counts. {error}")
    return bases
