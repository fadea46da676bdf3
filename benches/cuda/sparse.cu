// Sparse baselines in f64. The solvers on cuSPARSE and cuBLAS keep their scalars on the host, as
// PETSc's do, while `fused_cg` is a graph of kernels of its own. All use Jacobi and a zero first
// guess. All memory is allocated before any timing.

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusparse.h>

#include <algorithm>
#include <cmath>
#include <vector>

#define TRY(call)                                      \
    do {                                               \
        if (int status = (int)(call)) return status;   \
    } while (0)

constexpr int RESTART = 30;
constexpr int SLICE = 32;
constexpr double ONE = 1, ZERO = 0, MINUS_ONE = -1;

// The ways in which cuSPARSE can multiply.
enum Product { CSR_DEFAULT, CSR_BALANCED, SLICED_ELLPACK };

// Slices of 32 rows, stored column by column. Padding has the index -1.
struct Sliced {
    int *starts, *indices;
    double *values;
};

struct Problem {
    int n;
    cudaStream_t stream = nullptr;
    cublasHandle_t blas = nullptr;
    cusparseHandle_t sparse = nullptr;
    cusparseSpMatDescr_t matrix = nullptr;
    cusparseDnVecDescr_t input = nullptr, output = nullptr;
    cusparseSpMVAlg_t algorithm;
    char *buffer;
    double *inverse_diagonal, *b, *x, *r, *z, *p, *w;
    double *basis = nullptr, *coefficients = nullptr;
    Sliced sliced{};
    cudaGraphExec_t fused = nullptr;
    std::vector<void *> allocations;

    template <class T> int allocate(T **device, size_t count, const T *host = nullptr) {
        TRY(cudaMalloc(device, std::max<size_t>(count, 1) * sizeof(T)));
        allocations.push_back(*device);
        return host ? cudaMemcpy(*device, host, count * sizeof(T), cudaMemcpyHostToDevice) : 0;
    }

    int multiply(double *from, double *to) {
        TRY(cusparseDnVecSetValues(input, from));
        TRY(cusparseDnVecSetValues(output, to));
        return cusparseSpMV(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &ONE, matrix, input, &ZERO,
                            output, CUDA_R_64F, algorithm, buffer);
    }

    int blocks() const { return (n + 255) / 256; }
};

__global__ void pointwise(int n, const double *d, const double *r, double *z) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) z[i] = d[i] * r[i];
}

__global__ void aypx(int n, double a, const double *x, double *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] + a * y[i];
}

void precondition(Problem &s, const double *r, double *z) {
    pointwise<<<s.blocks(), 256, 0, s.stream>>>(s.n, s.inverse_diagonal, r, z);
}

