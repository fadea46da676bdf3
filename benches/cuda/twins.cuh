// How src/twins calls a CUDA C++ kernel.

struct Buffer {
    void* address;
    template <class T> operator T*() const { return static_cast<T*>(address); }
};

// Queues the kernel and returns a status. `buffers` holds the inputs and then the outputs.
#define TWIN(name) extern "C" int queue_##name(cudaStream_t stream, const Buffer* buffers, const int* sizes)

static int blocks(int n) { return (n + 255) / 256; }

