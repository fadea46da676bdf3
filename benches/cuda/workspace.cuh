// The temporary storage of CUB and cuBLAS. It is allocated once, so that no baseline pays for it.
static constexpr size_t WORKSPACE_BYTES = size_t(64) << 20;

static void *workspace() {
    static void *memory = [] {
        void *allocated = nullptr;
        cudaMalloc(&allocated, WORKSPACE_BYTES);
        return allocated;
    }();
    return memory;
}

