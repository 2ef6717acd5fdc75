"""Which kernel of the base each kernel of the head is. Where that is not certain, they stay apart."""

import re
from collections.abc import Callable, Hashable
from pathlib import PurePosixPath
from typing import NamedTuple

from collectors.grouping import group_by
from collectors.identity.names import ANONYMOUS, kernel_parameters
from collectors.kernels import Kernel

_LAMBDA_NUMBER = re.compile(r"(?<='lambda)\d+(?=')|(?<='unnamed)\d+(?=')|(?<=\$_)\d+")


class _Subject(NamedTuple):
    key: str
    name: str
    parameters: str
    source: str | None
    artifact: str
    code: frozenset[tuple[str, int]]

    @property
    def family(self) -> str:
        """The name without its lambdas' numbers, which change when one is inserted."""
        return _LAMBDA_NUMBER.sub("", self.name)

    @property
    def has_lambda(self) -> bool:
        return _has_lambda(self.name)


def match_kernels(base: list[Kernel], head: list[Kernel]) -> dict[str, str]:
    """The base's key for each key of the head that has a counterpart."""
    plain = _plain_names(base, head)
    matcher = _Matcher(*(_subjects([it for it in side if it.key not in plain]) for side in (base, head)))
    matcher.pairs = {key: key for key in plain}
    matcher.pair_lambdas()
    # A key holds a file only where names repeat, so it changes when a namesake comes or goes.
    matcher.pair_by(lambda it: (it.key, it.source))
    matcher.pair_by(lambda it: (it.name, it.parameters, it.source, it.artifact))
    matcher.pair_by(lambda it: (it.name, it.parameters, it.source))
    matcher.pair_by(lambda it: (it.name, it.code or None))
    matcher.pair_by(lambda it: it.key)
    matcher.pair_by(lambda it: (it.name, it.source and PurePosixPath(it.source).name))  # moved or re-signed
    matcher.pair_by(lambda it: (it.name.replace(ANONYMOUS, ""), it.parameters))
    matcher.pair_by(lambda it: it.name.replace(ANONYMOUS, ""))
    matcher.pair_extended_templates()
    matcher.pair_renamed()
    return matcher.pairs


def _plain_names(base: list[Kernel], head: list[Kernel]) -> set[str]:
    """Names on both sides that need no more evidence, as most do: they have no namesake and hold no lambda."""
    namesakes = {it.name for it in (*base, *head) if it.key != it.name}
    shared = {it.name for it in base} & {it.name for it in head}
    return {name for name in shared - namesakes if not _has_lambda(name)}


def _has_lambda(name: str) -> bool:
    if "'" not in name and "$" not in name:  # a search for one character is much the faster
        return False
    return "'lambda" in name or "'unnamed" in name or "$_" in name


def _subjects(kernels: list[Kernel]) -> dict[str, _Subject]:
    subjects = {}
    for key, copies in group_by(kernels, lambda kernel: kernel.key).items():
        first = copies[0]
        code = frozenset((copy.arch, copy.fingerprint) for copy in copies if copy.fingerprint is not None)
        source = next((copy.source for copy in copies if copy.source), None)
        subjects[key] = _Subject(
            key, first.name, kernel_parameters(first.symbol), source, first.artifact, code
        )
    return subjects


class _Matcher:
    """Each step takes its pairs out of `base` and `head`, and leaves the rest to looser steps."""

    def __init__(self, base: dict[str, _Subject], head: dict[str, _Subject]) -> None:
        self.base, self.head = base, head
        self.pairs: dict[str, str] = {}

    def pair(self, old: _Subject, new: _Subject) -> None:
        self.pairs[new.key] = old.key
        del self.base[old.key], self.head[new.key]

    def pair_by(self, trait: Callable[[_Subject], Hashable]) -> None:
        """Pair those that alone, on both sides, have a trait. A trait with an unknown part says nothing."""
        olds = group_by(self.base.values(), trait)
        for value, news in group_by(self.head.values(), trait).items():
            is_known = not (isinstance(value, tuple) and None in value)
            if is_known and len(news) == 1 and len(olds.get(value, ())) == 1:
                self.pair(olds[value][0], news[0])

    def pair_lambdas(self) -> None:
        """A lambda's name is no evidence once its family has changed size, so its code decides."""
        old_families = group_by((it for it in self.base.values() if it.has_lambda), lambda it: it.family)
        new_families = group_by((it for it in self.head.values() if it.has_lambda), lambda it: it.family)
        for family, news in new_families.items():
            olds = old_families.get(family)
            if not olds:
                continue
            members = _Matcher({it.key: it for it in olds}, {it.key: it for it in news})
            members.pair_by(lambda it: (it.key, it.code or None))
            members.pair_by(lambda it: (it.code or None,))
            if len(olds) == len(news) and all(new == old for new, old in members.pairs.items()):
                members.pair_by(lambda it: it.key)
            if len(olds) == len(news) == 1:
                members.pair_by(lambda it: it.family)
            self.pairs |= members.pairs
            for old in olds:
                del self.base[old.key]
            for new in news:
                del self.head[new.key]

    def pair_extended_templates(self) -> None:
        """`k<float>` to `k<float, 4>`, or back, where nothing else could be meant."""
        old_templates = group_by(self.base.values(), lambda it: _template(it.name)[0])
        for template, news in group_by(self.head.values(), lambda it: _template(it.name)[0]).items():
            olds = old_templates.get(template, [])
            if len(olds) * len(news) > 250_000:
                continue
            old_arguments = [(old, _template(old.name)[1]) for old in olds]
            candidates = [
                (old, new)
                for new, arguments in ((new, _template(new.name)[1]) for new in news)
                for old, before in old_arguments
                if _extends(before, arguments) or _extends(arguments, before)
            ]
            by_old, by_new = (group_by(candidates, side) for side in (lambda it: it[0], lambda it: it[1]))
            for old, new in candidates:
                if len(by_old[old]) == len(by_new[new]) == 1:
                    self.pair(old, new)

    def pair_renamed(self) -> None:
        """The same machine code, parameters, template arguments and file under another name."""
        self.pair_by(lambda it: (it.code or None, it.parameters, _template(it.name)[1], it.source or ""))


def _template(name: str) -> tuple[str, tuple[str, ...]]:
    """`k` and `("float", "4")` from `k<float, 4>`."""
    if not name.endswith(">"):
        return name, ()
    depth, end, arguments = 0, len(name) - 1, []
    for match in reversed(list(re.finditer(r"[<>(),]", name))):
        depth += (match[0] in ">)") - (match[0] in "<(")
        if depth == 0 or (depth == 1 and match[0] == ","):
            arguments.append(name[match.end() : end].strip())
            end = match.start()
        if depth == 0:
            break
    return name[:end], tuple(reversed(arguments))


def _extends(shorter: tuple[str, ...], longer: tuple[str, ...]) -> bool:
    remaining = iter(longer)
    return len(shorter) < len(longer) and all(argument in remaining for argument in shorter)
