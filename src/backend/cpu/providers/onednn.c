/* oneDNN 3's matmul primitive, given plain operands so that it packs inside the call. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/library_threads.h"
#include "backend/symbols.h"
#include "core/case.h"

#include <stdlib.h>
#include <string.h>

/* From dnnl_types.h and dnnl_common_types.h. */
enum { DNNL_SUCCESS = 0, DNNL_OUT_OF_MEMORY = 1, DNNL_UNIMPLEMENTED = 3 };
enum { DNNL_CPU = 1, DNNL_IN_ORDER = 1, DNNL_QUERY_IMPL_INFO = 8, DNNL_MAX_DIMS = 12 };
enum { DNNL_SRC = 1, DNNL_DST = 17, DNNL_WEIGHTS = 33 };
enum { DNNL_RUNTIME_OMP = 2 };

static const int dnnl_types[GS_DTYPE_COUNT] = {
    [GS_FLOAT16] = 1, [GS_BFLOAT16] = 2, [GS_FLOAT32] = 3, [GS_INT32] = 4, [GS_INT8] = 5};

typedef struct dnnl_version {
    int major, minor, patch;
    const char *hash;
    unsigned cpu_runtime, gpu_runtime;
} dnnl_version;

typedef struct dnnl_argument {
    int role;
    void *memory;
} dnnl_argument;

/* clang-format off */
#define DNNL_FUNCTIONS(X)                                                                          \
    X(const dnnl_version *, version, void)                                                         \
    X(int, set_max_cpu_isa, int isa)                                                               \
    X(int, get_effective_cpu_isa, void)                                                            \
    X(int, engine_create, void **engine, int kind, size_t index)                                   \
    X(int, engine_destroy, void *engine)                                                           \
    X(int, stream_create, void **stream, void *engine, unsigned flags)                             \
    X(int, stream_wait, void *stream)                                                              \
    X(int, stream_destroy, void *stream)                                                           \
    X(int, memory_desc_create_with_strides, void **desc, int count, const int64_t *dims, int type, \
      const int64_t *strides)                                                                      \
    X(int, memory_desc_destroy, void *desc)                                                        \
    X(int, memory_create, void **memory, const void *desc, void *engine, void *data)               \
    X(int, memory_set_data_handle, void *memory, void *data)                                       \
    X(int, memory_destroy, void *memory)                                                           \
    X(int, matmul_primitive_desc_create, void **desc, void *engine, const void *a, const void *b,  \
      const void *bias, const void *c, const void *attributes)                                     \
    X(int, primitive_desc_query, const void *desc, int what, int index, void *result)              \
    X(int, primitive_desc_destroy, void *desc)                                                     \
    X(int, primitive_create, void **primitive, const void *desc)                                   \
    X(int, primitive_execute, const void *primitive, void *stream, int count,                      \
      const dnnl_argument *arguments)                                                              \
    X(int, primitive_destroy, void *primitive)
#define FIELD(result, name, ...) result (*name)(__VA_ARGS__);
#define ROW(result, name, ...) {"dnnl_" #name, offsetof(onednn, name), false},
/* clang-format on */

typedef struct onednn {
    DNNL_FUNCTIONS(FIELD)
    void *engine, *stream;
    unsigned features;
} onednn;

typedef struct onednn_plan {
    const onednn *api;
    void *descs[3], *matmul_desc, *matmul;
    dnnl_argument arguments[3]; /* A, B, C */
} onednn_plan;

static gs_status check(int code, const char *action, gs_error *err) {
    if (code == DNNL_SUCCESS) return GS_OK;
    return gs_fail(err, code == DNNL_OUT_OF_MEMORY ? GS_NO_MEMORY : GS_DEVICE,
                   "oneDNN could not %s (status %d)", action, code);
}

static gs_status hold_to_isa(onednn *api, const gs_isa *isa, gs_provider_info *info,
                             gs_error *err) {
    /* Its dnnl_cpu_isa_t, which has no level for neon or portable. */
    static const struct {
        gs_feature needs;
        int level;
    } levels[] = {{GS_AVX2, 0x7}, {GS_AVX_VNNI, 0xF}, {GS_AVX512, 0xE7}, {GS_AMX, 0xFEF}};
    for (size_t i = 0; i < GS_COUNT(levels); i++) {
        if (levels[i].needs != isa->needs) continue;
        GS_TRY(check(api->set_max_cpu_isa(levels[i].level), "limit its instruction set", err));
        GS_FORMAT(info->isa, "%s", isa->name);
    }
    return GS_OK;
}

