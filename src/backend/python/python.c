#include "backend/python/python.h"

#include "backend/cpu/providers/vendor_lib.h"
#include "backend/loader.h"
#include "backend/providers.h"
#include "backend/python/arrays.h"
#include "base/stats.h"
#include "base/text.h"

#include <inttypes.h>

gs_interpreter gs_python;

typedef struct framework {
    const gs_backend *backend;
    gs_device *device;
    bool has_own_stream;
    uint32_t checksum;
} framework;

/* The interpreter holds the rest. A worker has one provider, and one plan at a time. */
typedef struct python_plan {
    const framework *from;
    int64_t c_bytes;
    bool returns_c;
    void *latest_c; /* Of the latest launch, until its result is collected. */
} python_plan;

bool gs_runs_in_python(const gs_provider_entry *entry) {
    return entry && entry->provider && entry->provider->launch == gs_function_provider.launch;
}

gs_status gs_find_python_worker(const char **interpreter, char script[PATH_MAX], gs_error *err) {
#define SCRIPT "/lib/gemmscope/gemmscope_worker/__main__.py"
    const char *named = getenv("GEMMSCOPE_PYTHON");
    *interpreter = named && named[0] ? named : "python3";
    /* In a build folder, and in an installation. */
    if (gs_find_beside_program(SCRIPT, script, PATH_MAX) ||
        gs_find_beside_program("/.." SCRIPT, script, PATH_MAX))
        return GS_OK;
    return gs_fail(err, GS_ABSENT,
                   "the program was moved away from its folder lib/gemmscope, which Python needs");
}

/* Splits the argument of python:FILE.py:FUNCTION, and gives the function's name. A name alone is
 * one that the Python package has saved. NULL if the argument is neither. */
static const char *function_of(const char *argument, char file[PATH_MAX]) {
    const char *colon = strrchr(argument, ':'), *folder = getenv("GEMMSCOPE_FUNCTIONS");
    file[0] = '\0';
    if (colon) gs_format(file, PATH_MAX, "%.*s", (int)(colon - argument), argument);
    if (colon) return colon > argument && colon[1] ? colon + 1 : NULL;
    if (!folder || strpbrk(argument, "./")) return NULL;
    gs_format(file, PATH_MAX, "%s/%s.py", folder, argument);
    return argument;
}

/* Takes the request. *answer is set only on success, and answer may be NULL. */
static gs_status ask(json_t *request, json_t **answer, gs_error *err) {
    char *text = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    if (!text) return gs_fail(err, GS_INVALID, "its name is not valid UTF-8");
    const char *said = gs_python.ask(text);
    json_t *reply = said ? json_loads(said, 0, NULL) : NULL;
    free(text);
    if (!reply) return gs_fail(err, GS_DEVICE, "the interpreter gave no answer");
    gs_status status = (gs_status)json_integer_value(json_object_get(reply, "status"));
    if (status != GS_OK) gs_set_error(err, status, "%s", gs_get_text(reply, "reason"));
    if (status == GS_OK && answer) *answer = json_incref(reply);
    json_decref(reply);
    return status;
}

static void note_variable(const char *name, bool chooses_kernels, gs_provider_info *info) {
    const char *value = getenv(name);
    if (!value) return;
    gs_append(info->environment, sizeof info->environment, " ", "%s=%s", name, value);
    if (chooses_kernels && !info->handicap[0]) GS_FORMAT(info->handicap, "with %s=%s", name, value);
}

/* The variables that steer a framework are its own, and those of the libraries under it. */
static void note_variables(const json_t *answer, gs_provider_info *info) {
    static const struct {
        const char *name;
        const gs_vendor_lib *vendor;
    } libraries[] = {{"openblas", &gs_openblas_lib},
                     {"blis", &gs_blis_lib},
                     {"mkl", &gs_mkl_lib},
                     {"onednn", &gs_onednn_lib}};
    const char *name = NULL;
    json_t *is_handicap = NULL;
    json_object_foreach(json_object_get(answer, "variables"), name, is_handicap) {
        note_variable(name, json_is_true(is_handicap), info);
    }
    for (size_t i = 0; i < GS_COUNT(libraries); i++)
        for (const gs_tuning_variable *v = libraries[i].vendor->variables; v->name; v++)
            if (strstr(gs_get_text(answer, "libraries"), libraries[i].name))
                note_variable(v->name, v->is_reported, info);
}

static gs_status open_framework(const char *name, const gs_target *target, gs_provider_info *info,
                                void **state, gs_error *err) {
    char file[PATH_MAX] = "";
    const char *function = name ? "" : function_of(target->argument, file);
    if (!function) return gs_fail(err, GS_INVALID, "expected python:FILE.py:FUNCTION");
    json_t *answer = NULL;
    GS_TRY(ask(json_pack("{ss ss? ss ss ss si si}", "do", "open", "framework", name, "file", file,
                         "function", function, "kind", target->kind, "ordinal", target->ordinal,
                         "threads", target->threads),
               &answer, err));
    framework made = {gs_find_backend(target->kind), target->context,
                      json_is_true(json_object_get(answer, "has_own_stream")),
                      (uint32_t)json_integer_value(json_object_get(answer, "checksum"))};
    GS_FORMAT(info->version, "%s", gs_get_text(answer, "version"));
    note_variables(answer, info);
    json_decref(answer);
    return gs_copy_to_heap(&made, sizeof made, state);
}

bool gs_python_has_own_stream(const void *state) {
    return ((const framework *)state)->has_own_stream;
}

uint32_t gs_python_checksum(const void *state) {
    return ((const framework *)state)->checksum;
}

