#include "cli/options.h"

#include "cli/cli.h"
#include "cli/outputs.h"
#include "formats/workload/models/model.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* No list has an item such as 096, so 4,096 is refused. 8,192 is a proper list, but is more likely
 * meant as the power of two, so it gets a warning. */
gs_status gs_check_thousands(const char *text, const char *flag, gs_error *err) {
    for (const char *comma = text; (comma = strchr(comma + (*comma != '\0'), ','));) {
        const char *start = comma;
        while (start > text && isdigit((unsigned char)start[-1]))
            start--;
        if (start == comma || comma - start > 3 || strspn(comma + 1, "0123456789") != 3) continue;
        long first = strtol(start, NULL, 10), second = strtol(comma + 1, NULL, 10);
        long joined = 1000 * first + second;
        if (comma[1] == '0')
            return gs_fail(err, GS_INVALID,
                           "\"%.100s\" is ambiguous, as a comma separates values; write numbers "
                           "without separators of thousands, such as %ld",
                           text, joined);
        bool is_between_shapes =
            start > text && tolower(start[-1]) == 'x' && tolower(comma[4]) == 'x';
        if (__builtin_popcountl((unsigned long)joined) == 1 && !is_between_shapes)
            gs_warn("%s: %ld,%ld is read as two values; for one, write %ld", flag, first, second,
                    joined);
    }
    return GS_OK;
}

/* Keeps the list in rising order, with each number once. */
static gs_status add_count(const gs_option *option, const char *item, void *member, gs_error *err) {
    json_t **list = member;
    int64_t count = 0;
    GS_TRY(gs_read_integer_text(item, option->least, option->most, &count, err));
    if (!*list) *list = json_array();
    size_t at = json_array_size(*list);
    while (at > 0 && json_integer_value(json_array_get(*list, at - 1)) >= count)
        at--;
    if (json_integer_value(json_array_get(*list, at)) != count)
        json_array_insert_new(*list, at, json_integer(count));
    return GS_OK;
}

gs_status gs_counts_option(const gs_option *option, const char *text, void *list, gs_error *err) {
    GS_TRY(gs_check_thousands(text, option->flag, err));
    return gs_parse_ranges(option, text, add_count, list, err);
}

#define SHAPE_FORMS                                                                                \
    "MxNxK, three whole numbers from 1, or one number for a cube; a size may be a range such as "  \
    "64..256"

/* `expected` is the whole shape, for the message. */
static gs_status add_size(const gs_option *option, const char *item, void *list, gs_error *err) {
    int64_t size = 0;
    if (!gs_parse_integer(item, &size) || size < 1)
        return gs_refuse_text(option->expected, SHAPE_FORMS, err);
    gs_add_to_list(list, json_integer(size));
    return GS_OK;
}

/* M varies fastest, so that the points of a curve over M follow each other. */
static gs_status add_products(json_t *const sizes[3], json_t **list, gs_error *err) {
    size_t m = json_array_size(sizes[0]), n = sizes[1] ? json_array_size(sizes[1]) : 1;
    size_t count = m * n * (sizes[2] ? json_array_size(sizes[2]) : 1);
    if (count + json_array_size(*list) > GS_MAX_CASES)
        return gs_fail(err, GS_INVALID, "the limit is %d shapes", GS_MAX_CASES);
    for (size_t i = 0; i < count; i++) {
        json_t *first = json_array_get(sizes[0], i % m);
        gs_add_to_list(list, json_pack("[OOO]", first,
                                       sizes[1] ? json_array_get(sizes[1], i / m % n) : first,
                                       sizes[2] ? json_array_get(sizes[2], i / m / n) : first));
    }
    return GS_OK;
}

