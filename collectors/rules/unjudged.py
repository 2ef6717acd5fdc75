"""Why a kernel is not judged on a device, and the one step that would change that."""

from typing import Literal, NamedTuple

from collectors.config.model import Build

Judgement = Literal["judged", "partly judged", "never launched", "unknown"]
Reason = Literal[
    "no-launch", "unlaunched", "unreached", "unread", "other-copy",
    "block", "shared", "opt-in", "grid", "doubt", "base", "other-gpu",
    "stack", "figures", "unlinked", "assumed",
]  # fmt: skip

NEVER_LAUNCHED: tuple[Reason, ...] = ("unlaunched", "unreached")


class _Words(NamedTuple):
    reason: str
    step: str = ""  # none: run the program, or declare the launch


_WORDS: dict[Reason, _Words] = {
    "no-launch": _Words("No launch of it was found."),
    "unlaunched": _Words(
        "No host code of the build launches it.",
        "If other code does, declare its launch in a [[launch]] table.",
    ),
    "unreached": _Words(
        "The host code launches it only on other devices.",
        "If it can be launched here, declare that in a [[launch]] table.",
    ),
    "unread": _Words(
        "The host code of its file was not read.",
        "Have the build compile that file anew, without clearing the compiler's environment.",
    ),
    "other-copy": _Words("Another file has a copy of it, whose launch is not known."),
    "block": _Words("Its block is chosen at run time."),
    "shared": _Words("Its dynamic shared memory is chosen at run time."),
    "opt-in": _Words("It needs an opt-in to its shared memory, and that was not found or ruled out."),
    "grid": _Words("Its cooperative grid is chosen at run time."),
    "doubt": _Words("One of its launches would be refused, but the device may never get that one."),
    "base": _Words(
        "Its launch is known only from the base.", "Run or simulate this commit's program, as the base's was."
    ),
    "other-gpu": _Words("Its launch was seen only on another GPU, and the program may choose another here."),
    "stack": _Words(
        "Its stack has no bound, since it recurses or calls through a pointer.", "Check it on that GPU."
    ),
    "figures": _Words("Its figures are those of a copy that was compiled for another GPU."),
    "unlinked": _Words(
        "It is not device-linked, and the link can raise its figures.",
        "Build a program or library that uses it.",
    ),
    "assumed": _Words(
        "A limit that it depends on is not known for this device.", "List a product, or check it on that GPU."
    ),
}


def judgement_of(reason: Reason | None, has_block: bool) -> Judgement:
    if reason is None:
        return "judged"
    return "never launched" if reason in NEVER_LAUNCHED else "partly judged" if has_block else "unknown"


def reason_text(reason: Reason) -> str:
    return _WORDS[reason].reason


def step_text(reason: Reason, build: Build) -> str:
    if step := _WORDS[reason].step:
        return step
    if not build.run:
        return "Give the build a `run` that launches it, with `simulate = true`."
    if not build.simulate:
        return "Set `simulate = true`, so that the build's `run` shows it."
    return "Have the build's `run` launch it, or declare its launch in a [[launch]] table."
