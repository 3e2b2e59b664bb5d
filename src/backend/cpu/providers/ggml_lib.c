#include "backend/cpu/providers/ggml_lib.h"

#include "backend/cpu/providers/vendor_lib.h"
#include "backend/loader.h"
#include "base/text.h"
#include "base/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The numbers are those of GGUF files too. */
static const struct {
    const char *name;
    int number;
} types[GS_DTYPE_COUNT] = {
    [GS_FLOAT32] = {"f32", 0}, [GS_FLOAT16] = {"f16", 1},    [GS_Q4_0] = {"q4_0", 2},
    [GS_Q8_0] = {"q8_0", 8},   [GS_Q4_K] = {"q4_K", 12},     [GS_Q6_K] = {"q6_K", 14},
    [GS_INT32] = {"i32", 26},  [GS_BFLOAT16] = {"bf16", 30}, [GS_MXFP4] = {"mxfp4", 39}};

int gs_ggml_type(gs_dtype type) {
    return types[type].name ? types[type].number : -1;
}

/* ggml has no dispatch: it uses the instructions that it was compiled for. Best first. */
static const struct extension {
    const char *name, *asked_by;
    gs_feature feature;
    bool names_kernels;
} extensions[] = {
    {"AMX", "ggml_cpu_has_amx_int8", GS_AMX, true},
    {"AVX-512 BF16", "ggml_cpu_has_avx512_bf16", GS_AVX512_BF16, false},
    {"AVX-512 VNNI", "ggml_cpu_has_avx512_vnni", GS_AVX512_VNNI, false},
    {"AVX-512", "ggml_cpu_has_avx512", GS_AVX512, true},
    {"AVX-VNNI", "ggml_cpu_has_avx_vnni", GS_AVX_VNNI, true},
    {"AVX2", "ggml_cpu_has_avx2", GS_AVX2, true},
    {"AVX", "ggml_cpu_has_avx", GS_AVX, true},
    {"SSE", "ggml_cpu_has_sse3", GS_SSSE3, true},
    {"i8mm", "ggml_cpu_has_matmul_int8", GS_ARM_I8MM, true},
    {"dotprod", "ggml_cpu_has_dotprod", GS_ARM_DOT, true},
    {"armv8", "ggml_cpu_has_neon", GS_NEON, true},
};

static bool is_built_for(void *library, const struct extension *extension) {
    int (*ask)(void) = NULL;
    return gs_find_function(library, extension->asked_by, &ask) && ask();
}

static void describe(void *library, const gs_target *target, gs_kernel_set *kernels) {
    (void)target;
    GS_FORMAT(kernels->name, "generic");
    for (size_t i = GS_COUNT(extensions); i-- > 0;)
        if (extensions[i].names_kernels && is_built_for(library, &extensions[i]))
            GS_FORMAT(kernels->name, "%s", extensions[i].name);
    /* ggml does not report this switch, which is on unless it is set to 0. */
    const char *tiled = getenv("GGML_CPU_TILED_MM");
    if (tiled && strtol(tiled, NULL, 10) == 0) GS_FORMAT(kernels->details, "not tiled");
}

const gs_vendor_lib gs_ggml_lib = {
    .files = {"libggml-cpu.so", "libggml-cpu.so.1", "libggml-cpu.so.0"},
    .prefix = "libggml",
    .symbol = "ggml_backend_cpu_reg",
    .variables = {{"GGML_CPU_TILED_MM", true}, {"GGML_CPU_TILED_MM_FORCE", false}},
    .describe = describe,
};

static gs_status check_instructions(gs_ggml *ggml, void *library, unsigned features,
                                    gs_error *err) {
    for (size_t i = 0; i < GS_COUNT(extensions); i++) {
        if (!is_built_for(library, &extensions[i])) continue;
        if (!(features & extensions[i].feature))
            return gs_fail(err, GS_ABSENT, "this ggml was built for %s, which this CPU lacks",
                           extensions[i].name);
        /* It has AMX kernels only for int8. */
        if (extensions[i].feature != GS_AMX) ggml->features |= extensions[i].feature;
    }
    return GS_OK;
}

static gs_status check_types(const gs_ggml *ggml, gs_error *err) {
    for (gs_dtype type = 0; type < (gs_dtype)GS_DTYPE_COUNT; type++) {
        if (!types[type].name) continue;
        int64_t block = type == GS_MXFP4 ? GS_MXFP4_BLOCK : gs_max(gs_dtypes[type].block_size, 1);
        size_t bytes = type == GS_MXFP4 ? sizeof(gs_block_mxfp4) : (size_t)gs_bytes_of(type, block);
        int number = types[type].number;
        const char *name = ggml->type_name(number);
        if (!name || strcmp(name, types[type].name) != 0 || ggml->blck_size(number) != block ||
            ggml->type_size(number) != bytes)
            return gs_fail(err, GS_ABSENT,
                           "this ggml's type %d is not %s with %" PRId64
                           " element%s in %zu bytes, as gemmscope expects",
                           number, types[type].name, block, gs_plural(block), bytes);
    }
    if (ggml->get_type_traits_cpu(types[GS_Q4_0].number)->vec_dot_type == types[GS_Q8_0].number)
        return GS_OK;
    return gs_fail(err, GS_ABSENT,
                   "this ggml does not multiply q4_0 by q8_0, as gemmscope expects");
}

