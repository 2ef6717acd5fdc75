"""A job's work, inside the sandbox: the collectors, on the checkout in the current folder."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec

from collectors.builds.environment import prepared
from collectors.builds.log import BuildLog
from collectors.collect import collect
from collectors.config.model import Build, Config
from collectors.config.parse import read_config
from collectors.errors import BoundwatchError, ToolError
from collectors.report import Report
from workers.order import CONFIG, SOURCE, Work, WorkDone


def do_work(work: Work) -> WorkDone:
    source, config = Path(SOURCE).absolute(), read_config(Path(CONFIG))
    with open(1, "wb", closefd=False) as output:

        def echo(chunk: bytes) -> None:
            output.write(chunk)
            output.flush()

        if work.only_prepares:
            return WorkDone(_prepare(source, config.build(work.build), BuildLog(echo)))
        if work.task == "measure":
            return WorkDone(collect(source, config, config.build(work.build), os.environ, BuildLog(echo)))
        try:
            result = _follow_up(work, source, config, echo)
        except BoundwatchError as error:
            return WorkDone(Report(build=work.build, error=str(error)))
        return WorkDone(Report(build=work.build), msgspec.Raw(msgspec.json.encode(result)))


def _prepare(source: Path, build: Build, log: BuildLog) -> Report:
    try:
        with prepared(build, source, os.environ, log):
            return Report(build=build.name)
    except ToolError as error:
        return Report(build=build.name, error=str(error))


def _follow_up(work: Work, source: Path, config: Config, echo: Callable[[bytes], None]) -> object:
    from collectors.advice.advise import advise
    from collectors.explain.explain import explain
    from collectors.tuning.tune import tune

    def progress(line: str) -> None:
        echo(f"{line}…\n".encode(errors="replace"))

    if work.task == "explain":
        return explain(source, config, work.build, work.wanted, progress=progress, echo=echo)
    if work.task == "advise":
        # Each trial is built where the commit was measured, so that the cache serves it.
        original = source.rename(Path(tempfile.mkdtemp(), source.name))
        return advise(original, config, work.build, progress=progress, echo=echo, trial=source)
    return tune(source, config, work.build, work.kernel, progress=progress, echo=echo)
