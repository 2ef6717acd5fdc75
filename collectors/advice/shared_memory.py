"""Advice on a block that asks for too much shared memory: the opt-in call, or the size that fits."""

from msgspec.structs import replace

from collectors.advice.bench import Bench
from collectors.advice.cases import Case, Help
from collectors.advice.model import Option
from collectors.advice.opt_in import call_edits, config_edits, opt_in_call
from collectors.advice.options import figures_with
from collectors.advice.proof import Fix
from collectors.advice.rebuilder import Change
from collectors.advice.subjects import Target
from collectors.facts.launch import Launch
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES
from collectors.rules.known_launches import declared_launches
from collectors.rules.launch.shared_memory import shared_memory
from collectors.source.edits import NoEdit

_EXPLANATION = (
    f"Static and dynamic shared memory count together: on NVIDIA a block gets {DEFAULT_SHARED_BYTES:,} bytes "
    "unless the program opts in to more, and on no device more than that device's limit."
)


def shared_memory_case(target: Target, bench: Bench) -> Case:
    size = max((it.launch.dynamic_bytes for standing in target.standings for it in standing.known), default=0)
    most = min(it.device.limits.shared_per_block - it.kernel.shared_bytes for it in target.standings)
    plain = min(DEFAULT_SHARED_BYTES - it.kernel.shared_bytes for it in target.standings)
    is_amd = all(it.device.is_amd for it in target.standings)
    options = [] if is_amd else [_option(target, bench, size, opts_in=True)]
    if 0 < most < size:
        options.append(_option(target, bench, most, opts_in=not is_amd and most > plain))
    if not is_amd and 0 < plain < min(size, most):
        options.append(_option(target, bench, plain, opts_in=False))
    best = next((it for it in options if not it.fault), None)
    case = Case([Help(target, options, best, _EXPLANATION)], None, None)
    if not best or best.kind != "opt-in":
        return case._replace(why_no_fix="Only a change to how the kernel uses shared memory can make it fit.")
    try:
        return case._replace(fix=Fix(_opt_in(target, bench), target.findings))
    except NoEdit as error:
        return case._replace(why_no_fix=str(error))


def _option(target: Target, bench: Bench, size: int, opts_in: bool) -> Option:
    def changed(launch: Launch) -> Launch:
        return replace(
            launch, dynamic_shared=min(launch.dynamic_bytes, size), opt_in=opts_in, opt_in_bytes=None
        )

    places = bench.reference.standings_of(target.ids)
    figures = [figures_with(build, on, [changed(it.launch) for it in on.known]) for build, on in places]
    faults = (
        f"On {on.device.name}: {violation.message}"
        for _, on in places
        for it in on.known
        if (violation := shared_memory(on.kernel, changed(it.launch), on.device))
    )
    if all(it.launch.dynamic_bytes <= size for _, on in places for it in on.known):
        option = Option("opt-in", opt_in_call(target.name, size), fault=next(faults, None))
    else:
        text = f"at most {size:,} bytes of dynamic {places[0][1].device.words.shared}"
        option = Option(
            "shared-size", f"{text}, with the opt-in" if opts_in else text, fault=next(faults, None)
        )
    lowest = min(figures, key=lambda it: it.occupancy)
    return replace(
        option, figures=tuple(figures), cost=f"{lowest.occupancy:.0%} occupancy on {lowest.device}"
    )


def _opt_in(target: Target, bench: Bench) -> Change:
    config, places = bench.workshop.config, bench.reference.standings_of(target.ids)
    refused = [it for _, on in places for it in on.known if shared_memory(on.kernel, it.launch, on.device)]
    refused.sort(key=lambda it: it.launch.dynamic_bytes)
    sites = {it.places[0]: it.launch.dynamic_bytes for it in refused if it.places}
    if not sites:
        raise NoEdit("The place of its launch is not known.")
    entries = list(
        dict.fromkeys(
            it
            for build, on in places
            for it in declared_launches(config, build, on.kernel, on.device)
            if shared_memory(on.kernel, it.launch, on.device)
        )
    )
    edits = [
        it for place, size in sites.items() for it in call_edits(place, target.name, size, bench.sources)
    ]
    edits += config_edits(entries, config, str(bench.workshop.inside), bench.sources)
    return Change(frozenset(edits), opted_in=frozenset(it.scope.label for it in entries))
