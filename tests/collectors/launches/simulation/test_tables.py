"""The stand-in declares the vendors' structs and numbers for itself. They must agree with the vendors' headers."""

import csv
import re

import pytest

from collectors.builds.toolkit import toolkit_folder
from collectors.hardware.devices import find_device
from collectors.launches.simulation import functions, properties
from collectors.launches.simulation.stand_in import NATIVE
from tests.support import tools


def headers(layout):
    if layout == "cuda12":
        return next(tools.cuda12().parent.glob("targets/*/include"))
    if layout == "cuda13":
        return tools.need(
            next(toolkit_folder().glob("nvidia/cu13/include"), None), "`boundwatch toolkit --force`"
        )
    if layout == "hip6":
        return next(tools.cached("python").glob("lib/*/site-packages/triton/backends/amd/include"))
    tools.program("hipcc", "Debian's hipcc")
    return "/usr/include"


@pytest.mark.parametrize("layout", properties.LAYOUTS)
def test_a_devices_properties_are_laid_out_as_the_header_says(layout, tmp_path):
    is_hip = layout.startswith("hip")
    fields = properties.fields_of(find_device("mi210" if is_hip else "h100"))
    content = properties.packed(fields, layout)
    header, kind = (
        ("hip/hip_runtime_api.h", "hipDeviceProp_t") if is_hip else ("cuda_runtime_api.h", "cudaDeviceProp")
    )
    names = [word.partition(":")[0] for word in properties._table()["layouts"][layout].split()]
    claims = [f"sizeof it == {len(content)}"] + [
        f"it.{n} == {int(fields[n])}" for n in names if isinstance(fields.get(n), int)
    ]
    attributes = {
        "SharedMemPerBlockOptin": 65536,
        "WarpSize": 64,
        "MultiprocessorCount": 104,
        "MaxSharedMemoryPerMultiprocessor": 65536,
    }
    lines = "".join(f'if (!({claim})) puts("{claim}");\n' for claim in claims)
    lines += "".join(f'printf("%d\\n", hipDeviceAttribute{name});' for name in attributes if is_hip)
    data = ", ".join(map(str, content))
    source = (
        f"#include <{header}>\n#include <cstdio>\nalignas(8) unsigned char data[] = {{{data}}};\n"
        f"int main() {{ auto& it = *({kind}*)data; {lines} }}"
    )
    flags = (f"-I{headers(layout)}", "-D__HIP_PLATFORM_AMD__", "-w")
    numbers = tools.run(
        tools.compiled(tmp_path, source, "claims", "g++", *flags, name="claims.cpp")
    ).splitlines()
    assert [properties.attribute(fields, "hip", int(it)) for it in numbers] == list(
        attributes.values()
    ) * is_hip


def test_an_h100_gives_the_attributes_that_were_measured_on_one():
    fields = properties.fields_of(find_device("h100"))
    with (tools.DATA / "h100-attributes.csv").open() as file:
        measured = {int(it["number"]): int(it["value"]) for it in csv.DictReader(file)}
    given = {number: properties.attribute(fields, "cuda", number) for number in measured}
    # Any other is of the machine around the GPU, or offers what the stand-in does not model.
    assert {number for number in measured if given[number] not in (measured[number], 0)} == {33}
    assert sum(given[number] == measured[number] for number in measured) > 120
    assert properties.attribute(fields, "cuda", max(measured) + 1) is None


def test_the_stand_in_driver_has_every_function_of_the_headers():
    for layout in ("cuda12", "cuda13"):
        declared = re.findall(r"CUDAAPI\s+(cu\w+)", (headers(layout) / "cuda.h").read_text())
        assert set(declared) <= functions.driver_functions()


def test_every_listed_function_has_an_operation_and_every_operation_a_function():
    table = (NATIVE / "stand_in.cpp").read_text().partition("boundwatch_operations")[2]
    compiled = set(re.findall(r"\b(?:CALL|AS|PLAIN)\((\w+)", table))
    others = {"base", "entries", "compilers", "nvrtc_compile", "hiprtc_compile"}
    assert compiled - others == set(functions.operations_by_name().values())
