"""Find a second argument that was written for CUDA, and that HIP reads as waves per SIMD."""

from collections.abc import Iterator

import msgspec

from collectors.advice.state import State
from collectors.advice.subjects import carriers_of
from collectors.portable.waves import AmdTarget
from collectors.rules.standing import Standing
from collectors.source.attributes import BOUND
from collectors.source.checkout import Sources
from collectors.source.constants import value_in
from collectors.source.declarations import Declaration


class CopiedValue(msgspec.Struct, frozen=True):
    kernel: str
    source: str
    line: int
    device: str
    written: int
    translated: int
    message: str

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: {self.kernel} on {self.device}: {self.message}"


def copied_values(state: State, sources: Sources) -> list[CopiedValue]:
    """Only where the translation is another number."""
    standings = [it for own in state.standings.values() for it in own]
    for_cuda = {(it.kernel.source, it.kernel.name) for it in standings if not it.device.is_amd}
    found = (
        it
        for standing in standings
        if standing.device.is_amd
        for it in _copied(standing, (standing.kernel.source, standing.kernel.name) in for_cuda, sources)
    )
    return list(dict.fromkeys(found))


def _copied(standing: Standing, is_built_for_cuda: bool, sources: Sources) -> Iterator[CopiedValue]:
    kernel, threads = standing.kernel, standing.kernel.launch_bound
    definition = sources.definition(kernel.name, kernel.source, kernel.line)
    if not definition or not threads or not (written := _second_argument(definition, kernel.name, sources)):
        return
    target = AmdTarget.of(standing.device, kernel.wavefront, kernel.cu_mode)
    translated = min(target.waves(threads, written), target.max_waves)
    twins = (it for it in sources.definitions(kernel.name) if it.path.endswith((".cu", ".cuh")))
    twin = next((it for it in twins if _second_argument(it, kernel.name, sources) == written), None)
    if is_built_for_cuda:
        sign = "The same line is built for CUDA"
    elif twin and twin != definition:
        sign = f"{twin.path} has the same {written} for CUDA"
    elif twin:
        sign = "It is in a CUDA source file"
    elif not target.waves(threads, 1) <= written <= target.max_waves:
        sign = f"As waves, {written} cannot apply to a workgroup of {threads} here, so it looks like CUDA's"
    else:
        return
    # One block is resident whatever is asked, so a 1 means the same to both.
    if written not in (translated, 1):
        message = (
            f"{sign}, where the second argument counts blocks per SM. HIP reads it as waves per SIMD: "
            f"{written} blocks of {threads} would be __launch_bounds__({threads}, {translated})."
        )
        line = sources[definition.path].line_of(definition.name_start)
        yield CopiedValue(
            kernel.name, definition.path, line, standing.device.name, written, translated, message
        )


def _second_argument(definition: Declaration, name: str, sources: Sources) -> int | None:
    """None where `#if` has a say in it, since that is how a port gives each vendor its own."""
    carrier = carriers_of(definition, sources)[0]
    if len(carrier.attributes) != 1 or carrier.is_conditional:
        return None
    written = carrier.attributes[0]
    if written.name != BOUND or len(written.arguments) < 2:
        return None
    return value_in(carrier, name, written.arguments[1], sources)
