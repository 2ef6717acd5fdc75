"""Read and edit CUDA and HIP source as it is written, before the preprocessor. A rebuild checks every edit."""
