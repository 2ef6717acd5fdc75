"""How many of a build's kernels are judged."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from collectors.config.model import CONFIG_FILE, Config
from collectors.grouping import group_by
from collectors.kernels import Kernel
from collectors.rules.findings import Finding
from collectors.rules.standing import Standing
from collectors.rules.unjudged import Judgement
from collectors.wording import plural

NO_VERDICT = "No verdict"


class Tally(msgspec.Struct, frozen=True):
    """Counts of kernels. Stubs and those that the config ignores are in none."""

    judged: int = 0
    partly_judged: int = 0
    never_launched: int = 0
    unknown: int = 0

    @property
    def total(self) -> int:
        return sum(msgspec.structs.astuple(self))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            *map(sum, zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True))
        )

    def __str__(self) -> str:
        return coverage_text(self.judged, self.total)

    @property
    def rest(self) -> str:
        """Such as "3 partly judged, 2 unknown"."""
        counts = {
            "partly judged": self.partly_judged,
            "never launched": self.never_launched,
            "unknown": self.unknown,
        }
        return ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)


def coverage_text(judged: int | None, total: int | None) -> str:
    """Empty where there is nothing to count."""
    return f"{judged or 0:,} of {plural(total, 'kernel')} judged" if total else ""


def has_no_verdict(status: str, judged: int | None) -> bool:
    """Such a status keeps its value and its exit code, and is never worded as a pass."""
    return status in ("pass", "warn") and judged == 0


def counted(standings: Iterable[Standing], config: Config) -> list[Standing]:
    real = [it for it in standings if not it.kernel.is_stub]
    return [it for it in real if not config.ignores(it.kernel.name)] if config.ignore else real


def overall_tally(kernels: list[Kernel], standings: Iterable[Standing], config: Config) -> Tally:
    """A kernel is judged if it is on every device that may launch it."""
    standings = list(standings)
    placed = {it.kernel.key for it in standings}
    unloaded = {it.key for it in kernels if it.key not in placed and not config.ignores(it.name)}
    by_key = group_by(counted(standings, config), lambda it: it.kernel.key)
    return _tally(_overall({it.judgement for it in own}) for own in by_key.values()) + Tally(
        unknown=len(unloaded)
    )


def device_tallies(standings: Iterable[Standing], config: Config) -> dict[str, Tally]:
    by_device = group_by(counted(standings, config), lambda it: it.device.name)
    return {device: _tally(it.judgement for it in own) for device, own in by_device.items()}


def below_min_coverage(
    kernels: list[Kernel], standings: Iterable[Standing], config: Config
) -> Iterator[Finding]:
    if config.min_coverage:
        tally = overall_tally(kernels, standings, config)
        if tally.total and tally.judged / tally.total < config.min_coverage:
            message = (
                f"It has {tally} ({100 * tally.judged // tally.total}%), and min_coverage asks for "
                f"{100 * config.min_coverage:g}%. The others: {tally.rest}."
            )
            yield Finding("budget", "fail", None, None, "predicted", message, source=CONFIG_FILE)


def _overall(judgements: set[Judgement | None]) -> Judgement | None:
    possible = judgements - {"never launched"} or judgements
    return possible.pop() if len(possible) == 1 else "partly judged"


def _tally(judgements: Iterable[Judgement | None]) -> Tally:
    counts = Counter(judgements)
    return Tally(counts["judged"], counts["partly judged"], counts["never launched"], counts["unknown"])
