"""A launch that was found in the host code."""

import msgspec

from collectors.facts.launch import Launch


class Place(msgspec.Struct, frozen=True, order=True):
    source: str
    line: int

    def __str__(self) -> str:
        return f"{self.source}:{self.line}"


class InputLimit(msgspec.Struct, frozen=True, omit_defaults=True):
    """A size that grows with an input until a device refuses the launch."""

    input: str  # its name in the source
    largest: int  # the greatest value of it that launches
    rule: str  # the one that is broken above that
    size: str  # such as "grid y"
    formula: str  # such as "ceil(pairs / 1024)"; empty if it is too long to show
    most: int  # of the size
    given: tuple[tuple[str, int], ...] = ()  # the other inputs in the formula, at their smallest

    def text(self, device: str) -> str:
        how = f"is {self.formula}" if self.formula else f"grows with {self.input}"
        given = (
            f", with {' and '.join(f'{name} = {value:,}' for name, value in self.given)}"
            if self.given
            else ""
        )
        return (
            f"Its {self.size} {how}, so it is refused above {self.input} = {self.largest:,} on {device}{given}. "
            f"The {self.size} can be at most {self.most:,}."
        )


class LaunchSite(msgspec.Struct, frozen=True, omit_defaults=True):
    kernels: tuple[int, ...]  # indexes into the report's kernels: the copies that it may launch
    launch: Launch
    places: tuple[Place, ...] = ()  # the launch, then its callers from the nearest on
    guard: str | None = None  # what the branch to it depends on, if that may keep a device from it
    devices: tuple[str, ...] = ()  # those that get this launch; none: every device
    is_largest: bool = False  # smaller blocks, or less shared memory, are launched there too
    limits: tuple[InputLimit, ...] = ()
    inputs: tuple[str, ...] = ()  # the names of those that its sizes depend on

    def allows(self, launch: Launch) -> bool:
        """Whether it can have made that launch: they agree wherever both are known."""
        own = self.launch
        if own.grid and launch.grid and own.grid != launch.grid:
            return False
        if self.is_largest:
            sizes = ((own.threads, launch.threads), (own.dynamic_shared, launch.dynamic_shared))
            return all(most is None or size is None or size <= most for most, size in sizes)
        pairs = ((own.block, launch.block), (own.dynamic_shared, launch.dynamic_shared))
        return all(None in pair or pair[0] == pair[1] for pair in pairs)
