"""Five commits that raise registers, each in its own way. Every one also changes lines that cost nothing."""

BASE = """\
#include "filters.cuh"
constexpr int kTaps = 4;
constexpr float kGain = 2.0f;

__global__ void constant(float* p, int n) {
  float w[kTaps];
#pragma unroll
  for (int k = 0; k < kTaps; ++k) w[k] = p[threadIdx.x * 64 + k];
#pragma unroll 1
  for (int s = 0; s < n; ++s) {
#pragma unroll
    for (int k = 0; k < kTaps; ++k) w[k] += w[(k + 1) % kTaps] * w[k];
  }
  p[threadIdx.x] = w[0] * kGain;
}

__global__ void inlined(float* p, int n) {
  int i = threadIdx.x;
  float x = p[i] + 1.0f;
  x = halve(x);
  p[i] = x * 3.0f;
}

__global__ void unrolled(const float* __restrict__ p, float* out) {
  float sum = 1.0f;
#pragma unroll 1
  for (int k = 0; k < 24; ++k)
    sum = sum * p[k * 256 + threadIdx.x] + p[k * 512 + 9000 + threadIdx.x];
  out[threadIdx.x] = sum + 1.0f;
}

__global__ void __launch_bounds__(256) bounded(float* p, int n) {
  float x = p[threadIdx.x] + 1.0f;
  p[threadIdx.x] = relax<40>(p + threadIdx.x, n) + x;
}

using real = float;
template <class T> __global__ void typed(T* p, int n) { p[threadIdx.x] = relax<12>(p + threadIdx.x, n); }
void launch(real* p) {
  int steps = 10;
  typed<<<1, 32>>>(p, steps);
}

__global__ void untouched(float* p, int n) { p[threadIdx.x] = relax<WIDTH>(p + threadIdx.x, n); }
"""

HEAD = "// Kernels.\n\n" + BASE
for old, new in [
    ("kTaps = 4", "kTaps = 24"),
    ("kGain = 2.0f", "kGain = 2.5f"),
    ("p[i] + 1.0f", "p[i] + 2.0f"),
    ("  x = halve(x);\n", "  x = halve(x);\n  x += relax<20>(p + i, n);\n"),
    ("x * 3.0f", "x * 5.0f"),
    ("#pragma unroll 1\n  for (int k = 0; k < 24", "#pragma unroll\n  for (int k = 0; k < 24"),
    ("sum + 1.0f", "sum + 4.0f"),
    ("(256) bounded", "(256, 8) bounded"),
    ("p[threadIdx.x] + 1.0f", "p[threadIdx.x] + 7.0f"),
    ("real = float", "real = double"),
    ("steps = 10", "steps = 20"),
    ("relax<WIDTH>(p + threadIdx.x, n); }", "relax<WIDTH>(p + threadIdx.x, n); }  // as it was"),
]:
    assert HEAD.count(old) == 1
    HEAD = HEAD.replace(old, new)

# The text of the line that is each kernel's cause.
CAUSES = {
    "constant": "kTaps = 24",
    "inlined": "x += relax<20>",
    "unrolled": "#pragma unroll\n  for (int k = 0; k < 24",
    "bounded": "(256, 8) bounded",
    "typed": "real = double",
}

FILTERS = """\
__device__ inline float halve(float x) { return x * 0.5f; }

template <class T> __device__ inline T blend(T left, T right) {
  return left * right + left;
}

template <int N, class T> __device__ inline T relax(const T* p, int n) {
  T w[N];
#pragma unroll
  for (int k = 0; k < N; ++k) w[k] = p[k * 64];
#pragma unroll 1
  for (int s = 0; s < n; ++s) {
#pragma unroll
    for (int k = 0; k < N; ++k) w[k] = blend(w[k], w[(k + 1) % N]);
  }
  return w[0];
}
"""


def line_of(text, source=HEAD):
    return source[: source.index(text)].count("\n") + 1
