"""The device catalogue, and the names that people type for its entries."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from collectors.errors import ConfigError, suggestion
from collectors.hardware.amd import AmdLimits
from collectors.hardware.nvidia import NvidiaLimits
from collectors.hardware.words import Words, words_for
from collectors.kernels import Kernel

GIB = 1 << 30

Limits = NvidiaLimits | AmdLimits

_BRAND_WORDS = re.compile(r"\b(?:nvidia|geforce|tesla|amd|instinct|radeon)\b")
_MEMORY = re.compile(r"(?i)(?<![a-z\d])([1-9]\d{0,3}) ?GB?\b")
_BOARD_WORDS = re.compile(
    r"(?i)\b(?:sxm\d?|pcie|hbm\de?|oam|generation|blackwell|(?:server|workstation) edition|max-q|ac|quadro)\b"
)
_NVIDIA_ARCH = re.compile(r"(?:sm|compute|cc)?[ _-]?(\d{1,2})[._]?(\d)([af]?)")
_AMD_ARCH = re.compile(r"(gfx[0-9a-f]{3,4}|gfx[\d-]+generic)((?::(?:xnack|sramecc)[+-])*)")


class Device(msgspec.Struct, frozen=True):
    """A product, or a bare architecture, which has no SM count or memory size."""

    name: str
    arch: str  # without a suffix or features: sm_90, gfx90a
    limits: Limits
    sm_count: int | None = None
    memory_bytes: int | None = None

    @property
    def is_amd(self) -> bool:
        return isinstance(self.limits, AmdLimits)

    @property
    def words(self) -> Words:
        return words_for(self.arch)

    def max_block(self, kernel: Kernel) -> int:
        """The largest block that the kernel launches with: what its registers and its bound allow."""
        return min(self.limits.max_block(kernel), kernel.launch_bound or self.limits.max_threads)


class _Product(msgspec.Struct, forbid_unknown_fields=True):
    arch: str
    sm_count: int
    memory_gib: int
    source: str
    aliases: list[str] = []


class _Catalogue(NamedTuple):
    architectures: dict[str, Limits]
    products: list[Device]
    by_spelling: dict[str, Device]
    sources: dict[str, str]


def architectures() -> dict[str, Limits]:
    return _catalogue().architectures


def products() -> list[Device]:
    return _catalogue().products


def source_of(device: Device) -> str | None:
    """Where a product's SM count and memory size come from."""
    return _catalogue().sources.get(device.name)


def find_device(name: str, own: Iterable[Device] = ()) -> Device:
    """The device that a user means by `name`. Their `own` devices come before the catalogue's."""
    known = _catalogue().by_spelling | {spelling(device.name): device for device in own}
    if device := known.get(spelling(name)) or bare_device(name) or _as_the_driver_names_it(name, known):
        return device
    names = [device.name for device in known.values()] + list(architectures())
    raise ConfigError(f'unknown device "{name}".{suggestion(name, names)} `boundwatch devices` lists them.')


def is_listed_as(name: str) -> bool:
    """Whether it spells an entry of the catalogue, with none of the words that only the driver adds."""
    return spelling(name) in _catalogue().by_spelling or bare_device(name) is not None


def _as_the_driver_names_it(name: str, known: dict[str, Device]) -> Device | None:
    """Such as NVIDIA A100-SXM4-80GB. A size that no entry has, a laptop part and a MIG slice are other devices."""
    size = _MEMORY.search(name)
    model = _BOARD_WORDS.sub(" ", _MEMORY.sub(" ", name))
    is_pcie = "pcie" in name.lower()
    for candidate in (f"{model} pcie" if is_pcie else "", f"{model} {size[1]}gb" if size else "", model):
        device = known.get(spelling(candidate))
        if device and (not size or abs((device.memory_bytes or 0) / GIB / int(size[1]) - 1) < 0.1):
            return device
    return None


def bare_device(name: str) -> Device | None:
    """The architecture that `name` spells, such as 8.6, sm_90a or gfx90a:xnack-, if we know its limits."""
    if not (parts := split_arch(name)):
        return None
    arch, suffix = parts
    # Generic code must fit the smallest member of its family.
    family = [it for it in architectures().values() if isinstance(it, AmdLimits) and it.generic == arch]
    limits = architectures().get(arch) or min(family, key=lambda it: (it.vgprs, it.lds_per_cu), default=None)
    return Device(arch + suffix, arch, limits) if limits else None


def split_arch(name: str) -> tuple[str, str] | None:
    """An architecture's usual spelling, and its suffix or features."""
    name = name.strip().lower()
    if match := _NVIDIA_ARCH.fullmatch(name):
        return f"sm_{int(match[1])}{match[2]}", match[3]
    if match := _AMD_ARCH.fullmatch(name):
        return match[1], match[2]
    return None


def spelling(name: str) -> str:
    """What is left of a name without brand, letter case and punctuation."""
    return re.sub(r"[\W_]", "", _BRAND_WORDS.sub("", name.lower().replace("_", " ")))


@cache
def _catalogue() -> _Catalogue:
    catalogue = _Catalogue({}, [], {}, {})
    vendors: dict[str, type[Limits]] = {"nvidia.toml": NvidiaLimits, "amd.toml": AmdLimits}
    for file, kind in vendors.items():
        data = tomllib.loads((Path(__file__).parent / "data" / file).read_text())
        for arch, row in data["architectures"].items():
            catalogue.architectures[arch] = kind(**row)
        for name, product in msgspec.convert(data["products"], dict[str, _Product]).items():
            limits = catalogue.architectures[product.arch]
            device = Device(name, product.arch, limits, product.sm_count, product.memory_gib * GIB)
            catalogue.products.append(device)
            catalogue.sources[name] = data["sources"][product.source]
            catalogue.by_spelling.update({spelling(alias): device for alias in (name, *product.aliases)})
    return catalogue
