// The twins of src/more_apps. twins.cuh comes before this text.

// ---- binary_search
__global__ void binary_search(int n, int len, const unsigned* table, const unsigned* keys, int* places) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned key = keys[i];
    int low = 0, high = len;
    while (low < high) {
        int middle = (low + high) / 2;
        if (table[middle] < key) low = middle + 1;
        else high = middle;
    }
    places[i] = low;
}

TWIN(binary_search) {
    int n = sizes[0], len = sizes[1];
    binary_search<<<blocks(n), 256, 0, stream>>>(n, len, buffers[0], buffers[1], buffers[2]);
    return cudaGetLastError();
}

// ---- kmeans
__global__ void kmeans(int n, int k, int dim, const float* points, const float* centres, int* labels) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float best = INFINITY;
    int nearest = 0;
    for (int c = 0; c < k; c++) {
        float distance = 0;
        for (int d = 0; d < dim; d++) {
            float difference = points[i * dim + d] - centres[c * dim + d];
            distance += difference * difference;
        }
        if (distance < best) {
            best = distance;
            nearest = c;
        }
    }
    labels[i] = nearest;
}

TWIN(kmeans) {
    int n = sizes[0], k = sizes[1], dim = sizes[2];
    kmeans<<<blocks(n), 256, 0, stream>>>(n, k, dim, buffers[0], buffers[1], buffers[2]);
    return cudaGetLastError();
}

// ---- cholesky
constexpr int N = 6;

__global__ void cholesky(int n, const float* matrices, const float* rhs, float* solutions) {
    int m = blockIdx.x * blockDim.x + threadIdx.x;
    if (m >= n) return;
    float l[N][N], x[N];
    for (int i = 0; i < N; i++) {
        for (int j = 0; j <= i; j++) {
            float sum = matrices[m * N * N + i * N + j];
            for (int k = 0; k < j; k++) sum -= l[i][k] * l[j][k];
            l[i][j] = i == j ? sqrtf(sum) : sum / l[j][j];
        }
    }
    for (int i = 0; i < N; i++) {
        float sum = rhs[m * N + i];
        for (int k = 0; k < i; k++) sum -= l[i][k] * x[k];
        x[i] = sum / l[i][i];
    }
    for (int i = N - 1; i >= 0; i--) {
        float sum = x[i];
        for (int k = i + 1; k < N; k++) sum -= l[k][i] * x[k];
        x[i] = sum / l[i][i];
    }
    for (int i = 0; i < N; i++) solutions[m * N + i] = x[i];
}

TWIN(cholesky) {
    int n = sizes[0];
    cholesky<<<blocks(n), 256, 0, stream>>>(n, buffers[0], buffers[1], buffers[2]);
    return cudaGetLastError();
}

// ---- csr
__global__ void csr(int n, const int* starts, const int* columns, const float* values, const float* x, float* y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    float sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
    y[row] = sum;
}

TWIN(csr) {
    int n = sizes[0];
    csr<<<blocks(n), 256, 0, stream>>>(n, buffers[0], buffers[1], buffers[2], buffers[3], buffers[4]);
    return cudaGetLastError();
}

// ---- cells
__global__ void cells(int n, int side, const float4* pos, const int* starts, float* density) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float4 p = pos[i];
    float sum = 0;
    for (int dz = -1; dz <= 1; dz++) {
        for (int dy = -1; dy <= 1; dy++) {
            for (int dx = -1; dx <= 1; dx++) {
                int x = (int)p.x + dx, y = (int)p.y + dy, z = (int)p.z + dz;
                if (x < 0 || x >= side || y < 0 || y >= side || z < 0 || z >= side) continue;
                int cell = (z * side + y) * side + x;
                for (int j = starts[cell]; j < starts[cell + 1]; j++) {
                    float4 q = pos[j];
                    float rx = p.x - q.x, ry = p.y - q.y, rz = p.z - q.z;
                    float overlap = 1.0f - (rx * rx + ry * ry + rz * rz);
                    if (overlap > 0) sum += q.w * overlap * overlap * overlap;
                }
            }
        }
    }
    density[i] = sum;
}

TWIN(cells) {
    int n = sizes[0], side = sizes[1];
    cells<<<blocks(n), 256, 0, stream>>>(n, side, buffers[0], buffers[1], buffers[2]);
    return cudaGetLastError();
}

// ---- filter
__global__ void filter(int n, int r, const float* weights, const float* signal, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0;
    for (int d = -r; d <= r; d++) {
        int j = i + d;
        if (j >= 0 && j < n) sum += weights[d + r] * signal[j];
    }
    out[i] = sum;
}

TWIN(filter) {
    int n = sizes[0], r = sizes[1];
    filter<<<blocks(n), 256, 0, stream>>>(n, r, buffers[0], buffers[1], buffers[2]);
    return cudaGetLastError();
}

// ---- polynomial
struct Coefficients { float at[32]; };

__global__ void polynomial(int n, Coefficients coefficients, int degree, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float value = 0;
    for (int k = degree; k >= 0; k--) value = value * x[i] + coefficients.at[k];
    y[i] = value;
}

TWIN(polynomial) {
    int n = sizes[0], degree = sizes[1];
    Coefficients coefficients;
    for (int k = 0; k < 32; k++) coefficients.at[k] = 1.0f / (k + 1);
    polynomial<<<blocks(n), 256, 0, stream>>>(n, coefficients, degree, buffers[0], buffers[1]);
    return cudaGetLastError();
}

// ---- curve
struct Knots { float at[9]; };

__global__ void curve(int n, Knots knots, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float position = x[i] * 8.0f;
    int k = min((int)position, 7);
    y[i] = knots.at[k] + (position - k) * (knots.at[k + 1] - knots.at[k]);
}

TWIN(curve) {
    int n = sizes[0];
    Knots knots;
    for (int k = 0; k < 9; k++) knots.at[k] = sqrtf(k);
    curve<<<blocks(n), 256, 0, stream>>>(n, knots, buffers[0], buffers[1]);
    return cudaGetLastError();
}