static gs_status add_shape(const gs_option *option, const char *item, void *list, gs_error *err) {
    (void)option;
    GS_STRING(copy);
    gs_add(&copy, "%s", item);
    json_t *sizes[3] = {NULL};
    gs_status status = GS_OK;
    char *rest = copy.bytes;
    for (size_t i = 0; i < GS_COUNT(sizes) && rest && status == GS_OK; i++)
        status = gs_parse_ranges(&(gs_option){.expected = item}, strsep(&rest, "xX"), add_size,
                                 &sizes[i], err);
    if (status == GS_OK)
        status = rest || !sizes[1] != !sizes[2] ? gs_refuse_text(item, SHAPE_FORMS, err)
                                                : add_products(sizes, list, err);
    for (size_t i = 0; i < GS_COUNT(sizes); i++)
        json_decref(sizes[i]);
    return status;
}

static gs_status parse_shapes(const gs_option *option, const char *text, void *list,
                              gs_error *err) {
    GS_TRY(gs_check_thousands(text, option->flag, err));
    return gs_parse_items(option, text, add_shape, list, err);
}

/* The option of an axis has that axis as its `least`. Values are checked as a config's are. */
static gs_status add_axis_value(const gs_option *option, const char *item, void *list,
                                gs_error *err) {
    json_t *value = item[0] ? gs_text_json(item) : json_string("");
    gs_add_to_list(list, value);
    return gs_set_axis(&(gs_case_draft){0}, (gs_axis)option->least, value, err);
}

static gs_status parse_axis(const gs_option *option, const char *text, void *list, gs_error *err) {
    if (!text[0] && gs_case_axes[option->least].type == GS_HOLDS_BOOL) text = "true";
    if (option->argument && strchr(option->argument, ',')) {
        GS_TRY(gs_check_thousands(text, option->flag, err));
        bool is_number = strcmp(option->argument, "N,...") == 0;
        return (is_number ? gs_parse_ranges : gs_parse_items)(option, text, add_axis_value, list,
                                                              err);
    }
    json_array_clear(*(json_t **)list);
    return add_axis_value(option, text, list, err);
}

static gs_status add_dim(const gs_option *option, const char *item, void *member, gs_error *err) {
    (void)option;
    json_t **dims = member;
    const char *equals = strrchr(item, '=');
    int64_t size = 0;
    if (!equals || equals == item) return gs_refuse_text(item, "NAME=VALUE", err);
    GS_TRY(gs_read_integer_text(equals + 1, 0, INT64_MAX, &size, err));
    GS_STRING(text);
    gs_add(&text, "%.*s", (int)(equals - item), item);
    const char *name = gs_trim(text.bytes);
    if (!*dims) *dims = json_object();
    if (json_object_get(*dims, name)) return gs_refuse_text(item, "each name once", err);
    json_object_set_new_nocheck(*dims, name, json_integer(size));
    return GS_OK;
}

static gs_status parse_dims(const gs_option *option, const char *text, void *dims, gs_error *err) {
    return gs_parse_items(option, text, add_dim, dims, err);
}

gs_status gs_add_quantize(const gs_option *option, const char *item, void *member, gs_error *err) {
    (void)option;
    gs_requantisation own, earlier;
    const json_t *list = *(json_t **)member;
    GS_TRY(gs_parse_quantize(item, &own, err));
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (gs_parse_quantize(json_string_value(json_array_get(list, i)), &earlier,
                              &(gs_error){0}) == GS_OK &&
            strcmp(own.name, earlier.name) == 0)
            return gs_refuse_text(item, "each type once", err);
    }
    gs_add_to_list(member, gs_text_json(item));
    return GS_OK;
}

static gs_status parse_quantize(const gs_option *option, const char *text, void *list,
                                gs_error *err) {
    return gs_parse_items(option, text, gs_add_quantize, list, err);
}

gs_status gs_network_option(const gs_option *option, const char *text, void *gbps, gs_error *err) {
    (void)option;
    if (gs_parse_link_rate(text, gbps)) return GS_OK;
    return gs_refuse_text(text, "a rate in bits or bytes, such as 400Gb/s or 50GB/s", err);
}

