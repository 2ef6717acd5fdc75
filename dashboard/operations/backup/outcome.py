from dataclasses import dataclass, field

from collectors.wording import plural


@dataclass
class Outcome:
    """Of a backup or a restore."""

    rows: int = 0
    mirrors: int = 0
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{plural(self.rows, 'row')} and {plural(self.mirrors, 'git mirror')}"
