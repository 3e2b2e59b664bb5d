#include "backend/pjrt/pjrt.h"

#include "backend/loader.h"
#include "backend/pjrt/buffers.h"
#include "backend/pjrt/executable.h"
#include "backend/pjrt/libtpu.h"
#include "backend/pjrt/rocm.h"
#include "base/topology.h"
#include "io/file.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool gs_pjrt_is(const gs_pjrt *pjrt, const char *platform) {
    return strcmp(pjrt->platform, platform) == 0;
}

gs_status gs_pjrt_dump(const gs_pjrt *pjrt, const char *name, const char *extension,
                       const void *bytes, size_t size, gs_error *err) {
    if (!pjrt->options.dump[0] || !name[0]) return GS_OK;
    char path[PATH_MAX];
    GS_FORMAT(path, "%s/%s.%s", pjrt->options.dump, name, extension);
    return gs_replace_file(path, bytes, size, err);
}

static void pjrt_close(gs_device *device) {
    gs_pjrt *pjrt = gs_pjrt_of(device);
    if (!pjrt) return;
    gs_pjrt_disconnect(pjrt);
    gs_pool_free(pjrt->pool);
    free(pjrt);
}

static gs_status connect_to_libtpu(gs_pjrt *pjrt, const char *plugin, gs_device_info *info,
                                   gs_error *err) {
    gs_confine_libtpu(gs_count_tpu_chips(""));
    gs_status status = gs_pjrt_connect(pjrt, plugin, info, err);
    if (status == GS_OK || status == GS_INVALID || pjrt->client || !pjrt->api) return status;
    if (gs_libtpu_is_old(pjrt->api))
        gs_add_context(err, "this libtpu may be too old. " GS_UPGRADE_LIBTPU);
    if (pjrt->options.tpu_preset) gs_add_tpu_preset_context(err);
    return status;
}

static gs_status start(gs_pjrt *pjrt, const char *plugin, gs_device_info *info, gs_error *err) {
    const gs_device_options *options = &pjrt->options;
    GS_TRY(gs_refuse_other_options(&gs_pjrt_backend, options, err));
    if (options->dump[0] && ((mkdir(options->dump, 0777) != 0 && errno != EEXIST) ||
                             access(options->dump, W_OK | X_OK) != 0))
        return gs_fail(err, GS_IO, "cannot write in %.300s: %s", options->dump, strerror(errno));
    setenv("TF_CPP_MIN_LOG_LEVEL", "1", 0); /* Warnings and worse. */
    /* libtpu reads its flags once, as it starts. */
    if (options->tpu_preset) gs_apply_tpu_preset();
    bool libtpu = strcmp(options->kind, gs_tpu_backend.kind) == 0 || gs_is_libtpu(options->plugin);
    GS_TRY((libtpu ? connect_to_libtpu : gs_pjrt_connect)(pjrt, plugin, info, err));
    return gs_create_checking_pool(&pjrt->pool, err);
}

static gs_status open_plugin(const gs_device_options *options, const char *plugin, gs_device **out,
                             gs_device_info *info, gs_error *err) {
    gs_pjrt *pjrt = gs_allocate(1, sizeof *pjrt);
    pjrt->options = *options;
    gs_status status = start(pjrt, plugin, info, err);
    if (status == GS_OK)
        *out = (gs_device *)pjrt;
    else
        pjrt_close((gs_device *)pjrt);
    return status;
}

static gs_status tpu_open(const gs_device_options *options, bool library_worker, gs_device **out,
                          gs_device_info *info, gs_error *err) {
    (void)library_worker;
    GS_TRY(gs_allow_libtpu(err));
    char path[PATH_MAX];
    GS_FORMAT(path, "%s", options->plugin);
    gs_status status = path[0] ? GS_OK : gs_find_libtpu(path, sizeof path, err);
    setenv("GRPC_VERBOSITY", "ERROR", 0);
    if (status == GS_OK) status = open_plugin(options, path, out, info, err);
    /* GS_ABSENT would let the run fall back to the CPU, on a machine rented for its TPU. */
    if (status == GS_ABSENT && gs_count_tpu_chips("") > 0) status = err->status = GS_DEVICE;
    return status;
}

