#include "backend/cuda/libraries.h"

#include "backend/loader.h"
#include "base/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

enum { OLDEST_MAJOR = 12 };

#define SYMBOL(api, optional, name) {#name, offsetof(api, name), optional},
#define DRIVER(optional, result, name, ...) SYMBOL(gs_driver_api, optional, name)
#define CUBLASLT(optional, result, name, ...) SYMBOL(gs_cublaslt_api, optional, name)
#define CUBLAS(optional, result, name, ...) SYMBOL(gs_cublas_api, optional, name)
#define CUPTI(optional, result, name, ...) SYMBOL(gs_cupti_api, optional, name)
#define NVML(optional, result, name, ...) SYMBOL(gs_nvml_api, optional, name)
static const gs_symbol driver[] = {GS_DRIVER_FUNCTIONS(DRIVER)};
static const gs_symbol cublaslt[] = {GS_CUBLASLT_FUNCTIONS(CUBLASLT)
                                         GS_CUBLASLT_GROUPED_FUNCTIONS(CUBLASLT)};
static const gs_symbol cublas[] = {GS_CUBLAS_FUNCTIONS(CUBLAS)};
static const gs_symbol cupti[] = {GS_CUPTI_FUNCTIONS(CUPTI)};
static const gs_symbol nvml[] = {GS_NVML_FUNCTIONS(NVML)};

typedef struct library {
    const char *stem;
    bool comes_with_driver; /* Its version is then always 1. */
    const gs_symbol *symbols;
    size_t count;
} library;

static const library libraries[] = {
    [GS_LIB_DRIVER] = {"libcuda.so", true, driver, GS_COUNT(driver)},
    [GS_LIB_CUBLASLT] = {"libcublasLt.so", false, cublaslt, GS_COUNT(cublaslt)},
    [GS_LIB_CUBLAS] = {"libcublas.so", false, cublas, GS_COUNT(cublas)},
    [GS_LIB_CUPTI] = {"libcupti.so", false, cupti, GS_COUNT(cupti)},
    [GS_LIB_NVML] = {"libnvidia-ml.so", true, nvml, GS_COUNT(nvml)},
};

static bool find_under(const char *prefix, const char *folders, const char *file, char *path) {
    char pattern[128];
    GS_FORMAT(pattern, "%s/%s", folders, file);
    return gs_find_file(prefix, pattern, path, PATH_MAX);
}

static bool find_in_toolkit(const char *prefix, const char *root, const char *file, char *path) {
    static const char *const folders[] = {"/lib64", "/lib", "/extras/CUPTI/lib64"};
    for (size_t i = 0; i < GS_COUNT(folders); i++) {
        char under[64];
        GS_FORMAT(under, "%s%s", root, folders[i]);
        if (find_under(prefix, under, file, path)) return true;
    }
    return false;
}

static bool find_on_library_path(const char *file, char *path) {
    char pattern[128];
    GS_FORMAT(pattern, "/%s", file);
    return gs_find_on_path("LD_LIBRARY_PATH", pattern, path, PATH_MAX);
}

#define IN_NVIDIA_PACKAGE "nvidia/*/lib/%s"

static bool find_in_own_python(const char *file, char *path) {
    char pattern[128];
    GS_FORMAT(pattern, IN_NVIDIA_PACKAGE, file);
    return gs_find_in_own_python(pattern, path, PATH_MAX);
}

static bool find_in_python(const char *file, char *path) {
    char pattern[128];
    GS_FORMAT(pattern, IN_NVIDIA_PACKAGE, file);
    return gs_find_in_python(pattern, path, PATH_MAX) ||
           find_in_toolkit(getenv("CONDA_PREFIX"), "", file, path);
}

static bool find_in_system(const char *file, char *path) {
    if (find_in_toolkit(getenv("CUDA_HOME"), "", file, path)) return true;
    gs_format(path, PATH_MAX, "%s", file);
    return dlopen(file, RTLD_NOW | RTLD_LOCAL) ||
           find_in_toolkit("/usr/local", "/cuda*", file, path);
}

