/* Opens the providers that call a library through CBLAS: openblas, blis, mkl and cblas:PATH. */
#include "backend/cpu/providers/blas_gemm.h"
#include "backend/loader.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* Fails unless the library runs the requested number of threads, which the rows will report. */
static gs_status confirm_threads(int asked, int granted, gs_error *err) {
    if (granted == asked) return GS_OK;
    return gs_fail(err, GS_ABSENT,
                   "this build of the library runs %d thread%s, not %d; see --threads", granted,
                   gs_plural(granted), asked);
}

typedef struct openblas_api {
    void (*set_num_threads)(int);
    int (*get_num_threads)(void);
    const char *(*get_config)(void);
} openblas_api;

static gs_status set_up_openblas(void *library, int threads, gs_provider_info *info,
                                 gs_error *err) {
    static const gs_symbol symbols[] = {
        {"openblas_set_num_threads", offsetof(openblas_api, set_num_threads), false},
        {"openblas_get_num_threads", offsetof(openblas_api, get_num_threads), false},
        {"openblas_get_config", offsetof(openblas_api, get_config), false},
    };
    openblas_api api;
    GS_TRY(gs_load_symbols(library, symbols, GS_COUNT(symbols), &api, err));
    api.set_num_threads(threads);
    GS_FORMAT(info->version, "%s", api.get_config());
    return confirm_threads(threads, api.get_num_threads(), err);
}

static void describe_openblas(void *library, const gs_target *target, gs_kernel_set *kernels) {
    (void)target;
    const char *(*core_name)(void) = NULL;
    if (gs_find_function(library, "openblas_get_corename", &core_name))
        GS_FORMAT(kernels->name, "%s", core_name());
}

const gs_vendor_lib gs_openblas_lib = {
    .files = {"libopenblas.so.0", "libopenblas.so"},
    .prefix = "libopenblas",
    .symbol = "openblas_get_config",
    .variables = {{"OPENBLAS_CORETYPE", true},
                  {"OPENBLAS_L2_SIZE", false},
                  {"OPENBLAS_BLOCK_FACTOR", false}},
    .describe = describe_openblas,
};

typedef struct blis_api {
    void (*set_num_threads)(int64_t);
    int (*threading_enabled)(void);
    const char *(*version)(void);
} blis_api;

static gs_status set_up_blis(void *library, int threads, gs_provider_info *info, gs_error *err) {
    static const gs_symbol symbols[] = {
        {"bli_thread_set_num_threads", offsetof(blis_api, set_num_threads), false},
        {"bli_info_get_enable_threading", offsetof(blis_api, threading_enabled), false},
        {"bli_info_get_version_str", offsetof(blis_api, version), false},
    };
    blis_api api;
    GS_TRY(gs_load_symbols(library, symbols, GS_COUNT(symbols), &api, err));
    api.set_num_threads(threads);
    GS_FORMAT(info->version, "BLIS %s", api.version());
    /* A serial build reports whatever count it was given, so its own answer is useless. */
    return confirm_threads(threads, api.threading_enabled() ? threads : 1, err);
}

static void describe_blis(void *library, const gs_target *target, gs_kernel_set *kernels) {
    (void)target;
    void (*initialise)(void) = NULL;
    int (*arch_id)(void) = NULL;
    const char *(*arch_name)(int) = NULL;
    /* Before bli_init, BLIS checks BLIS_ARCH_TYPE against an empty list of kernels. */
    if (gs_find_function(library, "bli_init", &initialise)) initialise();
    if (gs_find_function(library, "bli_arch_query_id", &arch_id) &&
        gs_find_function(library, "bli_arch_string", &arch_name))
        GS_FORMAT(kernels->name, "%s", arch_name(arch_id()));
}

/* AOCL_ENABLE_INSTRUCTIONS and BLIS_MODEL_TYPE belong to AMD's build. */
const gs_vendor_lib gs_blis_lib = {
    .files = {"libblis.so.4", "libblis-mt.so", "libblis.so"},
    .prefix = "libblis",
    .symbol = "bli_info_get_version_str",
    .variables = {{"BLIS_ARCH_TYPE", true},
                  {"AOCL_ENABLE_INSTRUCTIONS", true},
                  {"BLIS_MODEL_TYPE", false},
                  {"BLIS_PACK_A", false},
                  {"BLIS_PACK_B", false}},
    .describe = describe_blis,
};

typedef struct mkl_api {
    void (*set_num_threads)(int);
    int (*get_max_threads)(void);
    void (*get_version)(char *, int);
} mkl_api;

static gs_status set_up_mkl(void *library, int threads, gs_provider_info *info, gs_error *err) {
    static const gs_symbol symbols[] = {
        {"MKL_Set_Num_Threads", offsetof(mkl_api, set_num_threads), false},
        {"MKL_Get_Max_Threads", offsetof(mkl_api, get_max_threads), false},
        {"MKL_Get_Version_String", offsetof(mkl_api, get_version), false},
    };
    mkl_api api;
    GS_TRY(gs_load_symbols(library, symbols, GS_COUNT(symbols), &api, err));
    api.set_num_threads(threads);
    char version[256] = "";
    api.get_version(version, sizeof version - 1);
    GS_FORMAT(info->version, "%s", gs_trim(version));
    /* MKL loads its kernel files at the first GEMM. Run one now, so that the files' origin can be
     * checked before any case. */
    gs_run_tiny_sgemm(library);
    return confirm_threads(threads, api.get_max_threads(), err);
}

