"""What compilers say that a binary cannot: a limit that stopped the build, or a bound that was dropped."""

import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from collectors.identity.names import kernel_name, without_return_type
from collectors.kernels import Kernel
from collectors.report import Diagnostic

_Match = re.Match[str]
_READERS: list[tuple[re.Pattern[str], Callable[[_Match], Diagnostic]]] = []

_NVIDIA_TOOL = re.compile(r"ptxas|nvlink|Formal parameter")
_NVLINK_TARGET = re.compile(r"\(target: (sm_\w+)\)")
_CLANG_TARGET = re.compile(r"when compiling for (gfx\w+)")
_PLACE = re.compile(r"(?P<file>[^\s:(]+\.\w+)(?:\((?P<nvcc>\d{1,9})\)|:(?P<clang>\d{1,9}):\d+): ")
_NUMBER = r"(?:0x[0-9a-f]{1,16}|\d{1,18})"


def read_diagnostics(lines: Iterable[str]) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    from_clang: list[Diagnostic] = []  # clang names its target only after its messages
    for line in lines:
        if diagnostic := _read_line(line):
            (found if _NVIDIA_TOOL.search(line) else from_clang).append(diagnostic)
        elif target := _CLANG_TARGET.search(line):
            found += [replace(it, arch=target[1]) for it in from_clang]
            from_clang = []
    return list(dict.fromkeys(found + from_clang))


def _read_line(line: str) -> Diagnostic | None:
    diagnostic = next((read(match) for pattern, read in _READERS if (match := pattern.search(line))), None)
    if diagnostic and (place := _PLACE.match(line)):
        diagnostic = replace(diagnostic, source=place["file"], line=int(place["nvcc"] or place["clang"]))
    if diagnostic and (target := _NVLINK_TARGET.search(line)):
        diagnostic = replace(diagnostic, arch=target[1])
    return diagnostic


def fill_in_spills(kernels: list[Kernel], lines: Iterable[str]) -> None:
    """Before CUDA 12.6 a cubin does not mark its spills, but `ptxas -v` prints them."""
    printed: dict[tuple[str, str], set[tuple[int, int]]] = {}
    entry, function = ("", ""), ""
    for line in lines:
        if match := re.search(r"Compiling entry function '(\S+)' for '(\w+)'", line):
            entry = (match[1], match[2])
        elif match := re.search(r"Function properties for (\S+)", line):
            function = match[1]
        elif match := re.search(r"(\d{1,9}) bytes spill stores, (\d{1,9}) bytes spill loads", line):
            if function == entry[0]:  # parallel compilers may have mixed their lines
                printed.setdefault(entry, set()).add((int(match[1]), int(match[2])))
            function = ""
    for kernel in kernels:
        figures = printed.get((kernel.symbol, kernel.arch), set())
        if kernel.spill_store_bytes is None and len(figures) == 1:
            kernel.spill_store_bytes, kernel.spill_load_bytes = next(iter(figures))


def _reads(pattern: str) -> Callable[[Callable[[_Match], Diagnostic]], Callable[[_Match], Diagnostic]]:
    def register(reader: Callable[[_Match], Diagnostic]) -> Callable[[_Match], Diagnostic]:
        _READERS.append((re.compile(pattern.replace("NUMBER", _NUMBER)), reader))
        return reader

    return register


def _name(text: str) -> str:
    """Newer clangs demangle a name themselves."""
    return without_return_type(text) if "(" in text else kernel_name(text)


def _int(text: str) -> int:
    return int(text, 16 if text.startswith("0x") else 10)


def _over(kernel: str | None, what: str, used: str, limit: str, advice: str) -> Diagnostic:
    subject = "It needs" if kernel else "The code needs"
    message = f"{subject} {_int(used):,} bytes of {what}, but the limit is {_int(limit):,}. {advice}"
    return Diagnostic("compile-limit", message, kernel and _name(kernel), value=_int(used))


