// cuSPARSE's ILU(0) in f64, and its two triangular solves. The analysis is done before any timing.

#include <cuda_runtime.h>
#include <cusparse.h>

#define TRY(call)                                      \
    do {                                               \
        if (int status = (int)(call)) return status;   \
    } while (0)

constexpr double ONE = 1;
constexpr auto PLAIN = CUSPARSE_OPERATION_NON_TRANSPOSE;

// The benchmark makes one, and the process keeps it.
static cusparseHandle_t handle;
static cusparseSpMatDescr_t triangles[2];
static cusparseSpSVDescr_t analyses[2];
// The input, what the first solve gives, and the output.
static cusparseDnVecDescr_t vectors[3];

static int factorise(int n, int entries, int *offsets, int *indices, double *values) {
    cusparseMatDescr_t matrix;
    csrilu02Info_t info;
    int bytes;
    void *room;
    constexpr auto POLICY = CUSPARSE_SOLVE_POLICY_USE_LEVEL;
    TRY(cusparseCreateMatDescr(&matrix));
    TRY(cusparseCreateCsrilu02Info(&info));
    TRY(cusparseDcsrilu02_bufferSize(handle, n, entries, matrix, values, offsets, indices, info, &bytes));
    TRY(cudaMalloc(&room, bytes));
    TRY(cusparseDcsrilu02_analysis(handle, n, entries, matrix, values, offsets, indices, info, POLICY, room));
    return cusparseDcsrilu02(handle, n, entries, matrix, values, offsets, indices, info, POLICY, room);
}

// The buffers are the offsets, the indices and the values, and then the three vectors.
extern "C" int ilu_prepare(cudaStream_t stream, void *const *buffers, size_t n) {
    int *offsets = (int *)buffers[0], *indices = (int *)buffers[1], entries;
    TRY(cudaMemcpyAsync(&entries, offsets + n, sizeof entries, cudaMemcpyDeviceToHost, stream));
    TRY(cudaStreamSynchronize(stream));
    TRY(cusparseCreate(&handle));
    TRY(cusparseSetStream(handle, stream));
    TRY(factorise(n, entries, offsets, indices, (double *)buffers[2]));
    for (int k = 0; k < 3; k++) TRY(cusparseCreateDnVec(&vectors[k], n, buffers[3 + k], CUDA_R_64F));
    for (int k = 0; k < 2; k++) {
        auto fill = k == 0 ? CUSPARSE_FILL_MODE_LOWER : CUSPARSE_FILL_MODE_UPPER;
        auto diagonal = k == 0 ? CUSPARSE_DIAG_TYPE_UNIT : CUSPARSE_DIAG_TYPE_NON_UNIT;
        size_t bytes;
        void *room;
        TRY(cusparseCreateCsr(&triangles[k], n, n, entries, offsets, indices, buffers[2], CUSPARSE_INDEX_32I,
                              CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
        TRY(cusparseSpMatSetAttribute(triangles[k], CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
        TRY(cusparseSpMatSetAttribute(triangles[k], CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal));
        TRY(cusparseSpSV_createDescr(&analyses[k]));
        TRY(cusparseSpSV_bufferSize(handle, PLAIN, &ONE, triangles[k], vectors[k], vectors[k + 1], CUDA_R_64F,
                                    CUSPARSE_SPSV_ALG_DEFAULT, analyses[k], &bytes));
        TRY(cudaMalloc(&room, bytes));
        TRY(cusparseSpSV_analysis(handle, PLAIN, &ONE, triangles[k], vectors[k], vectors[k + 1], CUDA_R_64F,
                                  CUSPARSE_SPSV_ALG_DEFAULT, analyses[k], room));
    }
    return 0;
}

// It takes the stream and the buffers of `ilu_prepare`.
extern "C" int ilu_apply(cudaStream_t, void *const *, size_t) {
    for (int k = 0; k < 2; k++) {
        TRY(cusparseSpSV_solve(handle, PLAIN, &ONE, triangles[k], vectors[k], vectors[k + 1], CUDA_R_64F,
                               CUSPARSE_SPSV_ALG_DEFAULT, analyses[k]));
    }
    return 0;
}
