"""What explaining a kernel gives. These are facts of one commit, and hold all that a page needs."""

import msgspec

# With these, one explanation takes about 2 MB of JSON at the most.
MAX_LINES = 1000
MAX_EXCERPT_LINES = 2500
MAX_COLUMNS = 240
MAX_NAMES = 4  # of the calls and callers of one line


class Place(msgspec.Struct, frozen=True, order=True):
    source: str  # relative to the checkout; or, for a toolkit's header, to its include folder
    line: int

    def __str__(self) -> str:
        return f"{self.source}:{self.line}"


class Line(msgspec.Struct, omit_defaults=True):
    """A source line that has machine code. The code of toolkit headers counts for the line that calls it."""

    source: str
    line: int
    live_registers: int  # the most at any of its instructions, or at those of a function that it calls
    spill_bytes: int  # stored by its own instructions, so that the lines add up to the kernel's figure
    spill_load_bytes: int = 0
    called_spill_bytes: int = 0  # stored by the functions that it calls, whose lines count them
    called_spill_load_bytes: int = 0
    spills_in_loop: bool = False  # some of those four are in a loop
    loop_spill_bytes: int = 0  # the part of `spill_bytes` that is stored in a loop
    written_for_peak: int = 0  # how many of the registers that are live at the peak got their value here
    read_after_peak: int = 0  # and how many of them are next read here
    function: str = ""  # empty for the kernel's own lines
    calls: tuple[str, ...] = ()  # the functions whose code it brings in
    called_from: tuple[Place, ...] = ()

    @property
    def place(self) -> Place:
        return Place(self.source, self.line)


class Excerpt(msgspec.Struct, frozen=True, omit_defaults=True):
    """A function that the kernel is compiled from, or a constant, macro or type that such a function names."""

    source: str  # always inside the checkout
    first_line: int
    text: tuple[str, ...]
    names: tuple[str, ...] = ()  # what it defines
    sets_arguments: bool = False  # host code that instantiates the kernel, or what only that code names

    def numbered(self) -> list[tuple[Place, str]]:
        return [(Place(self.source, number), text) for number, text in enumerate(self.text, self.first_line)]


class Explanation(msgspec.Struct, kw_only=True):
    """Where one compiled copy of a kernel takes its registers. On AMD, these are the vector registers."""

    kernel: str
    key: str
    arch: str
    registers: int
    spill_bytes: int | None  # None: the binary does not say
    launch_bound: int | None = None
    register_cap: int | None = None
    compiler: str | None = None
    peak_registers: int
    peak: tuple[Place, ...] = ()  # the line, and then the lines that call it; empty without a line table
    unplaced_spill_bytes: int = 0  # what `lines` lack of `spill_bytes`
    lines: list[Line] = []  # by source and line
    excerpts: list[Excerpt] = []  # the kernel's own comes first, if it is in the checkout
    has_all_source: bool = True  # False: a limit cut the excerpts, or the kernel lies outside the checkout
    notes: list[str] = []


class Unexplained(msgspec.Struct, frozen=True):
    key: str
    arch: str | None
    cause: str


class Explained(msgspec.Struct):
    """Each kernel that was asked for is in one of the two lists."""

    build: str
    explanations: list[Explanation] = []
    unexplained: list[Unexplained] = []


class Wanted(msgspec.Struct, frozen=True):
    key: str
    arch: str | None = None  # None: the copy that spills most, and then that with the most registers
