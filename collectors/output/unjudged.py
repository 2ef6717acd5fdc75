"""The kernels that are not judged, by reason, for every format and for the site."""

from collections.abc import Iterable
from typing import NamedTuple

from collectors.config.model import Build
from collectors.grouping import group_by
from collectors.output.columns import short_name
from collectors.rules.assess import Assessment
from collectors.rules.kernel_on_device import is_at_risk
from collectors.rules.tally import counted
from collectors.rules.unjudged import Reason, reason_text, step_text


class Unjudged(NamedTuple):
    key: str
    device: str
    reason: Reason
    max_block: int

    @property
    def is_at_risk(self) -> bool:
        return is_at_risk(self.reason, self.max_block)


class ReasonGroup(NamedTuple):
    code: Reason
    reason: str
    step: str
    kernels: list[
        Unjudged
    ]  # each on the device where it takes the fewest threads; those that take fewest first

    def listing(self, most: int | None) -> str:
        names = [
            short_name(it.key, 80)
            + (f" (takes {it.max_block} threads on {it.device})" if it.is_at_risk else "")
            for it in self.kernels[:most]
        ]
        more = len(self.kernels) - len(names)
        return ", ".join(names) + (f" and {more:,} more" if more else "")


def by_reason(kernels: Iterable[Unjudged], build: Build) -> list[ReasonGroup]:
    """Those with kernels at risk come first."""
    ranked = sorted(kernels, key=lambda it: (not it.is_at_risk, it.max_block, it.key))
    return [
        ReasonGroup(
            reason,
            reason_text(reason),
            step_text(reason, build),
            [alike[0] for alike in group_by(own, lambda it: it.key).values()],
        )
        for reason, own in group_by(ranked, lambda it: it.reason).items()
    ]


def unjudged_of(assessment: Assessment) -> list[ReasonGroup]:
    kernels = (
        Unjudged(it.kernel.key, it.device.name, it.reason, it.max_block)
        for it in counted(assessment.standings.values(), assessment.config)
        if it.reason
    )
    return by_reason(kernels, assessment.config.build(assessment.report.build))
