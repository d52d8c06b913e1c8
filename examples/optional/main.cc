#include <cstdio>

#ifdef WITH_CUDA
#include "gpus.h"
#endif

int main() {
#ifdef WITH_CUDA
  std::printf("built with CUDA; %d GPUs\n", count_gpus());
#else
  std::puts("built without CUDA");
#endif
}
