"""Say once what a rule says of many instantiations of one template."""

from collections.abc import Iterable

from msgspec.structs import replace

from collectors.grouping import group_by
from collectors.identity.names import template_of
from collectors.rules.findings import Finding
from collectors.wording import plural, shorten

_MAX_NAMED = 3


def template_groups(findings: Iterable[Finding]) -> list[list[Finding]]:
    """In their order, each with its worst finding first. One that names no kernel stands alone."""

    def likeness(finding: Finding) -> object:
        if not finding.kernel:
            return id(finding)
        where = (finding.build, template_of(finding.kernel), finding.device)
        return *where, finding.rule, finding.severity, finding.evidence, finding.waived, finding.inherited

    groups = group_by(findings, likeness).values()
    # Several findings about one kernel have several causes.
    split = (
        part for own in groups for part in ([own] if _are_apart(own) else [[finding] for finding in own])
    )
    return [sorted(own, key=lambda finding: -(finding.value or 0)) for own in split]


def by_template(findings: Iterable[Finding]) -> list[Finding]:
    return [_for_all(first, others) if others else first for first, *others in template_groups(findings)]


def _are_apart(findings: list[Finding]) -> bool:
    return len({finding.subject for finding in findings}) == len(findings)


def _for_all(first: Finding, others: list[Finding]) -> Finding:
    names = ", ".join(shorten(finding.subject, 60) for finding in others[:_MAX_NAMED])
    count = sum(finding.instantiations for finding in others)
    ending = ", …" if count > _MAX_NAMED else "."
    more = f" The same rule applies to {plural(count, 'other instantiation')}: {names}{ending}"
    return replace(first, message=first.message + more, instantiations=first.instantiations + count)
