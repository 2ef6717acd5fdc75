// Smooths the amounts over a window of cells, which each block stages in shared memory.
#include <cstdio>

__global__ void smooth(float* amounts, int window) {
  extern __shared__ float staged[];
  for (int i = threadIdx.x; i < window; i += blockDim.x) staged[i] = amounts[blockIdx.x * window + i];
  __syncthreads();
  for (int i = threadIdx.x + 1; i < window - 1; i += blockDim.x)
    amounts[blockIdx.x * window + i] = (staged[i - 1] + staged[i] + staged[i + 1]) / 3;
}

int main() {
  int window = 0, windows = 64;
  FILE* settings = fopen("tests/settings.txt", "r");
  if (!settings || fscanf(settings, "window = %d", &window) != 1) return 2;
  float* amounts;
  cudaMalloc(&amounts, windows * window * sizeof(float));
  cudaMemset(amounts, 0, windows * window * sizeof(float));
  cudaFuncSetAttribute(smooth, cudaFuncAttributeMaxDynamicSharedMemorySize, window * sizeof(float));
  smooth<<<windows, 256, window * sizeof(float)>>>(amounts, window);
  cudaError_t error = cudaGetLastError();
  puts(cudaGetErrorString(error ? error : cudaDeviceSynchronize()));
  return error != cudaSuccess;
}
