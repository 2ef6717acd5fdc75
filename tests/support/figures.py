"""Kernels and reports made of chosen figures, for tests of what comes after the readers."""

import json

from collectors.config.parse import parse_config
from collectors.explain.model import Excerpt, Explained, Explanation, Line, Place
from collectors.facts.launch import Launch
from collectors.facts.observed import Observed, Trace
from collectors.grouping import group_by
from collectors.identity.keys import assign_keys
from collectors.kernels import Kernel, Module
from collectors.report import Gpu, Report
from collectors.rules.assess import assess
from collectors.rules.judge import judge

H100 = Gpu("NVIDIA H100 80GB HBM3", "sm_90", 132, 85_017_493_504, "CUDA 13.0")


def kernel(name="k", registers=32, **figures):
    defaults = {"symbol": name, "arch": "sm_90", "shared_bytes": 0, "stack_bytes": 0, "launch_bound": None}
    defaults |= {"spill_store_bytes": 0, "spill_load_bytes": 0, "artifact": "app", "module": 0}
    return Kernel(name=name, registers=registers, **defaults | figures)


def amd_kernel(name="k", registers=32, **figures):
    defaults = {"arch": "gfx90a", "launch_bound": 1024, "wavefront": 64, "scalar_registers": 16}
    defaults |= {"spill_store_bytes": None, "spill_load_bytes": None, "spilled_registers": 0}
    return kernel(name, registers, **defaults | {"spilled_scalar_registers": 0} | figures)


def report(*kernels, role="program", **fields):
    assign_keys(list(kernels))
    modules = [
        Module(
            index, own[0].artifact, index, own[0].artifact, role, list(dict.fromkeys(it.arch for it in own))
        )
        for index, own in group_by(kernels, lambda it: it.module).items()
    ]
    return Report(**{"build": "default", "kernels": list(kernels), "modules": modules} | fields)


def config_text(rest="", devices=("h100",), top=""):
    return f'{top}\n[[build]]\ncommand = "make"\ndevices = {list(devices)!r}\n{rest}\n'


def launch_text(glob="k*", **keys):
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"kernel": glob, **keys}.items()]
    return "\n".join(["[[launch]]", *lines, ""])


def verdict(head, rest="", base=None, devices=("h100",), top=""):
    config = parse_config(config_text(rest, devices, top))
    head, base = (report(it) if isinstance(it, Kernel) else it for it in (head, base))
    return judge(assess(head, config), base and assess(base, config))


def found(result):
    return [(it.rule, it.severity) for it in result.findings if not it.inherited and not it.waived]


def seen(name="k", kernels=(0,), block=256, grid=1, error=None, microseconds=(), **launch):
    shape = Launch(block=(block, 1, 1), grid=(grid, 1, 1), **launch)
    return Observed(name, kernels, shape, 1, error, tuple(1000 * it for it in microseconds))


def traced(kernels, *launches, gpu=H100, **fields):
    return report(*kernels, gpu=gpu, trace=Trace(list(launches)), **fields)


def explained(wanted, registers):
    """What a worker gives for kernels whose second line fills an array of that many registers."""
    text = ("__global__ void k(float* p) {", f"  float w[{registers}] = {{}};  // <b>&", "  use(w);", "}")
    lines = [Line("k.cu", 2, registers, 0, written_for_peak=registers), Line("k.cu", 3, registers, 0)]
    figures = {"registers": registers, "peak_registers": registers, "spill_bytes": 0, "lines": lines}
    source = {"peak": (Place("k.cu", 3),), "excerpts": [Excerpt("k.cu", 1, text, ("k",))]}
    return Explained(
        "default",
        [Explanation(kernel=one.key, key=one.key, arch=one.arch, **figures, **source) for one in wanted],
    )
