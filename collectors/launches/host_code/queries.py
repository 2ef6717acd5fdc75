"""A device's answers to the runtime's queries, from the catalogue and from the kernels' figures."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from collectors.hardware.devices import Device
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES
from collectors.hardware.properties import properties
from collectors.kernels import Kernel
from collectors.launches.host_code import query_layouts as layouts
from collectors.launches.host_code.arithmetic import Interval
from collectors.launches.host_code.ir import Unit
from collectors.launches.host_code.runtime import constant
from collectors.launches.host_code.storage import REST_OF_OBJECT
from collectors.launches.host_code.terms import Answer, Number, Symbol, Term, binary, choice, unknown
from collectors.launches.host_code.values import Address, Name, Record, Span, Step, Value, scalar

# Which argument points to it, the answer, and its size in bytes.
Written = tuple[int, Value, int]

_INDEXED = re.compile(r"(\w+)\[(\d)\]")
_POSITIVE = ("clockRate", "multiProcessorCount", "totalGlobalMem")


class Queries:
    def __init__(self, device: Device | None, figures: Callable[[Name], Kernel | None]) -> None:
        """With no device, nothing is known of any answer."""
        self.device, self.figures = device, figures
        self._known = properties(device) if device else {}
        self._unknown: dict[str, Symbol] = {}

    def answers(
        self, name: str, values: list[Value], unit: Unit, counts_bytes: bool, opts_in: bool | None
    ) -> Iterator[Written]:
        """`opts_in`: whether the kernel among the values has opted in to more shared memory, where that is known."""
        numbers = [*map(scalar, values), *[unknown()] * 4]
        attribute = -1 if (number := constant(numbers[1])) is None else number
        name = re.sub(r"_v\d$", "", name)
        if "GetDeviceProperties" in name:
            offsets = layouts.property_offsets(name, unit) if counts_bytes else None
            yield 0, self._struct(name, self._known, offsets), REST_OF_OBJECT
        elif name.endswith("DeviceGetAttribute"):
            field = (layouts.HIP_ATTRIBUTES if name.startswith("hip") else layouts.ATTRIBUTES).get(attribute)
            yield 0, self.property(field or f"attribute {attribute} of {name}"), 4
        elif name.endswith("ComputeCapability"):
            first = int(name.startswith("nvml"))
            yield from ((first + n, self.property(field), 4) for n, field in enumerate(("major", "minor")))
        elif name.endswith("FuncGetAttributes"):
            offsets = layouts.function_offsets(name) if counts_bytes else None
            yield 0, self._struct(name, self._function_attributes(numbers[1]), offsets), REST_OF_OBJECT
        elif name.endswith("GetAttribute"):
            field = layouts.FUNCTION_ATTRIBUTES.get(attribute, "")
            yield 0, self._function_attributes(numbers[2]).get(field, self._undecided(name)), 4
        elif "MaxActiveBlocksPerMultiprocessor" in name:
            resident = partial(self._resident, threads=numbers[2], shared=numbers[3], opts_in=opts_in)
            yield 0, self._for_each_kernel(numbers[1], name, resident), 4
        else:
            size = 8 if re.search("Mem", name) else 4
            count = 2 if re.search("MemGetInfo|PotentialBlockSize", name) else 1
            yield from ((position, self._undecided(name), size) for position in range(count))

    def most_dynamic_shared(self, function: Number) -> Number:
        """The largest opt-in that is accepted."""
        most = self.property("sharedMemPerBlockOptin")
        static = self._for_each_kernel(function, "an opt-in", lambda kernel: kernel.shared_bytes)
        return most if isinstance(static, Symbol) else binary("-", most, static)

    def property(self, field: str) -> Number:
        if field in self._known:
            return Answer(self._known[field])
        if field not in self._unknown:
            where = f" for {self.device.name}" if self.device else ""
            doubt = f"{field}, which the catalogue does not give{where}"
            self._unknown[field] = Symbol("unknown", field, doubt=doubt, interval=self._interval(field))
        return self._unknown[field]

    def _interval(self, field: str) -> Interval:
        if field != "totalGlobalMem":
            return field in _POSITIVE, (1 << 31) - 1
        # The driver and ECC take a part, and some products also come with half or twice as much.
        size = self.device and self.device.memory_bytes
        return (size * 2 // 5, size * 2) if size else (1 << 29, 1 << 42)

    def _undecided(self, query: str) -> Symbol:
        return Symbol("unknown", doubt=f"the answer of {query}")

    def _struct(
        self, query: str, fields: dict[str, int] | dict[str, Number], offsets: dict[str, Span] | None
    ) -> Value:
        rest = self._undecided(query)
        parts: dict[Step, Value] = {}
        arrays: dict[str, dict[Step, Value]] = {}
        for field, value in fields.items():
            value = Answer(value) if isinstance(value, int) else value
            if offsets is not None:
                parts |= {offsets[field]: value} if field in offsets else {}
            elif match := _INDEXED.fullmatch(field):
                arrays.setdefault(match[1], {})[int(match[2])] = value
            else:
                parts[field] = value
        parts |= {field: Record(elements, rest.part(field)) for field, elements in arrays.items()}
        return Record(parts, rest)

    def _function_attributes(self, function: Number) -> dict[str, Number]:
        device = self.device
        if not device:
            return {}
        figures: dict[str, Callable[[Kernel], Number]] = {
            "maxThreadsPerBlock": device.max_block,
            "numRegs": lambda kernel: kernel.registers,
            "sharedSizeBytes": lambda kernel: kernel.shared_bytes,
        }
        if not device.is_amd:
            figures["binaryVersion"] = lambda kernel: int(re.sub(r"\D", "", kernel.arch))
        return {
            field: self._for_each_kernel(function, "cudaFuncGetAttributes", it)
            for field, it in figures.items()
        }

    def _for_each_kernel(self, function: Number, query: str, figure: Callable[[Kernel], Number]) -> Number:
        if isinstance(function, Term) and function.op == "?":
            condition, yes, no = function.operands
            return choice(condition, *(self._for_each_kernel(it, query, figure) for it in (yes, no)))
        name = function.object.name if isinstance(function, Address) else None
        if not name or not (kernel := self.figures(name)):
            return self._undecided(query)
        return Answer(value) if isinstance(value := figure(kernel), int) else value

    def _resident(self, kernel: Kernel, threads: Number, shared: Number, opts_in: bool | None) -> Number:
        for position, value in enumerate((threads, shared)):
            if isinstance(value, Term) and value.op == "?" and value.depth < 12:
                cases = ((it, shared) if position == 0 else (threads, it) for it in value.operands[1:])
                return choice(value.operands[0], *(self._resident(kernel, *case, opts_in) for case in cases))
        device = self.device
        if not device or isinstance(threads, Term) or isinstance(shared, Term) or threads <= 0:
            return unknown(threads, shared, doubt="an occupancy that depends on the input")
        if (
            threads > device.max_block(kernel)
            or shared + kernel.shared_bytes > device.limits.shared_per_block
        ):
            return Answer(0)
        if (
            not device.is_amd
            and not opts_in
            and kernel.shared_bytes <= DEFAULT_SHARED_BYTES < shared + kernel.shared_bytes
        ):
            return (
                Answer(0)
                if opts_in is False
                else unknown(doubt="an occupancy that depends on an opt-in elsewhere")
            )
        return Answer(device.limits.blocks_per_sm(kernel, threads, shared))