int upload_csr(Problem &s, const int *offsets, const int *indices, const double *values) {
    int entries = offsets[s.n], *device_offsets, *device_indices;
    double *device_values;
    TRY(s.allocate(&device_offsets, s.n + 1, offsets));
    TRY(s.allocate(&device_indices, entries, indices));
    TRY(s.allocate(&device_values, entries, values));
    return cusparseCreateCsr(&s.matrix, s.n, s.n, entries, device_offsets, device_indices,
                             device_values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                             CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
}

int upload_sliced(Problem &s, const int *offsets, const int *indices, const double *values) {
    std::vector<int> starts{0}, sliced_indices;
    std::vector<double> sliced_values;
    for (int first = 0; first < s.n; first += SLICE) {
        int end = std::min(first + SLICE, s.n), width = 0, start = starts.back();
        for (int row = first; row < end; row++) width = std::max(width, offsets[row + 1] - offsets[row]);
        starts.push_back(start + width * SLICE);
        sliced_indices.resize(starts.back(), -1);
        sliced_values.resize(starts.back(), 0);
        for (int row = first; row < end; row++) {
            for (int from = offsets[row], to = start + row - first; from < offsets[row + 1]; from++, to += SLICE) {
                sliced_indices[to] = indices[from];
                sliced_values[to] = values[from];
            }
        }
    }
    TRY(s.allocate(&s.sliced.starts, starts.size(), starts.data()));
    TRY(s.allocate(&s.sliced.indices, sliced_indices.size(), sliced_indices.data()));
    TRY(s.allocate(&s.sliced.values, sliced_values.size(), sliced_values.data()));
    return cusparseCreateSlicedEll(&s.matrix, s.n, s.n, offsets[s.n], starts.back(), SLICE,
                                   s.sliced.starts, s.sliced.indices, s.sliced.values, CUSPARSE_INDEX_32I,
                                   CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
}

extern "C" int problem_create(Problem **made, int product, int n, const int *offsets, const int *indices,
                              const double *values, const double *inverse_diagonal, const double *b) {
    Problem &s = *(*made = new Problem{n});
    TRY(cudaStreamCreateWithFlags(&s.stream, cudaStreamNonBlocking));
    TRY(cublasCreate(&s.blas));
    TRY(cublasSetStream(s.blas, s.stream));
    TRY(cusparseCreate(&s.sparse));
    TRY(cusparseSetStream(s.sparse, s.stream));

    TRY((product == SLICED_ELLPACK ? upload_sliced : upload_csr)(s, offsets, indices, values));
    TRY(s.allocate(&s.inverse_diagonal, n, inverse_diagonal));
    TRY(s.allocate(&s.b, n, b));
    for (double **vector : {&s.x, &s.r, &s.z, &s.p, &s.w}) TRY(s.allocate(vector, n));
    TRY(cusparseCreateDnVec(&s.input, n, s.b, CUDA_R_64F));
    TRY(cusparseCreateDnVec(&s.output, n, s.x, CUDA_R_64F));

    s.algorithm = product == CSR_BALANCED ? CUSPARSE_SPMV_CSR_ALG2 : CUSPARSE_SPMV_ALG_DEFAULT;
    size_t bytes;
    TRY(cusparseSpMV_bufferSize(s.sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &ONE, s.matrix, s.input,
                                &ZERO, s.output, CUDA_R_64F, s.algorithm, &bytes));
    TRY(s.allocate(&s.buffer, bytes));
    TRY(cudaDeviceSynchronize());
    if (product != SLICED_ELLPACK) {
        TRY(cusparseSpMV_preprocess(s.sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &ONE, s.matrix, s.input,
                                    &ZERO, s.output, CUDA_R_64F, s.algorithm, s.buffer));
    }
    return cudaStreamSynchronize(s.stream);
}

extern "C" void problem_destroy(Problem *s) {
    if (s->fused) cudaGraphExecDestroy(s->fused);
    if (s->input) cusparseDestroyDnVec(s->input);
    if (s->output) cusparseDestroyDnVec(s->output);
    if (s->matrix) cusparseDestroySpMat(s->matrix);
    if (s->sparse) cusparseDestroy(s->sparse);
    if (s->blas) cublasDestroy(s->blas);
    if (s->stream) cudaStreamDestroy(s->stream);
    for (void *allocation : s->allocations) cudaFree(allocation);
    delete s;
}

extern "C" int problem_read_x(Problem *s, double *x) {
    return cudaMemcpy(x, s->x, s->n * sizeof(double), cudaMemcpyDeviceToHost);
}

// x = A b, `count` times over.
extern "C" int library_products(Problem *s, int count) {
    for (int i = 0; i < count; i++) TRY(s->multiply(s->b, s->x));
    return cudaStreamSynchronize(s->stream);
}

extern "C" int library_cg(Problem *problem, int iterations, double *norm) {
    Problem &s = *problem;
    size_t bytes = s.n * sizeof(double);
    double rz, old_rz = 0, curvature;
    TRY(cudaMemsetAsync(s.x, 0, bytes, s.stream));
    TRY(cudaMemcpyAsync(s.r, s.b, bytes, cudaMemcpyDeviceToDevice, s.stream));
    precondition(s, s.r, s.z);
    TRY(cublasDnrm2(s.blas, s.n, s.z, 1, norm));
    for (int i = 0; i < iterations; i++, old_rz = rz) {
        TRY(cublasDdot(s.blas, s.n, s.r, 1, s.z, 1, &rz));
        if (i == 0) {
            TRY(cudaMemcpyAsync(s.p, s.z, bytes, cudaMemcpyDeviceToDevice, s.stream));
        } else {
            aypx<<<s.blocks(), 256, 0, s.stream>>>(s.n, rz / old_rz, s.z, s.p);
        }
        TRY(s.multiply(s.p, s.w));
        TRY(cublasDdot(s.blas, s.n, s.p, 1, s.w, 1, &curvature));
        double step = rz / curvature, back = -step;
        TRY(cublasDaxpy(s.blas, s.n, &step, s.p, 1, s.x, 1));
        TRY(cublasDaxpy(s.blas, s.n, &back, s.w, 1, s.r, 1));
        precondition(s, s.r, s.z);
        TRY(cublasDnrm2(s.blas, s.n, s.z, 1, norm));
    }
    return cudaStreamSynchronize(s.stream);
}

constexpr int THREADS = 256;

#define EACH_ROW(row, n) \
    for (int row = blockIdx.x * THREADS + threadIdx.x; row < (n); row += gridDim.x * THREADS)

__device__ double warp_sum(double value) {
    for (int mask = 16; mask > 0; mask /= 2) value += __shfl_xor_sync(~0u, value, mask);
    return value;
}

__device__ void add_to_total(double value, double *total) {
    __shared__ double warps[THREADS / 32];
    value = warp_sum(value);
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < THREADS / 32; warp++) value += warps[warp];
        atomicAdd(total, value);
    }
}