/* Less what --isa or the environment forbids. Each bit of a level stands for one extension. */
static unsigned features_in_use(const onednn *api, unsigned features) {
    static const struct {
        int bit;
        gs_feature feature;
    } extensions[] = {{0x8, GS_AVX_VNNI},
                      {0x40, GS_AVX512_VNNI},
                      {0x80, GS_AVX512_BF16},
                      {0x200, GS_AMX},
                      {0x1000, GS_AMX_FP16}};
    int level = api->get_effective_cpu_isa();
    for (size_t i = 0; i < GS_COUNT(extensions); i++)
        if (!(level & extensions[i].bit)) features &= ~(unsigned)extensions[i].feature;
    return features;
}

static gs_status start(onednn *api, const gs_target *target, gs_provider_info *info,
                       gs_error *err) {
    static const char *const names[] = {"libdnnl.so.3", NULL};
    static const gs_symbol symbols[] = {DNNL_FUNCTIONS(ROW)};
    const gs_cpu *cpu = target->context;
    static const char *const steering[] = {"ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA",
                                           "ONEDNN_CPU_ISA_HINTS", "DNNL_CPU_ISA_HINTS", NULL};
    gs_describe_environment(steering, info->environment, sizeof info->environment);
    gs_bind_openmp(&cpu->topology);
    void *library = NULL;
    GS_TRY(gs_open_library(names, &library, err));
    GS_TRY(gs_load_symbols(library, symbols, GS_COUNT(symbols), api, err));
    const dnnl_version *version = api->version();
    GS_FORMAT(info->version, "oneDNN %d.%d.%d", version->major, version->minor, version->patch);
    if (version->cpu_runtime != DNNL_RUNTIME_OMP && target->threads > 1)
        return gs_fail(err, GS_ABSENT, "--threads needs a build of oneDNN that uses OpenMP");
    if (target->isa[0]) GS_TRY(hold_to_isa(api, cpu->isa, info, err));
    api->features = features_in_use(api, cpu->features);
    GS_TRY(check(api->engine_create(&api->engine, DNNL_CPU, 0), "open the CPU", err));
    return check(api->stream_create(&api->stream, api->engine, DNNL_IN_ORDER), "make a stream",
                 err);
}

static void onednn_close(void *state) {
    onednn *api = state;
    if (api->stream) api->stream_destroy(api->stream);
    if (api->engine) api->engine_destroy(api->engine);
    free(api);
}

static gs_status onednn_open(const gs_target *target, gs_provider_info *info, void **state,
                             gs_error *err) {
    onednn *api = calloc(1, sizeof *api);
    if (!api) return gs_out_of_memory(err);
    gs_status status = start(api, target, info, err);
    if (status == GS_OK)
        *state = api;
    else
        onednn_close(api);
    return status;
}

static gs_status describe_operand(onednn_plan *plan, int slot, int role, const gs_matrix *shape,
                                  int64_t ld, int64_t stride, gs_error *err) {
    const onednn *api = plan->api;
    const int64_t dims[DNNL_MAX_DIMS + 1] = {shape->batch, shape->rows, shape->cols};
    const int64_t strides[DNNL_MAX_DIMS + 1] = {stride, shape->transposed ? 1 : ld,
                                                shape->transposed ? ld : 1};
    int skip =
        shape->batch == 1; /* Frameworks pass two dimensions, so that path is the tuned one. */
    GS_TRY(check(api->memory_desc_create_with_strides(&plan->descs[slot], 3 - skip, dims + skip,
                                                      dnnl_types[shape->type], strides + skip),
                 "describe an operand", err));
    plan->arguments[slot].role = role;
    return check(
        api->memory_create(&plan->arguments[slot].memory, plan->descs[slot], api->engine, NULL),
        "wrap an operand", err);
}

/* Its manual says so, under "Nuances of int8 Computations". Run anyway, such a product is wrong,
 * and would cast doubt on a sound machine. */
static bool int8_saturates(unsigned features) {
    return (features & GS_SSSE3) && !(features & (GS_AVX_VNNI | GS_AVX512_VNNI));
}

