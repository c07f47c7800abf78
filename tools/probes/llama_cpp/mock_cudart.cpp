// A stand-in for the CUDA runtime, driver and cuBLAS: it describes a card, runs no kernel, and counts
// the device memory asked of it. Under it llama.cpp's CUDA backend plans and allocates as on a real card.
// MOCK_CC (default 90) and MOCK_SMS (default 132) describe the card.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <map>

#include "ggml-backend.h"
#include "ggml-cuda.h"

static int setting(const char * name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
static const int cc = setting("MOCK_CC", 90), sms = setting("MOCK_SMS", 132);
static const int shared_optin = (cc == 90 ? 227 : cc == 80 ? 163 : cc == 75 ? 64 : 99) << 10;
static const size_t memory = 80ull << 30;
static std::atomic<long long> malloced, pooled, peak, limit{LLONG_MAX};
static std::map<void *, size_t> sizes;

// Addresses with no memory behind them.
static void * reserve(size_t n, int protection) {
    void * p = mmap(nullptr, n + 1, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (p == MAP_FAILED) abort();
    sizes[p] = n;
    return p;
}

static void note_peak() { peak = std::max<long long>(peak, malloced + pooled); }

extern "C" {
// llama.cpp was built without CUDA, so the back end is registered here.
void llama_backend_init() {
    ggml_backend_register(ggml_backend_cuda_reg());
    ((void (*)()) dlsym(RTLD_NEXT, "llama_backend_init"))();
}

// The most device memory that was held at once, which the probe reports.
long long mock_peak() { return peak; }

// From now on, there is one byte too little for the buffers that are held at this moment.
void mock_run_short() { limit = malloced - 1; }

// The weights are never read, so they are not prefetched.
void * mmap(void * at, size_t n, int protection, int flags, int fd, off_t offset) {
    static auto next = (decltype(&mmap)) dlsym(RTLD_NEXT, "mmap");
    return next(at, n, protection, flags & ~MAP_POPULATE, fd, offset);
}
int posix_madvise(void *, size_t, int) { return 0; }

cudaError_t cudaMalloc(void ** p, size_t n) {
    if (malloced + (long long) n > limit) return cudaErrorMemoryAllocation;
    *p = reserve(n, PROT_NONE);
    malloced += n;
    note_peak();
    return cudaSuccess;
}
cudaError_t cudaFree(void * p) { malloced -= sizes[p]; munmap(p, sizes[p] + 1); return cudaSuccess; }
cudaError_t cudaMallocHost(void ** p, size_t n) { *p = reserve(n, PROT_READ | PROT_WRITE); return cudaSuccess; }
cudaError_t cudaFreeHost(void * p) { munmap(p, sizes[p] + 1); return cudaSuccess; }
int cuMemAddressReserve(void ** p, size_t n) { *p = reserve(n, PROT_NONE); return 0; }
int cuMemCreate(void *, size_t n) { pooled += n; note_peak(); return 0; }
int cuMemUnmap(void *, size_t n) { pooled -= n; return 0; }
int cuMemGetAllocationGranularity(size_t * n) { *n = 2 << 20; return 0; }
int cuDeviceGet(int * d) { *d = 0; return 0; }
int cuDeviceGetAttribute(int * v) { *v = 1; return 0; }
int cublasCreate_v2(void ** handle) { *handle = (void *) 8; return 0; }

cudaError_t cudaMemcpyAsync(void * to, const void *, size_t n, cudaMemcpyKind kind, cudaStream_t) {
    if (kind == cudaMemcpyDeviceToHost) memset(to, 0, n);
    return cudaSuccess;
}
cudaError_t cudaGetDeviceCount(int * n) { *n = 1; return cudaSuccess; }
cudaError_t cudaGetDevice(int * d) { *d = 0; return cudaSuccess; }
cudaError_t cudaMemGetInfo(size_t * free, size_t * total) { *free = *total = memory; return cudaSuccess; }
cudaError_t cudaDeviceGetPCIBusId(char * id, int, int) { strcpy(id, "0000:01:00.0"); return cudaSuccess; }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t * s, unsigned) { *s = (cudaStream_t) 8; return cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t * e, unsigned) { *e = (cudaEvent_t) 8; return cudaSuccess; }
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int * n, const void *, int, size_t, unsigned) {
    *n = setting("MOCK_OCCUPANCY", 2);
    return cudaSuccess;
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes * a, const void *) {
    *a = {};
    a->ptxVersion = a->binaryVersion = cc;
    a->maxThreadsPerBlock = 1024;
    return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int * v, cudaDeviceAttr which, int) {
    switch (which) {
        case cudaDevAttrMultiProcessorCount:         *v = sms; break;
        case cudaDevAttrComputeCapabilityMajor:      *v = cc / 10; break;
        case cudaDevAttrComputeCapabilityMinor:      *v = cc % 10; break;
        case cudaDevAttrMaxGridDimX:                 *v = 0x7fffffff; break;
        case cudaDevAttrMaxSharedMemoryPerBlock:     *v = 48 << 10; break;
        case cudaDevAttrMaxSharedMemoryPerBlockOptin: *v = shared_optin; break;
        default:                                     *v = 1;
    }
    return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp * p, int) {
    *p = {};
    strcpy(p->name, "mock");
    p->major = cc / 10;
    p->minor = cc % 10;
    p->totalGlobalMem = memory;
    p->multiProcessorCount = sms;
    p->warpSize = 32;
    p->sharedMemPerBlock = 48 << 10;
    p->sharedMemPerBlockOptin = shared_optin;
    return cudaSuccess;
}
}
