"""One simulated device in one run. Each public method of `Responder` answers the stand-in's question of that name."""

import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from collectors.binaries.containers import READ_FAULTS, cause_of
from collectors.builds.diagnostics import read_diagnostics
from collectors.errors import ToolError
from collectors.facts.launch import Launch
from collectors.hardware.devices import Device
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES
from collectors.kernels import Kernel
from collectors.launches.simulation import errors, kernel_answers, libraries, properties
from collectors.launches.simulation.functions import (
    Functions,
    driver_functions,
    is_runtime_function,
    versioned_name,
)
from collectors.launches.simulation.modules import Function, Modules
from collectors.launches.simulation.record import Kind, Record, Refusal, Results
from collectors.launches.simulation.redirects import Redirects
from collectors.launches.simulation.requests import Answer, Request, as_bytes
from collectors.launches.trace.table import COOPERATIVE, NON_PORTABLE
from collectors.rules.launch import judge_launch, refusals
from collectors.rules.simulated import NO_IMAGE

# Up to these, no AMD device refuses a grid, whatever its block.
_PLAIN_AMD_GRID = (2**22 - 1, 65535, 65535)
_UNKNOWN_ERROR = 999
# These look for the driver's private tables, work without them, and launch nothing.
_WORK_WITHOUT_A_DRIVER = ("libnvrtc", "libnvJitLink", "libnvidia-ml")


class Change(NamedTuple):
    """How a second run alters the results that were never computed."""

    stride: int = 0  # in bytes; 0 for no change
    addend: int = 0


