#include "cli/option_values.h"

#include "backend/cpu/topology.h"
#include "cli/pages.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Text goes through a config's readers, so that flags and files accept the same. */
static json_t *as_json(const char *text) {
    json_t *value = json_string(text);
    return value ? value : json_string("(not UTF-8)");
}

static gs_status refuse(const char *text, const char *expectation, gs_error *err) {
    return gs_fail(err, GS_INVALID, "expected %s, not \"%.100s\"", expectation, text);
}

static gs_status read_integer(const char *text, int64_t least, int64_t most, int64_t *out,
                              gs_error *err) {
    json_t *value = as_json(text);
    gs_status status = gs_read_integer(value, least, most, out, err);
    json_decref(value);
    return status;
}

static gs_status read_duration(const char *text, double *seconds, gs_error *err) {
    if (gs_parse_duration(text, seconds)) return GS_OK;
    return refuse(text, "a time above zero, such as 0.5, 10s, 30m or 2h", err);
}

static gs_status read_choice(const char *text, const char *const *names, size_t count, int *out,
                             gs_error *err) {
    *out = gs_find_name(text, names, count);
    return *out >= 0 ? GS_OK : refuse(text, gs_choices(names, count).text, err);
}

typedef gs_status item_fn(const char *item, gs_field field, json_t *list, gs_error *err);

/* Adds comma-separated items to *list, so that repeating an option is the same as a longer list. */
static gs_status read_list(const char *text, item_fn *add, gs_field field, json_t **list,
                           gs_error *err) {
    char *copy = strdup(text);
    if (!*list) *list = json_array();
    gs_status status = copy && *list ? GS_OK : gs_out_of_memory(err);
    for (char *rest = copy; rest && status == GS_OK;)
        status = add(gs_trim(strsep(&rest, ",")), field, *list, err);
    free(copy);
    return status;
}

static gs_status add_axis_value(const char *item, gs_field field, json_t *list, gs_error *err) {
    json_t *value = as_json(item);
    if (json_array_append_new(list, value) != 0) return gs_out_of_memory(err);
    return gs_set_field(&(gs_draft){0}, field, value, err);
}

static gs_status add_shape(const char *item, gs_field field, json_t *list, gs_error *err) {
    (void)field;
    char copy[128];
    GS_FORMAT(copy, "%s", item);
    char *rest = copy;
    int64_t sizes[3];
    bool valid = true;
    for (size_t i = 0; i < GS_COUNT(sizes) && valid; i++)
        valid = rest && gs_parse_integer(gs_trim(strsep(&rest, "xX")), &sizes[i]) && sizes[i] >= 1;
    if (!valid || rest) return refuse(item, "MxNxK, three whole numbers from 1", err);
    json_t *shape =
        json_pack("[III]", (json_int_t)sizes[0], (json_int_t)sizes[1], (json_int_t)sizes[2]);
    return json_array_append_new(list, shape) == 0 ? GS_OK : gs_out_of_memory(err);
}

static gs_status add_name(const char *item, gs_field field, json_t *list, gs_error *err) {
    (void)field;
    if (strlen(item) >= PATH_MAX) return refuse(item, "a shorter name", err);
    return json_array_append_new(list, json_string_nocheck(item)) == 0 ? GS_OK
                                                                       : gs_out_of_memory(err);
}

static gs_status add_shard_count(const char *item, gs_field field, json_t *list, gs_error *err) {
    enum { MOST_PREDICTED_SHARDS = 1 << 20 };
    (void)field;
    int64_t count = 0;
    GS_TRY(read_integer(item, 1, MOST_PREDICTED_SHARDS, &count, err));
    return json_array_append_new(list, json_integer(count)) == 0 ? GS_OK : gs_out_of_memory(err);
}

static gs_status read_axis(gs_options *options, gs_field field, const char *flag, const char *text,
                           gs_error *err) {
    options->overrides.fields[field].flag = flag;
    return read_list(text, add_axis_value, field, &options->overrides.fields[field].values, err);
}

