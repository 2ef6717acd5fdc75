"""What a verdict costs once the cache is warm, and whether the cache ever changes one.

python -m benchmarks.incremental times REPOSITORY FILE.cu [--config FILE] [--one-build]
python -m benchmarks.incremental history REPOSITORY [--config FILE] [--commits 30] [--tip REF]
"""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import msgspec

from collectors.builds.cache import open_cache
from collectors.builds.compilers.interception import Compilers
from collectors.builds.environment import prepared
from collectors.builds.log import BuildLog
from collectors.builds.run import run_build
from collectors.builds.sources import sources_command
from collectors.builds.toolchain import find_tool
from collectors.check import CheckOptions, CheckResult, check
from collectors.checkouts.git import git, git_text
from collectors.checkouts.places import scratch_checkout
from collectors.checkouts.scratch import copy_working_tree
from collectors.config.model import Build
from collectors.detect.asking import Configurer
from collectors.launches.host_code.dumps import temporary_dumps
from collectors.output.json import as_json
from collectors.project import build_environment, find_config

_PROBE = "\n__global__ void boundwatch_benchmark(int* value) { *value = 1; }\n"
_PATH = click.Path(exists=True, path_type=Path, resolve_path=True)


@click.group()
def main() -> None:
    """Both work on a clone, and leave `run` and the GPU out."""


@main.command()
@click.argument("repository", type=_PATH)
@click.argument("source")
@click.option("--config", type=_PATH)
@click.option("--one-build", is_flag=True, help="Let the full build write the dumps, and fill the cache.")
def times(repository: Path, source: str, config: Path | None, one_build: bool) -> None:
    """Time a plain build and a check: from nothing, after a change to SOURCE, and after one to a README."""
    with _clone(repository) as checked, tempfile.TemporaryDirectory() as cache:
        os.environ["BOUNDWATCH_CACHE"] = cache
        build = find_config(checked, config).config.builds[0]
        options = CheckOptions(config=config, builds=[build.name], use_gpu=False)
        full, incremental = _builds(build, checked, source, one_build)
        first = _seconds(lambda: _whole(check(checked, options)))
        _commit(checked, source, _PROBE)
        one_file = _seconds(lambda: _whole(check(checked, options)))
        _commit(checked, "README.md", "\nOne more line.\n")
        readme = _seconds(lambda: _whole(check(checked, options)))
    for name, (wall, cpu) in {
        "full build": full,
        "plain incremental build": incremental,
        "first check": first,
        "check of one file's change": one_file,
        "check of a README's change": readme,
    }.items():
        click.echo(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU")
    for number, clock in enumerate(("wall clock", "CPU")):
        beyond, alone = (one_file[number] - incremental[number]) / full[number], readme[number] / full[number]
        click.echo(
            f"Of a full build, by {clock}: one file {beyond:+.1%} beyond the incremental; a README {alone:.1%}"
        )


@main.command()
@click.argument("repository", type=_PATH)
@click.option("--config", type=_PATH)
@click.option("--commits", default=30)
@click.option("--tip", default="HEAD")
def history(repository: Path, config: Path | None, commits: int, tip: str) -> None:
    """Check each commit with the cache and without, oldest first, and compare the whole JSON."""
    equal = cached_files = 0
    with _clone(repository) as clone:
        shas = git_text(repository, "rev-list", "--first-parent", "--reverse", f"-{commits}", tip).split()
        for sha in shas:
            git(clone, "checkout", "--quiet", "--detach", sha)
            results = []
            for mode in ("on", "off"):
                os.environ["BOUNDWATCH_CACHE_MODE"] = mode
                results.append(check(clone, CheckOptions(config=config, use_gpu=False)))
            cached, clean = results
            is_equal = _comparable(cached) == _comparable(clean)
            compiled, reused = (sum(build.files[number] for build in cached.builds) for number in (0, 1))
            kernels = sum(len(build.assessment.report.kernels) for build in clean.builds)
            equal, cached_files = equal + is_equal, cached_files + reused
            outcome = f"{clean.status}, {kernels} kernels, {compiled} compiled, {reused} cached"
            click.echo(f"{sha[:8]} {'equal' if is_equal else 'DIFFERENT'}: {outcome}")
    click.echo(f"{equal} of {len(shas)} are equal; {cached_files} compiles came from the cache.")


@contextlib.contextmanager
def _clone(repository: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        git(Path(scratch), "clone", "--quiet", "--shared", str(repository), repository.name)
        yield Path(scratch, repository.name)


def _commit(clone: Path, path: str, added: str) -> None:
    with (clone / path).open("a") as file:
        file.write(added)
    git(clone, "add", path)
    git(
        clone,
        "-c",
        "user.name=Benchmark",
        "-c",
        "user.email=benchmark@example.invalid",
        "commit",
        "-qm",
        path,
    )


def _builds(build: Build, clone: Path, source: str, fills_cache: bool) -> list[tuple[float, float]]:
    """The seconds of a full build, and of a plain one after a change, in the folder where a check would build."""
    with scratch_checkout(clone.name) as copy:
        copy_working_tree(clone, copy, is_checkout=True)
        with prepared(build, copy, build_environment(), BuildLog()) as env:
            full = _seconds(
                lambda: (
                    _build_into_cache(build, copy, env)
                    if fills_cache
                    else _build_plainly(build, copy, env, build.configure)
                )
            )
            _commit(copy, source, _PROBE)
            return [full, _seconds(lambda: _build_plainly(build, copy, env, None))]


def _build_into_cache(build: Build, clone: Path, env: dict[str, str]) -> None:
    folder, log = clone / build.folder, BuildLog()
    configurer = Configurer(build, folder, log) if build.configure else None
    with temporary_dumps() as dumps:
        intercepted = Compilers(dumps.folder).intercepted(env, build, open_cache(env))
        error = run_build(build, folder, intercepted, find_tool("nvcc", env), log, dumps.folder, configurer)
    if error:
        raise click.ClickException(error)


def _build_plainly(build: Build, clone: Path, env: dict[str, str], configure: str | None) -> None:
    """With no dumps and no cache, but for the same architectures."""
    folder = clone / build.folder
    with tempfile.TemporaryDirectory() as scratch:
        env = env | {"BOUNDWATCH_CACHE_MODE": "off"}
        env = Compilers(Path(scratch)).intercepted(env, build, open_cache(env))
        for command in filter(None, (configure, build.command or sources_command(build, folder))):
            subprocess.run(command, shell=True, cwd=folder, env=env, check=True, capture_output=True)


def _whole(result: CheckResult) -> None:
    if result.errors:
        raise click.ClickException(result.errors[0])


def _seconds(work: Callable[[], None]) -> tuple[float, float]:
    """By the wall clock, and of CPU."""
    wall, cpu = time.monotonic(), sum(os.times()[:4])
    work()
    return time.monotonic() - wall, sum(os.times()[:4]) - cpu


def _comparable(result: CheckResult) -> object:
    document = msgspec.json.decode(as_json(result))
    for build in document["builds"]:
        for key in ("seconds", "log", "compiled_files", "cached_files"):
            del build[key]
    return document


if __name__ == "__main__":
    main()
