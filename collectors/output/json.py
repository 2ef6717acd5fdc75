"""A check's result as JSON."""

import msgspec

from collectors.check import CheckedBuild, CheckResult
from collectors.config.model import Build
from collectors.facts.observed import Simulation
from collectors.output.scan import JSON_FORMAT
from collectors.output.toolkits import comparisons
from collectors.rules.known_launches import KnownLaunch
from collectors.rules.standing import Standing
from collectors.rules.templates import by_template
from collectors.rules.unjudged import reason_text, step_text


def as_json(result: CheckResult) -> bytes:
    document = {
        "format": JSON_FORMAT,
        "status": result.status,
        "base": result.base,
        "coverage": result.tally,
        "errors": result.errors,
        "findings": result.counted,
        "by_template": by_template(result.counted),
        "inherited": [finding for finding in result.findings if finding.inherited and not finding.waived],
        "waived": [finding for finding in result.findings if finding.waived],
        "builds": [_build(build) for build in result.builds],
        "comparisons": list(comparisons(result)),
        "kernels": [
            {**msgspec.to_builtins(kernel), "build": build.verdict.build}
            for build in result.builds
            for kernel in build.assessment.report.kernels
        ],
    }
    return msgspec.json.encode(document) + b"\n"


def _build(build: CheckedBuild) -> dict[str, object]:
    report, verdict = build.assessment.report, build.verdict
    settings = build.assessment.config.build(report.build)
    return {
        "name": verdict.build,
        "status": verdict.status(count_inherited=False),
        "partial": report.is_partial,
        "compiled_files": build.files[0],
        "cached_files": build.files[1],
        "errors": verdict.errors,
        "notes": verdict.notes,
        "coverage": verdict.coverage,
        "toolchain": report.toolchain,
        "gpu": report.gpu,
        "traced": report.trace is not None,
        "simulations": [_simulation(simulation) for simulation in report.simulations],
        "seconds": report.seconds,
        "log": build.log if report.error or report.has_failed_run else None,
        "standings": [_standing(standing, settings) for standing in build.assessment.standings.values()],
    }


def _simulation(simulation: Simulation) -> dict[str, object]:
    """Its launches are with their kernels."""
    return msgspec.structs.asdict(simulation) | {"launches": sum(seen.count for seen in simulation.launches)}


def _standing(standing: Standing, build: Build) -> dict[str, object]:
    return {
        "key": standing.kernel.key,
        "device": standing.device.name,
        "arch": standing.kernel.arch,
        "block": standing.block,
        "max_block": standing.max_block,
        "register_limit": standing.register_limit,
        "occupancy": round(standing.occupancy, 4) if standing.block else None,
        "result": standing.result,
        "coverage": standing.judgement,
        "reason": standing.reason and reason_text(standing.reason),
        "step": standing.reason and step_text(standing.reason, build),
        "probed_block": standing.probed_block,
        "driver_error": standing.driver_error,
        "launches": [_launch(known) for known in standing.known],
    }


def _launch(known: KnownLaunch) -> dict[str, object]:
    document = {
        **msgspec.structs.asdict(known.launch),
        "source": known.source,
        "sites": known.places,
        "doubt": known.doubt,
        "is_largest": known.is_largest,
        "input_limits": known.limits,
    }
    if seen := known.observed:
        document |= {"count": seen.count, "error": seen.error, "nanoseconds": seen.nanoseconds}
    return document
