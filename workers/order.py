"""What a worker and the process in its sandbox leave for each other in the job's folder."""

import functools
import importlib.metadata
from typing import Literal

import msgspec

from collectors.explain.model import Wanted
from collectors.report import Gpu, Report, Tool
from workers.protocol import Task

SOURCE, CONFIG, ORDER, STARTED, ANSWER = "source", "config.toml", "order.json", "started", "report.json"


class Work(msgspec.Struct, tag=True):
    task: Task
    build: str
    kernel: str = ""
    only_prepares: bool = False  # fetch its toolkit and run its `setup`, which have the network
    wanted: list[Wanted] = []


class WorkDone(msgspec.Struct):
    report: Report
    result: msgspec.Raw = msgspec.Raw(b"null")


class Checkup(msgspec.Struct, tag=True):
    """Asks what a build would find in the sandbox."""

    vendor: Literal["nvidia", "amd"] | None
    with_tools: bool


class CheckupDone(msgspec.Struct):
    version: str
    gpu: Gpu | None
    tools: list[Tool]
    network_namespace: int
    has_routes: bool


class Order(msgspec.Struct):
    what: Work | Checkup
    env: dict[str, str]
    max_file_bytes: int
    max_processes: int | None


@functools.cache
def own_version() -> str:
    try:
        return importlib.metadata.version("boundwatch")
    except importlib.metadata.PackageNotFoundError:  # run from a checkout that was never installed
        return "unknown"
