// CUB's radix sorts. Each function queues its work on `stream` and returns a status.
#include <cub/device/device_radix_sort.cuh>

// Each buffer comes with a spare. After four passes the result is back in the first of the two.
extern "C" int sort_keys(cudaStream_t stream, unsigned *const *buffers, size_t n) {
    size_t bytes = WORKSPACE_BYTES;
    cub::DoubleBuffer<unsigned> keys(buffers[0], buffers[1]);
    return cub::DeviceRadixSort::SortKeys(workspace(), bytes, keys, int(n), 0, 32, stream);
}

extern "C" int sort_pairs(cudaStream_t stream, unsigned *const *buffers, size_t n) {
    size_t bytes = WORKSPACE_BYTES;
    cub::DoubleBuffer<unsigned> keys(buffers[0], buffers[1]), values(buffers[2], buffers[3]);
    return cub::DeviceRadixSort::SortPairs(workspace(), bytes, keys, values, int(n), 0, 32, stream);
}