static json_t *describe_case(const gs_gemm *gemm, json_t *arrays) {
    json_t *group_rows = json_array();
    for (int64_t i = 0; i < gemm->groups; i++)
        json_array_append_new(group_rows, json_integer(gemm->group_rows[i]));
    return json_pack("{ss ss ss? sf sf ss sb so so}", "dtype", gs_dtype_name(gemm->a_type),
                     "b_dtype", gs_dtype_name(gemm->b_type), "scaling",
                     gs_scaling_name(gemm->scaling), "alpha", gemm->alpha, "beta", gemm->beta,
                     "activation", gs_activation_names[gemm->activation], "fast_accum",
                     gemm->fast_accum, "group_rows", group_rows, "arrays", arrays);
}

static gs_status read_claims(const json_t *answer, const gs_gemm *gemm, gs_plan_info *info,
                             gs_error *err) {
    const char *math = gs_get_text(answer, "math");
    GS_FORMAT(info->kernel, "%s", gs_get_text(answer, "kernel"));
    info->loops_over_groups = json_is_true(json_object_get(answer, "loops_over_groups"));
    info->approximate_activation = json_is_true(json_object_get(answer, "approximate_activation"));
    if (json_is_true(json_object_get(answer, "narrow_partial_sums")) &&
        gs_dtypes[gemm->c_type].bits == 16)
        info->narrow_partial_sums = (int32_t)gs_min(gemm->k, GS_ASSUMED_SPLITS);
    if (math[0] && !gs_parse_dtype(math, &info->math))
        return gs_fail(err, GS_INVALID,
                       "the function's `math` is \"%.60s\", which is not the name of a type", math);
    if (math[0] && info->math == GS_TFLOAT32) info->accumulator = GS_SUM_TRUNCATED;
    return gs_check_claims(gemm, info, err);
}

static void free_plan(void *plan) {
    ask(json_pack("{ss}", "do", "release"), NULL, &(gs_error){0});
    free(plan);
}

static gs_status make_plan(void *state, const gs_gemm *gemm, gs_plan_info *info, void **out,
                           gs_error *err) {
    const framework *self = state;
    json_t *arrays = NULL, *answer = NULL;
    GS_TRY(self->backend->python->usual_arithmetic(self->device, gemm, info, err));
    GS_TRY(gs_describe_arrays(gemm, &arrays, err));
    void *stream = self->backend->stream ? self->backend->stream(self->device) : NULL;
    GS_TRY(ask(json_pack("{ss sI so}", "do", "plan", "stream", (json_int_t)(uintptr_t)stream,
                         "case", describe_case(gemm, arrays)),
               &answer, err));
    const gs_matrix c = gs_product_of(gemm).c;
    python_plan made = {self, gs_matrix_bytes(&c),
                        json_is_true(json_object_get(answer, "returns_c")), NULL};
    gs_status status = read_claims(answer, gemm, info, err);
    json_decref(answer);
    return gs_keep_if_ok(status, gs_copy_of(&made, sizeof made), free_plan, out);
}

bool gs_python_returns_c(const void *plan) {
    return ((const python_plan *)plan)->returns_c;
}

static gs_status launch(void *handle, const gs_operands *operands, gs_error *err) {
    ((python_plan *)handle)->latest_c = operands->c;
    return gs_python.launch(operands->b) ? GS_OK
                                         : ask(json_pack("{ss}", "do", "explain"), NULL, err);
}

/* The interpreter is calling a function that does nothing, with the real arguments. */
static double time_empty_call(const gs_operands *sets, int64_t count) {
    enum { SAMPLES = 15, CALLS = 20 };
    double samples_us[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        int64_t start = gs_now_ns();
        for (int call = 0; call < CALLS; call++)
            gs_python.launch(sets[(i * CALLS + call) % count].b);
        samples_us[i] = 1e6 * gs_seconds_since(start) / CALLS;
    }
    return gs_estimate_median(samples_us, SAMPLES).median;
}

gs_status gs_python_bind(void *plan, const gs_operands *sets, int64_t count, double *empty_call_us,
                         gs_error *err) {
    const framework *from = ((python_plan *)plan)->from;
    json_t *addresses = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(addresses, gs_array_addresses(&sets[i]));
    GS_TRY(ask(json_pack("{ss so}", "do", "bind", "sets", addresses), NULL, err));
    *empty_call_us = time_empty_call(sets, count);
    GS_TRY(ask(json_pack("{ss}", "do", "compile"), NULL, err));
    return from->backend->wait ? from->backend->wait(from->device, err) : GS_OK;
}

gs_status gs_python_collect(void *handle, gs_error *err) {
    python_plan *plan = handle;
    void *c = plan->latest_c;
    json_t *answer = NULL;
    plan->latest_c = NULL;
    if (!plan->returns_c || !c) return GS_OK;
    GS_TRY(ask(json_pack("{ss}", "do", "collect"), &answer, err));
    uintptr_t address = (uintptr_t)json_integer_value(json_object_get(answer, "address"));
    const void *result = (const void *)address; /* NOLINT(performance-no-int-to-ptr) */
    json_decref(answer);
    return plan->from->backend->python->copy(plan->from->device, c, result, plan->c_bytes, err);
}

/* The interpreter refuses what its function cannot take, by the parameter's name. */
#define PROVIDER(name, framework_name)                                                             \
    static gs_status open_##name(const gs_target *target, gs_provider_info *info, void **state,    \
                                 gs_error *err) {                                                  \
        return open_framework(framework_name, target, info, state, err);                           \
    }                                                                                              \
    const gs_provider gs_##name##_provider = {                                                     \
        GS_PROVIDER_SLOTS(open_##name, make_plan, launch, free_plan), .close = free,               \
        .features = ~GS_FEATURE_SHARDS}

PROVIDER(torch, "torch");
PROVIDER(jax, "jax");
PROVIDER(numpy, "numpy");
PROVIDER(function, NULL);
