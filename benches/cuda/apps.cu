// The twins of src/apps. twins.cuh comes before this text.

typedef unsigned u32;

// ---- blackscholes
__device__ float cnd(float d) {
    float k = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float poly = k * (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.8212560f + k * 1.3302744f))));
    float tail = 0.39894228f * expf(-0.5f * d * d) * poly;
    return d > 0 ? 1.0f - tail : tail;
}

__global__ void blackscholes(int n, const float* spot, const float* strike, const float* years, float r, float v, float* call, float* put) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float s = spot[i], x = strike[i], y = years[i];
    float vol = v * sqrtf(y);
    float d1 = (logf(s / x) + (r + 0.5f * v * v) * y) / vol;
    float n1 = cnd(d1), n2 = cnd(d1 - vol);
    float discounted = x * expf(-r * y);
    call[i] = s * n1 - discounted * n2;
    put[i] = discounted * (1.0f - n2) - s * (1.0f - n1);
}

TWIN(blackscholes) {
    int n = sizes[0];
    blackscholes<<<blocks(n), 256, 0, stream>>>(n, buffers[0], buffers[1], buffers[2], 0.02f, 0.3f, buffers[3], buffers[4]);
    return cudaGetLastError();
}

// ---- stencil
__global__ void stencil_flat(int nx, int ny, int nz, const double* a, double* b) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int x = i % nx, y = i / nx % ny, z = i / (nx * ny);
    if (x > 0 && x < nx - 1 && y > 0 && y < ny - 1 && z > 0 && z < nz - 1) {
        b[i] = 0.4 * a[i] + 0.1 * (a[i - 1] + a[i + 1] + a[i - nx] + a[i + nx] + a[i - nx * ny] + a[i + nx * ny]);
    }
}

__global__ void stencil_3d(int nx, int ny, int nz, const double* a, double* b) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x > 0 && x < nx - 1 && y > 0 && y < ny - 1 && z > 0 && z < nz - 1) {
        int i = (z * ny + y) * nx + x;
        b[i] = 0.4 * a[i] + 0.1 * (a[i - 1] + a[i + 1] + a[i - nx] + a[i + nx] + a[i - nx * ny] + a[i + nx * ny]);
    }
}

TWIN(stencil_flat) {
    int nx = sizes[0], ny = sizes[1], nz = sizes[2];
    stencil_flat<<<blocks(nx * ny * nz), 256, 0, stream>>>(nx, ny, nz, buffers[0], buffers[1]);
    return cudaGetLastError();
}

TWIN(stencil_3d) {
    int nx = sizes[0], ny = sizes[1], nz = sizes[2];
    stencil_3d<<<dim3(nx / 32, ny / 4, nz / 2), dim3(32, 4, 2), 0, stream>>>(nx, ny, nz, buffers[0], buffers[1]);
    return cudaGetLastError();
}

// ---- lbm
__constant__ int LBM_C[19][3] = {
    {0, 0, 0}, {1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1},
    {1, 1, 0}, {-1, -1, 0}, {1, -1, 0}, {-1, 1, 0}, {1, 0, 1}, {-1, 0, -1},
    {1, 0, -1}, {-1, 0, 1}, {0, 1, 1}, {0, -1, -1}, {0, 1, -1}, {0, -1, 1},
};
constexpr float WA = 1.0f / 18, WB = 1.0f / 36;
__constant__ float LBM_W[19] = {1.0f / 3, WA, WA, WA, WA, WA, WA, WB, WB, WB, WB, WB, WB, WB, WB, WB, WB, WB, WB};

__device__ int wrap(int x, int n) {
    return x < 0 ? x + n : x >= n ? x - n : x;
}

__global__ void lbm(int nx, int ny, int nz, float omega, const float* src, float* dst) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y, z = blockIdx.z, n = nx * ny * nz;
    if (x >= nx) return;
    float f[19], rho = 0, u[3] = {0, 0, 0};
    for (int q = 0; q < 19; q++) {
        int from = (wrap(z - LBM_C[q][2], nz) * ny + wrap(y - LBM_C[q][1], ny)) * nx + wrap(x - LBM_C[q][0], nx);
        f[q] = src[q * n + from];
        rho += f[q];
        for (int k = 0; k < 3; k++) u[k] += LBM_C[q][k] * f[q];
    }
    for (int k = 0; k < 3; k++) u[k] /= rho;
    float uu = u[0] * u[0] + u[1] * u[1] + u[2] * u[2];
    for (int q = 0; q < 19; q++) {
        float cu = LBM_C[q][0] * u[0] + LBM_C[q][1] * u[1] + LBM_C[q][2] * u[2];
        float eq = LBM_W[q] * rho * (1.0f + 3.0f * cu + 4.5f * cu * cu - 1.5f * uu);
        dst[q * n + (z * ny + y) * nx + x] = f[q] + omega * (eq - f[q]);
    }
}

TWIN(lbm) {
    int nx = sizes[0], ny = sizes[1], nz = sizes[2];
    lbm<<<dim3((nx + 127) / 128, ny, nz), 128, 0, stream>>>(nx, ny, nz, 1.7f, buffers[0], buffers[1]);
    return cudaGetLastError();
}