static gs_status read_cores(const char *text, gs_device_options *device, gs_error *err) {
    if (!text[0] || strlen(text) >= sizeof device->cores)
        return refuse(text, "a short list such as 0-3,8", err);
    GS_FORMAT(device->cores, "%s", text);
    return GS_OK;
}

static gs_status read_device(const char *text, gs_options *options, gs_error *err) {
    static const char *const reaches[] = {
        [GS_ONE_DEVICE] = "0", [GS_ALL_DEVICES] = "all", [GS_LOCAL_DEVICE] = "local"};
    gs_device_options *device = &options->device;
    size_t length = strcspn(text, ":@");
    bool has_kind = text[length] || gs_find_name(text, reaches, GS_COUNT(reaches)) <= GS_ONE_DEVICE;
    const char *which = has_kind ? text + length + (text[length] != '\0') : text;
    gs_reach reach =
        (gs_reach)gs_max(GS_ONE_DEVICE, gs_find_name(which, reaches, GS_COUNT(reaches)));
    int64_t ordinal = 0;
    GS_FORMAT(device->kind, "%.*s", has_kind ? (int)length : 0, text);
    device->numbered = text[length] == ':' && reach == GS_ONE_DEVICE;
    if ((has_kind && !gs_find_backend(device->kind)) ||
        (device->numbered && read_integer(which, 0, GS_COUNTING - 1, &ordinal, err) != GS_OK))
        return refuse(text, "cpu, cuda:N, tpu:N, pjrt:N, all or local", err);
    if (reach != GS_ONE_DEVICE && !(options->command & (GS_RUN | GS_PEAK | GS_SOAK)))
        return gs_fail(err, GS_INVALID, "%s is for `run`, `peak` and `soak`", reaches[reach]);
    device->ordinal = (int)ordinal;
    options->acceptance.reach = reach;
    return text[length] == '@' ? read_cores(which, device, err) : GS_OK;
}

static gs_status add_output(gs_options *options, const char *path, gs_error *err) {
    bool of_rows = false;
    GS_TRY(gs_check_output_name(options->command, path, &of_rows, err));
    const char **paths = of_rows ? options->outputs : options->pages;
    int *count = of_rows ? &options->output_count : &options->page_count;
    for (int i = 0; i < *count; i++)
        if (strcmp(paths[i], path) == 0) return GS_OK;
    if (options->output_count + options->page_count == GS_MAX_OUTPUTS)
        return gs_fail(err, GS_INVALID, "the limit is %d files", GS_MAX_OUTPUTS);
    paths[(*count)++] = path;
    return GS_OK;
}

static gs_status read_path(const char *text, char *path, gs_error *err) {
    /* Room is left for the names of the files in a folder. */
    if (!text[0] || strlen(text) >= PATH_MAX / 2) return refuse(text, "a path", err);
    gs_format(path, PATH_MAX, "%s", text);
    return GS_OK;
}

static gs_status read_share(const char *text, double *share, gs_error *err) {
    if (gs_parse_percent(text, share)) return GS_OK;
    return refuse(text, "a percentage below 100, such as 5% or 0.5%", err);
}

static gs_status take_acceptance_option(gs_acceptance *acceptance, gs_option option,
                                        const char *value, gs_error *err) {
    enum { MOST_EXPECTED = 4096 };
    char *end = NULL;
    switch (option) {
    case GS_OPT_DURATION:
        return read_duration(value, &acceptance->duration_s, err);
    case GS_OPT_INTERVAL:
        return read_duration(value, &acceptance->interval_s, err);
    case GS_OPT_MIN_TFLOPS:
        acceptance->min_tflops = strtod(value, &end);
        if (!*end && acceptance->min_tflops > 0 && isfinite(acceptance->min_tflops)) return GS_OK;
        return refuse(value, "a number above zero, such as 650 or 0.15", err);
    case GS_OPT_EXPECT_SOAK:
        return read_duration(value, &acceptance->expected_soak_s, err);
    case GS_OPT_EXPECT_DEVICES:
        return read_integer(value, 1, MOST_EXPECTED, &acceptance->expected_devices, err);
    default:
        if (acceptance->expected_hosts || !value[0]) return refuse(value, "one file", err);
        acceptance->expected_hosts = value;
        return GS_OK;
    }
}

