"""What is sent, as JSON compressed with zstd, and what comes back."""

from typing import Annotated

import msgspec

from collectors.report import Report


class BuildReport(msgspec.Struct):
    report: Report
    log: str = ""


class CommitReports(msgspec.Struct):
    sha: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$", max_length=64)]
    config: Annotated[str, msgspec.Meta(max_length=1 << 20)]
    builds: Annotated[list[BuildReport], msgspec.Meta(min_length=1, max_length=256)]


class CiUpload(msgspec.Struct):
    head: CommitReports
    base: CommitReports | None = None


class Receipt(msgspec.Struct):
    url: str
    status: str
    stored: int  # how many of its reports were new
