#include <cstdio>

extern "C" __global__ void hello() { printf("hello from thread %u\n", threadIdx.x); }
