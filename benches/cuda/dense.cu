// CUB and cuBLAS baselines. Each function queues its work on `stream` and returns a status.
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cublas_v2.h>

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

extern "C" int sum(cudaStream_t stream, float *const *buffers, size_t n) {
    size_t bytes = WORKSPACE_BYTES;
    return cub::DeviceReduce::Sum(workspace(), bytes, buffers[0], buffers[1], int(n), stream);
}

extern "C" int scan(cudaStream_t stream, unsigned *const *buffers, size_t n) {
    size_t bytes = WORKSPACE_BYTES;
    return cub::DeviceScan::InclusiveSum(workspace(), bytes, buffers[0], buffers[1], int(n), stream);
}

extern "C" int histogram(cudaStream_t stream, unsigned char *const *buffers, size_t n) {
    size_t bytes = WORKSPACE_BYTES;
    return cub::DeviceHistogram::HistogramEven(workspace(), bytes, buffers[0], (unsigned *)buffers[1], 257, 0, 256,
                                               int(n), stream);
}

extern "C" int device_copy(cudaStream_t stream, float *const *buffers, size_t n) {
    return cudaMemcpyAsync(buffers[1], buffers[0], n * sizeof(float), cudaMemcpyDeviceToDevice, stream);
}

// cuBLAS is column-major, so the row-major product AB is its BA. Its default mode keeps f32 off
// the tensor cores.
extern "C" int sgemm(cudaStream_t stream, float *const *buffers, size_t n) {
    const float one = 1, zero = 0;
    return cublasSgemm(cublas(stream), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, buffers[1], n, buffers[0], n, &zero,
                       buffers[2], n);
}

extern "C" int gemm_bf16(cudaStream_t stream, void *const *buffers, size_t n) {
    const float one = 1, zero = 0;
    return cublasGemmEx(cublas(stream), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, buffers[1], CUDA_R_16BF, n,
                        buffers[0], CUDA_R_16BF, n, &zero, buffers[2], CUDA_R_16BF, n, CUBLAS_COMPUTE_32F,
                        CUBLAS_GEMM_DEFAULT);
}