class Responder:
    def __init__(
        self,
        device: Device,
        modules: Modules,
        functions: Functions,
        redirects: Redirects,
        change: Change,
        patience: float,
    ) -> None:
        """A process that reads results for `patience` seconds, and makes no new launch, is ended."""
        self.record = Record()
        self._device, self._modules, self._functions, self._redirects = device, modules, functions, redirects
        self._change, self._patience = change, patience
        self._fields = properties.fields_of(device)
        self._links: dict[tuple[int, int], list[tuple[int, bytes]]] = {}

    def __call__(self, request: Request) -> Answer:
        try:
            method: Callable[[Request], Answer | None] = vars(Responder)[request.topic].__get__(self)
            return method(request) or b""
        except (*READ_FAULTS, LookupError, ValueError, AttributeError, ArithmeticError) as error:
            self.record.add_fault(f"The stand-in could not answer a call ({request.topic}: {error!r}).")
            return [_UNKNOWN_ERROR]

    # The process and its functions

    def redirects(self, request: Request) -> Answer:
        return self._redirects.of(Path(request.text))

    def entry_point(self, request: Request) -> Answer:
        name = versioned_name(request.text, request.numbers[0])
        is_known = not driver_functions().isdisjoint((name, f"{name}_v2"))
        return [0, self._redirects.target(name)] if is_known else [errors.NOT_FOUND]

    def other_call(self, request: Request) -> Answer:
        call = self._functions.other_calls[request.numbers[0]]
        outputs = libraries.outputs_of(call.name, call.library) if call.library else []
        if call.library:
            self.record.replaced_libraries.add(libraries.title_of(call.name) or call.library.name)
        elif call.result == errors.NOT_SUPPORTED:
            self.record.unsupported_calls.add(call.name)
        flags = (bool(call.library), is_runtime_function(call.name))
        return [call.result, *flags, *(number for output in outputs for number in output)]

    def unsupported(self, request: Request) -> None:
        self.record.unsupported_calls.add(_printable(request.text))

    def private_table(self, request: Request) -> None:
        name = _printable(Path(request.text).name) or "A library"
        if not name.startswith(_WORK_WITHOUT_A_DRIVER):
            self.record.add_fault(
                f"{name} needs the real driver, so its launches were not seen. It is a library of NVIDIA's that has "
                "no stand-in, or is stripped and holds the CUDA runtime of a toolkit that is not on this node."
            )

    def fault(self, request: Request) -> None:
        self.record.add_fault(_printable(request.text))

    def crashed(self, request: Request) -> None:
        self.record.has_crashed = True
        name = signal.Signals(request.numbers[0]).name
        self.record.add_fault(
            f"{_printable(request.text)} crashed ({name}), so its later launches were not seen."
        )

    def out_of_memory(self, request: Request) -> None:
        self.record.was_out_of_memory = True

    def looping(self, request: Request) -> None:
        self.record.add_fault(
            f"{_printable(request.text)} was ended, since it kept reading results that were never computed and "
            "made no new launch. Its later launches were not seen."
        )

    # The device

    def settings(self, request: Request) -> Answer:
        fields, device = self._fields, self._device
        grid = _PLAIN_AMD_GRID if device.is_amd else device.limits.max_grid_dims
        size = (fields["totalGlobalMem"], fields["multiProcessorCount"], fields["warpSize"])
        return [*size, *grid, *self._change, round(1000 * self._patience)]

    def attribute(self, request: Request) -> Answer:
        value = properties.attribute(self._fields, properties.APIS[request.numbers[0]], request.numbers[1])
        return [errors.INVALID_VALUE] if value is None else [0, value]

    def properties(self, request: Request) -> Answer:
        return properties.packed(self._fields, properties.LAYOUTS[request.numbers[0]])

    def error_text(self, request: Request) -> Answer:
        kind, code = request.numbers[:2]
        texts: list[Callable[[int], str]] = [errors.runtime_name, errors.message, errors.driver_name]
        return texts[kind](code).encode()

    def hip_target(self, request: Request) -> Answer:
        return b"--offload-arch=" + self._fields.get("gcnArchName", b"")  # type: ignore[no-any-return]

    # Code

    def compiler_log(self, request: Request) -> None:
        limits = (
            it
            for it in read_diagnostics(_printable(request.text, None).splitlines())
            if it.rule != "bound-ignored"
        )
        # The source is a string in the program, whatever it is called.
        self.record.diagnostics += [
            replace(it, arch=self._device.arch, source=None, line=None) for it in limits
        ]

    def module(self, request: Request) -> Answer:
        is_registered, max_registers = request.numbers[:2]
        file = Path(request.text)
        try:
            content = request.data or (b"" if is_registered else file.read_bytes())
            module = self._modules.load(content, file if is_registered else None, max_registers)
        except ToolError as error:
            return self._not_compiled(request, error)
        except READ_FAULTS as error:
            self.record.add_fault(f"An image that it loaded cannot be read: {cause_of(error)}.")
            return [errors.INVALID_IMAGE]
        if is_registered:
            return [0, module]
        if self._modules.code(module).has_image:
            self.record.add_load(request.process)
            return [0, module]
        name = _printable(file.name) or "an image in memory"
        self._refuse("load", Function(name, None, None), Launch(), request.process)
        return [errors.NO_IMAGE, module]

    def function(self, request: Request) -> Answer:
        module = request.numbers[0]
        number = self._modules.find(module, request.text)
        function = self._modules.function(number)
        if function.kernel:
            return [0, number, *kernel_answers.attributes(function.kernel, function.virtual_sm, self._device)]
        is_misnamed = self._modules.code(module).has_image and not function.file
        return [errors.NOT_FOUND if is_misnamed else errors.NO_IMAGE, number]

    def symbols(self, request: Request) -> Answer:
        symbols = self._modules.code(request.numbers[0]).kernels
        return as_bytes([len(symbols)]) + b"".join(os.fsencode(it) + b"\0" for it in symbols)

    def variable(self, request: Request) -> Answer:
        size = self._modules.code(request.numbers[0]).variables.get(request.text)
        return [errors.NOT_FOUND] if size is None else [0, size]

    def link_input(self, request: Request) -> Answer:
        link, kind = request.numbers[:2]
        content = Path(request.text).read_bytes() if request.text else request.data
        self._links.setdefault((request.process, link), []).append((kind, content))
        return [0]

    def link(self, request: Request) -> Answer:
        link, max_registers = request.numbers[:2]
        try:
            return as_bytes([0]) + self._modules.link(self._links.pop((request.process, link)), max_registers)
        except ToolError as error:
            return self._not_compiled(request, error)

    # Occupancy. Each question starts with a function, its limit on dynamic shared memory, and a block size.

    def active_blocks(self, request: Request) -> Answer:
        kernel, (limit, threads, shared) = self._kernel(request), request.numbers[1:4]
        if threads <= 0:
            return [errors.INVALID_VALUE]
        return [0, kernel_answers.active_blocks(kernel, self._device, limit, threads, shared)]

    def available_shared(self, request: Request) -> Answer:
        limit, threads, blocks = request.numbers[1:4]
        size = kernel_answers.available_shared(self._kernel(request), self._device, limit, threads, blocks)
        return [errors.INVALID_VALUE] if size is None else [0, size]

    def largest_cluster(self, request: Request) -> Answer:
        kernel, (limit, threads, shared, size_and_flag) = self._kernel(request), request.numbers[1:5]
        fits = kernel_answers.active_blocks(kernel, self._device, limit, threads, shared)
        return [
            0,
            kernel_answers.largest_cluster(kernel, self._device, bool(size_and_flag & 1)) if fits else 0,
        ]

    def active_clusters(self, request: Request) -> Answer:
        kernel, (limit, threads, shared, size_and_flag) = self._kernel(request), request.numbers[1:5]
        size = size_and_flag // 2 or Launch(block=kernel.cluster).threads
        if not size:
            return [0, 0]
        if size > kernel_answers.largest_cluster(kernel, self._device, bool(size_and_flag & 1)):
            return [errors.INVALID_CLUSTER]
        blocks = kernel_answers.active_blocks(kernel, self._device, limit, threads, shared)
        return [0, kernel_answers.active_clusters(blocks, self._fields["multiProcessorCount"], size)]

    # Launches

    def opt_in(self, request: Request) -> Answer:
        """The kernel's new limit. On AMD there is nothing to opt in to."""
        kernel, size = self._kernel(request), request.numbers[1]
        if self._device.is_amd:
            return [0, kernel_answers.default_dynamic_shared(kernel, self._device)]
        return (
            [errors.INVALID_VALUE]
            if refusals(judge_launch(kernel, _opt_in(size), self._device)).get("shared-memory")
            else [0, size]
        )

    def refused_opt_in(self, request: Request) -> None:
        number, size, results_read = request.numbers[:3]
        self._refuse(
            "opt-in", self._modules.function(number), _opt_in(size), request.process, Results(results_read)
        )

    def launch(self, request: Request) -> Answer:
        number, *shapes, shared, limit, asked, flags, results_read = request.numbers[:15]
        function, shared = self._modules.function(number), shared % 2**64
        kernel, is_within = function.kernel, shared <= limit
        is_large = (kernel.shared_bytes if kernel else 0) + shared > DEFAULT_SHARED_BYTES
        launch = Launch(
            grid=(shapes[0], shapes[1], shapes[2]),
            block=(shapes[3], shapes[4], shapes[5]),
            cluster=(shapes[6], shapes[7], shapes[8]) if any(shapes[6:]) else None,
            dynamic_shared=shared,
            opt_in=is_large if is_within else asked >= 0,
            opt_in_bytes=None if is_within or asked < 0 else asked,
            cooperative=bool(flags & COOPERATIVE),
            non_portable_cluster=bool(flags & NON_PORTABLE),
        )
        if kernel and is_within and not refusals(judge_launch(kernel, launch, self._device)):
            self.record.add_launch(request.process, function.symbol)
            return [0]
        cause = f"it may have {limit:,} bytes of dynamic shared memory, and is launched with {shared:,}"
        return [self._refuse("launch", function, launch, request.process, Results(results_read), cause)]

    def out_of_resources(self, request: Request) -> None:
        """From python/sitecustomize.py: Triton has compiled a kernel, and will not load it."""
        threads, shared, is_candidate = request.numbers[:3]
        symbol, _, cause = request.text.partition(" ")
        function = self._modules.function(self._modules.find(self._modules.load(request.data, None), symbol))
        launch = Launch(block=(threads, 1, 1), dynamic_shared=shared, opt_in=True)
        self._refuse(
            "candidate" if is_candidate else "launch", function, launch, request.process, cause=cause
        )

    def _kernel(self, request: Request) -> Kernel:
        if not (kernel := self._modules.function(request.numbers[0]).kernel):
            raise LookupError("no such kernel")
        return kernel

    def _refuse(
        self,
        kind: Kind,
        function: Function,
        launch: Launch,
        process: int,
        results_read: Results = Results.NONE,
        cause: str = "",
    ) -> int:
        """The error that the program gets. `cause` is for a refusal that no rule explains."""
        broken = refusals(judge_launch(function.kernel, launch, self._device)) if function.kernel else {}
        code = errors.refusal_code(broken, self._device.is_amd) if function.kernel else errors.NO_IMAGE
        error = (
            errors.runtime_name(code, self._device.is_amd)
            if broken
            else cause
            if function.kernel
            else NO_IMAGE
        )
        reasons = tuple(it.message for it in broken.values()) or (error,)
        self.record.add_refusal(Refusal(kind, function, launch, error, reasons, results_read, process))
        return code

    def _not_compiled(self, request: Request, error: ToolError) -> Answer:
        known = len(self.record.diagnostics)
        self.compiler_log(request._replace(text=str(error)))
        if len(self.record.diagnostics) == known:
            self.record.add_fault(f"It gave the driver code to compile, but {error}")
        return [errors.INVALID_PTX]


def _opt_in(size: int) -> Launch:
    return Launch(dynamic_shared=size, opt_in=True, opt_in_bytes=size)


def _printable(text: str, length: int | None = 300) -> str:
    return os.fsencode(text).decode(errors="replace")[:length]
