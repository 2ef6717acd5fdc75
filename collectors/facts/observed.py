"""What the project's own program was seen to launch."""

import msgspec

from collectors.facts.launch import Launch


class Observed(msgspec.Struct, frozen=True, omit_defaults=True):
    """One distinct launch, with one result."""

    name: str
    kernels: tuple[int, ...]  # its copies among the report's kernels; none for a library's kernel
    launch: Launch
    count: int  # in one run of the program
    error: str | None = None
    nanoseconds: tuple[int, ...] = ()  # on the GPU: the median of each run
    stands_for_more: bool = False  # the largest of more shapes than are kept apart
    doubt: str | None = None  # a sentence on why a real device may never get this simulated launch


class Trace(msgspec.Struct, omit_defaults=True):
    launches: list[Observed] = []
    library_launches: int = 0  # of kernels that are not the build's, such as cuBLAS's
    faults: list[str] = []  # why it may have missed some launches
    failure: str | None = None  # how the program ended, if not well


class Simulation(msgspec.Struct, omit_defaults=True):
    """One run of the program against a stand-in for one device. No kernel was executed."""

    device: str
    launches: list[Observed] = []
    library_launches: int = 0  # of kernels that are not the build's, such as PyTorch's own
    replaced_libraries: list[str] = []  # the program called these, whose launches were not seen
    faults: list[str] = []  # why it may have missed some launches
    ending: str | None = None  # how the program ended, unless with status 0
    last_line: str = ""  # of the output of a program that has an `ending`

    @property
    def is_whole(self) -> bool:
        """Whether the program ran to its end, so that a launch which it did not make is not made."""
        return not self.ending and not self.faults
