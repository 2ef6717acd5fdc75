"""The builds of one [[build]] that lists several toolkits, side by side."""

from collections.abc import Iterator

import msgspec

from collectors.check import CheckedBuild, CheckResult
from collectors.grouping import group_by
from collectors.rules.figure_changes import figure_changes
from collectors.rules.judge import counterparts
from collectors.wording import plural, with_commas


class Difference(msgspec.Struct):
    kernel: str
    device: str
    figure: str
    before: int | str
    after: int | str
    is_worse: bool | None

    @property
    def cells(self) -> list[str]:
        judgement = {True: "worse", False: "better", None: ""}[self.is_worse]
        return [
            self.kernel,
            self.device,
            self.figure,
            with_commas(self.before),
            with_commas(self.after),
            judgement,
        ]


class Comparison(msgspec.Struct):
    before: str  # the builds' names
    after: str
    kernels: int  # that both have
    differences: list[Difference]  # the worse ones first

    @property
    def header(self) -> list[str]:
        return ["Kernel", "Device", "Figure", self.before, self.after, ""]

    def __str__(self) -> str:
        changed, worse = (
            {it.kernel for it in self.differences if it.is_worse or every} for every in (True, False)
        )
        counts = f"{len(changed):,} of {plural(self.kernels, 'kernel')} changed, {len(worse):,} for the worse"
        return f"From {self.before} to {self.after}: {counts}."


def comparisons(result: CheckResult) -> Iterator[Comparison]:
    """Each toolkit with the one that is listed before it."""
    built = (build for build in result.builds if build.assessment.report.kernels)
    for family, own in group_by(
        built, lambda it: it.assessment.config.build(it.verdict.build).family
    ).items():
        yield from map(_compare, own, own[1:]) if family else ()


def _compare(first: CheckedBuild, second: CheckedBuild) -> Comparison:
    pairs = counterparts(second.assessment, first.assessment)
    differences = [
        Difference(key, device, *change)
        for (key, device), after in second.assessment.standings.items()
        if (before := first.assessment.standings.get((pairs.get(key, ""), device)))
        for change in figure_changes(before.on_device, after.on_device)
    ]
    differences.sort(key=lambda it: (not it.is_worse, it.figure != "launch"))
    return Comparison(first.verdict.build, second.verdict.build, len(pairs), differences)
