import triton
import triton.language as tl


@triton.jit
def twice(v, N: tl.constexpr):
    at = v + tl.arange(0, N)
    tl.store(at, tl.load(at) * 2)
