"""One way to change a declaration, and the edits and flags that it comes to."""

from typing import NamedTuple

from collectors.advice.attribute import Attribute
from collectors.advice.model import Kind
from collectors.advice.rebuilder import Change
from collectors.advice.rewriting import attribute_edits, comment
from collectors.advice.subjects import Subject, Target
from collectors.advice.wording import reason
from collectors.source.attributes import CAP
from collectors.source.checkout import Sources
from collectors.source.edits import Edit, NoEdit
from collectors.wording import listed


class Plan(NamedTuple):
    subject: Subject
    attributes: dict[str, Attribute]  # by kernel name
    is_for_all: bool = False  # every kernel of the declaration gets the same
    callee_caps: tuple[tuple[str, int], ...] = ()
    flag: tuple[str, str] | None = None

    @property
    def is_divisible(self) -> bool:
        """Whether one instantiation can take its part of it, while another takes another plan's."""
        return not (self.is_for_all or self.callee_caps or self.flag)

    def kind(self, target: Target) -> Kind:
        if self.flag or self.callee_caps:
            return "build-flag" if self.flag else "callee-cap"
        attribute = self.attributes[target.name]
        return "no-bound" if not attribute.arguments else "register-cap" if attribute.name == CAP else "bound"

    def text(self, target: Target) -> str:
        attribute = self.attributes.get(target.name)
        parts = [attribute.text(self.subject.written)] if attribute else []
        parts += [f"__local_maxnreg__({registers}) on {name}" for name, registers in self.callee_caps]
        parts += [f"{self.flag[1]} for the whole build"] if self.flag else []
        others = "instantiation" if self.subject.declaration and not self.subject.declaration.macro else "use"
        return listed(parts) + (f" for every {others}" if self.is_for_all else "")

    def change(self, sources: Sources) -> Change:
        edits = [it for name, registers in self.callee_caps for it in _callee_edits(name, registers, sources)]
        if self.attributes:
            edits += attribute_edits(self.subject, self.attributes, reason(self.subject), sources)
        return Change(frozenset(edits), frozenset([self.flag] if self.flag else []))


def _callee_edits(name: str, registers: int, sources: Sources) -> list[Edit]:
    definitions = sources.definitions(name)
    if len({it.path for it in definitions}) != 1:
        raise NoEdit(f"No one file of the checkout defines {name}.")
    why = f"a kernel that is held to {registers} registers calls this, and links only if this fits too."
    edits = []
    for it in definitions:
        offset = it.space_end or it.name_start
        edits += [
            Edit(it.path, offset, offset, f" __local_maxnreg__({registers})"),
            comment(it, why, sources),
        ]
    return edits
