// cuRAND's Philox, through its host API and in a kernel. Each function fills a buffer of `n` floats,
// a multiple of 4096, on `stream` and returns a status.
#include <curand.h>
#include <curand_kernel.h>

static constexpr unsigned long long SEED = 1;

// Made once, so that no baseline pays for setting it up.
static curandGenerator_t generator(cudaStream_t stream) {
    static curandGenerator_t handle = [] {
        curandGenerator_t created = nullptr;
        curandCreateGenerator(&created, CURAND_RNG_PSEUDO_PHILOX4_32_10);
        curandSetPseudoRandomGeneratorSeed(created, SEED);
        return created;
    }();
    curandSetStream(handle, stream);
    return handle;
}

extern "C" int uniform_by_library(cudaStream_t stream, float *const *buffers, size_t n) {
    return curandGenerateUniform(generator(stream), buffers[0], n);
}

extern "C" int normal_by_library(cudaStream_t stream, float *const *buffers, size_t n) {
    return curandGenerateNormal(generator(stream), buffers[0], n, 0, 1);
}

template <bool IS_NORMAL> __global__ void __launch_bounds__(256) fill(unsigned long long seed, float4 *out, unsigned n) {
    for (unsigned i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) {
        curandStatePhilox4_32_10_t state;
        curand_init(seed, i, 0, &state);
        out[i] = IS_NORMAL ? curand_normal4(&state) : curand_uniform4(&state);
    }
}

extern "C" int uniform_by_kernel(cudaStream_t stream, float4 *const *buffers, size_t n) {
    fill<false><<<n / 4096, 256, 0, stream>>>(SEED, buffers[0], n / 4);
    return cudaGetLastError();
}

extern "C" int normal_by_kernel(cudaStream_t stream, float4 *const *buffers, size_t n) {
    fill<true><<<n / 4096, 256, 0, stream>>>(SEED, buffers[0], n / 4);
    return cudaGetLastError();
}
