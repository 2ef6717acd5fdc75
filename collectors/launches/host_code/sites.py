"""From a build's host code to the sites in its report."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from os.path import commonpath
from pathlib import Path

from collectors.errors import ToolError
from collectors.facts.launch_site import LaunchSite, Place
from collectors.grouping import group_by
from collectors.hardware.devices import Device
from collectors.kernels import Kernel
from collectors.launches.host_code.copies import Copies
from collectors.launches.host_code.dumps import Dumps
from collectors.launches.host_code.member_defaults import MemberDefault, member_default
from collectors.launches.host_code.outcomes import OUT_OF_MEMORY, Found
from collectors.launches.host_code.program import Program
from collectors.launches.host_code.search import Target, find_launches
from collectors.launches.host_code.symbols import is_library_code, registers_kernels
from collectors.launches.host_code.units import read_host_code
from collectors.launches.host_code.unread import note_unread
from collectors.launches.host_code.values import Name
from collectors.paths import files_under, portable_path
from collectors.report import Report
from collectors.rules.placement import place
from collectors.source.inventory import Inventory, take_inventory

_MAX_SITES_PER_KERNEL = 50
_MAX_NOTES = 5


def find_sites(
    report: Report,
    root: Path,
    top: Path,
    paths: Iterable[Path],
    dumps: Path | Dumps,
    env: Mapping[str, str],
    listed: tuple[Device, ...] = (),
    own: tuple[Device, ...] = (),
    inventory: Inventory | None = None,
) -> list[MemberDefault]:
    """As each device that the report will be judged for: the listed ones, or else those of its architectures.

    Returns what it looked up in the source, on which its result depends too.
    """
    defaults: list[MemberDefault] = []
    dumps = Dumps(dumps) if isinstance(dumps, Path) else dumps

    @cache
    def default_of(owner: str, field: str) -> int | None:
        defaults.append((owner, field, member_default(top, owner, field)))
        return defaults[-1][2]

    placed = group_by(place(report, listed, own).copies, lambda it: it[1])
    try:
        symbols = (kernel.symbol for kernel in report.kernels)
        code = read_host_code(root, paths, dumps, env, symbols)
        copies = Copies(report.kernels, code)
        targets = [
            _target(device, {index for index, _ in own}, copies, report.kernels)
            for device, own in placed.items()
        ]
        targets = targets or [Target(None, lambda name: None)]
        launches = find_launches(code.program, targets, default_of, dumps.cache)
    except (ToolError, LookupError, ValueError, RecursionError, MemoryError) as error:
        # The figures stand without it, and each kernel is then shown with no known launch.
        report.notes.append(f"The host code was not read: {_cause(error)}.")
        report.omissions.unread_kernels = list(range(len(report.kernels)))
        return defaults
    note_unread(report, code, take_inventory(top) if inventory is None else inventory)
    report.notes += [f"{it}. Some of its launches may be unknown." for it in launches.stopped[:_MAX_NOTES]]
    names, sources = [device.name for device in placed] or [""], _Sources(top)
    every = ((name, found) for name, own in zip(names, launches.by_target, strict=True) for found in own)
    for indexes, found in group_by(every, lambda it: copies.of(it[1].kernel)).items():
        if indexes:
            report.sites += _sites(indexes, found, len(names), sources, report.kernels[indexes[0]])
    report.sites_read_as = [device.name for device in placed]
    report.unlaunched = _unlaunched(code.program, copies)
    report.sites.sort(key=lambda site: (site.places, site.kernels, repr(site.launch), site.devices))
    return defaults


def _unlaunched(program: Program, copies: Copies) -> list[int]:
    """The copies of kernels that no function or table names. One that is launched by its name is not among them."""
    if any(program.role(name.symbol) == "lookup" for name in program.users if name.unit is None):
        return []
    kernels = [Name(symbol, number) for number, unit in program.units.items() for symbol in unit.kernels]
    elsewhere = program.unseen.in_tables | program.unseen.used
    used = {
        program.kernel(it)
        for it in kernels
        if it.symbol in elsewhere
        or is_library_code(it.symbol)
        or any(not registers_kernels(user.symbol) for user in program.users.get(it, ()))
    }
    return sorted({index for it in kernels if program.kernel(it) not in used for index in copies.of(it)})


def _cause(error: Exception) -> str:
    if isinstance(error, ToolError | MemoryError):
        return str(error) or OUT_OF_MEMORY
    return f"its compiler's output is of a form that we do not know ({error!r})"


def _target(device: Device, loaded: set[int], copies: Copies, kernels: list[Kernel]) -> Target:
    def figures(name: Name) -> Kernel | None:
        own = (kernels[index] for index in copies.of(name) if index in loaded)
        return min(own, key=lambda kernel: (device.max_block(kernel), -kernel.shared_bytes), default=None)

    return Target(device, cache(figures))


def _sites(
    copies: tuple[int, ...], found: list[tuple[str, Found]], devices: int, sources: "_Sources", kernel: Kernel
) -> list[LaunchSite]:
    by_device = {
        name: _distinct([it for _, it in own]) for name, own in group_by(found, lambda it: it[0]).items()
    }
    every = ((name, it) for name, own in by_device.items() for it in own)
    sites = []
    for one, same in group_by(every, lambda it: it[1]).items():
        is_general = len(same) == devices
        places = tuple(Place(sources.portable(it.source, kernel), it.line) for it in one.places)
        names = () if is_general else tuple(name for name, _ in same if name)
        sites.append(
            LaunchSite(
                copies,
                one.case.launch,
                places,
                one.case.doubt,
                names,
                one.case.is_largest,
                one.limits,
                one.inputs,
            )
        )
    return sites


def _distinct(found: list[Found]) -> list[Found]:
    """One for each launch and place. One way to it without a doubt is enough."""
    certain = {it.case.launch for it in found if not it.case.doubt}
    found = [it for it in found if not it.case.doubt or it.case.launch not in certain or it.limits]
    groups = group_by(found, lambda it: (it.case.launch, it.places[:2]))
    if len(groups) > _MAX_SITES_PER_KERNEL:
        return [_one_for(same) for same in group_by(found, lambda it: it.case.launch).values()]
    return [_one_for(same) for same in groups.values()]


def _one_for(same: list[Found]) -> Found:
    best = min(same, key=lambda it: (it.case.doubt or "", not it.limits, it.places))
    limits = group_by((limit for it in same for limit in it.limits), lambda limit: limit.input)
    return best._replace(
        case=best.case._replace(is_largest=any(it.case.is_largest for it in same)),
        inputs=tuple(sorted({name for it in same for name in it.inputs})),
        limits=tuple(min(own, key=lambda it: (it.largest, it.size)) for _, own in sorted(limits.items())),
    )


class _Sources:
    """gcc gives a path as the build gave it, from a folder that it does not name."""

    def __init__(self, top: Path) -> None:
        self._top = top

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        return group_by(files_under(self._top), lambda it: it.rpartition("/")[2])

    def portable(self, source: str, kernel: Kernel) -> str:
        path = portable_path(source, self._top)
        if Path(source).is_absolute():
            return path
        ending = "/" + "/".join(part for part in path.split("/") if part != "..")
        matches = [it for it in self._by_name.get(Path(path).name, []) if f"/{it}".endswith(ending)]
        return max(
            matches,
            key=lambda it: (len(commonpath([it, (kernel.source or "").lstrip("/")])), -len(it)),
            default=path,
        )