/* A Python environment is searched before the system, because its libraries are the ones that the
 * user's programs run on. Ours is a place of its own, so that another environment's newer CUDA does
 * not come before it. */
static bool (*const places[])(const char *file, char *path) = {
    find_on_library_path, find_in_own_python, find_in_python, find_in_system};

static bool find_in_folder(const gs_cuda_search *search, const library *wanted, char *path) {
    char file[64];
    if (!search->folder[0]) return false;
    for (int major = search->newest_major; !wanted->comes_with_driver && major >= OLDEST_MAJOR;
         major--) {
        GS_FORMAT(file, "%s.%d", wanted->stem, major);
        if (find_under(search->folder, "", file, path)) return true;
    }
    /* Other vendors' libraries may have any version number. */
    GS_FORMAT(file, "%s*", wanted->stem);
    return (search->confined || wanted->comes_with_driver) &&
           find_under(search->folder, "", file, path);
}

static const char *suitable_toolkits(const gs_cuda_search *search) {
    return search->newest_major > OLDEST_MAJOR ? "12 or 13"
                                               : "12 (the newest that this driver and GPU take)";
}

static gs_status find(const gs_cuda_search *search, const library *wanted, char *path,
                      gs_error *err) {
    if (search->confined)
        return gs_fail(err, GS_ABSENT, "there is no %s in %.300s", wanted->stem, search->folder);
    if (wanted->comes_with_driver) {
        gs_format(path, PATH_MAX, "%s.1", wanted->stem);
        return GS_OK;
    }
    for (size_t place = 0; place < GS_COUNT(places); place++) {
        for (int major = search->newest_major; major >= OLDEST_MAJOR; major--) {
            char file[64];
            GS_FORMAT(file, "%s.%d", wanted->stem, major);
            if (places[place](file, path)) return GS_OK;
        }
    }
    return gs_fail(err, GS_ABSENT,
                   "no %s of CUDA %s was found; name its folder with --cuda-lib-dir", wanted->stem,
                   suitable_toolkits(search));
}

static gs_status open_file(const library *wanted, const char *path, void *api, gs_error *err) {
    void *handle = NULL;
    GS_TRY(gs_open_library((const char *[]){path, NULL}, &handle, err));
    if (gs_load_symbols(handle, wanted->symbols, wanted->count, api, err) == GS_OK) return GS_OK;
    gs_add_context(err, "%.300s", path);
    return GS_ABSENT;
}

gs_status gs_open_cuda_library(gs_cuda_search *search, gs_cuda_library which, void *api,
                               gs_error *err) {
    const library *wanted = &libraries[which];
    char path[PATH_MAX];
    bool in_folder = find_in_folder(search, wanted, path);
    if (!in_folder) GS_TRY(find(search, wanted, path, err));
    if (which == GS_LIB_DRIVER) search->confined = in_folder;
    return open_file(wanted, path, api, err);
}

gs_status gs_open_cublaslt_at(gs_cuda_search *search, const char *path, gs_cublaslt_api *api,
                              gs_error *err) {
    const library *wanted = &libraries[GS_LIB_CUBLASLT];
    char file[PATH_MAX];
    gs_status status = GS_ABSENT;
    for (int major = search->newest_major; status != GS_OK && major >= OLDEST_MAJOR; major--) {
        char name[64];
        GS_FORMAT(name, "%s.%d", wanted->stem, major);
        status = gs_find_library_at(path, (const char *[]){name, NULL}, file, err);
    }
    if (status != GS_OK)
        return gs_fail(err, GS_ABSENT, "that path has no %s of CUDA %s", wanted->stem,
                       suitable_toolkits(search));
    /* The loader gives the first copy that was opened to whoever asks for cuBLASLt by name, as
     * cuBLAS and users' libraries do. So the default copy, if there is one, is opened first. */
    gs_open_cuda_library(search, GS_LIB_CUBLASLT, api, &(gs_error){0});
    return open_file(wanted, file, api, err);
}
