namespace {

__global__ void kernel() {}

}  // namespace

const char* launch() {
  kernel<<<1, 1>>>();
  const cudaError_t status = cudaGetLastError();
  return cudaGetErrorString(status == cudaSuccess ? cudaDeviceSynchronize() : status);
}
