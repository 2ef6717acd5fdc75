"""Read bounds as a user types them: numbers, `__launch_bounds__(...)`, or SYCL's attributes."""

import math
import re
from typing import Literal, NamedTuple

from collectors.errors import ConfigError
from collectors.kernels import Dim

Language = Literal["cuda", "hip", "sycl"]

SYCL_SIZE, SYCL_GROUPS, SYCL_CLUSTER = (
    "max_work_group_size",
    "min_work_groups_per_cu",
    "max_work_groups_per_mp",
)
_MAX_THREADS = 1024


class Bounds(NamedTuple):
    language: Language
    shape: Dim  # x first
    second: int | None = None  # blocks per SM, or in HIP waves per SIMD
    cluster: int | None = None

    @property
    def threads(self) -> int:
        return math.prod(self.shape)


def parse_bounds(text: str, language: Language | None) -> Bounds:
    if "work_group" in text:
        if language not in (None, "sycl"):
            raise ConfigError(f"These are SYCL's attributes, but --from says {language}.")
        bounds = _sycl(text)
    else:
        bounds = _arguments(re.sub(r"^\s*__launch_bounds__\s*\((.*)\)\s*$", r"\1", text), language or "cuda")
    if not 0 < bounds.threads <= _MAX_THREADS:
        raise ConfigError(f"A block has 1 to {_MAX_THREADS} threads, not {bounds.threads}.")
    if bounds.language == "hip" and bounds.cluster:
        raise ConfigError("HIP's __launch_bounds__ has no third argument.")
    return bounds


def _arguments(text: str, language: Language) -> Bounds:
    first, *rest = re.split(r"[,\s]+", text.strip())
    shape, others = _numbers(first.split("x"), text), _numbers(rest, text)
    if len(shape) > 3 or len(others) > 2:
        raise ConfigError(f'"{text}": bounds are at most three numbers, the first of which may be a shape.')
    x, y, z = (*shape, 1, 1)[:3]
    second, cluster = (*others, 0, 0)[:2]
    return Bounds(language, (x, y, z), second or None, cluster or None)


def _sycl(text: str) -> Bounds:
    found = {
        name: _numbers(inner.split(","), text) for name, inner in re.findall(r"(\w+)\s*\(([^()]*)\)", text)
    }
    counts = {SYCL_SIZE: 3, SYCL_GROUPS: 1, SYCL_CLUSTER: 1}
    for name, numbers in found.items():
        if name not in counts:
            raise ConfigError(f"{name} is not translated. These are: {', '.join(counts)}.")
        if len(numbers) != counts[name]:
            raise ConfigError(f"{name} takes {'three numbers' if counts[name] == 3 else 'one number'}.")
    if SYCL_SIZE not in found:
        raise ConfigError(f"Give {SYCL_SIZE} too, without which the other attributes do nothing.")
    z, y, x = found[SYCL_SIZE]
    return Bounds("sycl", (x, y, z), *(found.get(it, [0])[0] or None for it in (SYCL_GROUPS, SYCL_CLUSTER)))


def _numbers(words: list[str], text: str) -> list[int]:
    if bad := [it for it in words if not re.fullmatch(r"[0-9]{1,9}", it.strip())]:
        raise ConfigError(f'"{text}": "{bad[0].strip()}" is not a whole number. Write bounds as in 256, 2.')
    return list(map(int, words))
