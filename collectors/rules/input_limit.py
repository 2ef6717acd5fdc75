"""Sizes that grow with an input until a device refuses the launch, and the inputs that the config says must work."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from collectors.config.model import RequiredInput
from collectors.facts.launch_site import InputLimit, Place
from collectors.grouping import group_by
from collectors.rules.findings import Finding
from collectors.rules.standing import Standing
from collectors.wording import plural

RULE = "input-limit"


def input_limit(before: Standing | None, after: Standing) -> Finding | None:
    """Of the lowest limit that has appeared or fallen. If none has, of the lowest, as inherited."""
    if not (limits := after.input_limits) or after.is_refused:
        return None
    earlier = {limit.input: limit.largest for limit, _ in before.input_limits} if before else {}
    names = {limit.input for limit, _ in limits}
    renamed = {largest for name, largest in earlier.items() if name not in names}
    news = [
        (limit, places)
        for limit, places in limits
        if (limit.largest < earlier[limit.input] if limit.input in earlier else limit.largest not in renamed)
    ]
    limit, places = (news or limits)[0]
    finding = _finding(RULE, after, limit, places)
    if news and limit.input in earlier:
        finding.message += f" On the base, the limit was {earlier[limit.input]:,}."
    finding.severity, finding.inherited = "warn", not news
    return finding


def required_inputs(required: list[RequiredInput], standing: Standing) -> Iterator[Finding]:
    """A limit below what must work is a refusal like any other."""
    for entry in required:
        for limit, places in standing.input_limits:
            if limit.input == entry.name and limit.largest < entry.max:
                finding = _finding(limit.rule, standing, limit, places)
                finding.message += f" {entry.scope.label} says that {entry.name} = {entry.max:,} must work."
                yield finding


def once_for_each_launch(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The copies of a template share one launch, and one edit mends them all."""
    groups = group_by(
        findings,
        lambda it: (it.launch_sites[:1] or it.key, it.device, it.input, it.largest, it.inherited, it.waived),
    )
    for own in groups.values():
        first, *others = sorted(own, key=lambda it: it.subject)
        names = others[0].subject if len(others) == 1 else plural(len(others), "other kernel")
        more = f" The same holds for {names}, launched there too."
        yield replace(first, message=first.message + more) if others else first


def _finding(rule: str, standing: Standing, limit: InputLimit, places: tuple[Place, ...]) -> Finding:
    finding = Finding.about(
        standing.kernel, rule, "fail", standing.device.name, limit.text(standing.device.name)
    )
    finding.input, finding.largest = limit.input, limit.largest
    finding.launch_source, finding.launch_sites = "host code", places
    return finding