// Each iteration has sums of its own, so one memset clears them all.
struct Sums {
    double r_dot_z, curvature;
};

__global__ void __launch_bounds__(THREADS)
    fused_start(int n, const double *__restrict__ d, const double *__restrict__ b, double *__restrict__ r,
                double *__restrict__ p, double *__restrict__ x, Sums *sums) {
    double sum = 0;
    EACH_ROW(i, n) {
        double z = d[i] * b[i];
        r[i] = b[i], p[i] = z, x[i] = 0;
        sum += b[i] * z;
    }
    add_to_total(sum, &sums->r_dot_z);
}

// A matrix too large for the L2 cache is streamed, which leaves the cache to the vectors.
template <bool STREAMED>
__global__ void __launch_bounds__(THREADS)
    fused_product(int n, Sliced a, const double *__restrict__ p, double *__restrict__ w, Sums *sums) {
    constexpr int BATCH = 8;
    double sum = 0;
    EACH_ROW(row, n) {
        double product = 0;
        int end = __ldg(a.starts + row / SLICE + 1);
        for (int first = __ldg(a.starts + row / SLICE) + row % SLICE; first < end; first += BATCH * SLICE) {
            int columns[BATCH];
            double values[BATCH];
#pragma unroll
            for (int k = 0; k < BATCH; k++) {
                int at = first + k * SLICE;
                columns[k] = at >= end ? -1 : STREAMED ? __ldcs(a.indices + at) : __ldg(a.indices + at);
                values[k] = at >= end ? 0 : STREAMED ? __ldcs(a.values + at) : __ldg(a.values + at);
            }
#pragma unroll
            for (int k = 0; k < BATCH; k++) product += values[k] * (columns[k] < 0 ? 0 : p[columns[k]]);
        }
        w[row] = product;
        sum += p[row] * product;
    }
    add_to_total(sum, &sums->curvature);
}

// z is never stored.
__global__ void __launch_bounds__(THREADS)
    fused_residual(int n, const double *__restrict__ d, const double *__restrict__ w, double *__restrict__ r,
                   Sums *sums) {
    double step = sums->r_dot_z / sums->curvature, sum = 0;
    EACH_ROW(i, n) {
        double next = r[i] - step * w[i];
        r[i] = next;
        sum += next * d[i] * next;
    }
    add_to_total(sum, &sums[1].r_dot_z);
}

// The step in x is taken here, where p is read anyway.
__global__ void __launch_bounds__(THREADS)
    fused_direction(int n, const double *__restrict__ d, const double *__restrict__ r, double *__restrict__ p,
                    double *__restrict__ x, const Sums *sums) {
    double step = sums->r_dot_z / sums->curvature, carry = sums[1].r_dot_z / sums->r_dot_z;
    EACH_ROW(i, n) {
        double old = p[i];
        x[i] += step * old;
        p[i] = d[i] * r[i] + carry * old;
    }
}

// As many blocks as the rows need, or as run at once.
template <class Kernel> int resident_blocks(const Problem &s, Kernel kernel) {
    int device = 0, multiprocessors = 1, each = 1;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, THREADS, 0);
    return std::min(s.blocks(), multiprocessors * each);
}