static gs_status open_amd_gpu(const gs_device_options *options, gs_device **out,
                              gs_device_info *info, gs_error *err) {
    gs_amd_gpu gpu = gs_find_amd_gpu("");
    if (gpu == GS_NO_AMD_GPU)
        return gs_fail(err, GS_ABSENT,
                       "there is no AMD GPU; name a plugin with --pjrt-plugin PATH");
    /* GS_ABSENT lets the run fall back to the CPU, which is wrong on a machine with an Instinct. */
    gs_status unusable = gpu == GS_AMD_INSTINCT ? GS_DEVICE : GS_ABSENT;
    char path[PATH_MAX];
    if (!gs_find_rocm_plugin(path, sizeof path))
        return gs_fail(err, unusable,
                       "there is an AMD GPU, but XLA's ROCm plugin was not found: `pip install "
                       "jax-rocm7-pjrt`, or give --pjrt-plugin PATH or --device cpu");
    gs_status status = open_plugin(options, path, out, info, err);
    /* If the plugin has reported its version, the plugin works, and the fault lies with the
     * request. */
    if (status == GS_OK || status == GS_INVALID || status == GS_IO || info->driver[0])
        return status;
    gs_add_context(err,
                   "cannot use the AMD GPU through %.200s, which needs the release of ROCm that it "
                   "was built for, and access to /dev/kfd",
                   path);
    return err->status = unusable;
}

/* A plugin that is named without a folder may be in a Python package, such as jax-cuda13-pjrt.
 * LD_LIBRARY_PATH comes first, as it does for CUDA's libraries. */
static bool find_packaged_plugin(const char *name, char path[PATH_MAX]) {
    char on_path[PATH_MAX];
    char in_package[PATH_MAX];
    GS_FORMAT(on_path, "/%s", name);
    GS_FORMAT(in_package, "*_plugins/*/%s", name);
    return !strchr(name, '/') && !gs_find_on_path("LD_LIBRARY_PATH", on_path, path, PATH_MAX) &&
           gs_find_in_python(in_package, path, PATH_MAX);
}

static gs_status pjrt_open(const gs_device_options *options, bool library_worker, gs_device **out,
                           gs_device_info *info, gs_error *err) {
    (void)library_worker;
    if (!options->plugin[0]) return open_amd_gpu(options, out, info, err);
    if (gs_is_libtpu(options->plugin)) GS_TRY(gs_allow_libtpu(err));
    /* In case it is libtpu under another name. */
    if (gs_count_tpu_chips("") == 0) setenv("TPU_SKIP_MDS_QUERY", "1", 1);
    char file[PATH_MAX];
    bool found = realpath(options->plugin, file) || find_packaged_plugin(options->plugin, file);
    return open_plugin(options, found ? file : options->plugin, out, info, err);
}

static gs_pool *pjrt_host_pool(gs_device *device) {
    return gs_pjrt_of(device)->pool;
}

static gs_peak published_peak(const gs_device_spec *spec, double rate) {
    if (!spec) return (gs_peak){.rate = NAN};
    /* PJRT does not tell the clock, and a GPU's can be a sixth above the one in its datasheet. */
    return gs_published_peak(spec, rate, spec->tpu_gen ? 1.05 : 1.2);
}

static void pjrt_peak_tflops(gs_device *device, gs_dtype math, double seconds, gs_peak *out) {
    (void)seconds;
    const gs_device_spec *spec = gs_pjrt_of(device)->spec;
    *out = published_peak(spec, spec ? gs_spec_tflops(spec, math) : NAN);
    if (out->rate > 0) GS_FORMAT(out->source, "%s", gs_spec_peak_source(spec, math));
}

static void pjrt_peak_gbps(gs_device *device, gs_peak *out) {
    const gs_device_spec *spec = gs_pjrt_of(device)->spec;
    *out = published_peak(spec, spec ? spec->gbps : NAN);
}

static const gs_provider_entry providers[] = {
    {"xla", NULL, false, &gs_xla_provider, {[GS_OP_TOPK_SOFTMAX] = &gs_xla_topk}},
    {"stablehlo", "PATH", false, &gs_stablehlo_provider, {NULL}},
    {0},
};

