"""Find the modules in a file, whatever wraps them. A new format is one more branch of `_walk`."""

import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from collectors.binaries import archive, bundle, elf, fatbin
from collectors.binaries.amdgpu import CodeObject, target_of
from collectors.binaries.cubin import Cubin
from collectors.binaries.images import Packed, single
from collectors.binaries.limits import MAX_NESTING, MIB, window
from collectors.binaries.ptx import ptx_arch
from collectors.errors import BinaryError
from collectors.kernels import Role

# Besides our own error: what a parser raises when a corrupt offset leads it astray, or space runs out.
READ_FAULTS = (BinaryError, struct.error, IndexError, OverflowError, MemoryError, OSError)

_OFFLOAD_BINARY_MAGIC = b"\x10\xff\x10\xad"  # clang's new driver
_MAGICS = (
    elf.MAGIC,
    fatbin.MAGIC,
    bundle.MAGIC,
    bundle.COMPRESSED_MAGIC,
    archive.AR_MAGIC,
    archive.THIN_MAGIC,
)
# Files with these endings can only be GPU code, so one that we cannot recognise is a problem.
_GPU_SUFFIXES = (".cubin", ".fatbin", ".hsaco", ".ptx", ".whl")
_LINKED_SECTIONS = (".nv_fatbin", ".hip_fatbin")
_RELOCATABLE_SECTIONS = ("__nv_relfatbin", ".llvm.offloading")
_BUNDLE_SECTION = re.compile(r"__CLANG_OFFLOAD_BUNDLE__\w+-(?:amdgcn|nvptx)")
# CuPy's cache puts a SHA-1 of the image, in hex, before it.
_CUPY_PREFIX = re.compile(rb"[0-9a-f]{40}")
_PADDING = re.compile(rb"\0*")


class Found(NamedTuple):
    artifact: str
    role: Role
    packed: Packed


def cause_of(fault: BaseException) -> str:
    if isinstance(fault, BinaryError):
        return str(fault)
    if isinstance(fault, OSError):
        return fault.strerror or str(fault)
    if isinstance(fault, MemoryError):
        return "there is not enough memory to read it"
    return "corrupt: an offset in it points outside the data"


def may_hold_kernels(name: str, head: bytes) -> bool:
    """Whether a file met in a folder or an archive is worth reading, by its name and first bytes."""
    if head.startswith(elf.MAGIC) and len(head) > 5:
        return elf.is_supported(memoryview(head)) or name.endswith(_GPU_SUFFIXES)
    return head.startswith(_MAGICS) or name.endswith(_GPU_SUFFIXES)


def find_modules(path: Path, name: str) -> Iterator[Found | BinaryError]:
    """Each module of a file, and each reason why a part of it cannot be read."""
    try:
        data = contents(path)
    except OSError as error:
        yield BinaryError(cause_of(error))
    else:
        yield from modules_in(data, name)


def modules_in(data: memoryview, name: str) -> Iterator[Found | BinaryError]:
    """As `find_modules`, for an image in memory."""
    return _guarded(data, name, name, None, 0)


def contents(path: Path) -> memoryview:
    with path.open("rb") as file:
        head = file.read(MIB)
        if len(head) < MIB:
            return memoryview(head)
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _guarded(
    data: memoryview, name: str, artifact: str, role: Role | None, depth: int
) -> Iterator[Found | BinaryError]:
    try:
        yield from _walk(data, name, artifact, role, depth)
    except READ_FAULTS as error:
        yield BinaryError(cause_of(error))


