import os

from setuptools import setup

parts = []
if os.getenv("TOY_KEEP_CUDA_PART", "FALSE") == "TRUE":
    from torch.utils.cpp_extension import CUDAExtension

    parts.append(CUDAExtension("toy_native", ["twice.cu"]))
setup(name="toy", ext_modules=parts, py_modules=[])