static const gs_runtime libtpu_runtime = {
    .name = "libtpu",
    .if_slow =
        "It waits for other hosts if TPU_PROCESS_BOUNDS names more than one process, and for "
        "the cloud's metadata server if that cannot be reached. It is also slow without "
        "transparent huge pages. Its log is in /tmp/tpu_logs",
    .if_lost = "libtpu exits at a flag of LIBTPU_INIT_ARGS or --tpu-preset that it does not know, "
               "and names that flag above. It may then be too old. " GS_UPGRADE_LIBTPU,
    .if_killed = "The next run may find the TPU busy. If so, and nothing else uses it, remove "
                 "/tmp/libtpu_lockfile",
};

static const gs_runtime plugin_runtime = {.name = "the PJRT plugin"};

static gs_status add_client_option(const gs_option *option, const char *text, void *lines,
                                   gs_error *err) {
    if (text[0] == '=' || !strchr(text, '=') || strchr(text, '\n'))
        return gs_refuse_text(text, "KEY=VALUE", err);
    size_t used = strlen(lines);
    if (used + strlen(text) + 2 > option->size)
        return gs_fail(err, GS_INVALID, "the limit is %zu bytes in all", option->size);
    gs_format((char *)lines + used, option->size - used, "%s%s", used ? "\n" : "", text);
    return GS_OK;
}

static const char *const presets[] = {NULL, "peak"};

/* clang-format off */
#define OWN(member) GS_MEMBER(gs_device_options, member)
static const gs_option pjrt_options[] = {
    {"--pjrt-plugin", "PATH", "the library behind --device pjrt:N",
        gs_path_option, OWN(plugin), .traits = GS_IMPLIES_DEVICE | GS_NAMES_INPUT,
        .heading = "TPUs and other PJRT devices"},
    {"--pjrt-option", "KEY=VALUE", "an option for the plugin's client; repeatable",
        add_client_option, OWN(plugin_options)},
    {"--tpu-preset", "peak", "add the flags for peak speed to LIBTPU_INIT_ARGS",
        gs_choice_option, OWN(tpu_preset), GS_CHOICES(presets), .least = 1},
    {"--precision", "NAME", "default, high or highest: a TPU multiplies float32 in one, three or six "
        "bfloat16 passes", gs_choice_option, OWN(precision), GS_CHOICES(gs_precision_names)},
    {"--shards", "N", "split each product over N PJRT devices",
        gs_integer_option, OWN(shards), .least = 1, .most = GS_MAX_SHARDS},
    /* It has no size, since with one shard it means nothing, and so suits any device. */
    {"--shard", "AXIS", "the axis to split: m (default), n or k", gs_choice_option,
        offsetof(gs_device_options, shard_axis), GS_CHOICES(gs_shard_axis_names)},
    {"--dump", "DIR", "save each PJRT program, its optimised HLO and its last profile",
        gs_path_option, OWN(dump)},
    {0},
};

#define PJRT_BACKEND(name, opener, its_runtime) {                                                  \
    .kind = name, .providers = providers, .empty = &gs_pjrt_empty, .open = opener,                 \
    .options = pjrt_options, .options_are_for = "a TPU or another PJRT device",                    \
    .one_process = true, .runtime = (its_runtime),                                                 \
    .close = pjrt_close, .has_opaque_addresses = true, .host_pool = pjrt_host_pool,                                              \
    .free_bytes = gs_pjrt_free_bytes, .allocate = gs_pjrt_allocate, .release = gs_pjrt_release,    \
    .address = gs_pjrt_address, .map = gs_pjrt_map, .upload = gs_pjrt_upload,                      \
    .replicate = gs_pjrt_replicate, .wait = gs_pjrt_wait,                                          \
    .timer_begin = gs_pjrt_timer_begin, .timer_end = gs_pjrt_timer_end,                            \
    .peak_tflops = pjrt_peak_tflops, .peak_gbps = pjrt_peak_gbps}
/* clang-format on */

const gs_backend gs_tpu_backend = PJRT_BACKEND("tpu", tpu_open, &libtpu_runtime);
const gs_backend gs_pjrt_backend = PJRT_BACKEND("pjrt", pjrt_open, &plugin_runtime);