def _walk(
    data: memoryview, name: str, artifact: str, role: Role | None, depth: int
) -> Iterator[Found | BinaryError]:
    if _CUPY_PREFIX.match(data):
        data = data[40:]
    head = bytes(data[:32])
    if head.startswith((archive.AR_MAGIC, archive.ZIP_MAGIC)):
        yield from _walk_archive(data, artifact, depth)
    elif head.startswith(archive.THIN_MAGIC):
        raise BinaryError("a thin archive holds only the paths of its objects; name the objects instead")
    elif head.startswith(elf.MAGIC):
        image = elf.Elf(data)
        if image.machine in (elf.EM_CUDA, elf.EM_AMDGPU):
            yield Found(artifact, role or "loose", _device_image(data))
        else:
            role = role or ("object" if image.type == elf.ET_REL else "program")
            yield from (Found(artifact, role, packed) for packed in _host_modules(image))
    elif head.startswith(_MAGICS):
        yield from (Found(artifact, role or "loose", packed) for packed in _sequence(data))
    elif name.endswith(".ptx") or b".target" in bytes(data[:1024]):
        yield Found(artifact, role or "loose", single("ptx", ptx_arch(data), data))
    elif not len(data):
        raise BinaryError("the file is empty")
    else:
        raise BinaryError("not a cubin, fatbin, code object, offload bundle, ELF file, archive, wheel or PTX")


def _walk_archive(data: memoryview, artifact: str, depth: int) -> Iterator[Found | BinaryError]:
    if depth >= MAX_NESTING:
        raise BinaryError(f"archives are nested deeper than the limit of {MAX_NESTING}")
    is_wheel = data[:4] == archive.ZIP_MAGIC
    for name, member in archive.zip_members(data, may_hold_kernels) if is_wheel else archive.ar_members(data):
        items: Iterator[Found | BinaryError]
        if isinstance(member, BinaryError):
            items = iter([member])
        elif is_wheel:
            items = _guarded(member, name, f"{artifact}/{name}", None, depth + 1)
        elif may_hold_kernels(name, bytes(member[:64])):
            items = _guarded(member, name, artifact, "archive", depth + 1)
        else:
            continue
        yield from (
            BinaryError(f"{name}: {item}") if isinstance(item, BinaryError) else item for item in items
        )


def _host_modules(host: elf.Elf) -> Iterator[Packed]:
    for name, section in host.named_sections():
        if name in _LINKED_SECTIONS:
            yield from _sequence(host.body(section))
        elif name in _RELOCATABLE_SECTIONS:
            yield from (packed._replace(relocatable=True) for packed in _sequence(host.body(section)))
        elif _BUNDLE_SECTION.match(name):
            yield from _sequence(host.body(section), target_of(name))


def _sequence(data: memoryview, target: str = "") -> Iterator[Packed]:
    """Modules that a linker has laid end to end, with zeros between them."""
    while len(data := data[_padding(data) :]):
        head = bytes(data[:32])
        if head.startswith(fatbin.MAGIC):
            packed, length = fatbin.read_fatbin(data)
        elif head.startswith(bundle.MAGIC):
            packed, length = bundle.read_bundle(data)
        elif head.startswith(bundle.COMPRESSED_MAGIC):
            packed, length = bundle.read_compressed_bundle(data)
        elif head.startswith(_OFFLOAD_BINARY_MAGIC):
            packed, length = _offload_binary(data)
        elif head.startswith(bundle.BITCODE_MAGIC):
            packed, length = single("ir", f"ir_{target}", data), len(data)
        elif head.startswith(elf.MAGIC):
            length = elf.Elf(data).length()
            packed = _device_image(data[:length])
        else:
            raise BinaryError(f"GPU code in an unknown format (it begins with {head[:4].hex(' ')})")
        yield packed
        data = data[length:]


def _padding(data: memoryview) -> int:
    match = _PADDING.match(data)
    return match.end() if match else 0


def _offload_binary(data: memoryview) -> tuple[Packed, int]:
    """Input to a device link. Whatever it holds, the figures that count are those after the link."""
    (size,) = struct.unpack("<Q", window(data, 8, 8, "an offload binary's header"))
    if size < 32:
        raise BinaryError("corrupt offload binary header")
    return single("ir", "ir_offload", window(data, 0, size, "an offload binary")), size


def _device_image(data: memoryview) -> Packed:
    if elf.Elf(data).machine == elf.EM_AMDGPU:
        return single("amdgpu", CodeObject(data).arch, data)
    cubin = Cubin(data)
    return single("cubin", cubin.arch, data)._replace(relocatable=not cubin.linked)