static gs_status parse_rank(const gs_option *option, const char *text, void *member,
                            gs_error *err) {
    (void)option;
    gs_rank_choice *rank = member;
    *rank = (gs_rank_choice){.given = true, .all = strcasecmp(text, "all") == 0};
    if (rank->all || gs_read_integer_text(text, 0, INT64_MAX, &rank->number, err) == GS_OK)
        return GS_OK;
    return gs_refuse_text(text, "a rank from 0, or all", err);
}

/* A file or folder of the user's comes before a bundled config of the same name. */
static gs_status resolve_config(gs_case_options *cases, const gs_io_options *io, gs_error *err) {
    const char *name = cases->config;
    if (!name || strpbrk(name, "./") || access(name, F_OK) == 0) return GS_OK;
    if (isdigit((unsigned char)name[0]) && !name[strspn(name, "0123456789x")])
        return gs_fail(err, GS_INVALID, "%.200s: No such file; did you mean --shape %.200s?", name,
                       name);
    if (!gs_find_bundled_config(name, cases->bundled_config))
        return gs_fail(err, GS_INVALID,
                       "%.200s: No such file, folder or bundled config; `gemmscope configs` lists "
                       "the bundled ones",
                       name);
    cases->config = cases->bundled_config;
    gs_note_input(io, GS_PLAIN_ARGUMENTS, cases->config);
    return GS_OK;
}

static gs_status finish_cases(void *target, const gs_io_options *io, gs_error *err) {
    gs_case_options *cases = target;
    const json_t *op = json_array_get(cases->overrides.values[GS_AXIS_OP], 0);
    if (op) GS_TRY(gs_read_op(op, &cases->op, err));
    cases->workload.model_flag = gs_given_among(io, "--tp --phase --assume --quantize");
    const char *flag = gs_given_among(io, "--packed --bias --fast-accum --renormalize");
    if (flag && cases->config &&
        (!strcasecmp(cases->config, "true") || !strcasecmp(cases->config, "false")))
        return gs_fail(err, GS_INVALID, "give %s its value after an equals sign: %s=%s", flag, flag,
                       cases->config);
    if ((cases->config != NULL) + (cases->shapes != NULL) + cases->quick > 1)
        return gs_fail(err, GS_INVALID, "give only one of a config, --shape and --quick");
    const char *file_flag =
        gs_given_among(io, "--from --dim --rank --step --tp --phase --assume --quantize");
    if (!cases->config && file_flag) return gs_fail(err, GS_INVALID, "%s needs a file", file_flag);
    if (cases->workload.largest && !cases->config && !cases->shapes)
        return gs_fail(err, GS_INVALID, "--largest needs a file, or --shape");
    if (cases->quick && !gs_ops[cases->op].is_gemm)
        return gs_fail(err, GS_INVALID, "--quick is a sweep of GEMMs; leave it out for this op");
    return resolve_config(cases, io, err);
}

static gs_status parse_device(const gs_option *option, const char *text, void *member,
                              gs_error *err) {
    static const char *const scopes[] = {
        [GS_ONE_DEVICE] = "0", [GS_ALL_DEVICES] = "all", [GS_LOCAL_DEVICE] = "local"};
    (void)option;
    gs_device_choice *choice = member;
    gs_device_options *device = &choice->device;
    size_t length = strcspn(text, ":@");
    bool has_kind = text[length] || gs_find_name(text, scopes, GS_COUNT(scopes)) <= GS_ONE_DEVICE;
    const char *which = has_kind ? text + length + (text[length] != '\0') : text;
    choice->scope =
        (gs_device_scope)gs_max(GS_ONE_DEVICE, gs_find_name(which, scopes, GS_COUNT(scopes)));
    int64_t ordinal = 0;
    GS_FORMAT(device->kind, "%.*s", has_kind ? (int)length : 0, text);
    device->numbered = text[length] == ':' && choice->scope == GS_ONE_DEVICE;
    if ((has_kind && !gs_find_backend(device->kind)) ||
        (device->numbered &&
         gs_read_integer_text(which, 0, GS_COUNT_DEVICES_ORDINAL - 1, &ordinal, err) != GS_OK))
        return gs_refuse_text(text, "cpu, cuda:N, tpu:N, pjrt:N, all or local", err);
    device->ordinal = (int)ordinal;
    return text[length] == '@' ? gs_set_cores(device, which, err) : GS_OK;
}

