"""Which kernel is meant, and which bounds are worth timing for it."""

from collections.abc import Collection, Sequence

from collectors.advice.attribute import NO_BOUND, Attribute, bound, cap
from collectors.advice.candidates import first_argument, levels
from collectors.advice.subjects import Subject, Target
from collectors.config.globs import name_matches
from collectors.errors import ConfigError, suggestion
from collectors.kernels import Kernel
from collectors.rules.standing import Standing
from collectors.source.attributes import CAP
from collectors.source.templates import split_name

_MAX_LEVELS = 8
_MAX_NAMED = 8


def matching_keys(wanted: str, kernels: Sequence[Kernel]) -> list[str]:
    """A key; or else a glob on names; or else a name without its namespace and template arguments."""

    def is_short_for(name: str) -> bool:
        scope, base, _ = split_name(name)
        return any(name_matches(wanted, it) for it in (base, "::".join((*scope, base))))

    found = (
        [it.key for it in kernels if it.key == wanted]
        or [it.key for it in kernels if name_matches(wanted, it.name)]
        or [it.key for it in kernels if is_short_for(it.name)]
    )
    if not found:
        names = {it.name for it in kernels if len(it.name) < 300}
        raise ConfigError(f'The build has no kernel "{wanted}".{suggestion(wanted, names, cutoff=0.3)}')
    return list(dict.fromkeys(found))


def sole_key(wanted: str, keys: Sequence[str], launched: Collection[str], run: str) -> str:
    found = [it for it in keys if it in launched]
    if not found:
        raise ConfigError(f'`{run}` launches no kernel that "{wanted}" matches, so there is nothing to time.')
    if len(found) > 1:
        more = ", and more" if len(found) > _MAX_NAMED else ""
        names = "; ".join(found[:_MAX_NAMED])
        raise ConfigError(
            f'"{wanted}" matches {len(found)} kernels that are launched. Name one: {names}{more}.'
        )
    return found[0]


def attributes_to_time(subject: Subject, target: Target, standing: Standing, threads: int) -> list[Attribute]:
    """One for each register limit that changes how many blocks are resident on the GPU that times them."""
    steps = levels(standing, threads, target.standings)
    # The gains lie near what the compiler takes by itself: far below that, all spill.
    nearest = sorted(steps[1:], key=lambda it: abs(it.registers - standing.kernel.registers))
    steps = sorted([*steps[:1], *nearest[: _MAX_LEVELS - 1]])
    written = subject.written
    if written and written.name == CAP and len(subject.members) > 1:
        return [cap(it.registers) for it in steps]
    first = first_argument(target, written, threads)
    return [*(bound(first, it.resident) for it in steps), bound(first), *([NO_BOUND] if written else [])]
