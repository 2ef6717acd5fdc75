"""Bounds across CUDA, HIP and SYCL, and limits in a form that other tools can read."""
