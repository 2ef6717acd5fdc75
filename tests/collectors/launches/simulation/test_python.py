"""Projects whose kernels are all compiled as they run."""

import json
import subprocess

from tests.collectors.launches.simulation.projects import blocks, ended_well, findings, simulated
from tests.support.command import boundwatch

PRODUCT = """
import triton, triton.language as tl

@triton.jit
def product(a, b, out, steps, T: tl.constexpr):
    at = tl.arange(0, T)[:, None] * T + tl.arange(0, T)[None, :]
    total = tl.zeros((T, T), tl.float32)
    for step in range(steps):
        total += tl.dot(tl.load(a + step * T * T + at), tl.load(b + step * T * T + at))
    tl.store(out + at, total)
"""


def test_cupy_compiles_for_each_device_and_a_compilers_limit_is_a_finding(repo, python):
    script = """
import cupy
sms = cupy.cuda.Device().attributes["MultiProcessorCount"]
cupy.RawKernel('extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }', "twice")((1,), (8 * sms,), (0,))
source = 'extern "C" __global__ void tiled(float* x) { __shared__ float s[20000]; s[threadIdx.x] = 1; *x = s[9]; }'
cupy.RawKernel(source, "tiled").compile()
"""
    repo.write({"main.py": script})
    result = simulated(repo, command="", run=f"{python} main.py", devices=["h100", "t4"])
    assert {it["arch"] for it in result["kernels"] if it["key"] == "twice"} == {"sm_90", "sm_75"}
    assert (blocks(result), blocks(result, "t4")) == ({"twice": [1056]}, {"twice": [320]})
    failures = {
        (it["rule"], it["kernel"], it["device"], it["evidence"])
        for it in result["findings"]
        if it["severity"] == "fail"
    }
    assert failures == {
        ("block-shape", "twice", "h100", "simulated"),
        ("compile-limit", "tiled", "t4", "compiler"),
    }


def test_a_candidate_that_tritons_autotuner_skips_is_no_finding(repo, python):
    script = """
import types, cupy
def tensor(kind):
    array = cupy.zeros(1 << 16, kind)
    return types.SimpleNamespace(data_ptr=lambda: array.data.ptr, dtype=kind)
configs = [triton.Config({"T": 64}, num_stages=10), triton.Config({"T": 32}, num_stages=2, num_warps=2)]
tuned = triton.autotune(configs, [], do_bench=lambda call, quantiles: (call(), [1.0] * 3)[1])(product)
tuned[(1,)](tensor("float16"), tensor("float16"), tensor("float32"), 8)
"""
    repo.write({"main.py": PRODUCT + script})
    result = simulated(repo, command="", run=f"PYTHONPATH=. {python} main.py", devices=["RTX 4090"])
    assert ended_well(result) and not findings(result)
    assert blocks(result, "rtx-4090") == {"product": [64]}


def test_scan_reads_shared_memory_and_warps_from_tritons_metadata(tmp_path, python):
    script = """
kinds = {"a": "*fp16", "b": "*fp16", "out": "*fp32", "steps": "i32", "T": "constexpr"}
source = triton.compiler.ASTSource(product, kinds, {"T": 64}, {(n,): [["tt.divisibility", 16]] for n in range(3)})
target = triton.backends.compiler.GPUTarget("cuda", 89, 32)
print(triton.compile(source, target, {"num_warps": 4, "num_stages": 10}).metadata.shared)
"""
    (tmp_path / "main.py").write_text(PRODUCT + script)
    env = {"TRITON_CACHE_DIR": str(tmp_path / "cache"), "PATH": "/usr/bin:/bin"}
    size = int(
        subprocess.run([python, "main.py"], cwd=tmp_path, env=env, capture_output=True, check=True).stdout
    )
    result = json.loads(boundwatch("scan", tmp_path / "cache", "--device", "RTX 4090", "--json").stdout)
    assert [(it["rule"], it["value"]) for it in result["findings"] if it["severity"] == "fail"] == [
        ("shared-memory", size)
    ]
    assert result["builds"][0]["standings"][0]["block"] == 128
