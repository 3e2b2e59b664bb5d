#include "backend/cpu/providers/vendor_lib.h"

#include "backend/cpu/library_threads.h"
#include "backend/loader.h"
#include "base/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum variable_effect {
    NO_EFFECT,
    TUNES_KERNELS, /* Also used when the library does not report what the variable does. */
    CHOOSES_KERNELS
} variable_effect;

/* In the order of the library's variables. */
typedef struct variable_effects {
    variable_effect of[GS_MAX_TUNING_VARIABLES];
} variable_effects;

/* The kernels that the library chooses when all its variables are unset except `kept`, which may be
 * NULL. The result has no name if the library fails to load. */
static gs_kernel_set kernels_with_only(const char *kept, const gs_vendor_lib *vendor,
                                       const char *const *files, const gs_target *target) {
    gs_kernel_set kernels = {0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return kernels;
    pid_t child = fork();
    if (child == 0) {
        /* The worker's own copy of the library will print any complaint. */
        int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
        if (nowhere >= 0) dup2(nowhere, STDOUT_FILENO), dup2(nowhere, STDERR_FILENO);
        for (const gs_tuning_variable *variable = vendor->variables; variable->name; variable++)
            if (variable->name != kept) unsetenv(variable->name);
        void *library = NULL;
        if (gs_open_library(files, &library, &(gs_error){0}) == GS_OK)
            vendor->describe(library, target, &kernels);
        _exit(write(ends[1], &kernels, sizeof kernels) < 0);
    }
    close(ends[1]);
    if (read(ends[0], &kernels, sizeof kernels) != sizeof kernels) kernels = (gs_kernel_set){0};
    close(ends[0]);
    if (child > 0) waitpid(child, NULL, 0);
    return kernels;
}

/* Asks the library for its kernels with none of its variables, and with each one that is set. A
 * library reads them only once, so each answer comes from a child process, and this process must
 * not have loaded the library yet. files ends with NULL. */
static variable_effects probe_variables(const gs_vendor_lib *vendor, const char *const *files,
                                        const gs_target *target) {
    variable_effects effects = {{NO_EFFECT}};
    gs_kernel_set usual = {0};
    for (int i = 0; vendor->variables[i].name; i++) {
        const gs_tuning_variable *variable = &vendor->variables[i];
        const char *value = getenv(variable->name);
        if (!value) continue;
        if (!variable->is_reported) {
            /* For each of these, 0 is the same as leaving it unset. */
            if (value[0] && strcmp(value, "0") != 0) effects.of[i] = TUNES_KERNELS;
            continue;
        }
        if (!usual.name[0]) usual = kernels_with_only(NULL, vendor, files, target);
        gs_kernel_set held = kernels_with_only(variable->name, vendor, files, target);
        bool is_known = usual.name[0] && held.name[0];
        if (is_known && strcmp(usual.name, held.name) != 0)
            effects.of[i] = CHOOSES_KERNELS;
        else if (!is_known || strcmp(usual.details, held.details) != 0)
            effects.of[i] = TUNES_KERNELS;
    }
    return effects;
}

/* Kernels are older than a CPU whose vectors are wider than theirs, or that has a generation of
 * instructions which they do not use. A name that is not listed is taken to be a new one. */
static bool is_older_than_cpu(const char *name, unsigned features) {
    static const struct {
        unsigned superseded_by;
        const char *names[16];
    } generations[] = {
        {GS_SSSE3 | GS_NEON, {"generic"}},
        {GS_AVX,
         {"SSE", "Katmai", "Coppermine", "Northwood", "Prescott", "Banias", "Atom", "Core2",
          "Penryn", "Dunnington", "Nehalem", "Opteron", "Opteron_SSE3", "Barcelona", "Bobcat",
          "Nano"}},
        {GS_AVX2, {"AVX", "Sandybridge", "Bulldozer", "Piledriver", "Steamroller"}},
        {GS_AVX512, {"AVX2", "AVX-VNNI", "Haswell", "Excavator", "Zen", "zen2", "zen3"}},
        {GS_ARM_DOT, {"armv8", "cortexa53", "cortexa57"}},
    };
    for (size_t i = 0; i < GS_COUNT(generations); i++)
        if (gs_find_name(name, generations[i].names, GS_COUNT(generations[i].names)) >= 0)
            return (features & generations[i].superseded_by) != 0;
    return false;
}

/* Fills in info's environment and handicap. A handicap is what keeps the library from its best
 * kernels: a variable of the user's, or a CPU newer than its kernels. features are the CPU's. */
static void describe_handicap(const gs_vendor_lib *vendor, const variable_effects *effects,
                              const gs_kernel_set *kernels, unsigned features,
                              gs_provider_info *info) {
    const char *choosing_variable = NULL;
    char tuning_variables[sizeof info->handicap] = "";
    for (int i = 0; vendor->variables[i].name; i++) {
        const char *name = vendor->variables[i].name;
        const char *value = getenv(name);
        if (!value) continue;
        gs_append(info->environment, sizeof info->environment, " ", "%s=%s", name, value);
        if (effects->of[i] == CHOOSES_KERNELS && !choosing_variable) choosing_variable = name;
        if (effects->of[i] == TUNES_KERNELS)
            gs_append(tuning_variables, sizeof tuning_variables, " and ", "%s=%s", name, value);
    }
    /* The handicap names only the main cause. The environment lists all the variables. */
    if (choosing_variable)
        GS_FORMAT(info->handicap, "%s kernels, by %s", kernels->name, choosing_variable);
    else if (!kernels->is_forced && is_older_than_cpu(kernels->name, features))
        GS_FORMAT(info->handicap, "%s kernels, older than the CPU", kernels->name);
    else if (tuning_variables[0])
        GS_FORMAT(info->handicap, "with %s", tuning_variables);
}

static const struct {
    const gs_provider *provider;
    const gs_vendor_lib *vendor;
} vendors[] = {{&gs_openblas_provider, &gs_openblas_lib}, {&gs_blis_provider, &gs_blis_lib},
               {&gs_mkl_provider, &gs_mkl_lib},           {&gs_onednn_provider, &gs_onednn_lib},
               {&gs_ggml_provider, &gs_ggml_lib},         {&gs_ggml_stored_provider, &gs_ggml_lib}};

gs_status gs_locate_vendor_lib(const gs_provider_entry *entry, const char *path,
                               char folder[PATH_MAX], gs_error *err) {
    for (size_t i = 0; i < GS_COUNT(vendors); i++) {
        if (vendors[i].provider != entry->provider) continue;
        GS_TRY(gs_find_library_at(path, vendors[i].vendor->files, folder, err));
        *strrchr(folder, '/') = '\0';
        if (!strpbrk(folder, ":;$")) return GS_OK;
        return gs_fail(err, GS_INVALID,
                       "the loader cannot search a folder with a colon, a semicolon or a dollar "
                       "sign in its name");
    }
    return gs_refuse_library_path(entry, err);
}

static void describe(const gs_vendor_lib *vendor, const variable_effects *effects,
                     const gs_target *target, gs_provider_info *info, gs_loaded_lib *loaded) {
    loaded->vendor = vendor;
    vendor->describe(loaded->library, target, &loaded->kernels);
    describe_handicap(vendor, effects, &loaded->kernels, gs_cpu_of(target)->features, info);
}

gs_status gs_load_vendor_lib(const gs_vendor_lib *vendor, const gs_target *target,
                             gs_provider_info *info, gs_loaded_lib *out, gs_error *err) {
    *out = (gs_loaded_lib){0};
    if (target->argument[0])
        GS_TRY(gs_find_library_at(target->argument, vendor->files, out->file, err));
    const char *const only[] = {out->file, NULL};
    const char *const *files = out->file[0] ? only : vendor->files;
    variable_effects effects = probe_variables(vendor, files, target);
    gs_bind_openmp(&gs_cpu_of(target)->topology);
    GS_TRY(gs_open_library(files, &out->library, err));
    describe(vendor, &effects, target, info, out);
    return GS_OK;
}

gs_status gs_load_any_blas(const char *file, const gs_target *target, gs_provider_info *info,
                           gs_loaded_lib *out, gs_error *err) {
    static const gs_vendor_lib *const known[] = {&gs_openblas_lib, &gs_blis_lib, &gs_mkl_lib};
    const char *const files[] = {file, NULL};
    *out = (gs_loaded_lib){0};
    /* The file's vendor is known only after loading, when it is too late to probe the variables. So
     * every vendor's variables are probed first. */
    variable_effects effects[GS_COUNT(known)];
    for (size_t i = 0; i < GS_COUNT(known); i++)
        effects[i] = probe_variables(known[i], files, target);
    GS_TRY(gs_open_library(files, &out->library, err));
    for (size_t i = 0; i < GS_COUNT(known) && !out->vendor; i++)
        if (dlsym(out->library, known[i]->symbol))
            describe(known[i], &effects[i], target, info, out);
    return GS_OK;
}

gs_status gs_check_vendor_files(const gs_loaded_lib *loaded, gs_error *err) {
    return loaded->file[0] ? gs_check_library_parts(loaded->file, loaded->vendor->prefix, err)
                           : GS_OK;
}