@_reads(
    r"[Ee]ntry function '(\S+)' with max regcount of (NUMBER) calls function '(\S+)' with regcount of (NUMBER)"
)
def _callee_registers(match: _Match) -> Diagnostic:
    message = (
        f"It is capped at {match[2]} registers, but calls {_name(match[3])}, which needs {match[4]}. "
        f"Relax the kernel's launch bounds, or compile {_name(match[3])} with -maxrregcount={match[2]}."
    )
    diagnostic = Diagnostic("link-registers", message, _name(match[1]), value=_int(match[4]))
    return replace(diagnostic, register_cap=_int(match[2]), callee=_name(match[3]))


@_reads(r"[Ff]unction '(\S+)' uses too much (shared|parameter|local|constant) (?:data|space) "
        r"\((NUMBER) bytes, (NUMBER) max\)")  # fmt: skip
def _kernel_data(match: _Match) -> Diagnostic:
    if match[2] == "shared":
        advice = "More needs dynamic shared memory, with an opt-in."
        return _over(match[1], "static shared memory", match[3], match[4], advice)
    return _over(match[1], f"{match[2]} space", match[3], match[4], "Keep the data in global memory.")


@_reads(
    r"Formal parameter space overflowed \((NUMBER) bytes required, max (NUMBER) bytes allowed\) in function (\S+)"
)
def _parameters(match: _Match) -> Diagnostic:
    return _over(match[3], "parameters", match[1], match[2], "Pass a pointer to the large ones.")


@_reads(r"File uses too much global constant data \((NUMBER) bytes, (NUMBER) max\)")
def _constants(match: _Match) -> Diagnostic:
    return _over(None, "constant memory", match[1], match[2], "Move a __constant__ table to global memory.")


@_reads(r"Insufficient registers \((NUMBER)\) to compile instruction at line \d+ in function (\S+)\. "
        r"Try to compile with register target of (NUMBER)")  # fmt: skip
def _instruction_registers(match: _Match) -> Diagnostic:
    message = f"It is capped at {match[1]} registers, but one instruction needs {match[3]}. Relax its launch bounds."
    return Diagnostic(
        "compile-limit", message, _name(match[2]), value=_int(match[3]), register_cap=_int(match[1])
    )


@_reads(
    r"error: .*?(local memory|stack frame size) \((NUMBER)\) exceeds limit \((NUMBER)\) in (?:function )?'(.+)'"
)
def _amd_memory(match: _Match) -> Diagnostic:
    what = "LDS" if match[1] == "local memory" else "scratch per work-item"
    return _over(
        match[4], what, match[2], match[3], "Make its arrays smaller, or keep them in global memory."
    )


@_reads(
    r"ptxas (?:warning|error) *: Value of (threads per SM|minnctapersm) for entry (\S+) is out of range\. (.*)"
)
def _ignored_bound(match: _Match) -> Diagnostic:
    asked = "threads" if match[1] == "threads per SM" else "blocks"
    dropped = "them" if "maxntid" in match[3] else "their second argument"
    message = f"Its launch bounds ask for more {asked} than an SM holds, so ptxas ignores {dropped}."
    return Diagnostic("bound-ignored", message, _name(match[2]))


@_reads(r"ptxas (?:warning|error) *: Too many maxnreg specified for entry (\S+),")
def _ignored_cap(match: _Match) -> Diagnostic:
    return Diagnostic("bound-ignored", "Its register cap is above 255, so ptxas ignores it.", _name(match[1]))


@_reads(r"ptxas (?:warning|error) *: For entry (\S+) adjusting per thread register count of (NUMBER) "
        r"to lower bound of (NUMBER)")  # fmt: skip
def _raised_cap(match: _Match) -> Diagnostic:
    message = f"Its cap of {match[2]} registers is below the least that ptxas allows, so it gets {match[3]}."
    return Diagnostic("bound-ignored", message, _name(match[1]))


@_reads(r"failed to meet occupancy target given by 'amdgpu-waves-per-eu' in '(.+)': "
        r"desired occupancy was (NUMBER), final occupancy is (NUMBER)")  # fmt: skip
def _missed_waves(match: _Match) -> Diagnostic:
    message = (
        f"Its launch bounds ask for {match[2]} waves per SIMD, but the compiler reaches only {match[3]}."
    )
    return Diagnostic("bound-ignored", message, _name(match[1]))