// ---- lj
__global__ void lj(int n, const float4* pos, const int* counts, const int* neighbours, float cutoff2, float4* force) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float4 p = pos[i], f = make_float4(0, 0, 0, 0);
    for (int k = 0; k < counts[i]; k++) {
        float4 q = pos[neighbours[k * n + i]];
        float dx = p.x - q.x, dy = p.y - q.y, dz = p.z - q.z;
        float r2 = dx * dx + dy * dy + dz * dz;
        if (r2 < cutoff2) {
            float inv2 = 1.0f / r2;
            float inv6 = inv2 * inv2 * inv2;
            float scale = 48.0f * inv6 * (inv6 - 0.5f) * inv2;
            f.x += scale * dx;
            f.y += scale * dy;
            f.z += scale * dz;
            f.w += 2.0f * inv6 * (inv6 - 1.0f);
        }
    }
    force[i] = f;
}

TWIN(lj) {
    int n = sizes[0];
    lj<<<blocks(n), 256, 0, stream>>>(n, buffers[0], buffers[1], buffers[2], 6.25f, buffers[3]);
    return cudaGetLastError();
}

// ---- nbody
__global__ void nbody(int n, const float4* pos, float softening, float4* acc) {
    __shared__ float4 tile[256];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 p = pos[i], a = make_float4(0, 0, 0, 0);
    for (int start = 0; start < n; start += 256) {
        tile[threadIdx.x] = pos[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < 256; j++) {
            float4 q = tile[j];
            float dx = q.x - p.x, dy = q.y - p.y, dz = q.z - p.z;
            float inv = rsqrtf(dx * dx + dy * dy + dz * dz + softening);
            float scale = q.w * inv * inv * inv;
            a.x += scale * dx;
            a.y += scale * dy;
            a.z += scale * dz;
        }
        __syncthreads();
    }
    if (i < n) acc[i] = a;
}

TWIN(nbody) {
    int n = sizes[0];
    nbody<<<blocks(n), 256, 0, stream>>>(n, buffers[0], 1e-3f, buffers[1]);
    return cudaGetLastError();
}

// ---- matmul
__global__ void matmul(int n, const float* a, const float* b, float* c) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= n || column >= n) return;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

TWIN(matmul) {
    int n = sizes[0];
    matmul<<<dim3(n / 32, n / 8), dim3(32, 8), 0, stream>>>(n, buffers[0], buffers[1], buffers[2]);
    return cudaGetLastError();
}

// ---- conv2d
__constant__ float FILTER[7][7];

__global__ void conv2d(int height, int width, const float* image, float* out) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= height || column >= width) return;
    float sum = 0;
    for (int dy = -3; dy <= 3; dy++) {
        for (int dx = -3; dx <= 3; dx++) {
            int y = min(max(row + dy, 0), height - 1);
            int x = min(max(column + dx, 0), width - 1);
            sum += FILTER[dy + 3][dx + 3] * image[y * width + x];
        }
    }
    out[row * width + column] = sum;
}

TWIN(set_filter) {
    return cudaMemcpyToSymbolAsync(FILTER, buffers[0].address, sizeof FILTER, 0, cudaMemcpyDeviceToDevice, stream);
}

TWIN(conv2d) {
    int n = sizes[0];
    conv2d<<<dim3(n / 32, n / 8), dim3(32, 8), 0, stream>>>(n, n, buffers[0], buffers[1]);
    return cudaGetLastError();
}

// ---- sha256
__constant__ u32 SHA_K[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};
__constant__ u32 SHA_IV[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

__device__ u32 rotr(u32 x, int n) { return x >> n | x << (32 - n); }

__global__ void sha256(int n, const u32* words, u32* digests) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    u32 w[64], v[8];
    for (int j = 0; j < 16; j++) w[j] = words[16 * i + j];
    for (int j = 16; j < 64; j++) {
        u32 s0 = rotr(w[j - 15], 7) ^ rotr(w[j - 15], 18) ^ w[j - 15] >> 3;
        u32 s1 = rotr(w[j - 2], 17) ^ rotr(w[j - 2], 19) ^ w[j - 2] >> 10;
        w[j] = w[j - 16] + s0 + w[j - 7] + s1;
    }
    for (int j = 0; j < 8; j++) v[j] = SHA_IV[j];
    for (int j = 0; j < 64; j++) {
        u32 a = v[0], b = v[1], c = v[2], d = v[3], e = v[4], f = v[5], g = v[6], h = v[7];
        u32 t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + SHA_K[j] + w[j];
        u32 t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        v[0] = t1 + t2, v[1] = a, v[2] = b, v[3] = c, v[4] = d + t1, v[5] = e, v[6] = f, v[7] = g;
    }
    for (int j = 0; j < 8; j++) digests[8 * i + j] = SHA_IV[j] + v[j];
}

TWIN(sha256) {
    int n = sizes[0];
    sha256<<<blocks(n), 256, 0, stream>>>(n, buffers[0], buffers[1]);
    return cudaGetLastError();
}