/* MKLVersion. It has had three or four numbers, which take the same room before the pointers. */
typedef struct mkl_version {
    int numbers[4];
    const char *status, *build, *processor, *platform;
} mkl_version;

static void describe_mkl(void *library, const gs_target *target, gs_kernel_set *kernels) {
    /* MKL describes its kernels in a sentence, which names the widest instructions that they use.
     * On another vendor's CPU the sentence names none. */
    static const struct {
        const char *words, *name;
    } sets[] = {{"AMX", "AMX"},
                {"AVX 10", "AVX10"},
                {"AVX-512", "AVX-512"},
                {"AVX2", "AVX2"},
                {"AVX", "AVX"},
                {"SSE", "SSE"},
                {"Architecture processors", "non-Intel"}};
    enum { MKL_CBWR_ALL = -1 };
    (void)target;
    void (*get_version)(mkl_version *) = NULL;
    int (*reproducibility)(int) = NULL;
    mkl_version version = {0};
    if (gs_find_function(library, "MKL_Get_Version", &get_version)) get_version(&version);
    if (!version.processor || !gs_find_function(library, "MKL_CBWR_Get", &reproducibility)) return;
    for (size_t i = 0; i < GS_COUNT(sets) && !kernels->name[0]; i++)
        if (strstr(version.processor, sets[i].words)) GS_FORMAT(kernels->name, "%s", sets[i].name);
    GS_FORMAT(kernels->details, "%d %s", reproducibility(MKL_CBWR_ALL), version.processor);
}

const gs_vendor_lib gs_mkl_lib = {
    .files = {"libmkl_rt.so", "libmkl_rt.so.3", "libmkl_rt.so.2", "libmkl_rt.so.1"},
    .prefix = "libmkl_",
    .symbol = "MKL_Get_Version_String",
    .variables = {{"MKL_ENABLE_INSTRUCTIONS", true}, {"MKL_CBWR", true}},
    .describe = describe_mkl,
};

/* Sets the thread count and fills in the version. An unknown library gets its thread count from the
 * environment alone, and has no version. */
static gs_status set_up(const gs_vendor_lib *vendor, void *library, int threads,
                        gs_provider_info *info, gs_error *err) {
    if (vendor == &gs_openblas_lib) return set_up_openblas(library, threads, info, err);
    if (vendor == &gs_blis_lib) return set_up_blis(library, threads, info, err);
    return vendor == &gs_mkl_lib ? set_up_mkl(library, threads, info, err) : GS_OK;
}

static gs_status start(const gs_loaded_lib *loaded, const gs_target *target, gs_provider_info *info,
                       void **state, gs_error *err) {
    gs_blas found = {*loaded, gs_cpu_of(target)->features};
    GS_TRY(gs_require_sgemm(loaded->library, err));
    GS_TRY(set_up(loaded->vendor, loaded->library, target->threads, info, err));
    GS_TRY(gs_check_vendor_files(loaded, err));
    return gs_copy_to_heap(&found, sizeof found, state);
}

static gs_status open_known(const gs_vendor_lib *vendor, const gs_target *target,
                            gs_provider_info *info, void **state, gs_error *err) {
    gs_loaded_lib loaded;
    GS_TRY(gs_load_vendor_lib(vendor, target, info, &loaded, err));
    return start(&loaded, target, info, state, err);
}

static gs_status open_openblas(const gs_target *target, gs_provider_info *info, void **state,
                               gs_error *err) {
    return open_known(&gs_openblas_lib, target, info, state, err);
}

static gs_status open_blis(const gs_target *target, gs_provider_info *info, void **state,
                           gs_error *err) {
    return open_known(&gs_blis_lib, target, info, state, err);
}

static gs_status open_mkl(const gs_target *target, gs_provider_info *info, void **state,
                          gs_error *err) {
    return open_known(&gs_mkl_lib, target, info, state, err);
}

static gs_status open_path(const gs_target *target, gs_provider_info *info, void **state,
                           gs_error *err) {
    /* The loader does not look for a bare name in the current folder, but users expect it to. */
    char path[PATH_MAX];
    const char *file = realpath(target->argument, path) ? path : target->argument;
    gs_loaded_lib loaded;
    GS_TRY(gs_load_any_blas(file, target, info, &loaded, err));
    return start(&loaded, target, info, state, err);
}

#define BLAS_PROVIDER(opener)                                                                      \
    {                                                                                              \
        GS_PROVIDER_SLOTS(opener, gs_blas_plan, gs_blas_launch, gs_blas_plan_free),                \
            .close = free, .pack = gs_blas_pack,                                                   \
            .features = GS_FEATURES_FIRST_RELEASE | GS_FEATURE_PADDING | GS_FEATURE_ALPHA_BETA |   \
                        GS_FEATURE_GROUPS | GS_FEATURE_BIAS                                        \
    }

const gs_provider gs_openblas_provider = BLAS_PROVIDER(open_openblas);
const gs_provider gs_blis_provider = BLAS_PROVIDER(open_blis);
const gs_provider gs_mkl_provider = BLAS_PROVIDER(open_mkl);
const gs_provider gs_cblas_provider = BLAS_PROVIDER(open_path);
