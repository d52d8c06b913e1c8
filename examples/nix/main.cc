#define CUDNN_FRONTEND_SKIP_JSON_LIB
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cudnn_frontend.h>
#include <nccl.h>

#include <cstdio>

const char* launch();

int main() {
  int runtime = 0, driver = 0, cublas = 0, nccl = 0;
  cudaRuntimeGetVersion(&runtime);
  cudaDriverGetVersion(&driver);
  cublasGetProperty(MAJOR_VERSION, &cublas);
  ncclGetVersion(&nccl);
  std::printf("runtime %d, driver %d, cuBLAS %d, NCCL %d\n", runtime, driver, cublas, nccl);
  std::printf("cuDNN %zu, frontend %d\n", cudnnGetVersion(), CUDNN_FRONTEND_VERSION);
  std::printf("kernel: %s\n", launch());
}
