#include "backend/pjrt/pjrt.h"

#include "backend/cpu/topology.h"
#include "backend/pjrt/buffers.h"
#include "backend/pjrt/client.h"
#include "backend/pjrt/executable.h"
#include "backend/pjrt/libtpu.h"
#include "backend/pjrt/operators.h"
#include "backend/pjrt/profiler.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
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
    FILE *file = fopen(path, "we");
    bool written = file && (size == 0 || fwrite(bytes, size, 1, file) == 1);
    if (file && fclose(file) == 0 && written) return GS_OK;
    return gs_fail(err, GS_IO, "cannot write %.300s: %s", path, strerror(errno));
}

static void pjrt_close(gs_device *device) {
    gs_pjrt *pjrt = gs_pjrt_of(device);
    if (!pjrt) return;
    gs_pjrt_disconnect(pjrt);
    gs_pool_free(pjrt->pool);
    free(pjrt);
}

static gs_status start(gs_pjrt *pjrt, const char *plugin, gs_device_info *info, gs_error *err) {

    const gs_device_options *options = &pjrt->options;
    GS_TRY(gs_refuse_cpu_options(options, err));
    if (options->dump[0] && ((mkdir(options->dump, 0777) != 0 && errno != EEXIST) ||
                             access(options->dump, W_OK | X_OK) != 0))
        return gs_fail(err, GS_IO, "cannot write in %.300s: %s", options->dump, strerror(errno));
    setenv("TF_CPP_MIN_LOG_LEVEL", "1", 0); /* Warnings and worse. */
    /* libtpu reads its flags once, as it starts. */
    if (options->tpu_preset) gs_apply_tpu_preset();
    GS_TRY(gs_pjrt_connect(pjrt, plugin, info, err));
    return gs_create_checking_pool(&pjrt->pool, err);
}

static gs_status open_plugin(const gs_device_options *options, const char *plugin, gs_device **out,
                             gs_device_info *info, gs_error *err) {
    gs_pjrt *pjrt = calloc(1, sizeof *pjrt);
    if (!pjrt) return gs_out_of_memory(err);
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
    /* Absent would let the run fall back to the CPU, on a machine that was rented for its TPU. */
    if (status == GS_ABSENT && gs_tpu_is_on_bus("")) status = err->status = GS_DEVICE;
    return status;
}

static gs_status pjrt_open(const gs_device_options *options, bool library_worker, gs_device **out,
                           gs_device_info *info, gs_error *err) {
    (void)library_worker;
    if (!options->plugin[0])
        return gs_fail(err, GS_ABSENT, "name a plugin with --pjrt-plugin PATH");
    if (gs_is_libtpu(options->plugin)) GS_TRY(gs_allow_libtpu(err));
    /* In case it is libtpu under another name. */
    if (!gs_tpu_is_on_bus("")) setenv("TPU_SKIP_MDS_QUERY", "1", 1);
    char *file = realpath(options->plugin, NULL);
    gs_status status = open_plugin(options, file ? file : options->plugin, out, info, err);
    free(file);
    return status;
}

static void *pjrt_context(gs_device *device) {
    return device;
}

static gs_pool *pjrt_host_pool(gs_device *device) {
    return gs_pjrt_of(device)->pool;
}

static gs_peak published_peak(const gs_part *part, double rate) {
    if (!part || !(rate > 0)) return (gs_peak){.rate = NAN};
    /* PJRT does not tell the clock, and a GPU's can be a sixth above the one in its datasheet. */
    gs_peak peak = {.rate = rate, .headroom = part->tpu_gen ? 1.05 : 1.2};
    GS_FORMAT(peak.source, "%s", part->derived ? "derived" : "datasheet");
    GS_FORMAT(peak.basis, "%s", gs_chip_share(part).text);
    return peak;
}

static void pjrt_peak_tflops(gs_device *device, gs_dtype math, double seconds, gs_peak *out) {
    (void)seconds;
    const gs_part *part = gs_pjrt_of(device)->part;
    *out = published_peak(part, part ? gs_part_tflops(part, math) : NAN);
    if (out->rate > 0) GS_FORMAT(out->source, "%s", gs_part_peak_source(part, math));
}

static void pjrt_peak_gbps(gs_device *device, gs_peak *out) {
    const gs_part *part = gs_pjrt_of(device)->part;
    *out = published_peak(part, part ? part->gbps : NAN);
}

static const gs_provider_entry providers[] = {
    {"xla", NULL, false, &gs_xla_provider, &gs_xla_topk},
    {"stablehlo", "PATH", false, &gs_stablehlo_provider, NULL},
    {0},
};

/* clang-format off */
#define PJRT_BACKEND(name, opener) {                                                               \
    .kind = name, .providers = providers, .empty = &gs_pjrt_empty, .open = opener,                 \
    .one_process = true,                                                                           \
    .close = pjrt_close, .context = pjrt_context, .host_pool = pjrt_host_pool,                     \
    .free_bytes = gs_pjrt_free_bytes, .allocate = gs_pjrt_allocate, .release = gs_pjrt_release,    \
    .address = gs_pjrt_address, .map = gs_pjrt_map, .upload = gs_pjrt_upload,                      \
    .replicate = gs_pjrt_replicate, .wait = gs_pjrt_wait,                                          \
    .timer_begin = gs_pjrt_timer_begin, .timer_end = gs_pjrt_timer_end,                            \
    .peak_tflops = pjrt_peak_tflops, .peak_gbps = pjrt_peak_gbps}
/* clang-format on */

const gs_backend gs_tpu_backend = PJRT_BACKEND("tpu", tpu_open);
const gs_backend gs_pjrt_backend = PJRT_BACKEND("pjrt", pjrt_open);
