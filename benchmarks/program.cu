// A kernel and a call into each library. It runs without a GPU.
#include <cublas_v2.h>
#include <cudnn.h>
#include <nccl.h>
#include <nvrtc.h>

#include <cstdio>

__global__ void twice(float* values) { values[threadIdx.x] *= 2; }

int main() {
  int cublas = 0, nccl = 0, nvrtc = 0, minor = 0;
  cublasGetProperty(MAJOR_VERSION, &cublas);
  ncclGetVersion(&nccl);
  nvrtcVersion(&nvrtc, &minor);
  std::printf("cuBLAS %d, cuDNN %zu, NCCL %d, NVRTC %d\n", cublas, cudnnGetVersion(), nccl, nvrtc);
}
