"""From a checkout to the explanations of some of its kernels."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from collectors.builds.environment import prepared
from collectors.builds.log import BuildLog
from collectors.collect import collect
from collectors.config.model import Build, Config
from collectors.errors import ToolError
from collectors.explain.built import Built
from collectors.explain.model import Explained, Wanted
from collectors.project import build_environment, chosen_builds


def explain(
    folder: Path,
    config: Config,
    build: str,
    wanted: Sequence[Wanted],
    *,
    top: Path | None = None,
    progress: Callable[[str], object] = lambda line: None,
    echo: Callable[[bytes], object] | None = None,
) -> Explained:
    """Build once in `folder`, which lies in the checkout `top`, and explain each wanted kernel.

    The build writes into `folder`, as `collect` does, so give it a scratch copy. Nothing is launched.
    A build that fails raises a BoundwatchError.
    """
    progress(f"Building {build}")
    built = build_kernels(folder, top or folder, config, chosen_builds(config, [build])[0], echo)
    return built.explain(wanted, progress)


def build_kernels(
    folder: Path, top: Path, config: Config, build: Build, echo: Callable[[bytes], object] | None
) -> Built:
    """Build exactly as a measurement does, but run nothing."""
    if build.run and not (build.command or build.sources or build.artifacts):
        raise ToolError(
            f'The build "{build.name}" compiles its kernels only as it runs, so it leaves no binary.'
        )
    env = build_environment()
    report = collect(folder, config, replace(build, run=None), env, BuildLog(echo), top=top, use_gpu=False)
    if report.error:
        raise ToolError(report.error)
    # The cache keeps a toolkit for some minutes after its last use.
    with prepared(build, folder.resolve(), env, BuildLog(echo)) as own:
        return Built(build.name, report.kernels, report.modules, folder.resolve(), top, own)