static gs_status take_analysis_option(gs_options *options, gs_option option, const char *value,
                                      gs_error *err) {
    switch (option) {
    case GS_OPT_DEVICE_TABLE:
        if (options->device_table || !value[0]) return refuse(value, "one file", err);
        options->device_table = value;
        break;
    case GS_OPT_KNOWN:
        options->known = true;
        break;
    case GS_OPT_TARGET:
        return read_list(value, add_name, GS_FIELDS, &options->targets, err);
    case GS_OPT_NETWORK:
        if (gs_parse_link_rate(value, &options->network_gbps)) break;
        return refuse(value, "a rate in bits or bytes, such as 400Gb/s or 50GB/s", err);
    case GS_OPT_THRESHOLD:
        return read_share(value, &options->threshold, err);
    case GS_OPT_DRIFT:
        return read_share(value, &options->drift, err);
    case GS_OPT_FORCE:
        options->force = true;
        break;
    case GS_OPT_CSV:
        if (gs_has_extension(value, "csv")) return add_output(options, value, err);
        return refuse(value, "a name that ends in .csv", err);
    case GS_OPT_CANDIDATE:
        return read_integer(value, 0, INT32_MAX, &options->candidate, err);
    case GS_OPT_SINGLE_LAUNCH:
        options->single_launch = true;
        break;
    case GS_OPT_SKIP_BENCHMARK:
        options->skip_benchmark = true;
        break;
    default:
        break;
    }
    return GS_OK;
}

static gs_status take_pjrt_option(gs_options *options, gs_option option, const char *value,
                                  gs_error *err) {
    static const char *const presets[] = {"peak"};
    gs_device_options *device = &options->device;
    int choice = 0;
    int64_t number = 0;
    switch (option) {
    case GS_OPT_PJRT_PLUGIN:
        return read_path(value, device->plugin, err);
    case GS_OPT_DUMP:
        return read_path(value, device->dump, err);
    case GS_OPT_PJRT_OPTION:
        if (value[0] == '=' || !strchr(value, '=') || strchr(value, '\n'))
            return refuse(value, "KEY=VALUE", err);
        if (strlen(device->plugin_options) + strlen(value) + 2 > sizeof device->plugin_options)
            return gs_fail(err, GS_INVALID, "the limit is %zu bytes in all",
                           sizeof device->plugin_options);
        gs_append(device->plugin_options, sizeof device->plugin_options, "\n", "%s", value);
        break;
    case GS_OPT_TPU_PRESET:
        device->tpu_preset = true;
        return read_choice(value, presets, GS_COUNT(presets), &choice, err);
    case GS_OPT_PRECISION:
        GS_TRY(read_choice(value, gs_precision_names, GS_PRECISION_COUNT, &choice, err));
        device->precision = (gs_precision)choice;
        break;
    case GS_OPT_SHARD:
        GS_TRY(
            read_choice(value, gs_shard_axis_names, GS_COUNT(gs_shard_axis_names), &choice, err));
        device->shard_axis = (gs_shard_axis)choice;
        options->shard_axis_given = true;
        break;
    case GS_OPT_SHARDS:
        options->shards_given = true;
        if (options->command == GS_ROOFLINE)
            return read_list(value, add_shard_count, GS_FIELDS, &options->shard_counts, err);
        GS_TRY(read_integer(value, 1, GS_MAX_SHARDS, &number, err));
        device->shards = (int)number;
        break;
    default:
        return take_analysis_option(options, option, value, err);
    }
    return GS_OK;
}

