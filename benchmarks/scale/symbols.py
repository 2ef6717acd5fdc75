"""Mangled names in the manner of CUTLASS and CUB: most of a few hundred characters, and a few of thousands."""

import random

_VERBS = ("gemm", "conv", "reduce", "scan", "sort", "softmax", "gather", "spmv", "norm", "attention")
_MANNERS = ("tiled", "split_k", "grouped", "persistent", "strided", "batched", "fused", "segmented")
_PARTS = ("TileIterator", "Epilogue", "MmaPipelined", "BlockSwizzle", "LinearCombination", "AgentPolicy")
_LAYOUTS = ("RowMajor", "ColumnMajor", "TensorNHWC", "PitchLinear", "Interleaved")
_SCALARS = ("f", "d", "i", "a", "6__half", "13__nv_bfloat16")


def template_name(number: int) -> str:
    return f"{_MANNERS[number // len(_VERBS) % len(_MANNERS)]}_{_VERBS[number % len(_VERBS)]}_v{number}"


def symbol(template: int, serial: int, dice: random.Random) -> str:
    """`serial` sets it apart from the template's other instantiations."""
    parts = 28 if template % 100 == 7 else template % 4
    arguments = [dice.choice(_SCALARS), _shape(dice), *(_part(dice) for _ in range(parts)), f"Li{serial}E"]
    if template % 50 == 3:  # a lambda, which cannot be matched by its name alone
        arguments.append(f"Z{_word(f'apply_{serial}')}vEUlfE_")
    return f"_Z{_class(f'tensorlib::kernel::{template_name(template)}', *arguments)}vPKvPvi"


def _part(dice: random.Random) -> str:
    layout = _class(f"tensorlib::layout::{dice.choice(_LAYOUTS)}")
    return _class(
        f"tensorlib::threadblock::{dice.choice(_PARTS)}", dice.choice(_SCALARS), layout, _shape(dice)
    )


def _shape(dice: random.Random) -> str:
    return _class("tensorlib::TileShape", *(f"Li{1 << dice.randint(3, 8)}E" for _ in range(3)))


def _class(name: str, *arguments: str) -> str:
    words, listed = "".join(map(_word, name.split("::"))), "".join(arguments)
    return f"N{words}I{listed}EE" if arguments else f"N{words}E"


def _word(text: str) -> str:
    return f"{len(text)}{text}"
