"""Read every kernel in some files and folders. A bad file is a problem, and the rest are still read."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from collectors.binaries.amdgpu import CodeObject
from collectors.binaries.compression import Inflater
from collectors.binaries.containers import READ_FAULTS, Found, cause_of, find_modules, may_hold_kernels
from collectors.binaries.cubin import Cubin
from collectors.binaries.images import Image
from collectors.binaries.parallel import map_by_weight
from collectors.binaries.triton import Metadata, metadata_beside
from collectors.errors import BinaryError
from collectors.kernels import Kernel, Module, Problem

Chooser = Callable[[list[str]], str | None]
Keeper = Callable[[object, Callable[[], bytes]], bytes]  # gives the answer for these inputs, or works it out

_WORTH_KEEPING_BYTES = 64 << 10


class _Reading(msgspec.Struct):
    module: Module
    causes: list[str]
    count: int
    kernels: memoryview  # a JSON array


class Scan:
    """Kernels are held as JSON, so that `scan --json` prints them without decoding them again."""

    def __init__(self) -> None:
        self.modules: list[Module] = []
        self.problems: list[Problem] = []
        self.count = 0
        self.arrays: list[bytes | memoryview] = []

    def kernels(self) -> list[Kernel]:
        decoder = msgspec.json.Decoder(list[Kernel])
        return [kernel for array in self.arrays for kernel in decoder.decode(array)]

    def add(self, kernels: list[Kernel]) -> None:
        if kernels:
            self.arrays.append(msgspec.json.encode(kernels))
            self.count += len(kernels)


class _Options(NamedTuple):
    inflater: Inflater
    detailed: bool
    choose: Chooser | None
    kept: Keeper | None


def scan(
    paths: Iterable[Path],
    root: Path = Path(),
    detailed: bool = False,
    choose: Chooser | None = None,
    kept: Keeper | None = None,
) -> Scan:
    """Relative paths are taken from `root`, and named in the result as they were given.

    `detailed` adds what comparing builds needs: fingerprints, and the copies that went into a device link.
    `choose` picks the one image of a module that is worth reading. Where it picks none, all are read.
    `kept` spares reading an image again that another file or an earlier scan has had.
    """
    result, options = Scan(), _Options(Inflater(), detailed, choose, kept)
    for path in paths:
        files = _files_under(root, path, result.problems) if (root / path).is_dir() else [path]
        for file in files:
            _scan_file(root / file, display_name(file), result, options)
    return result


def display_name(path: Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def is_gpu_binary(path: Path) -> bool:
    """Whether a file that nobody named is worth reading. Links are not followed."""
    if path.is_symlink() or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            head = file.read(64)
    except OSError:
        return True  # so that it is reported
    # A thin archive's objects lie beside it, and are read by themselves.
    return may_hold_kernels(path.name, head) and not head.startswith(b"!<thin>")


def reopen(root: Path, modules: Sequence[Module]) -> Iterator[tuple[Module, list[Image]]]:
    """The images of modules that an earlier scan found."""
    inflater = Inflater()
    by_file: dict[str, dict[int, Module]] = {}
    for module in modules:
        by_file.setdefault(module.file, {})[module.position] = module
    for file, wanted in by_file.items():
        found = (item for item in find_modules(root / file, file) if isinstance(item, Found))
        for position, item in enumerate(found):
            if position in wanted:
                try:
                    images = list(item.packed.images(inflater))
                except READ_FAULTS:
                    continue  # the scan has reported it
                yield wanted[position], images


def _files_under(root: Path, folder: Path, problems: list[Problem]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        problems.append(Problem(display_name(Path(error.filename)), error.strerror or str(error)))

    for parent, folders, names in os.walk(root / folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if name != ".git")
        present = set(names)
        for name in sorted(names):
            path = Path(parent, name)
            # Triton keeps each kernel's PTX beside the cubin that was made from it.
            is_intermediate = name.endswith(".ptx") and f"{name[:-4]}.cubin" in present
            if not is_intermediate and is_gpu_binary(path):
                yield folder / path.relative_to(root / folder)


def _scan_file(path: Path, name: str, result: Scan, options: _Options) -> None:
    items = list(find_modules(path, name))
    causes = [str(item) for item in items if isinstance(item, BinaryError)]
    found = [item for item in items if isinstance(item, Found)]
    first_index, triton = len(result.modules), metadata_beside(path)
    linked = {item.artifact for item in found if item.role == "program" and not item.packed.relocatable}

    def read(position: int) -> bytes:
        item = found[position]
        module = Module(
            first_index + position, name, position, item.artifact, item.role, [], item.packed.relocatable
        )
        if item.packed.relocatable and item.artifact in linked and not options.detailed:
            # A program holds its kernels from before the device link too. Those after it count.
            return msgspec.msgpack.encode(_Reading(module, [], 0, memoryview(b"")))
        return msgspec.msgpack.encode(_read_module(item, module, options, triton))

    try:
        encoded = map_by_weight(read, [item.packed.weight for item in found])
    except BinaryError as error:
        encoded, causes = [], [*causes, str(error)]
    for reading in (msgspec.msgpack.decode(data, type=_Reading) for data in encoded):
        result.modules.append(reading.module)
        causes += reading.causes
        if reading.count:
            result.arrays.append(reading.kernels)
            result.count += reading.count
    if causes:
        more = f" (and {len(causes) - 1} more faults)" if len(causes) > 1 else ""
        result.problems.append(Problem(name, " ".join(causes[0].split()) + more))


def _read_module(found: Found, module: Module, options: _Options, triton: Metadata | None) -> _Reading:
    kernels: list[Kernel] = []
    causes: list[str] = []
    try:
        images = list(found.packed.images(options.inflater))
    except READ_FAULTS as error:
        images, causes = [], [cause_of(error)]
    module.images = [image.arch for image in images]
    chosen = options.choose and options.choose(module.images)
    for image in [it for it in images if it.arch == chosen] or images:
        try:
            kernels += _kept_or_read(image, options)
        except READ_FAULTS as error:
            causes.append(f"{image.arch}: {cause_of(error)}")
    for kernel in kernels:
        kernel.artifact, kernel.module = module.artifact, module.index
        if triton:
            triton.apply(kernel)
    if images and (all(image.kind == "ir" for image in images) or any(not k.linked for k in kernels)):
        module.relocatable = True
    return _Reading(module, causes, len(kernels), memoryview(msgspec.json.encode(kernels)))


def _kept_or_read(image: Image, options: _Options) -> list[Kernel]:
    if not options.kept or image.kind not in ("cubin", "amdgpu"):
        return _read_image(image, options.detailed)
    data = image.load()
    loaded = image._replace(load=lambda: data)
    if len(data) < _WORTH_KEEPING_BYTES:
        return _read_image(loaded, options.detailed)
    inputs = ("image", image.arch, options.detailed, hashlib.sha256(data).hexdigest())
    encoded = options.kept(inputs, lambda: msgspec.json.encode(_read_image(loaded, options.detailed)))
    return msgspec.json.decode(encoded, type=list[Kernel])


def _read_image(image: Image, detailed: bool) -> list[Kernel]:
    if image.kind == "cubin":
        return Cubin(image.load()).kernels(image.arch, detailed)
    if image.kind == "amdgpu":
        return CodeObject(image.load()).kernels(image.arch, detailed)
    return []
