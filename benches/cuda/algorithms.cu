// CUB baselines. Each function queues its work on `stream` and returns a status.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <cuda/std/functional>

struct Square {
    __host__ __device__ float operator()(float x) const { return x * x; }
};

struct IsEven {
    __host__ __device__ bool operator()(unsigned x) const { return (x & 1) == 0; }
};

// CUB has its best tunings for the operators that it knows, such as this one.
using Add = cuda::std::plus<>;

extern "C" int map_reduce(cudaStream_t stream, float *const *buffers, size_t n) {
    size_t bytes = WORKSPACE_BYTES;
    return cub::DeviceReduce::TransformReduce(workspace(), bytes, buffers[0], buffers[1], int(n), Add{}, Square{}, 0.0f,
                                              stream);
}

extern "C" int filter(cudaStream_t stream, unsigned *const *buffers, size_t n) {
    size_t bytes = WORKSPACE_BYTES;
    return cub::DeviceSelect::If(workspace(), bytes, buffers[0], buffers[1], buffers[2], int(n), IsEven{}, stream);
}

// The buffers are the keys, the values, the runs' keys, their totals and their number.
extern "C" int reduce_by_key(cudaStream_t stream, unsigned *const *buffers, size_t n) {
    size_t bytes = WORKSPACE_BYTES;
    return cub::DeviceReduce::ReduceByKey(workspace(), bytes, buffers[0], buffers[2], (float *)buffers[1],
                                          (float *)buffers[3], buffers[4], Add{}, int(n), stream);
}
