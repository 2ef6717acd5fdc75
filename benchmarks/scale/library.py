"""A made-up kernel library, commit by commit. The same arguments always give the same history."""

import random
from typing import NamedTuple

from msgspec.structs import replace

from benchmarks.scale.symbols import symbol, template_name
from collectors.facts.launch import Launch
from collectors.facts.launch_site import LaunchSite, Place
from collectors.identity.names import kernel_name
from collectors.kernels import Kernel, Module
from collectors.report import Report, Toolchain

PER_TEMPLATE = 25
BREAK_EVERY = 4  # commits; so a list of alerts fills its page at 200 commits, as it does at 2,000

_DEVICES = {"sm_90": "h100", "sm_80": "a100"}
_BLOCKS = (None, 128, 256, None, 1024, 256, 512, None)  # by template; None: no launch is known
_BROKEN_FOR, _REPLACE_EVERY = 3, 10  # breaks, and commits
_ARTIFACT = "build/libtensorlib.so"


class _Instance(NamedTuple):
    usual_registers: int
    copies: list[Kernel]  # one for each architecture


class Library:
    """In each commit a share of the kernels get other figures, and the lines of one file move.

    Every fourth commit breaks a launch and mends an older one. Every tenth removes a kernel, and adds one elsewhere.
    """

    def __init__(self, kernels: int, architectures: int, share_changing: float) -> None:
        self.commit = 0
        self._dice, self._serial = random.Random(0), 0
        self._archs, self._changing = list(_DEVICES)[:architectures], round(kernels * share_changing)
        self._templates = [
            [self._new(template) for _ in range(PER_TEMPLATE)] for template in range(kernels // PER_TEMPLATE)
        ]
        self._broken: list[_Instance] = []
        self._break()  # for good, so one alert is as old as the history

    @property
    def config(self) -> str:
        devices = [_DEVICES[it] for it in self._archs]
        return (
            f'[[build]]\ncommand = "make"\ndevices = {devices!r}\n\n'
            f'[[launch]]\nkernel = "*{template_name(2)}<*"\nblock = [{_block(2)}]\n'
        )

    @property
    def oldest_broken(self) -> str:
        return self._broken[0].copies[0].key

    def advance(self) -> None:
        self.commit += 1
        changed = 0
        if self.commit % BREAK_EVERY == 0:
            self._break()
            changed += 1
            if len(self._broken) > _BROKEN_FOR + 1:
                self._change(self._broken.pop(1))
                changed += 1
        if self.commit % _REPLACE_EVERY == 0:
            gone = self._pick(1)[0]
            self._templates[gone.copies[0].module].remove(gone)
            template = self._dice.randrange(len(self._templates))
            self._templates[template].append(self._new(template))
        for instance in self._pick(max(self._changing - changed, 0)):
            self._change(instance)
        line = self._dice.randint(20, 400)
        for instance in self._dice.choice(self._templates):
            instance.copies[:] = [replace(it, line=line) for it in instance.copies]

    def report(self) -> Report:
        report = Report(build="default", seconds=1800 + self.commit / 7, toolchain=Toolchain(("nvcc 13.0",)))
        for number, instances in enumerate(self._templates):
            report.modules.append(Module(number, _ARTIFACT, number, _ARTIFACT, "program", self._archs))
            first, count = len(report.kernels), len(instances)
            report.kernels += [it.copies[arch] for arch in range(len(self._archs)) for it in instances]
            if block := _block(number):
                launch, places = Launch(block=(block, 1, 1)), (Place(f"src/{template_name(number)}.cu", 88),)
                report.sites += [
                    LaunchSite(tuple(range(index, len(report.kernels), count)), launch, places)
                    for index in range(first, first + count)
                ]
        return report

    def _new(self, template: int) -> _Instance:
        self._serial += 1
        mangled = symbol(template, self._serial, self._dice)
        name, block = kernel_name(mangled), _block(template)
        kernel = Kernel(
            name=name,
            symbol=mangled,
            arch="",
            registers=0,
            shared_bytes=1024 * self._dice.choice((0, 0, 4, 8, 16, 33)),
            stack_bytes=0,
            launch_bound=block if block == 256 else None,
            spill_store_bytes=0,
            spill_load_bytes=0,
            artifact=_ARTIFACT,
            module=template,
            parameter_bytes=20,
            source=f"include/tensorlib/{template_name(template)}.cuh",
            line=40,
            key=name,
        )
        most = min(65536 // (block or 256), 200)
        instance = _Instance(
            self._dice.randint(24, most - 6), [replace(kernel, arch=it) for it in self._archs]
        )
        self._change(instance)
        return instance

    def _pick(self, count: int) -> list[_Instance]:
        broken = set(map(id, self._broken))
        return self._dice.sample([it for own in self._templates for it in own if id(it) not in broken], count)

    def _change(self, instance: _Instance, rise: int = 0) -> None:
        spills = 8 * self._dice.randint(1, 40) if self._dice.random() < 0.03 else 0
        for position, copy in enumerate(instance.copies):
            near = (instance.usual_registers + rise + it for it in range(-6, 7))
            instance.copies[position] = replace(
                copy,
                registers=self._dice.choice([it for it in near if it != copy.registers]),
                stack_bytes=spills,
                spill_store_bytes=spills,
                spill_load_bytes=2 * spills,
                fingerprint=self._dice.getrandbits(32),
            )

    def _break(self) -> None:
        tight = (own for number, own in enumerate(self._templates) if _block(number) == 1024)
        instance = self._dice.choice([it for own in tight for it in own if it not in self._broken])
        self._change(instance, rise=48)
        self._broken.append(instance)


def _block(template: int) -> int | None:
    return _BLOCKS[template % len(_BLOCKS)]
