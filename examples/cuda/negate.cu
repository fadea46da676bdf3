// negate.ptx is made from this by `nvcc -arch=compute_75 -ptx negate.cu`.
extern "C" __global__ void negate(unsigned n, float *x) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = -x[i];
}
