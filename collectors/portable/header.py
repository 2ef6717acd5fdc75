"""Limits as a C++14 header that needs no GPU toolkit."""

import re
from collections.abc import Sequence
from pathlib import Path

from collectors.portable.limits import KernelLimits

_TEMPLATE = Path(__file__).with_name("limits.h.in")


def as_header(limits: Sequence[KernelLimits]) -> bytes:
    return _TEMPLATE.read_text().replace("@ROWS@", "\n".join(map(_row, limits))).encode()


def _row(it: KernelLimits) -> str:
    names = map(_literal, (it.kernel, it.symbol, it.build, it.device, it.arch))
    shapes = (f"{{{x}, {y}, {z}}}" for x, y, z in (it.max_block_dims, it.required_block or (0, 0, 0)))
    sizes = (it.max_dynamic_shared, it.max_dynamic_shared_opt_in)
    fields = (*names, it.max_block, *shapes, *sizes, str(it.is_estimate).lower())
    return f"    {{{', '.join(map(str, fields))}}},"


def _literal(text: str) -> str:
    # `?` could start a trigraph.
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda match: b"\\%03o" % match[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'
