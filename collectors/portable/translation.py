"""The same bounds in CUDA, in HIP for each target, and in SYCL."""

from collections.abc import Sequence

import msgspec

from collectors.errors import ConfigError
from collectors.portable.spelling import SYCL_CLUSTER, SYCL_GROUPS, SYCL_SIZE, Bounds, Language
from collectors.portable.waves import AmdTarget
from collectors.wording import plural


class Form(msgspec.Struct, frozen=True):
    language: Language
    device: str | None  # only HIP's depends on one
    text: str
    arguments: tuple[int, ...]  # as in __launch_bounds__
    notes: tuple[str, ...] = ()  # what differs, or has no counterpart


def translate(bounds: Bounds, targets: Sequence[AmdTarget]) -> list[Form]:
    """HIP's bounds are read as those of the first target."""
    blocks, notes = bounds.second, []
    if bounds.language == "hip" and bounds.second:
        own = targets[0]
        if bounds.second > own.max_waves:
            raise ConfigError(f"A SIMD of {own.name} holds {own.max_waves} waves, not {bounds.second}.")
        blocks = own.blocks(bounds.threads, bounds.second)
        if own.waves(bounds.threads, blocks) != bounds.second:
            notes.append(
                f"{plural(bounds.second, 'wave')} per SIMD on {own.name} is no whole number of these blocks, "
                f"so it is rounded to {blocks}."
            )
    if bounds.language == "sycl" and bounds.shape[1:] != (1, 1):
        notes.append("SYCL bounds each dimension, and CUDA and HIP only their product.")
    hip = [_hip(bounds, blocks, it) for it in targets]
    if bounds.language == "hip" and bounds.second:
        hip[0] = _launch_bounds("hip", targets[0].name, (bounds.threads, bounds.second), [])
    return [_launch_bounds("cuda", None, _arguments(bounds, blocks), notes), *hip, _sycl(bounds, blocks)]


def _arguments(bounds: Bounds, blocks: int | None) -> tuple[int, ...]:
    if bounds.cluster:
        return bounds.threads, blocks or 1, bounds.cluster
    return (bounds.threads, blocks) if blocks else (bounds.threads,)


def _launch_bounds(
    language: Language, device: str | None, arguments: tuple[int, ...], notes: list[str]
) -> Form:
    return Form(
        language, device, f"__launch_bounds__({', '.join(map(str, arguments))})", arguments, tuple(notes)
    )


def _hip(bounds: Bounds, blocks: int | None, target: AmdTarget) -> Form:
    notes = ["HIP has no clusters, so the third argument has no counterpart."] if bounds.cluster else []
    if not blocks:
        return _launch_bounds("hip", target.name, (bounds.threads,), notes)
    waves = target.waves(bounds.threads, blocks)
    if waves > target.max_waves:
        notes.append(
            f"{blocks} such blocks need {waves} waves per SIMD, and {target.name} holds {target.max_waves}."
        )
    elif waves != blocks:
        notes.append(
            f"On {target.name}, CUDA's {blocks} copied unchanged would ask for "
            f"{'too many' if blocks > waves else 'too few'} waves per SIMD."
        )
    return _launch_bounds("hip", target.name, (bounds.threads, min(waves, target.max_waves)), notes)


def _sycl(bounds: Bounds, blocks: int | None) -> Form:
    arguments = _arguments(bounds, blocks)
    values = [", ".join(map(str, reversed(bounds.shape))), *arguments[1:]]
    names = (SYCL_SIZE, SYCL_GROUPS, SYCL_CLUSTER)
    attributes = ", ".join(f"intel::{name}({value})" for name, value in zip(names, values, strict=False))
    notes = []
    if bounds.language != "sycl" and bounds.shape[1:] == (1, 1):
        notes.append(
            f"{SYCL_SIZE} bounds each dimension, x last. For a 2D or 3D block give its shape, as in 16x16."
        )
    if len(arguments) > 1:
        notes.append(
            f"DPC++ defines {SYCL_GROUPS} by PTX's .minnctapersm, and names no counterpart for AMD or Intel."
        )
    if bounds.cluster:
        notes.append(
            f"{SYCL_CLUSTER} counts work-groups per cluster, whatever its name says, and needs sm_90."
        )
    return Form("sycl", None, f"[[{attributes}]]", arguments, tuple(notes))
