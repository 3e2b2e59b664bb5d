/* A stand-in for the CUDA runtime, linked in its place. It runs nothing: it holds calls to the
 * documented rules, and prints a JSON line for each piece of work.
 *   STANDIN_CAPABILITY, STANDIN_SHARED_KIB   the GPU: 90 and 227 by default
 *   STANDIN_ARGUMENT_WORDS                   how many 64-bit words of the first argument to print
 *   STANDIN_REFUSE_MAPS                      if 1, no tensor map can be made */
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MULTIPROCESSORS = 132, MOST_FUNCTIONS = 512, UNASKED_SHARED_BYTES = 48 * 1024 };

typedef struct function {
    const void *stub;
    const char *name;
    size_t shared_bytes;
} function;

static function functions[MOST_FUNCTIONS];
static int function_count;
static cudaError_t last_error;

static int setting(const char *name, int usual) {
    return getenv(name) ? atoi(getenv(name)) : usual;
}

static int most_shared_bytes(void) {
    return 1024 * setting("STANDIN_SHARED_KIB", 227);
}

static function *find(const void *stub) {
    for (int i = 0; i < function_count; i++)
        if (functions[i].stub == stub) return &functions[i];
    abort();
}

static void print_words(const char *key, const uint64_t *words, size_t count) {
    printf(", \"%s\": [", key);
    for (size_t i = 0; i < count; i++)
        printf("%s%" PRIu64, i ? ", " : "", words[i]);
    printf("]");
}

static void end_line(void) {
    puts("}");
    fflush(stdout);
}

/* nvcc's own calls, of which only the first few arguments matter here. */
void **__cudaRegisterFatBinary(void *image) {
    return image;
}
void __cudaRegisterFunction(void **image, const char *stub, char *symbol, const char *name) {
    (void)image, (void)symbol;
    if (function_count == MOST_FUNCTIONS) abort();
    functions[function_count++] = (function){stub, name, UNASKED_SHARED_BYTES};
}
#define IGNORED(name)                                                                              \
    void name(void) {                                                                              \
    }
IGNORED(__cudaRegisterFatBinaryEnd)
IGNORED(__cudaUnregisterFatBinary)
IGNORED(__cudaRegisterVar)
IGNORED(__cudaInitModule)
/* These serve only launches written with angle brackets. */
#define UNEXPECTED(name)                                                                           \
    void name(void) {                                                                              \
        abort();                                                                                   \
    }
UNEXPECTED(__cudaPopCallConfiguration)
UNEXPECTED(__cudaGetKernel)
UNEXPECTED(__cudaLaunchKernel)

const char *cudaGetErrorString(cudaError_t error) {
    return error == cudaSuccess ? "no error" : "refused by the stand-in";
}

const char *cudaGetErrorName(cudaError_t error) {
    return cudaGetErrorString(error);
}

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    (void)device;
    int capability = setting("STANDIN_CAPABILITY", 90);
    *value = attribute == cudaDevAttrComputeCapabilityMajor         ? capability / 10
             : attribute == cudaDevAttrComputeCapabilityMinor       ? capability % 10
             : attribute == cudaDevAttrMultiProcessorCount          ? MULTIPROCESSORS
             : attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin ? most_shared_bytes()
                                                                    : -1;
    return *value < 0 ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *stub, enum cudaFuncAttribute attribute, int value) {
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize || value > most_shared_bytes())
        return cudaErrorInvalidValue;
    find(stub)->shared_bytes = (size_t)value;
    return cudaSuccess;
}

static const cudaLaunchAttributeValue *attribute_of(const cudaLaunchConfig_t *config,
                                                    cudaLaunchAttributeID id) {
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == id) return &config->attrs[i].val;
    return NULL;
}

static dim3 cluster_of(const cudaLaunchConfig_t *config) {
    const cudaLaunchAttributeValue *v = attribute_of(config, cudaLaunchAttributeClusterDimension);
    return v ? (dim3){v->clusterDim.x, v->clusterDim.y, v->clusterDim.z} : (dim3){1, 1, 1};
}

/* Two clusters short of what the multiprocessors would hold, as where some GPCs have an odd one. */
cudaError_t cudaOccupancyMaxActiveClusters(int *count, const void *stub,
                                           const cudaLaunchConfig_t *config) {
    dim3 cluster = cluster_of(config);
    *count = MULTIPROCESSORS / (int)(cluster.x * cluster.y) - 2;
    return config->dynamicSmemBytes > find(stub)->shared_bytes ? cudaErrorInvalidValue
                                                               : cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *address, int value, size_t bytes, cudaStream_t stream) {
    printf("{\"is\": \"memset\", \"address\": %" PRIuPTR ", \"value\": %d, \"bytes\": %zu, "
           "\"stream\": %" PRIuPTR,
           (uintptr_t)address, value, bytes, (uintptr_t)stream);
    end_line();
    return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *stub,
                                void **arguments) {
    dim3 grid = config->gridDim, cluster = cluster_of(config);
    if (config->dynamicSmemBytes > find(stub)->shared_bytes || !grid.x || !grid.y || !grid.z ||
        grid.y > 65535 || grid.z > 65535 || grid.x % cluster.x || grid.y % cluster.y)
        return last_error = cudaErrorInvalidConfiguration;
    const cudaLaunchAttributeValue *overlap =
        attribute_of(config, cudaLaunchAttributeProgrammaticStreamSerialization);
    printf("{\"is\": \"kernel\", \"symbol\": \"%s\", \"stream\": %" PRIuPTR ", \"overlaps\": %s",
           find(stub)->name, (uintptr_t)config->stream,
           overlap && overlap->programmaticStreamSerializationAllowed ? "true" : "false");
    printf(", \"shared_bytes\": %zu", config->dynamicSmemBytes);
    print_words("grid", (uint64_t[]){grid.x, grid.y, grid.z}, 3);
    print_words("cluster", (uint64_t[]){cluster.x, cluster.y, cluster.z}, 3);
    print_words("argument", arguments[0], (size_t)setting("STANDIN_ARGUMENT_WORDS", 0));
    end_line();
    return cudaSuccess;
}

static CUresult encode(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                       const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box) {
    bool valid = (uintptr_t)address % 16 == 0 && !setting("STANDIN_REFUSE_MAPS", 0);
    for (cuuint32_t i = 0; i < rank; i++)
        valid &= sizes[i] > 0 && box[i] > 0 && box[i] <= 256 && (!i || strides[i - 1] % 16 == 0);
    if (!valid) return CUDA_ERROR_INVALID_VALUE;
    memset(map, 0, sizeof *map);
    printf("{\"is\": \"map\", \"type\": %d, \"address\": %" PRIuPTR, (int)type, (uintptr_t)address);
    print_words("sizes", sizes, rank);
    print_words("strides", strides, rank - 1);
    end_line();
    return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **entry, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *result) {
    (void)version, (void)flags;
    if (strcmp(symbol, "cuTensorMapEncodeTiled") != 0) return cudaErrorInvalidValue;
    *entry = (void *)encode;
    if (result) *result = cudaDriverEntryPointSuccess;
    return cudaSuccess;
}
