"""Faults in the shape of public bug reports, with nothing declared and no GPU."""

import json
import shutil
import tomllib

import msgspec
import pytest
import tomli_w

from collectors.facts.launch import Launch
from collectors.facts.launch_site import LaunchSite
from tests.support import tools
from tests.support.command import check

CASES = tools.DATA / "reported"
# It needs only tensors' addresses, and a PyTorch for CUDA is several gigabytes.
TENSORS = """
import types, cupy
half = "float16"
def zeros(*shape, dtype="float32", device):
    array = cupy.zeros(shape, dtype)
    return types.SimpleNamespace(data_ptr=lambda: array.data.ptr, dtype=dtype)
"""


def prepare(name, side, folder, arguments):
    shutil.copytree(CASES / name / side, folder)
    config = tomllib.loads((folder / "boundwatch.toml").read_text())
    (build,) = config["build"]
    if name == "hiprtc-lds":
        tools.program("hipcc", "Debian's hipcc")
        build |= {
            "command": build["command"].replace("-c main.hip -o main.o", "main.hip -o app"),
            "run": "./app",
        }
    elif name == "triton-stages":
        (folder / "tensors.py").write_text(TENSORS)
        script = folder / "main.py"
        script.write_text(script.read_text().replace("import torch", "import tensors as torch"))
        build["run"] = f"{tools.cached('python/bin/python')} main.py"
    build["run"] = " ".join([build["run"], *arguments])
    (folder / "boundwatch.toml").write_text(tomli_w.dumps(config))
    return folder


def beyond_the_host_code(result):
    """The simulated launches that no site on that device allows. Three kernels are only found at run time."""
    for standing in result["builds"][0]["standings"]:
        known = [(it, msgspec.convert(it, Launch)) for it in standing["launches"]]
        sites = [
            LaunchSite((), launch, is_largest=it["is_largest"])
            for it, launch in known
            if it["source"] == "host code"
        ]
        for it, launch in known:
            is_by_name = (
                not sites and not it["sites"] and standing["key"] in ("stage_rows", "reorder", "product")
            )
            if (
                it["source"] == "simulation"
                and not is_by_name
                and not any(site.allows(launch) for site in sites)
            ):
                yield standing["key"], standing["device"], launch


@pytest.mark.parametrize("name", sorted(it.name for it in CASES.iterdir()))
def test_the_fault_fails_in_simulation_and_its_fix_passes(name, tmp_path, nvcc):
    expected = json.loads((CASES / name / "expected.json").read_text())
    bad, good = (
        check(prepare(name, side, tmp_path / side, expected.get("fails_with_args", [])), "--simulate")
        for side in ("bad", "good")
    )
    failures = [it for it in bad["findings"] if it["severity"] == "fail"]
    evidence = "compiler" if name == "hiprtc-lds" else "simulated"
    assert [(it["rule"], it["kernel"], it["evidence"]) for it in failures] == [
        (expected["rule"], expected["kernel"], evidence)
    ]
    if name == "shared-size-in-a-static":
        assert failures[0]["device"] == "t4"
    assert good["status"] in ("pass", "warn")
    assert not [it for it in good["findings"] if it["evidence"] == "simulated"]
    assert all(it["launches"] and not it["ending"] for it in good["builds"][0]["simulations"])
    if "largest_on_h100" in expected:
        assert "input-limit" not in [it["rule"] for it in good["findings"]]
    assert [it for side in (bad, good) for it in beyond_the_host_code(side)] == []
    results = {it["result"] for side in (bad, good) for it in side["builds"][0]["standings"]}
    assert any(it.startswith("simulated") for it in results)
    assert results.isdisjoint(("launched", "refused"))
