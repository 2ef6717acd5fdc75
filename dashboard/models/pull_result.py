"""What a pull request changes, as its status, its comment and its page tell it."""

import msgspec

from collectors.rules.coverage import total_of
from collectors.rules.findings import Finding
from collectors.rules.judge import Verdict
from collectors.rules.kernel_on_device import KernelOnDevice
from collectors.rules.tally import Tally


class Shift(msgspec.Struct):
    """The figures behind one finding."""

    before: KernelOnDevice | None = None
    after: KernelOnDevice | None = None


class BuildResult(msgspec.Struct, kw_only=True):
    run_id: int
    base_run_id: int | None  # None: there is nothing to compare with, so every finding counts
    verdict: Verdict
    shifts: list[Shift] = []  # one for each finding that counts, up to a limit
    note: str = ""

    @property
    def counted(self) -> list[Finding]:
        return [it for it in self.verdict.findings if not it.inherited and not it.waived]


class PullResult(msgspec.Struct, kw_only=True):
    builds: list[BuildResult] = []
    errors: list[str] = []
    config_findings: list[Finding] = []
    loosenings: list[str] = []
    ignored_loosenings: list[str] = []  # a fork's

    @property
    def tally(self) -> Tally | None:
        return total_of(build.verdict.coverage for build in self.builds)

    @property
    def counted(self) -> list[Finding]:
        return [finding for build in self.builds for finding in build.counted] + self.config_findings
