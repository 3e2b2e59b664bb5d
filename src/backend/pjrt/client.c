#include "backend/pjrt/client.h"

#include "backend/pjrt/compile_options.h"
#include "backend/pjrt/executable.h"
#include "backend/pjrt/libtpu.h"
#include "backend/pjrt/profiler.h"
#include "core/text.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* Neighbours are opened one at a time, and share a client, which lasts as long as the process. */
static struct {
    const pjrt_api *api;
    pjrt_client *client;
} shared;

static gs_status start_client(gs_pjrt *pjrt, const char *plugin, gs_error *err) {
    static gs_pjrt_options options;
    static char lines[sizeof pjrt->options.plugin_options];
    GS_FORMAT(lines, "%s", pjrt->options.plugin_options);
    GS_TRY(gs_pjrt_parse_options(lines, &options, err));
    GS_TRY(gs_pjrt_load(plugin, &pjrt->api, err));
    pjrt_Client_Create create = {.create_options = options.values, .num_options = options.count};
    GS_TRY(GS_PJRT(pjrt->api, Client_Create, &create, err));
    pjrt->client = create.client;
    return GS_OK;
}

static gs_status create_client(gs_pjrt *pjrt, const char *plugin, gs_error *err) {
    pjrt->api = shared.api;
    pjrt->client = shared.client;
    if (!pjrt->client) GS_TRY(start_client(pjrt, plugin, err));
    if (pjrt->options.neighbours > 0) {
        shared.api = pjrt->api;
        shared.client = pjrt->client;
    }
    pjrt_Client_PlatformName name = {.client = pjrt->client};
    GS_TRY(GS_PJRT(pjrt->api, Client_PlatformName, &name, err));
    GS_FORMAT(pjrt->platform, "%.*s", (int)name.platform_name_size, name.platform_name);
    return GS_OK;
}

static gs_status take_devices(gs_pjrt *pjrt, gs_device_info *info, gs_error *err) {
    const gs_device_options *options = &pjrt->options;
    pjrt_Client_AddressableDevices all = {.client = pjrt->client};
    GS_TRY(GS_PJRT(pjrt->api, Client_AddressableDevices, &all, err));
    int64_t last = (int64_t)options->ordinal + options->shards - 1;
    if (options->ordinal == GS_COUNTING) info->device_count = (int)all.num_addressable_devices;
    if (last >= (int64_t)all.num_addressable_devices)
        return gs_fail(err, GS_ABSENT, "there is no %s:%ld; the plugin has %zu devices",
                       options->kind, (long)last, all.num_addressable_devices);
    for (int shard = 0; shard < options->shards; shard++) {
        pjrt->devices[shard] = all.addressable_devices[options->ordinal + shard];
        pjrt_Device_GetDescription about = {.device = pjrt->devices[shard]};
        GS_TRY(GS_PJRT(pjrt->api, Device_GetDescription, &about, err));
        pjrt_DeviceDescription_Id id = {.device_description = about.device_description};
        pjrt_DeviceDescription_Kind kind = {.device_description = about.device_description};
        GS_TRY(GS_PJRT(pjrt->api, DeviceDescription_Id, &id, err));
        GS_TRY(GS_PJRT(pjrt->api, DeviceDescription_Kind, &kind, err));
        pjrt->device_ids[shard] = id.id;
        if (shard == 0) GS_FORMAT(info->name, "%.*s", (int)kind.device_kind_size, kind.device_kind);
    }
    GS_FORMAT(info->id, "%s:%d", options->kind, options->ordinal);
    GS_FORMAT(info->details, "%d of %zu devices", options->shards, all.num_addressable_devices);
    return GS_OK;
}

static void name_part(gs_pjrt *pjrt, gs_device_info *info) {
    pjrt->part = gs_find_part(info->name);
    if (!pjrt->part) {
        gs_append(info->details, sizeof info->details, ", ", "with no known peak");
        return;
    }
    GS_FORMAT(info->name, "%s", pjrt->part->name);
    GS_FORMAT(info->tpu_gen, "%s", pjrt->part->tpu_gen ? pjrt->part->tpu_gen : "");
    if (pjrt->part->devices_per_chip > 1)
        gs_append(info->details, sizeof info->details, ", ", "each 1/%d of a chip",
                  pjrt->part->devices_per_chip);
}

static gs_status read_version(const gs_pjrt *pjrt, gs_device_info *info, gs_error *err) {
    pjrt_Client_PlatformVersion version = {.client = pjrt->client};
    GS_TRY(GS_PJRT(pjrt->api, Client_PlatformVersion, &version, err));
    GS_FORMAT(info->driver, "PJRT %d.%d, %.*s", pjrt->api->version.major_version,
              pjrt->api->version.minor_version, (int)version.platform_version_size,
              version.platform_version);
    for (char *c = info->driver; (c = strchr(c, '\n'));)
        *c = ' ';
    return GS_OK;
}