static void set_device_defaults(void *choice) {
    ((gs_device_choice *)choice)->device = gs_default_device_options;
}

static gs_status finish_devices(void *target, const gs_io_options *io, gs_error *err) {
    gs_device_choice *choice = target;
    gs_device_options *device = &choice->device;
    if (!device->kind[0]) GS_FORMAT(device->kind, "%s", gs_implied_device_kind(device));
    if (choice->scope != GS_ONE_DEVICE && !io->command->takes_many_devices)
        return gs_fail(err, GS_INVALID, "--device: %s is for `run`, `peak` and `soak`",
                       choice->scope == GS_ALL_DEVICES ? "all" : "local");
    if (device->cores[0] && (device->numbered || choice->scope != GS_ONE_DEVICE))
        return gs_fail(err, GS_INVALID,
                       "--cores names the device; give no number, all or local with it");
    const char *for_one = gs_given_among(io, "--dump --shards");
    if (choice->scope == GS_ALL_DEVICES && for_one)
        return gs_fail(err, GS_INVALID, "%s does not apply to --device all", for_one);
    if (gs_given_among(io, "--shard") && !gs_given_among(io, "--shards"))
        return gs_fail(err, GS_INVALID, "--shard needs --shards N");
    return GS_OK;
}

static gs_status choose_host_timer(const gs_option *option, const char *text, void *timer,
                                   gs_error *err) {
    (void)option, (void)text, (void)err;
    *(int *)timer = GS_TIMER_HOST;
    return GS_OK;
}

static void set_method_defaults(void *method) {
    *(gs_method_options *)method = (gs_method_options){
        .timer = GS_AUTOMATIC, .cache = GS_AUTOMATIC, .seed = 1, .candidate = GS_AUTOMATIC};
}

gs_status gs_output_option(const gs_option *option, const char *path, void *member, gs_error *err) {
    (void)option;
    gs_io_options *io = member;
    bool of_rows = false;
    GS_TRY(gs_check_output_name(io->command, path, &of_rows, err));
    const char **paths = of_rows ? io->outputs : io->pages;
    int *count = of_rows ? &io->output_count : &io->page_count;
    for (int i = 0; i < *count; i++)
        if (strcmp(paths[i], path) == 0) return GS_OK;
    if (io->output_count + io->page_count == GS_MAX_OUTPUTS)
        return gs_fail(err, GS_INVALID, "the limit is %d files", GS_MAX_OUTPUTS);
    paths[(*count)++] = path;
    return GS_OK;
}

gs_status gs_rate_option(const gs_option *option, const char *text, void *member, gs_error *err) {
    (void)option;
    char *end = NULL;
    double rate = *(double *)member = strtod(text, &end);
    if (!*end && rate > 0 && isfinite(rate)) return GS_OK;
    return gs_refuse_text(text, "a number above zero, such as 650 or 0.15", err);
}

gs_status gs_where_option(const gs_option *option, const char *text, void *list, gs_error *err) {
    enum { MOST_CONDITIONS = 16 };
    (void)option;
    if (text[0] == '=' || !strchr(text, '=')) return gs_refuse_text(text, "KEY=TEXT", err);
    if (json_array_size(*(json_t **)list) == MOST_CONDITIONS)
        return gs_fail(err, GS_INVALID, "the limit is %d conditions", MOST_CONDITIONS);
    gs_add_to_list(list, json_string_nocheck(text));
    return GS_OK;
}

/* clang-format off */
#define CASES(member) GS_MEMBER(gs_case_options, member)
static gs_option case_options[GS_AXES + 2] = {
    {"--shape", "MxNxK,...", "row-major C[M,N] = A[M,K] B[K,N]. One size is a cube, and a size may be a "
        "range: 128..8192 doubles, and 128..1024:64 goes in steps of 64",
        parse_shapes, CASES(shapes), .traits = GS_HOLDS_JSON},
};

