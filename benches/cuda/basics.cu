// The plain kernels in CUDA C++. Each function queues its work on `stream` and returns a status.
#include <cublas_v2.h>

static constexpr int TILE = 32;

__global__ void saxpy_kernel(float a, const float *x, float *y, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

__global__ void sin_kernel(const float *x, float *y, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = sinf(x[i]);
}

__global__ void __launch_bounds__(TILE *TILE) matmul_kernel(const float *a, const float *b, float *c, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

extern "C" int saxpy(cudaStream_t stream, float *const *buffers, size_t n) {
    saxpy_kernel<<<(n + 255) / 256, 256, 0, stream>>>(3, buffers[0], buffers[1], n);
    return cudaGetLastError();
}

extern "C" int library_saxpy(cudaStream_t stream, float *const *buffers, size_t n) {
    static cublasHandle_t handle = nullptr;
    if (!handle) cublasCreate(&handle);
    const float a = 3;
    cublasSetStream(handle, stream);
    return cublasSaxpy(handle, n, &a, buffers[0], 1, buffers[1], 1);
}

extern "C" int sine(cudaStream_t stream, float *const *buffers, size_t n) {
    sin_kernel<<<(n + 255) / 256, 256, 0, stream>>>(buffers[0], buffers[1], n);
    return cudaGetLastError();
}

extern "C" int matmul(cudaStream_t stream, float *const *buffers, size_t n) {
    matmul_kernel<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE), 0, stream>>>(buffers[0], buffers[1], buffers[2], n);
    return cudaGetLastError();
}