/* Whatever can change the speed is part of a row's identity. */
static gs_status record_settings(const gs_pjrt *pjrt, gs_device_info *info, gs_error *err) {
    bool tpu = gs_pjrt_is(pjrt, "tpu");
    char overrides[256] = "";
    gs_describe_overrides(pjrt->overrides, overrides, sizeof overrides);
    const char *const pairs[][2] = {
        {"precision", tpu ? gs_precision_names[pjrt->options.precision] : NULL},
        {"libtpu_init_args", tpu ? getenv("LIBTPU_INIT_ARGS") : NULL},
        {"compile_overrides", overrides},
        {"xla_flags", getenv("XLA_FLAGS")},
        {"pjrt_options", pjrt->options.plugin_options},
    };
    json_t *settings = json_object();
    bool whole = true;
    for (size_t i = 0; i < GS_COUNT(pairs); i++)
        if (pairs[i][1] && pairs[i][1][0])
            whole &= json_object_set_new(settings, pairs[i][0], json_string(pairs[i][1])) == 0;
    whole &=
        json_dumpb(settings, info->settings, sizeof info->settings - 1, 0) < sizeof info->settings;
    json_decref(settings);
    if (whole) return GS_OK;
    return gs_fail(
        err, GS_INVALID,
        "LIBTPU_INIT_ARGS, XLA_FLAGS and --pjrt-option must be UTF-8, and within %zu bytes in all",
        sizeof info->settings);
}

/* What the user has set stays as it is. */
static unsigned wanted_overrides(const gs_pjrt *pjrt) {
    const char *xla_flags = getenv("XLA_FLAGS");
    if (gs_pjrt_is(pjrt, "cpu"))
        return xla_flags && strstr(xla_flags, GS_XNNPACK_FLAG) ? 0 : GS_NO_XNNPACK;
    if (!gs_pjrt_is(pjrt, "tpu")) return 0;
    return (gs_libtpu_flag_is_set("--" GS_PREFETCH_FLAG) ? 0 : GS_NO_PREFETCH) |
           (pjrt->options.tpu_preset ? GS_NO_FUSED_ALL_GATHER : 0);
}

/* Flags come and go between versions of a plugin, so each set is tried on a small program. */
static void choose_overrides(gs_pjrt *pjrt) {
    static const unsigned choices[] = {GS_NO_XNNPACK, GS_NO_PREFETCH,
                                       GS_NO_PREFETCH | GS_NO_FUSED_ALL_GATHER, 0,
                                       GS_NO_FUSED_ALL_GATHER};
    unsigned allowed = wanted_overrides(pjrt);
    for (size_t i = 0; i < GS_COUNT(choices) && allowed; i++) {
        if ((choices[i] & ~allowed) || !gs_compiler_accepts(pjrt, choices[i])) continue;
        pjrt->overrides = choices[i];
        return;
    }
}

static void advise(const gs_pjrt *pjrt, gs_device_info *info) {
    const char *flags = getenv("LIBTPU_INIT_ARGS");
    if (pjrt->overrides & GS_NO_FUSED_ALL_GATHER)
        GS_FORMAT(info->caution, "this libtpu refuses the preset's --" GS_FUSE_ALL_GATHER_FLAG
                                 ", so programs are compiled without it");
    if (strcmp(info->tpu_gen, "v7") == 0 && !(flags && strstr(flags, GS_TPU_FULL_CLOCK)))
        GS_FORMAT(info->caution, "v7 runs well below its peak without " GS_TPU_FULL_CLOCK
                                 " and other flags; --tpu-preset peak sets them");
    if (!gs_pjrt_is(pjrt, "tpu") &&
        (pjrt->options.precision != GS_PRECISION_DEFAULT || pjrt->options.tpu_preset))
        GS_FORMAT(info->caution,
                  "--precision and --tpu-preset do nothing on %s, where float32 is never narrowed",
                  pjrt->platform);
}

static void describe_method(gs_pjrt *pjrt, gs_device_info *info) {
    bool cpu = gs_pjrt_is(pjrt, "cpu");
    /* PJRT does not tell a cache's size. This is that of the largest GPU's L2. */
    if (!gs_pjrt_is(pjrt, "tpu")) info->cache_bytes = 128 * GS_MIB;
    info->rotation_bytes = (cpu ? 4 : 2) * info->cache_bytes;
    info->max_copies = 1024;
    info->quick_size = cpu ? 1024 : 8192;
    bool gpu = pjrt->part && !pjrt->part->matrix_unit;
    info->units = gpu ? pjrt->part->cores : 1;
    info->tile_m = gpu || cpu ? 128 : 512;
    info->tile_n = gpu || cpu ? 256 : 512;
    /* A process has one profiler, which cannot start and stop for each device by itself. */
    if (pjrt->options.neighbours == 0) pjrt->profiler_api = gs_find_profiler(pjrt->api);
    info->timers[GS_TIMER_HOST] = true;
    info->timers[GS_TIMER_TRACE] = pjrt->profiler_api != NULL;
    /* Ours reads the layouts of TPUs' and GPUs' profiles. On others it is there to be tried. */
    bool readable = gs_pjrt_is(pjrt, "tpu") || gs_pjrt_is(pjrt, "cuda") || gs_pjrt_is(pjrt, "rocm");
    info->default_timer = pjrt->profiler_api && readable ? GS_TIMER_TRACE : GS_TIMER_HOST;
}

gs_status gs_pjrt_connect(gs_pjrt *pjrt, const char *plugin, gs_device_info *info, gs_error *err) {
    *info = (gs_device_info){0};
    GS_TRY(create_client(pjrt, plugin, err));
    GS_TRY(take_devices(pjrt, info, err));
    GS_TRY(read_version(pjrt, info, err));
    name_part(pjrt, info);
    describe_method(pjrt, info);
    choose_overrides(pjrt);
    advise(pjrt, info);
    return record_settings(pjrt, info, err);
}

void gs_pjrt_disconnect(gs_pjrt *pjrt) {
    if (pjrt->client != shared.client)
        GS_PJRT_DESTROY(pjrt->api, Client_Destroy, client, pjrt->client);
}