static gs_status add_dim(const char *item, gs_field field, json_t *dims, gs_error *err) {
    (void)field;
    const char *equals = strrchr(item, '=');
    char name[256];
    int64_t size = 0;
    if (!equals || equals == item) return refuse(item, "NAME=VALUE", err);
    GS_FORMAT(name, "%.*s", (int)(equals - item), item);
    GS_TRY(read_integer(equals + 1, 0, INT64_MAX, &size, err));
    if (json_object_get(dims, gs_trim(name))) return refuse(item, "each name once", err);
    return json_object_set_new_nocheck(dims, gs_trim(name), json_integer(size)) == 0
               ? GS_OK
               : gs_out_of_memory(err);
}

static gs_status take_workload_option(gs_workload_options *workload, gs_option option,
                                      const char *flag, const char *value, gs_error *err) {
    static const char *const families[] = {"llama"};
    int choice = 0;
    if (option >= GS_OPT_TP && option <= GS_OPT_ASSUME) workload->model_flag = flag;
    switch (option) {
    case GS_OPT_FROM:
        workload->from = value;
        return GS_OK;
    case GS_OPT_LARGEST:
        return read_integer(value, 1, INT64_MAX, &workload->largest, err);
    case GS_OPT_TP:
        return read_integer(value, 1, INT32_MAX, &workload->tp, err);
    case GS_OPT_PHASE:
        GS_TRY(read_choice(value, gs_phase_names, GS_PHASES, &choice, err));
        workload->phase = (gs_phase)choice;
        return GS_OK;
    case GS_OPT_ASSUME:
        workload->assume_llama = true;
        return read_choice(value, families, GS_COUNT(families), &choice, err);
    default:
        if (!workload->dims) workload->dims = json_object();
        return read_list(value, add_dim, GS_FIELDS, &workload->dims, err);
    }
}

static gs_status replace_axis(gs_options *options, gs_field field, const char *flag,
                              const char *text, gs_error *err) {
    json_t **values = &options->overrides.fields[field].values;
    json_decref(*values);
    *values = json_array();
    options->overrides.fields[field].flag = flag;
    return add_axis_value(text, field, *values, err);
}

static gs_status take_axis_option(gs_options *options, gs_option option, const char *flag,
                                  const char *value, gs_error *err) {
    static const struct {
        gs_option option;
        gs_field field;
    } lists[] = {{GS_OPT_DTYPE, GS_FIELD_DTYPE},
                 {GS_OPT_B_DTYPE, GS_FIELD_B_DTYPE},
                 {GS_OPT_OUT_DTYPE, GS_FIELD_OUT_DTYPE},
                 {GS_OPT_LAYOUT, GS_FIELD_LAYOUT},
                 {GS_OPT_BATCH, GS_FIELD_BATCH},
                 {GS_OPT_SCALING, GS_FIELD_SCALING},
                 {GS_OPT_TOKENS, GS_FIELD_TOKENS},
                 {GS_OPT_EXPERTS, GS_FIELD_EXPERTS},
                 {GS_OPT_TOPK, GS_FIELD_TOPK}};
    for (size_t i = 0; i < GS_COUNT(lists); i++)
        if (lists[i].option == option) return read_axis(options, lists[i].field, flag, value, err);
    if (option >= GS_OPT_FROM && option <= GS_OPT_DIM)
        return take_workload_option(&options->workload, option, flag, value, err);
    if (option >= GS_OPT_DURATION && option <= GS_OPT_EXPECT_HOSTS)
        return take_acceptance_option(&options->acceptance, option, value, err);
    if (option == GS_OPT_FAST_ACCUM)
        return replace_axis(options, GS_FIELD_FAST_ACCUM, flag, "true", err);
    if (option == GS_OPT_RENORMALIZE)
        return replace_axis(options, GS_FIELD_RENORMALIZE, flag, "true", err);
    if (option != GS_OPT_OP) return take_pjrt_option(options, option, value, err);
    GS_TRY(replace_axis(options, GS_FIELD_OP, flag, value, err));
    return gs_read_op(json_array_get(options->overrides.fields[GS_FIELD_OP].values, 0),
                      &options->op, err);
}

