"""What a symbol's name tells of it."""

import re
from functools import lru_cache

from collectors.identity.names import kernel_name, kernel_parameters
from collectors.launches.host_code.text import last_parentheses, split_list

# CUB and its kin choose a shape by the device, and bound their kernels to match. nvcc's stubs only relay.
_LIBRARY = re.compile(r"_ZZ?NK?(?:3cub|6thrust|7rocprim|6hipcub)|_ZZ?L?\d+_*(?:wrapper__)?_*device_stub_")
_STANDARD = re.compile(r"_ZN?K?(?:S[tabsiod]|9__gnu_cxx)")
_PLAIN_STANDARD = re.compile(
    r"_ZN?K?St\d+(?:min|max|clamp|forward|move|swap|get|tie|make_pair|make_tuple|_*addressof|array|pair|tuple"
    r"|_Tuple_impl|_Head_base|__get_helper|__array_traits|numeric_limits|integral_constant|initializer_list|optional|_Optional_\w+?|__invoke\w*?|begin|end|size)[IE]"
    r"|_ZSt(?:3abs[ilx]|4ceilf|5floorf|4sqrtf|4log2f|3powff)$"
)
_COMPLETE_VARIANT = re.compile(r"(?<=[a-z\dE_A-Z])([CD])1(?=[EIB])")
_INTERNAL = re.compile(r"_Z[LZ]|_ZN(?:\d+\w+?)?L\d|.*_GLOBAL__N_")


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


def registers_kernels(symbol: str) -> bool:
    """Whether it is the function by which the compiler tells the runtime of a file's kernels."""
    return bool(re.search(r"__nv_cudaEntityRegisterCallback|__(?:hip|cuda)_register_globals", symbol))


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
def constant_arguments(symbol: str, count: int) -> frozenset[int]:
    """The positions of those that point to const, which the function does not write."""
    if not (listed := kernel_parameters(symbol)):
        return frozenset()
    parameters = split_list(last_parentheses(listed[: listed.rfind(")") + 1]))
    first = count - len(parameters)  # `this` and the place for a result come before them
    if first < 0 or "..." in parameters:
        return frozenset()
    positions = {first + n for n, it in enumerate(parameters) if it.endswith(("const&", "const*"))}
    return frozenset(positions | ({first - 1} if symbol.startswith("_ZNK") else set()))


def class_of(symbol: str) -> str:
    return kernel_name(symbol).rpartition("::")[0]


def class_made_by(symbol: str) -> str | None:
    """For std::make_unique and std::make_shared, whose insides are not followed."""
    if not symbol.startswith(("_ZSt11make_uniqueI", "_ZSt11make_sharedI")):
        return None
    # Their return types can defeat the demangler, so it gets only the first template argument.
    candidates = (kernel_name(f"_Z1fI{symbol[18 : pack.start()]}Evv") for pack in re.finditer("J", symbol))
    return next((name[2:-1] for name in candidates if name.startswith("f<")), None)
