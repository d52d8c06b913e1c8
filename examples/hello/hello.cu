#include <cstdio>

__global__ void hello() { printf("hello from thread %u\n", threadIdx.x); }

int main() {
  hello<<<1, 4>>>();
  cudaError_t status = cudaGetLastError();
  if (status == cudaSuccess) status = cudaDeviceSynchronize();
  if (status != cudaSuccess) std::fprintf(stderr, "the kernel did not run: %s\n", cudaGetErrorString(status));
  return status != cudaSuccess;
}
