"""A device's properties and attributes, as CUDA and HIP give them."""

import hashlib
import struct
import tomllib
from functools import cache
from typing import Any

from msgspec.structs import replace

from collectors.hardware.amd import AmdLimits
from collectors.hardware.devices import GIB, Device, products
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES, WARP, NvidiaLimits
from collectors.launches.simulation.functions import DATA

APIS = ("cuda", "hip")
LAYOUTS = ("cuda12", "cuda13", "hip5", "hip6")

_ASSUMED_SM_COUNT, _ASSUMED_MEMORY_BYTES = 64, 16 * GIB
_LARGEST_INT = 2**31 - 1

Fields = dict[str, Any]


def with_size(device: Device) -> Device:
    """A program must be told some size, so a bare architecture gets that of its first product."""
    product = next((it for it in products() if it.arch == device.arch), device)
    return replace(
        device,
        sm_count=device.sm_count or product.sm_count or _ASSUMED_SM_COUNT,
        memory_bytes=device.memory_bytes or product.memory_bytes or _ASSUMED_MEMORY_BYTES,
    )


def fields_of(device: Device) -> Fields:
    """By the names that cudaDeviceProp and hipDeviceProp_t have for them."""
    limits, sized = device.limits, with_size(device)
    name = f"{'AMD' if device.is_amd else 'NVIDIA'} {device.name.upper().replace('-', ' ')}"
    own = {
        "name": name.encode()[:255],
        "uuid": hashlib.sha256(name.encode()).digest()[:16],
        "totalGlobalMem": sized.memory_bytes,
        "multiProcessorCount": sized.sm_count,
        "maxThreadsPerBlock": limits.max_threads,
        "maxThreadsDim": list(limits.max_block_dims),
        "maxGridSize": [min(it, _LARGEST_INT) for it in limits.max_grid_dims],
        "sharedMemPerBlockOptin": limits.shared_per_block,
    }
    vendors = _amd_fields(sized, limits) if isinstance(limits, AmdLimits) else _nvidia_fields(device, limits)
    return {**_table()["fields"], **own, **vendors}


def packed(fields: Fields, layout: str) -> bytes:
    codes, values = "", []
    for word in _table()["layouts"][layout].split():
        name, _, code = word.partition(":")
        codes += code or "i"
        blank = b"" if code.endswith("s") else [0] * int(code[:-1] or 1)
        value = fields.get(name, blank)
        values += value if isinstance(value, list) else [value]
    return struct.pack(f"{codes}0Q", *values)


def attribute(fields: Fields, api: str, number: int) -> int | None:
    """None for a number that the driver would not know."""
    if not (word := _attributes(api).get(number)):
        return None
    name, _, index = word.partition(".")
    value = int(name) if name.isdigit() else fields.get(name, 0)
    return int(value[int(index)] if isinstance(value, list) else value)


def _nvidia_fields(device: Device, limits: NvidiaLimits) -> Fields:
    major, minor = divmod(int(device.arch[3:]), 10)
    has_persisting_cache, is_hopper_or_later = major >= 8, major >= 9
    return {
        "major": major,
        "minor": minor,
        "warpSize": WARP,
        "integrated": limits.tegra,
        "sharedMemPerBlock": min(DEFAULT_SHARED_BYTES, limits.shared_per_block),
        "sharedMemPerMultiprocessor": limits.shared_per_sm,
        "reservedSharedMemPerBlock": limits.reserved_shared,
        "regsPerBlock": limits.registers_per_block,
        "regsPerMultiprocessor": limits.registers_per_sm,
        "maxThreadsPerMultiProcessor": limits.threads_per_sm,
        "maxBlocksPerMultiProcessor": limits.max_blocks_per_sm,
        "cooperativeLaunch": major >= 6,
        "clusterLaunch": limits.max_cluster > 0,
        "tensorMapAccess": is_hopper_or_later,
        "unifiedFunctionPointers": is_hopper_or_later,
        "memSyncDomainCount": 4 if is_hopper_or_later else 1,
        "persistingL2CacheMaxSize": 32768000 * has_persisting_cache,
        "accessPolicyMaxWindowSize": 134217728 * has_persisting_cache,
    }


def _amd_fields(device: Device, limits: AmdLimits) -> Fields:
    number = "".join(it for it in device.arch[3:] if it.isalnum())
    registers = limits.vgprs * limits.wavefront * 4
    return {
        "major": int(number[:-2]) if number[:-2].isdigit() else 0,
        "minor": int(number[-2]) if number[-2].isdigit() else 0,
        "gcnArchName": (device.name if device.name.startswith(f"{device.arch}:") else device.arch).encode(),
        "warpSize": limits.wavefront,
        # On RDNA, HIP counts work-group processors, which are two CUs each.
        "multiProcessorCount": (device.sm_count or 0) // (2 if limits.is_rdna else 1),
        "sharedMemPerBlock": limits.shared_per_block,
        "sharedMemPerMultiprocessor": limits.lds_per_cu,
        "maxSharedMemoryPerMultiProcessor": limits.lds_per_cu,
        "regsPerBlock": 65536,
        "regsPerMultiprocessor": registers,
        "maxThreadsPerMultiProcessor": limits.max_waves * 4 * limits.wavefront,
        "maxBlocksPerMultiProcessor": limits.max_waves * 4,
        "cooperativeLaunch": 1,
    }


@cache
def _attributes(api: str) -> dict[int, str]:
    runs = _table()["attributes"][api].items()
    return {number: word for first, words in runs for number, word in enumerate(words.split(), int(first))}


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads((DATA / "properties.toml").read_text())