void gs_ggml_set_data(const gs_ggml *ggml, ggml_tensor *tensor, const void *data) {
    memcpy((char *)tensor + ggml->data_offset, (const void *)&data, sizeof data);
}

/* Looks through a tensor for the address of its elements, and proves that member by changing it. */
static gs_status find_data_member(gs_ggml *ggml, gs_error *err) {
    size_t most = ggml->tensor_overhead();
    ggml_context *context = ggml->init((ggml_init_params){.mem_size = 4 * most});
    ggml_tensor *tensor = ggml->new_tensor_3d(context, types[GS_FLOAT32].number, 1, 1, 1);
    const void *data = ggml->get_data(tensor);
    while (ggml->data_offset < most &&
           memcmp((char *)tensor + ggml->data_offset, (const void *)&data, sizeof data) != 0)
        ggml->data_offset += sizeof data;
    if (ggml->data_offset < most) gs_ggml_set_data(ggml, tensor, ggml);
    bool is_found = ggml->get_data(tensor) == ggml;
    ggml->free(context);
    return is_found ? GS_OK
                    : gs_fail(err, GS_ABSENT,
                              "this ggml cannot use memory that gemmscope has allocated");
}

/* Only ggml's log names a repacked layout: "repack tensor NAME with q4_0_8x8". This also keeps the
 * log off standard error. */
static void read_log(int level, const char *text, void *context) {
    (void)level;
    gs_ggml *ggml = context;
    const char *with = strstr(text, "repack tensor") ? strstr(text, " with ") : NULL;
    if (!with) return;
    const char *name = gs_after(with, " with ");
    GS_FORMAT(ggml->layout, "%.*s", (int)strcspn(name, "\n"), name);
}

static bool find_extension(const gs_ggml *ggml, const char *name, void *pointer) {
    void *address = ggml->backend_reg_get_proc_address(ggml->backend_cpu_reg(), name);
    memcpy(pointer, (const void *)&address, sizeof address);
    return address != NULL;
}

static bool is_built_with(const gs_ggml *ggml, const char *option) {
    const struct feature { const char *name, *value; } * (*list)(void *registry) = NULL;
    if (!find_extension(ggml, "ggml_backend_get_features", (void *)&list)) return false;
    for (const struct feature *feature = list(ggml->backend_cpu_reg()); feature->name; feature++)
        if (strcmp(feature->name, option) == 0) return true;
    return false;
}

static gs_status start_backend(gs_ggml *ggml, const gs_target *target, gs_error *err) {
    /* Any other build starts new threads for every graph. */
    if (target->threads > 1 && !is_built_with(ggml, "OPENMP"))
        return gs_fail(err, GS_ABSENT, "--threads needs a build of ggml that uses OpenMP");
    ggml_backend_buffer_type **(*list_repackers)(void *device) = NULL;
    if (!find_extension(ggml, "ggml_backend_dev_get_extra_bufts", (void *)&list_repackers))
        return gs_fail(err, GS_ABSENT, "this ggml does not list its buffer types");
    ggml->backend = ggml->backend_cpu_init();
    if (!ggml->backend) return gs_fail(err, GS_DEVICE, "ggml could not open the CPU");
    ggml->backend_cpu_set_n_threads(ggml->backend, target->threads);
    ggml->repackers = list_repackers(ggml->backend_get_device(ggml->backend));
    return GS_OK;
}

#define ROW(result, name, ...) {"ggml_" #name, offsetof(gs_ggml, name), false},

static gs_status start(gs_ggml *ggml, const gs_target *target, gs_provider_info *info,
                       gs_error *err) {
    static const gs_symbol symbols[] = {GS_GGML_FUNCTIONS(ROW)};
    unsigned features = gs_cpu_of(target)->features;
    gs_loaded_lib loaded;
    GS_TRY(gs_load_vendor_lib(&gs_ggml_lib, target, info, &loaded, err));
    GS_TRY(gs_load_symbols(loaded.library, symbols, GS_COUNT(symbols), ggml, err));
    GS_TRY(gs_check_vendor_files(&loaded, err));
    GS_TRY(check_instructions(ggml, loaded.library, features, err));
    GS_TRY(check_types(ggml, err));
    ggml->log_set(read_log, ggml);
    GS_TRY(find_data_member(ggml, err));
    GS_TRY(start_backend(ggml, target, err));
    GS_FORMAT(ggml->isa, "%s", loaded.kernels.name);
    GS_FORMAT(info->version, "ggml %s (%s)", ggml->version(), ggml->commit());
    /* llama.cpp's build has it, and ggml's own does not. On Arm, ggml may leave it out itself. */
    if (!info->handicap[0] && (features & GS_AVX) && !is_built_with(ggml, "LLAMAFILE"))
        GS_FORMAT(info->handicap, "built without GGML_LLAMAFILE");
    return GS_OK;
}

void gs_ggml_close(void *state) {
    gs_ggml *ggml = state;
    if (ggml->backend) ggml->backend_free(ggml->backend);
    if (ggml->log_set) ggml->log_set(NULL, NULL);
    free(ggml);
}

gs_status gs_ggml_open(const gs_target *target, gs_provider_info *info, void **state,
                       gs_error *err) {
    gs_ggml *ggml = gs_allocate(1, sizeof *ggml);
    return gs_keep_if_ok(start(ggml, target, info, err), ggml, gs_ggml_close, state);
}
