"""Turn a symbol into a name that survives another checkout path, rebuild or library version."""

import re
from functools import lru_cache

import pycxxfilt

ANONYMOUS = "(anonymous namespace)::"

# The demangler recurses in C++, so a far longer symbol could overflow the stack.
_MAX_DEMANGLED_SYMBOL = 32_768

# With -rdc=true, nvcc puts this, with a hash of the file's path, before a kernel of internal linkage.
_STATIC_PREFIX = re.compile(r"__nv_static_(\d+)_")
# clang's counterpart under -fgpu-rdc.
_STATIC_SUFFIX = re.compile(r"(?:\.static\.|\.intern\.|__static__|__intern__|\.anon\.)[0-9a-f_]+$")
_UNSTABLE_NAMESPACE = re.compile(r"\b(?:_INTERNAL_|_GLOBAL__N_|(?:CUB|THRUST|_V|ROCPRIM)_\d{6})\w*::")
_UNSTABLE_HINT = re.compile(r"_(?:INTERNAL_|GLOBAL__N_|\d{6})")  # many times faster to search for
_ABI_NAMESPACE = re.compile(r"(cuda::(?:std::)?)__\d+::")
_ABI_TAG = re.compile(r"\[abi:[^\]]*\]")
_BRACKET_OR_SPACE = re.compile(r"[<>() ]")


@lru_cache(maxsize=32_768)
def kernel_name(symbol: str) -> str:
    """The demangled name with its template arguments, but no return type or parameter list."""
    return _split(symbol)[0]


def kernel_parameters(symbol: str) -> str:
    """The parameter list with its parentheses; empty for an `extern "C"` kernel."""
    return _split(symbol)[1]


def template_of(name: str) -> str:
    """What its instantiations have in common: `k` of `k<float, 4>`."""
    return name.partition("<")[0] or name


def bare_name(name: str) -> str:
    """What its definition calls it: `k` of `ns::k<float, 4>`."""
    return template_of(name).rpartition("::")[2]


def without_return_type(signature: str) -> str:
    """The name in a signature that a compiler has demangled itself."""
    return _split_signature(signature)[0]


@lru_cache(maxsize=32_768)
def _split(symbol: str) -> tuple[str, str]:
    if prefix := _STATIC_PREFIX.match(symbol):
        symbol = symbol[prefix.end() + int(prefix[1][:6]) + 1 :] or symbol
    if "static" in symbol or "intern" in symbol or ".anon." in symbol:
        symbol = _STATIC_SUFFIX.sub("", symbol) or symbol
    if len(symbol) > _MAX_DEMANGLED_SYMBOL:
        return symbol, ""
    try:
        signature = pycxxfilt.demangle(symbol)
    except ValueError:
        signature = None
    return _split_signature(signature) if signature else (symbol, "")


def _split_signature(signature: str) -> tuple[str, str]:
    if _UNSTABLE_HINT.search(signature):
        signature = _UNSTABLE_NAMESPACE.sub("", signature)
    if "[abi:" in signature:  # Numba puts a counter and its options there
        signature = _ABI_TAG.sub("", signature)
    if "::__" in signature:
        signature = _ABI_NAMESPACE.sub(r"\1", signature)
    # SYCL names a kernel after a type.
    signature = signature.removeprefix("typeinfo name for ")
    start = _parameter_list_start(signature)
    name, parameters = signature[:start], signature[start:]
    if name.startswith("void "):
        return name[5:], parameters
    if parameters and name.endswith(">"):  # only templates have their return type mangled
        name = name[_name_start(name) :]
    return name, parameters


def _parameter_list_start(signature: str) -> int:
    if not signature.endswith(")"):
        return len(signature)
    start = len(signature)
    while (start := signature.rfind("(", 0, start)) > 0:
        if signature.count("(", start) == signature.count(")", start):
            return start
    return len(signature)


def _name_start(text: str) -> int:
    """Where the name begins, after a return type such as `enable_if<(N > 1), void>::type`."""
    angles = parentheses = 0
    for match in reversed(list(_BRACKET_OR_SPACE.finditer(text))):
        mark = match[0]
        if mark in "()":
            parentheses += 1 if mark == ")" else -1
        elif parentheses:
            continue
        elif mark in "<>":
            angles += 1 if mark == ">" else -1
        elif not angles:
            return match.end()
    return 0