int record_fused_cg(Problem &s, int iterations) {
    Sums *sums;
    TRY(s.allocate(&sums, iterations + 1));
    auto product = s.n > 1 << 19 ? fused_product<true> : fused_product<false>;
    const int n = s.n, product_blocks = resident_blocks(s, product), blocks = resident_blocks(s, fused_direction);
    TRY(cudaStreamBeginCapture(s.stream, cudaStreamCaptureModeThreadLocal));
    cudaMemsetAsync(sums, 0, (iterations + 1) * sizeof(Sums), s.stream);
    fused_start<<<blocks, THREADS, 0, s.stream>>>(n, s.inverse_diagonal, s.b, s.r, s.p, s.x, sums);
    for (int i = 0; i < iterations; i++) {
        product<<<product_blocks, THREADS, 0, s.stream>>>(n, s.sliced, s.p, s.w, sums + i);
        fused_residual<<<blocks, THREADS, 0, s.stream>>>(n, s.inverse_diagonal, s.w, s.r, sums + i);
        fused_direction<<<blocks, THREADS, 0, s.stream>>>(n, s.inverse_diagonal, s.r, s.p, s.x, sums + i);
    }
    cudaGraph_t graph;
    TRY(cudaStreamEndCapture(s.stream, &graph));
    int status = cudaGraphInstantiate(&s.fused, graph);
    cudaGraphDestroy(graph);
    return status;
}

// Three kernels to an iteration, with no stopping test and no norm. The problem is SLICED_ELLPACK,
// and the first call fixes the number of iterations.
extern "C" int fused_cg(Problem *s, int iterations, double *) {
    if (!s->fused) TRY(record_fused_cg(*s, iterations));
    TRY(cudaGraphLaunch(s->fused, s->stream));
    return cudaStreamSynchronize(s->stream);
}

// Classical Gram-Schmidt as two matrix-vector products, so the host waits twice an iteration.
extern "C" int library_gmres(Problem *problem, int iterations, double *norm) {
    Problem &s = *problem;
    const int n = s.n;
    if (!s.basis) {
        TRY(s.allocate(&s.basis, (size_t)n * (RESTART + 1)));
        TRY(s.allocate(&s.coefficients, RESTART));
    }
    TRY(cudaMemsetAsync(s.x, 0, n * sizeof(double), s.stream));
    for (int done = 0; done < iterations;) {
        if (done > 0) {
            TRY(s.multiply(s.x, s.r));
            aypx<<<s.blocks(), 256, 0, s.stream>>>(n, -1, s.b, s.r);
        }
        precondition(s, done > 0 ? s.r : s.b, s.basis);
        double columns[RESTART][RESTART], cosines[RESTART], sines[RESTART], g[RESTART + 1], length;
        TRY(cublasDnrm2(s.blas, n, s.basis, 1, &length));
        g[0] = length;

        int j = 0;
        for (; j < RESTART && done < iterations; j++, done++) {
            double *v = s.basis + (size_t)j * n, *next = v + n, *h = columns[j], inverse = 1 / length;
            TRY(cublasDscal(s.blas, n, &inverse, v, 1));
            TRY(s.multiply(v, s.w));
            precondition(s, s.w, next);
            TRY(cublasDgemv(s.blas, CUBLAS_OP_T, n, j + 1, &ONE, s.basis, n, next, 1, &ZERO, s.coefficients, 1));
            TRY(cudaMemcpyAsync(h, s.coefficients, (j + 1) * sizeof(double), cudaMemcpyDeviceToHost, s.stream));
            TRY(cudaStreamSynchronize(s.stream));
            TRY(cublasDgemv(s.blas, CUBLAS_OP_N, n, j + 1, &MINUS_ONE, s.basis, n, s.coefficients, 1, &ONE, next, 1));
            TRY(cublasDnrm2(s.blas, n, next, 1, &length));

            for (int k = 0; k < j; k++) {
                double upper = h[k];
                h[k] = cosines[k] * upper + sines[k] * h[k + 1];
                h[k + 1] = cosines[k] * h[k + 1] - sines[k] * upper;
            }
            double pivot = std::hypot(h[j], length);
            cosines[j] = h[j] / pivot, sines[j] = length / pivot, h[j] = pivot;
            g[j + 1] = -sines[j] * g[j], g[j] *= cosines[j];
        }
        *norm = std::fabs(g[j]);

        for (int k = j - 1; k >= 0; k--) {
            g[k] /= columns[k][k];
            for (int i = 0; i < k; i++) g[i] -= columns[k][i] * g[k];
        }
        TRY(cudaMemcpyAsync(s.coefficients, g, j * sizeof(double), cudaMemcpyHostToDevice, s.stream));
        TRY(cublasDgemv(s.blas, CUBLAS_OP_N, n, j, &ONE, s.basis, n, s.coefficients, 1, &ONE, s.x, 1));
    }
    return cudaStreamSynchronize(s.stream);
}
