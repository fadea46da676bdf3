// CUB and cuBLAS baselines. Each function queues its work on `stream` and returns a status.
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cublas_v2.h>

// Allocated once, so that no baseline pays for its temporary storage.
static constexpr size_t WORKSPACE_BYTES = size_t(64) << 20;

static void *workspace() {
    static void *memory = [] {
        void *allocated = nullptr;
        cudaMalloc(&allocated, WORKSPACE_BYTES);
        return allocated;
    }();
    return memory;
}

static cublasHandle_t cublas(cudaStream_t stream) {
    static cublasHandle_t handle = [] {
        cublasHandle_t created = nullptr;
        cublasCreate(&created);
        return created;
    }();
    cublasSetStream(handle, stream);
    cublasSetWorkspace(handle, workspace(), WORKSPACE_BYTES);
    return handle;
}

extern "C" int sum(cudaStream_t stream, const float *x, float *total, int n) {
    size_t bytes = WORKSPACE_BYTES;
    return cub::DeviceReduce::Sum(workspace(), bytes, x, total, n, stream);
}

extern "C" int scan(cudaStream_t stream, const unsigned *x, unsigned *y, int n) {
    size_t bytes = WORKSPACE_BYTES;
    return cub::DeviceScan::InclusiveSum(workspace(), bytes, x, y, n, stream);
}

extern "C" int histogram(cudaStream_t stream, const unsigned char *x, unsigned *counts, int n) {
    size_t bytes = WORKSPACE_BYTES;
    return cub::DeviceHistogram::HistogramEven(workspace(), bytes, x, counts, 257, 0, 256, n, stream);
}

extern "C" int copy(cudaStream_t stream, const float *x, float *y, int n) {
    return cudaMemcpyAsync(y, x, n * sizeof(float), cudaMemcpyDeviceToDevice, stream);
}

// cuBLAS is column-major, so the row-major product AB is its BA. Its default mode keeps f32 off
// the tensor cores.
extern "C" int sgemm(cudaStream_t stream, const float *a, const float *b, float *c, int n) {
    const float one = 1, zero = 0;
    return cublasSgemm(cublas(stream), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, n, a, n, &zero, c, n);
}

extern "C" int gemm_bf16(cudaStream_t stream, const void *a, const void *b, void *c, int n) {
    const float one = 1, zero = 0;
    return cublasGemmEx(cublas(stream), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, CUDA_R_16BF, n, a,
                        CUDA_R_16BF, n, &zero, c, CUDA_R_16BF, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}