const char *const gs_assumed_families[] = {NULL, "llama"};

static const gs_option workload_options[] = {
    {"--config", "FILE", "a JSON config or the name of a bundled one, or a model, graph, profile, log "
        "or list of shapes",
        gs_text_option, CASES(config), .traits = GS_NAMES_INPUT, .expected = "only one config"},
    {"--quick", NULL, "a short sweep sized for the device (the default)",
        gs_switch_option, CASES(quick)},
    {"--from", "KIND", "what the file is, if its content does not tell: config, model, gguf, safetensors, onnx, "
        "stablehlo, hlo, torch, xla, cublaslt, hipblaslt, rocblas, tunableop, onednn, mkl, log or list",
        gs_text_option, CASES(workload.from), .expected = "one kind of file"},
    {"--largest", "N", "keep the N cases with the most FLOPs in all",
        gs_integer_option, CASES(workload.largest), .least = 1, .most = INT64_MAX},
    {"--rank", "N|all", "which rank to read from a log of several, or all of them added up "
        "(default: the one with the most calls)", parse_rank, CASES(workload.rank)},
    {"--step", "NAME", "read one part of a profile: a step's number, an annotation, an XLA program, "
        "or a pattern such as 'decode*'", gs_text_option, CASES(workload.step),
        .expected = "one name or pattern"},
    {"--tp", "N", "split a model over N tensor-parallel devices, and take one's share (default 1)",
        gs_integer_option, CASES(workload.tp), .least = 1, .most = INT32_MAX},
    {"--phase", "NAME", "a model's phase: decode (default), prefill or train",
        gs_choice_option, CASES(workload.phase), GS_CHOICES(gs_phase_names)},
    {"--quantize", "TYPE,...", "a model as a checkpoint in that type would be, with its routers and lm_head "
        "left wide: fp8, int8, int4, nvfp4, mxfp4, q4_k...; fp8-w8a16 for weights alone",
        parse_quantize, CASES(workload.quantize), .traits = GS_HOLDS_JSON},
    GS_ASSUME_OPTION(CASES(workload.assume_llama)),
    {"--dim", "NAME=VALUE", "a symbolic size in an ONNX graph; repeatable",
        parse_dims, CASES(workload.dims), .traits = GS_HOLDS_JSON},
    {0},
};

#define DEVICES(member) GS_MEMBER(gs_device_choice, member)
static const gs_option device_options[] = {
    {"--device", "NAME", "cpu, a NUMA node cpu:N, cuda:N, tpu:N or pjrt:N (default: the best one "
        "present); all or cuda:all for all at once; local for this rank's own", .parse = parse_device},
    {"--provider", "NAME,...", "native (default), openblas, blis, mkl, onednn, ggml, "
        "ggml-stored, numpy or cblas:PATH on a CPU; cublaslt (default), cublaslt-tuned, cublas, native, "
        "cutlass, triton:DIR or tilelang:DIR on CUDA; torch, jax, or your own "
        "./LIBRARY.so or python:FILE.py:FUNCTION on either; xla "
        "(default) or stablehlo:PATH on the others. NAME@PATH takes a vendor's library from that "
        "file or folder. Several providers take turns. A profile or log also replays on its own library",
        gs_names_option, DEVICES(providers), .traits = GS_HOLDS_JSON},
    GS_DEVICE_TABLE_OPTION(DEVICES(device_table)),
    {"--timeout", "TIME", "give up on a launch (default: 1m, and more for a large case)",
        gs_duration_option, DEVICES(timeout_s)},
    {"--expect-devices", "N", "fail unless N devices of the host work",
        gs_integer_option, DEVICES(expected_devices), .least = 1, .most = GS_MOST_EXPECTED_DEVICES},
    {0},
};

static gs_option backend_options[GS_MAX_OPTIONS];

