/* What differs between CBLAS libraries: their file names, versions and thread controls. */
#include "backend/cpu/providers/blas.h"

#include "backend/cpu/library_threads.h"
#include "backend/symbols.h"
#include "core/text.h"

#include <dlfcn.h>
#include <stdlib.h>

/* A row that says 8 threads must have had 8. */
static gs_status confirm_threads(int asked, int granted, gs_error *err) {
    if (granted == asked) return GS_OK;
    return gs_fail(err, GS_ABSENT,
                   "this build of the library runs %d thread%s, not %d; see --threads", granted,
                   granted == 1 ? "" : "s", asked);
}

typedef struct openblas_api {
    void (*set_num_threads)(int);
    int (*get_num_threads)(void);
    const char *(*get_config)(void);
    const char *(*get_corename)(void);
} openblas_api;

static gs_status set_up_openblas(gs_blas *blas, int threads, gs_provider_info *info,
                                 gs_error *err) {
    static const gs_symbol symbols[] = {
        {"openblas_set_num_threads", offsetof(openblas_api, set_num_threads), false},
        {"openblas_get_num_threads", offsetof(openblas_api, get_num_threads), false},
        {"openblas_get_config", offsetof(openblas_api, get_config), false},
        {"openblas_get_corename", offsetof(openblas_api, get_corename), false},
    };
    static const char *const steering[] = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", NULL};
    gs_describe_environment(steering, info->environment, sizeof info->environment);
    openblas_api api;
    GS_TRY(gs_load_symbols(blas->library, symbols, GS_COUNT(symbols), &api, err));
    api.set_num_threads(threads);
    GS_FORMAT(info->version, "%s", api.get_config());
    GS_FORMAT(blas->core, "%s", api.get_corename());
    return confirm_threads(threads, api.get_num_threads(), err);
}

typedef struct blis_api {
    void (*set_num_threads)(int64_t);
    int (*threading_enabled)(void);
    const char *(*version)(void);
    int (*arch_id)(void);
    const char *(*arch_name)(int);
} blis_api;

static gs_status set_up_blis(gs_blas *blas, int threads, gs_provider_info *info, gs_error *err) {
    static const gs_symbol symbols[] = {
        {"bli_thread_set_num_threads", offsetof(blis_api, set_num_threads), false},
        {"bli_info_get_enable_threading", offsetof(blis_api, threading_enabled), false},
        {"bli_info_get_version_str", offsetof(blis_api, version), false},
        {"bli_arch_query_id", offsetof(blis_api, arch_id), true},
        {"bli_arch_string", offsetof(blis_api, arch_name), true},
    };
    static const char *const steering[] = {"BLIS_ARCH_TYPE", NULL};
    gs_describe_environment(steering, info->environment, sizeof info->environment);
    blis_api api;
    GS_TRY(gs_load_symbols(blas->library, symbols, GS_COUNT(symbols), &api, err));
    api.set_num_threads(threads);
    GS_FORMAT(info->version, "BLIS %s", api.version());
    if (api.arch_id && api.arch_name) GS_FORMAT(blas->core, "%s", api.arch_name(api.arch_id()));
    /* A serial build echoes any count that it is given. */
    return confirm_threads(threads, api.threading_enabled() ? threads : 1, err);
}

typedef struct mkl_api {
    void (*set_num_threads)(int);
    int (*get_max_threads)(void);
    void (*get_version)(char *, int);
} mkl_api;

static gs_status set_up_mkl(gs_blas *blas, int threads, gs_provider_info *info, gs_error *err) {
    static const gs_symbol symbols[] = {
        {"MKL_Set_Num_Threads", offsetof(mkl_api, set_num_threads), false},
        {"MKL_Get_Max_Threads", offsetof(mkl_api, get_max_threads), false},
        {"MKL_Get_Version_String", offsetof(mkl_api, get_version), false},
    };
    static const char *const steering[] = {"MKL_ENABLE_INSTRUCTIONS", "MKL_CBWR", NULL};
    gs_describe_environment(steering, info->environment, sizeof info->environment);
    mkl_api api;
    GS_TRY(gs_load_symbols(blas->library, symbols, GS_COUNT(symbols), &api, err));
    api.set_num_threads(threads);
    char version[256] = "";
    api.get_version(version, sizeof version - 1);
    GS_FORMAT(info->version, "%s", gs_trim(version));
    return confirm_threads(threads, api.get_max_threads(), err);
}

/* A library that we do not know has only the environment to go by, and no version. */
static gs_status set_up_any(gs_blas *blas, int threads, gs_provider_info *info, gs_error *err) {
    if (dlsym(blas->library, "openblas_get_config"))
        return set_up_openblas(blas, threads, info, err);
    if (dlsym(blas->library, "bli_info_get_version_str"))
        return set_up_blis(blas, threads, info, err);
    if (dlsym(blas->library, "MKL_Get_Version_String")) return set_up_mkl(blas, threads, info, err);
    return GS_OK;
}

static gs_status open_known(const char *const *names, gs_blas_setup_fn *setup,
                            const gs_target *target, gs_provider_info *info, void **state,
                            gs_error *err) {
    gs_bind_openmp(&((const gs_cpu *)target->context)->topology);
    return gs_blas_open(names, setup, target, info, state, err);
}

static gs_status open_openblas(const gs_target *target, gs_provider_info *info, void **state,
                               gs_error *err) {
    static const char *const names[] = {"libopenblas.so.0", "libopenblas.so", NULL};
    return open_known(names, set_up_openblas, target, info, state, err);
}

static gs_status open_blis(const gs_target *target, gs_provider_info *info, void **state,
                           gs_error *err) {
    static const char *const names[] = {"libblis.so.4", "libblis-mt.so", "libblis.so", NULL};
    return open_known(names, set_up_blis, target, info, state, err);
}

static gs_status open_mkl(const gs_target *target, gs_provider_info *info, void **state,
                          gs_error *err) {
    static const char *const names[] = {"libmkl_rt.so", "libmkl_rt.so.3", "libmkl_rt.so.2", NULL};
    return open_known(names, set_up_mkl, target, info, state, err);
}

static gs_status open_path(const gs_target *target, gs_provider_info *info, void **state,
                           gs_error *err) {
    /* The loader does not look for a bare name in the current folder, but users expect it to. */
    char *file = realpath(target->argument, NULL);
    const char *const names[] = {file ? file : target->argument, NULL};
    gs_status status = gs_blas_open(names, set_up_any, target, info, state, err);
    free(file);
    return status;
}

#define BLAS_PROVIDER(opener)                                                                      \
    {                                                                                              \
        .abi = GS_PROVIDER_ABI, .struct_size = sizeof(gs_provider), .open = (opener),              \
        .plan = gs_blas_plan, .launch = gs_blas_launch, .plan_free = free, .close = free           \
    }

const gs_provider gs_openblas_provider = BLAS_PROVIDER(open_openblas);
const gs_provider gs_blis_provider = BLAS_PROVIDER(open_blis);
const gs_provider gs_mkl_provider = BLAS_PROVIDER(open_mkl);
const gs_provider gs_cblas_provider = BLAS_PROVIDER(open_path);
