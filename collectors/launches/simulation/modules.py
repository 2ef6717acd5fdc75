"""Load a program's images as a device's driver would: choose one, compile it if it is PTX, and read its kernels."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from collectors.binaries import elf
from collectors.binaries.amdgpu import CodeObject
from collectors.binaries.compression import Inflater
from collectors.binaries.containers import modules_in
from collectors.binaries.cubin import Cubin
from collectors.binaries.images import Image
from collectors.builds.ptxas import Ptxas
from collectors.errors import BinaryError
from collectors.hardware.devices import Device
from collectors.hardware.loading import chosen_image, is_ptx, ptxas_target
from collectors.kernels import Kernel

# CUjitInputType, and the ending by which nvlink knows each.
_PTX_INPUT, _ENDINGS = 1, {0: ".cubin", 2: ".fatbin", 3: ".o", 4: ".a"}


class Code(msgspec.Struct):
    """What a device loads of one image."""

    kernels: dict[str, Kernel] = {}  # by symbol
    variables: dict[str, int] = {}  # their sizes
    virtual_sm: int = 0
    has_image: bool = True


class Function(NamedTuple):
    """A kernel that the program has asked for."""

    symbol: str
    kernel: Kernel | None  # None: the device has no code for it
    file: Path | None  # the program or library that registered it; None if the program loaded it itself
    virtual_sm: int = 0


class Modules:
    """Those of one device, over all its processes and runs. Numbers start at 1."""

    def __init__(
        self, device: Device, estimates: Mapping[Path, Mapping[str, Kernel]], env: Mapping[str, str]
    ) -> None:
        """`estimates` are the build's kernels that were already compiled from PTX for it, by file and symbol."""
        self._device, self._estimates, self._ptxas = device, estimates, Ptxas(env)
        self._modules: list[tuple[Code, Path | None]] = []
        self._by_content: dict[tuple[bytes, Path | None, int], int] = {}
        self._functions: list[Function] = []
        self._by_symbol: dict[tuple[int, str], int] = {}

    def load(self, content: bytes, registered_by: Path | None, max_registers: int = 0) -> int:
        key = hashlib.blake2b(content).digest(), registered_by, max_registers
        if key not in self._by_content:
            self._modules.append((self._read(content, registered_by, max_registers), registered_by))
            self._by_content[key] = len(self._modules)
        return self._by_content[key]

    def code(self, module: int) -> Code:
        return self._modules[module - 1][0] if module > 0 else Code()

    def find(self, module: int, symbol: str) -> int:
        """The number of a function, whether or not the module has it."""
        if (module, symbol) not in self._by_symbol:
            code, file = self._modules[module - 1] if module > 0 else (Code(), None)
            kernel = code.kernels.get(symbol) or (self._estimates.get(file, {}).get(symbol) if file else None)
            virtual_sm = _number_in(kernel.from_ptx) if kernel and kernel.from_ptx else code.virtual_sm
            self._functions.append(Function(symbol, kernel, file, virtual_sm))
            self._by_symbol[module, symbol] = len(self._functions)
        return self._by_symbol[module, symbol]

    def function(self, number: int) -> Function:
        return self._functions[number - 1]

    def link(self, inputs: Sequence[tuple[int, bytes]], max_registers: int) -> bytes:
        """Each input has its CUjitInputType."""
        target, options = self._device.arch, _register_option(max_registers)
        parts = [
            (self._ptxas.compile(content.rstrip(b"\0"), options, target, separately=True), ".cubin")
            if kind == _PTX_INPUT
            else (content, _ENDINGS[kind])
            for kind, content in inputs
        ]
        return self._ptxas.link(parts, target)

    def _read(self, content: bytes, registered_by: Path | None, max_registers: int) -> Code:
        name = "image.ptx" if b".target" in content[:65536] else "image"
        found = next(modules_in(memoryview(content), name), BinaryError("it holds no code"))
        if isinstance(found, BinaryError):
            raise found
        images: dict[str, Image] = {it.arch: it for it in found.packed.images(Inflater())}
        chosen = chosen_image(images, self._device)
        if not chosen or (is_ptx(chosen) and registered_by in self._estimates):
            return Code(has_image=False)
        data, arch = images[chosen].load(), chosen
        if is_ptx(chosen):
            arch = ptxas_target(chosen, self._device)
            options = f"{images[chosen].ptxas_options} {_register_option(max_registers)}"
            data = memoryview(self._ptxas.compile(bytes(data).rstrip(b"\0"), options, arch))
        reader = CodeObject(data) if self._device.is_amd else Cubin(data)
        kernels = reader.kernels(arch, True)
        for kernel in kernels:
            kernel.from_ptx = chosen if is_ptx(chosen) else None
        file = elf.Elf(data)
        symbols = (it for table in file.of_type(elf.SHT_SYMTAB) for it in file.symbols(table))
        return Code(
            {kernel.symbol: kernel for kernel in kernels},
            {} if registered_by else {it.name: it.size for it in symbols if not it.is_function},
            reader.virtual_sm if isinstance(reader, Cubin) else 0,
        )


def _register_option(max_registers: int) -> str:
    return f"-maxrregcount={max_registers}" if max_registers else ""


def _number_in(image: str) -> int:
    return int(image.partition("_")[2].rstrip("af"))