#define METHOD(member) GS_MEMBER(gs_method_options, member)
static const gs_option method_options[] = {
    {"--timer", "NAME", "host, event, trace or event-naive (default: the device's best)",
        gs_choice_option, METHOD(timer), GS_CHOICES(gs_timer_names)},
    {"--no-trace", NULL, "the same as --timer host", choose_host_timer, METHOD(timer)},
    {"--cache", "MODE", GS_CACHE_HELP,
        gs_choice_option, METHOD(cache), GS_CHOICES(gs_cache_names)},
    {"--max-time", "TIME", "the longest to sample each case and provider (default 1s)",
        gs_duration_option, METHOD(max_time_s)},
    {"--seed", "N", "the seed of the operands (default 1)",
        gs_integer_option, METHOD(seed), .most = INT64_MAX},
    {"--candidate", "N", "take this one of a provider's kernels (default: the fastest)",
        gs_integer_option, METHOD(candidate), .most = INT32_MAX},
    {0},
};

#define IO(member) GS_MEMBER(gs_io_options, member)
static const gs_option output_options[] = {
    {"--output", "FILE", "rows (.jsonl, .csv) or a report (.html, .md, .svg); {host} and {rank} "
        "are filled in; repeatable", .parse = gs_output_option},
    {"--overwrite", NULL, "discard an existing output (default: keep it as NAME.~N~)",
        gs_switch_option, IO(overwrite)},
    {"--format", "NAME", "what goes to standard output: table (default), csv or jsonl",
        gs_choice_option, IO(format), GS_CHOICES(gs_row_format_names)},
    {"--help", NULL, "show the command's options", gs_switch_option, IO(help)},
    {"--version", NULL, "show the version", gs_switch_option, IO(version)},
    {0},
};
/* clang-format on */

const gs_option_set gs_case_set = {"Sizes", case_options, NULL, finish_cases};
const gs_option_set gs_workload_set = {"Files of cases", workload_options, NULL, NULL};
const gs_option_set gs_device_choice_set = {"Device", device_options, set_device_defaults,
                                            finish_devices};
const gs_option_set gs_backend_set = {NULL, backend_options, NULL, NULL};
const gs_option_set gs_method_set = {"Method", method_options, set_method_defaults, NULL};
const gs_option_set gs_output_set = {"Output", output_options, NULL, NULL};

/* The help's groups of axes. An axis that none lists goes with --shape. */
static const char *const axis_groups[][2] = {
    {"Sizes", NULL},
    {"Types", "--dtype --b-dtype --out-dtype --scaling --fast-accum --group-size --act-quant"},
    {"Storage", "--layout --packed --lda --ldb --ldc --pad"},
    {"Epilogue", "--alpha --beta --bias --activation"},
    {"Experts", GS_GROUPED_GEMM_FLAGS " --experts --topk --renormalize"}};

static size_t group_of(const char *flag) {
    size_t group = GS_COUNT(axis_groups) - 1;
    while (group > 0 && !gs_is_listed(flag, axis_groups[group][1]))
        group--;
    return group;
}

void gs_gather_options(void) {
    gs_option *next = case_options + 1;
    for (size_t group = 0; group < GS_COUNT(axis_groups); group++)
        for (gs_axis axis = 0; axis < GS_AXES; axis++) {
            const gs_axis_info *about = &gs_case_axes[axis];
            if (!about->flag || group_of(about->flag) != group) continue;
            *next++ = (gs_option){about->flag,
                                  about->argument,
                                  about->help,
                                  parse_axis,
                                  offsetof(gs_case_options, overrides) + axis * sizeof(json_t *),
                                  .traits = GS_HOLDS_JSON,
                                  .least = axis,
                                  .heading = axis_groups[group][0]};
        }
    next = backend_options;
    for (const gs_backend *const *backend = gs_backends; *backend; backend++) {
        /* Two back ends may share their options. */
        bool is_new = (*backend)->options;
        for (const gs_backend *const *earlier = gs_backends; earlier < backend; earlier++)
            is_new &= (*earlier)->options != (*backend)->options;
        for (const gs_option *option = (*backend)->options; is_new && option->flag; option++)
            *next++ = *option;
    }
}
