"""The kernels that need help, gathered by the declaration that an edit would go into."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from collectors.advice.state import KernelId, State, is_failure
from collectors.grouping import group_by
from collectors.kernels import Kernel
from collectors.rules.findings import Finding
from collectors.rules.standing import Standing
from collectors.source.attributes import Written
from collectors.source.checkout import Sources
from collectors.source.declarations import Declaration
from collectors.source.templates import split_name

BLOCKING_RULES = ("link-registers", "compile-limit")
BOUND_RULES = (
    *("registers", "launch-bound", "budget", "spills", "near-limit", "bound-ignored", "max-block-fell"),
    *("occupancy", *BLOCKING_RULES),
)


class Target(NamedTuple):
    """One kernel, or one instantiation, on every build and device."""

    name: str
    ids: tuple[KernelId, ...]
    standings: tuple[Standing, ...]
    findings: tuple[Finding, ...]

    @property
    def kernel(self) -> Kernel:
        return self.standings[0].kernel

    @property
    def goals(self) -> set[str]:
        """The rules that a change must clear. A failure is worth a warning."""
        return {it.rule for it in [*filter(is_failure, self.findings)] or self.findings}

    @property
    def is_blocked(self) -> bool:
        """Its cap stops the build, so its standings are from a build without that cap."""
        return any(it.rule in BLOCKING_RULES for it in self.findings)

    @property
    def block(self) -> int | None:
        """The largest known block that any device could take."""
        blocks = (it.launch.threads or 0 for standing in self.standings for it in standing.known)
        return (
            max((it for it in blocks if it <= self.standings[0].device.limits.max_threads), default=0) or None
        )

    @property
    def has_unknown_block(self) -> bool:
        """A trace shows what one run chose, so it does not settle a block that is chosen at run time."""
        known = [it for standing in self.standings for it in standing.known]
        is_declared = any(it.launch.block and it.source == "config" for it in known)
        return self.block is None or (not is_declared and any(it.launch.block is None for it in known))

    @property
    def wide_bound(self) -> int | None:
        """Its bound, if it spills under that and no known block needs it."""
        spilling = [it.kernel.launch_bound or 0 for it in self.standings if it.kernel.spill_bytes]
        widest = max(spilling, default=0)
        return widest if self.block and widest > self.block else None

    def owns(self, finding: Finding) -> bool:
        return (finding.build, finding.key) in self.ids if finding.key else finding.kernel == self.name


class Subject(NamedTuple):
    declaration: Declaration | None
    carriers: tuple[Declaration, ...]  # those that have an attribute, or else the definition
    members: tuple[Target, ...]  # every kernel that comes from the declaration

    @property
    def targets(self) -> list[Target]:
        return [it for it in self.members if it.findings]

    @property
    def builds(self) -> set[str]:
        return {build for it in self.members for build, _ in it.ids}

    @property
    def written(self) -> Written | None:
        return next((it for carrier in self.carriers for it in carrier.attributes if it.name), None)


def carriers_of(definition: Declaration, sources: Sources) -> tuple[Declaration, ...]:
    return tuple(it for it in (definition, *sources.prototypes(definition)) if it.attributes) or (definition,)


def subjects_of(
    ids: Iterable[KernelId], state: State, findings: list[Finding], sources: Sources
) -> list[Subject]:
    @cache
    def declared(it: KernelId) -> Declaration | None:
        kernels = [standing.kernel for standing in state.standings[it]]
        kernel = next((it for it in kernels if it.source), kernels[0])
        return sources.definition(kernel.name, kernel.source, kernel.line)

    def name_of(it: KernelId) -> str:
        return state.standings[it][0].kernel.name

    def target(own: list[KernelId]) -> Target:
        bare = Target(name_of(own[0]), tuple(own), tuple(it for _, it in state.standings_of(own)), ())
        return bare._replace(findings=tuple(filter(bare.owns, findings)))

    by_base = group_by(state.standings, lambda it: split_name(name_of(it)).base)
    subjects = []
    for _, own in group_by(ids, lambda it: declared(it) or name_of(it)).items():
        if declaration := declared(own[0]):
            kin = state.standings if declaration.macro else by_base[declaration.name]
            own = [it for it in kin if declared(it) == declaration]
        members = tuple(map(target, group_by(own, name_of).values()))
        subjects.append(
            Subject(declaration, carriers_of(declaration, sources) if declaration else (), members)
        )
    return subjects
