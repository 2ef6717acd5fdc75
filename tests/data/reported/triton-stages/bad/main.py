# A Triton GEMM whose pipeline depth was chosen on a data-centre GPU.
import sys

import torch
import triton
import triton.language as tl


@triton.jit
def product(a, b, c, K: tl.constexpr, T: tl.constexpr):
    rows = tl.arange(0, T)
    total = tl.zeros((T, T), tl.float32)
    for k in range(0, K, T):
        left = tl.load(a + rows[:, None] * K + k + rows[None, :])
        right = tl.load(b + (k + rows[:, None]) * T + rows[None, :])
        total += tl.dot(left, right)
    tl.store(c + rows[:, None] * T + rows[None, :], total)


a = torch.zeros(128, 2048, dtype=torch.half, device="cuda")
b = torch.zeros(2048, 128, dtype=torch.half, device="cuda")
c = torch.zeros(128, 128, device="cuda")
try:
    product[(1,)](a, b, c, 2048, 128, num_warps=8, num_stages=3)
except triton.OutOfResources as e:
    sys.exit(type(e).__name__)
print("ok")