static gs_status build(onednn_plan *plan, const gs_gemm *gemm, gs_plan_info *info, gs_error *err) {
    const onednn *api = plan->api;
    gs_product shapes = gs_product_of(gemm);
    if (gemm->a_type == GS_INT8 && int8_saturates(api->features))
        return gs_fail(err, GS_UNSUPPORTED,
                       "without VNNI its int8 sums saturate on full-range operands");
    int code = DNNL_UNIMPLEMENTED;
    if (dnnl_types[gemm->a_type] && gemm->b_type == gemm->a_type && dnnl_types[gemm->c_type] &&
        gs_dtypes[gemm->a_type].is_integer == (gemm->c_type == GS_INT32) &&
        gemm->scaling == GS_SCALING_NONE) {
        GS_TRY(describe_operand(plan, 0, DNNL_SRC, &shapes.a, gemm->lda, gemm->stride_a, err));
        GS_TRY(describe_operand(plan, 1, DNNL_WEIGHTS, &shapes.b, gemm->ldb, gemm->stride_b, err));
        GS_TRY(describe_operand(plan, 2, DNNL_DST, &shapes.c, gemm->ldc, gemm->stride_c, err));
        code = api->matmul_primitive_desc_create(&plan->matmul_desc, api->engine, plan->descs[0],
                                                 plan->descs[1], NULL, plan->descs[2], NULL);
    }
    if (code == DNNL_UNIMPLEMENTED)
        return gs_fail(err, GS_UNSUPPORTED, "no matmul for %s on this CPU",
                       gs_types_text(gemm).text);
    GS_TRY(check(code, "plan the matmul", err));
    const char *kernel = "";
    GS_TRY(check(api->primitive_desc_query(plan->matmul_desc, DNNL_QUERY_IMPL_INFO, 0, &kernel),
                 "name its kernel", err));
    /* It is thousands of times slower, and exists to test the others. */
    if (strncmp(kernel, "ref", 3) == 0)
        return gs_fail(err, GS_UNSUPPORTED, "only its reference loop takes this case of %s here",
                       gs_types_text(gemm).text);
    GS_FORMAT(info->kernel, "%s", kernel);
    info->math = gs_math_for(gemm->a_type, api->features);
    return check(api->primitive_create(&plan->matmul, plan->matmul_desc), "build the matmul", err);
}

static void onednn_plan_free(void *handle) {
    onednn_plan *plan = handle;
    if (plan->matmul) plan->api->primitive_destroy(plan->matmul);
    if (plan->matmul_desc) plan->api->primitive_desc_destroy(plan->matmul_desc);
    for (size_t i = 0; i < GS_COUNT(plan->descs); i++) {
        if (plan->arguments[i].memory) plan->api->memory_destroy(plan->arguments[i].memory);
        if (plan->descs[i]) plan->api->memory_desc_destroy(plan->descs[i]);
    }
    free(plan);
}

static gs_status onednn_make_plan(void *state, const gs_gemm *gemm, gs_plan_info *info, void **out,
                                  gs_error *err) {
    onednn_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return gs_out_of_memory(err);
    plan->api = state;
    gs_status status = build(plan, gemm, info, err);
    if (status == GS_OK)
        *out = plan;
    else
        onednn_plan_free(plan);
    return status;
}

static gs_status onednn_launch(void *handle, const gs_operands *operands, gs_error *err) {
    const onednn_plan *plan = handle;
    const onednn *api = plan->api;
    void *data[] = {(void *)operands->a, (void *)operands->b, operands->c};
    for (size_t i = 0; i < GS_COUNT(data); i++)
        GS_TRY(check(api->memory_set_data_handle(plan->arguments[i].memory, data[i]),
                     "take an operand", err));
    GS_TRY(check(api->primitive_execute(plan->matmul, api->stream, 3, plan->arguments), "multiply",
                 err));
    return check(api->stream_wait(api->stream), "finish", err);
}

const gs_provider gs_onednn_provider = {.abi = GS_PROVIDER_ABI,
                                        .struct_size = sizeof(gs_provider),
                                        .open = onednn_open,
                                        .plan = onednn_make_plan,
                                        .launch = onednn_launch,
                                        .plan_free = onednn_plan_free,
                                        .close = onednn_close};
