"""The failures that a run keeps beside its verdict, from which alerts are worked out."""

import msgspec

from collectors.rules.judge import Verdict


class Failure(msgspec.Struct, array_like=True):
    """What a run keeps of each failing finding. Stored as an array, so a new field goes last."""

    rule: str
    device: str
    subject: str
    base_subject: str | None  # the same kernel's key on the base
    kernel: str
    message: str
    evidence: str
    place: str
    needs_trace: bool = False  # no other source gives its launch


def failures_of(verdict: Verdict, pairs: dict[str, str]) -> list[Failure]:
    failures = {
        (it.rule, it.device, it.subject): Failure(
            it.rule,
            it.device or "",
            it.subject,
            pairs.get(it.key) if it.key else it.subject,
            it.kernel or "",
            " ".join(filter(None, (it.message, it.launched_at if it.launch_sites else ""))),
            it.evidence,
            it.place,
            it.launch_source == "trace" and not it.is_confirmed,
        )
        for it in verdict.findings
        if it.severity == "fail" and not it.waived
    }
    return list(failures.values())
