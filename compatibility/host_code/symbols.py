"""What a symbol's name tells of it."""

import re
from functools import lru_cache

from collectors.identity.names import kernel_name

# CUB and its kin choose a shape by the device, and bound their kernels to match. nvcc's stubs only relay.
_LIBRARY = re.compile(r"_ZZ?NK?(?:3cub|6thrust|7rocprim|6hipcub)|_ZZ?L?\d+_*(?:wrapper__)?_*device_stub_")
_STANDARD = re.compile(r"_ZN?K?(?:S[tabsiod]|9__gnu_cxx)")
_PLAIN_STANDARD = re.compile(
    r"_ZN?K?St\d+(?:min|max|clamp|forward|move|swap|get|tie|make_pair|make_tuple|_*addressof|array|pair|tuple"
    r"|_Tuple_impl|_Head_base|__get_helper|__array_traits|numeric_limits|integral_constant)[IE]"
)
_COMPLETE_VARIANT = re.compile(r"(?<=[a-z\dE_A-Z])([CD])1(?=[EIB])")
_INTERNAL = re.compile(r"_Z[LZ]|_ZN(?:\d+\w+?)?L\d|.*_GLOBAL__N_")
_DEVICE_WORDS = re.compile(
    r"(?:^|_)(?:cc|sms?|n_?sms?|arch|gfx|major|minor|capability|props?|properties|occupancy|smpbo?|warp_size"
    r"|hopper|ampere|blackwell|volta|turing|sm_?\d+|shared_mem_per|max_threads_per|multi_?processors?"
    r"|(?:device|gpu|cuda|hip)_(?:info|attr\w*|caps?|limits?|version|supports?))(?:_|$)"
)
_HARMLESS = re.compile(
    r"(?i)print|puts|putc|fwrite|fflush|log|err|warn|fail|fatal|report|abort|exit|free|destroy|delete|close"
    r"|operator<<|operator\+|string|endl|^__cxa_|^llvm\.|::~|allocator"
)
_PRINTS = re.compile(r"(?i)print|puts|fwrite|log|err|warn|report|operator<<")


@lru_cache(maxsize=65536)
def base_variant(symbol: str) -> str:
    """A constructor is called by one symbol and defined by another, of which the first is an alias."""
    if "C1" not in symbol and "D1" not in symbol:
        return symbol
    for match in _COMPLETE_VARIANT.finditer(symbol):
        other = f"{symbol[: match.start()]}{match[1]}2{symbol[match.end() :]}"
        if kernel_name(other) == kernel_name(symbol):
            return other
    return symbol


def is_library_code(symbol: str) -> bool:
    return bool(_LIBRARY.match(symbol))


def is_standard(symbol: str) -> bool:
    return bool(_STANDARD.match(symbol))


def is_costly(symbol: str) -> bool:
    """The standard library's containers and streams, which are long to follow and hold no constant."""
    return is_standard(symbol) and not _PLAIN_STANDARD.match(symbol)


def has_internal_linkage(symbol: str) -> bool:
    return bool(_INTERNAL.match(symbol))


def can_be_called_from_outside(symbol: str) -> bool:
    return not has_internal_linkage(symbol) and not re.search(r"[<{']", kernel_name(symbol))


@lru_cache(maxsize=65536)
def names_a_device_figure(name: str) -> bool:
    """For a field, global or parameter of which we do not see the source."""
    last = re.sub(r"<.*", "", name).rpartition("::")[2]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", last).lower()
    return bool(_DEVICE_WORDS.search(re.sub(r"(?:row|col|column|[kmn])_major", "", words)))


def sounds_like_a_device(function: str) -> bool:
    """For a function that we cannot see into."""
    return names_a_device_figure(function) or bool(re.search(r"(?i)max_?(?:smem|shared|threads)", function))


def only_cleans_up(symbol: str) -> bool:
    """What the way out after an error does: report it, and release things."""
    return bool(_HARMLESS.search(kernel_name(symbol)))


def prints(symbol: str) -> bool:
    return bool(_PRINTS.search(kernel_name(symbol)))


def class_of(symbol: str) -> str:
    return kernel_name(symbol).rpartition("::")[0]


def class_made_by(symbol: str) -> str | None:
    """For std::make_unique and std::make_shared, whose insides are not followed."""
    if not symbol.startswith(("_ZSt11make_uniqueI", "_ZSt11make_sharedI")):
        return None
    # Their return types can defeat the demangler, so it gets only the first template argument.
    candidates = (kernel_name(f"_Z1fI{symbol[18 : pack.start()]}Evv") for pack in re.finditer("J", symbol))
    return next((name[2:-1] for name in candidates if name.startswith("f<")), None)
