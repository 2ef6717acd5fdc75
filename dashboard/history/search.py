"""Filter, sort and fold a run's kernels."""

from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

from collectors.errors import ConfigError
from collectors.identity.names import bare_name, kernel_name, template_of, without_return_type
from collectors.rules.kernel_on_device import KernelOnDevice
from dashboard.history.kernel_renames import former_keys
from dashboard.history.tables import Rows, ranked_rows
from dashboard.models.history import Run

SHOWN: dict[str, tuple[str, Callable[[KernelOnDevice], bool]]] = {
    "refused": ("Refused", attrgetter("is_refused")),
    "near": ("Near the limit", attrgetter("is_near_limit")),
    "spilling": ("Spilling", lambda point: bool(point.spill_bytes)),
    "unknown": ("No known launch", lambda point: point.block is None),
    "unjudged": ("Not judged", lambda point: point.why_unjudged is not None),
}
SORTS = (
    "name",
    "registers",
    "block",
    "max_block",
    "launch_bound",
    "shared_bytes",
    "spill_bytes",
    "occupancy_percent",
)


_LONGEST_QUERY, _MOST_WORDS = 30_000, 10


class KernelQuery(NamedTuple):
    q: str = ""
    device: str = ""
    show: str = ""
    template: str = ""
    sort: str = ""  # with "-" before it for the largest first; empty for the most urgent first


class KernelRow(NamedTuple):
    key: str
    device: str
    point: KernelOnDevice
    template: str = ""  # set if this row stands for others
    instantiations: int = 1

    @property
    def used_percent(self) -> int:
        return self.point.used_percent


def find_rows(run: Run, query: KernelQuery) -> Rows:
    field = query.sort.removeprefix("-")
    if query.sort and field not in SORTS:
        raise ConfigError(f"Sort by one of {', '.join(SORTS)}.")
    if query.show and query.show not in SHOWN:
        raise ConfigError(f"Show one of {', '.join(SHOWN)}.")
    rows = ranked_rows(run)
    if query.device:
        rows = [row for row in rows if row[1] == query.device]
    if query.show:
        is_shown = SHOWN[query.show][1]
        rows = [row for row in rows if is_shown(row[2])]
    if query.template:
        rows = [row for row in rows if template_of(row[0]) == query.template]
    if query.q.strip():
        rows = _matching(rows, query.q.strip()[:_LONGEST_QUERY], former_keys(run))
    if field == "name":
        return sorted(rows, key=lambda row: row[0], reverse=field != query.sort)
    if field:
        read, sign = attrgetter(field), 1 if field == query.sort else -1
        # What is not known goes last either way.
        return sorted(rows, key=lambda row: 1 << 63 if (value := read(row[2])) is None else sign * value)
    return rows


def _matching(rows: Rows, text: str, former: dict[str, str]) -> Rows:
    """Return those with every word in their name or in a former one. The closer to the whole name, the sooner."""
    # A profiler gives a symbol, or a signature with its parameters.
    name = without_return_type(kernel_name(text.encode(errors="replace").decode()))
    words = list(dict.fromkeys(name.lower().replace("…", " ").split()))[:_MOST_WORDS]
    exact = {_spaceless(text), _spaceless(name)}
    caseless = {spelling.lower() for spelling in exact}

    def rank(key: str) -> int | None:
        if (whole := _spaceless(key)) in exact:
            return 0 if whole == _spaceless(text) else 1
        if whole.lower() in caseless:
            return 2
        lowered = key.lower()
        if not all(word in lowered for word in words):
            return None
        return 3 if name.lower() in (template_of(lowered), bare_name(lowered)) else 4

    ranks = {key: found for key in {row[0] for row in rows} if (found := rank(key)) is not None}
    for old, key in former.items():
        if (found := rank(old)) is not None:
            ranks[key] = min(ranks.get(key, found), found)
    return sorted((row for row in rows if row[0] in ranks), key=lambda row: ranks[row[0]])


def _spaceless(name: str) -> str:
    return name.replace(" ", "")


def tightest(rows: Rows, count: int) -> Rows:
    """The most urgent kernels, a row for each. A template gets a second only where no other kernel is left."""
    firsts: dict[str, int] = {}
    others: list[int] = []
    keys: set[str] = set()
    for position, (key, _, _) in enumerate(rows):
        if len(firsts) == count:
            break
        if key not in keys:
            keys.add(key)
            if firsts.setdefault(template_of(key), position) != position:
                others.append(position)
    return [rows[it] for it in sorted([*firsts.values(), *others][:count])]


def folded(rows: Rows) -> list[KernelRow]:
    """A template's first row stands for all its instantiations."""
    templates = [template_of(row[0]) for row in rows]
    keys: dict[str, set[str]] = {}
    for template, row in zip(templates, rows, strict=True):
        keys.setdefault(template, set()).add(row[0])
    folds, done = [], set()
    for template, row in zip(templates, rows, strict=True):
        if template in done:
            continue
        if (count := len(keys[template])) > 1:
            done.add(template)
        folds.append(KernelRow(*row, template if count > 1 else "", count))
    return folds