gs_status gs_take_option(gs_options *options, gs_option option, const char *flag, const char *value,
                         gs_error *err) {
    int choice = 0;
    int64_t number = 0;
    switch (option) {
    case GS_OPT_CONFIG:
        if (options->config) return refuse(value, "only one config", err);
        options->config = value;
        break;
    case GS_OPT_SHAPE:
        return read_list(value, add_shape, GS_FIELDS, &options->shapes, err);
    case GS_OPT_QUICK:
        options->quick = true;
        break;
    case GS_OPT_DEVICE:
        return read_device(value, options, err);
    case GS_OPT_CORES:
        return read_cores(value, &options->device, err);
    case GS_OPT_PROVIDER:
        return read_list(value, add_name, GS_FIELDS, &options->providers, err);
    case GS_OPT_THREADS:
        GS_TRY(read_integer(value, 1, GS_MAX_THREADS, &number, err));
        options->device.threads = (int)number;
        break;
    case GS_OPT_ISA:
        GS_FORMAT(options->device.isa, "%s", value);
        break;
    case GS_OPT_CUDA_LIB_DIR:
        return read_path(value, options->device.cuda_lib_dir, err);
    case GS_OPT_KERNEL_MODULE:
        return read_path(value, options->device.kernel_module, err);
    case GS_OPT_TIMER:
        return read_choice(value, gs_timer_names, GS_TIMER_COUNT, &options->timer, err);
    case GS_OPT_NO_TRACE:
        options->timer = GS_TIMER_HOST;
        break;
    case GS_OPT_CACHE:
        return read_choice(value, gs_cache_names, GS_CACHE_COUNT, &options->cache, err);
    case GS_OPT_WARMUP:
        return read_integer(value, 0, GS_MAX_ITERATIONS, &options->warmup, err);
    case GS_OPT_PROF_ITER:
        return read_integer(value, 1, GS_MAX_ITERATIONS, &options->prof_iter, err);
    case GS_OPT_MIN_TIME:
        return read_duration(value, &options->min_time_s, err);
    case GS_OPT_MAX_TIME:
        return read_duration(value, &options->max_time_s, err);
    case GS_OPT_TIMEOUT:
        return read_duration(value, &options->timeout_s, err);
    case GS_OPT_SEED:
        return read_integer(value, 0, INT64_MAX, &options->seed, err);
    case GS_OPT_TRACE:
        if (options->trace_path || !value[0]) return refuse(value, "one profiler's file", err);
        options->trace_path = value;
        break;
    case GS_OPT_MATCH:
        if (options->match || !value[0]) return refuse(value, "one text to look for", err);
        options->match = value;
        break;
    case GS_OPT_KERNEL:
        if (options->kernel || !value[0]) return refuse(value, "one kernel's name", err);
        options->kernel = value;
        break;
    case GS_OPT_ARCH:
        if (options->arch || (strncmp(value, "sm_", 3) != 0 && strncmp(value, "gfx", 3) != 0))
            return refuse(value, "one architecture, such as sm_90 or gfx942", err);
        options->arch = value;
        break;
    case GS_OPT_WHERE:
        if (value[0] == '=' || !strchr(value, '=')) return refuse(value, "KEY=TEXT", err);
        if (options->where_count == GS_MAX_FILTERS)
            return gs_fail(err, GS_INVALID, "the limit is %d conditions", GS_MAX_FILTERS);
        options->where[options->where_count++] = value;
        break;
    case GS_OPT_OUTPUT:
        return add_output(options, value, err);
    case GS_OPT_RESUME:
        options->resume = true;
        if (!value[0]) break;
        if (gs_has_extension(value, "jsonl") || gs_has_extension(value, "csv"))
            return add_output(options, value, err);
        return refuse(value, "a name that ends in .jsonl or .csv", err);
    case GS_OPT_FORMAT:
        GS_TRY(read_choice(value, gs_row_format_names, GS_FORMAT_COUNT, &choice, err));
        options->format = (gs_row_format)choice;
        break;
    case GS_OPT_HELP:
        options->help = true;
        break;
    case GS_OPT_VERSION:
        options->version = true;
        break;
    default:
        return take_axis_option(options, option, flag, value, err);
    }
    return GS_OK;
}
