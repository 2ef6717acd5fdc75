import os

import msgspec
import pytest

from collectors.advice.model import Advice
from collectors.explain.model import Wanted
from collectors.explain.tools import ensure_nvdisasm
from collectors.tuning.model import Tuning
from workers.gpus import hold_gpu


def test_advice_is_worked_out_in_the_sandbox_and_uploaded(dashboard, do, nvcc):
    source = "__global__ void __launch_bounds__(128) k(float* x) { *x = 1; }\n"
    config = 'devices = ["h100"]\n[[launch]]\nkernel = "k"\nblock = [256]'
    job = dashboard.add("nvcc -arch=sm_90 -cubin k.cu", {"k.cu": source}, config, task="advise")
    upload = do(job).upload
    assert upload.report.error is None
    (advice,) = msgspec.json.decode(upload.result, type=list[Advice])
    assert advice.rule == "launch-bound" and "+__global__ void __launch_bounds__(256)" in advice.patch


def test_a_kernel_is_explained_in_the_sandbox(dashboard, do, nvcc):
    ensure_nvdisasm(os.environ)
    files, wanted = {"k.cu": "__global__ void k(float* x) { *x = 1; }\n"}, [Wanted("k", "sm_90")]
    upload = do(dashboard.add("nvcc -arch=sm_90 -cubin k.cu", files, task="explain", wanted=wanted)).upload
    assert upload.report.error is None
    assert b'"live_registers"' in bytes(upload.result)


def test_what_cannot_be_tuned_is_uploaded_as_an_error(dashboard, do):
    upload = do(dashboard.add("true", task="tune", kernel="k")).upload
    assert 'has no "run" command' in upload.report.error and bytes(upload.result) == b"null"


@pytest.mark.gpu
def test_a_kernel_is_tuned_on_the_workers_gpu(dashboard, do):
    source = """
        __global__ void k(float* x) { x[threadIdx.x] = 1; }
        int main() { float* x; cudaMalloc(&x, 1024); k<<<1, 256>>>(x); return cudaDeviceSynchronize(); }
    """
    job = dashboard.add(
        "nvcc -arch=native k.cu -o app", {"k.cu": source}, 'run = "./app"', task="tune", kernel="k"
    )
    with hold_gpu(0) as slot:
        upload = do(job, slot=slot).upload
    assert upload.report.error is None
    tuning = msgspec.json.decode(upload.result, type=Tuning)
    assert tuning.gpu.uuid == slot.gpu.uuid and any(it.nanoseconds for it in tuning.candidates)
