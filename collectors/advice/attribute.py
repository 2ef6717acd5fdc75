"""A bound or a register cap that could be given to a kernel."""

from typing import NamedTuple

from collectors.source.attributes import BOUND, CAP, Name, Written


class Attribute(NamedTuple):
    name: Name
    arguments: tuple[int | None, ...]  # None keeps what is written there, which may be a macro

    def texts(self, written: Written | None) -> tuple[str, ...]:
        """A third argument is about clusters, and is kept."""
        old = written.arguments if written and written.name == self.name else ()
        new = tuple(
            old[n] if it is None and n < len(old) else str(it or 0) for n, it in enumerate(self.arguments)
        )
        return (*(*new, "0")[:2], old[2]) if new and len(old) == 3 else new

    def text(self, written: Written | None) -> str:
        if not self.arguments:
            return "no register cap" if written and written.name == CAP else "no bound"
        return f"{self.name}({', '.join(self.texts(written))})"


NO_BOUND = Attribute(BOUND, ())


def bound(*arguments: int | None) -> Attribute:
    return Attribute(BOUND, arguments)


def cap(registers: int) -> Attribute:
    return Attribute(CAP, (registers,))
