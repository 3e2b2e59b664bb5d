#include "formats/workload/workload.h"

#include "formats/config/config.h"
#include "formats/workload/models/model.h"
#include "formats/workload/reader.h"
#include "model/row.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TOKENS = 1 << 30 };

typedef struct loading {
    const gs_workload_reader *reader;
    gs_workload_request request;
    gs_overrides overrides;     /* Without --tokens, which the reader handles. */
    gs_requantisation quantize; /* The value of --quantize that is being read. */
    gs_warn_fn *inform;
    gs_sweep *sweep;
    size_t capacity;
    bool untyped; /* Some case took the default type. */
} loading;

/* Writes the GEMM as an entry of a config, so that flags act alike on workloads and configs. */
static json_t *entry_for(loading *l, const gs_recorded *g, json_t *step) {
    gs_case c = gs_recorded_case(g);
    json_t *entry = json_pack("{s:I, s:O}", "count", (json_int_t)g->count, "workload", step);
    if (g->label) gs_set_text(entry, "label", g->label);
    c.recorded_us = gs_median_call_us(g->times);
    c.recorded_total_us = g->times->total_us;
    gs_set_recorded_times(entry, &c);
    l->untyped |= g->dtype == GS_UNSPECIFIED && !l->request.retyped;
    if (g->dtype == GS_UNSPECIFIED) c.dtype = GS_BFLOAT16;
    for (gs_axis field = 0; field < GS_AXES; field++) {
        const gs_axis_info *axis = &gs_case_axes[field];
        bool is_type = axis->type == GS_HOLDS_DTYPE || axis->type == GS_HOLDS_SCALING;
        bool is_stated = field <= GS_AXIS_GROUP_SIZE
                             ? gs_axis_value(&c, field) != GS_UNSPECIFIED
                             : field == GS_AXIS_GROUPS || gs_axis_is_set(&c, field);
        if (axis->role && axis->ops >> c.op & 1 && is_stated && !(is_type && l->request.retyped))
            json_object_set_new(entry, axis->key, gs_axis_config_value(&c, field));
    }
    return entry;
}

static gs_status add_cases(loading *l, json_t *entry, gs_error *err) {
    gs_sweep_axes axes;
    GS_TRY(gs_read_axes(entry, &l->overrides, NULL, &axes, err));
    double total = (double)l->sweep->count + gs_count_cases(&axes);
    if (total > GS_MAX_CASES)
        return gs_fail(err, GS_INVALID, "the limit is %d cases", GS_MAX_CASES);
    GS_RESERVE(l->sweep->cases, l->capacity, (size_t)total);
    return gs_expand_axes(&axes, l->sweep, err);
}

static gs_status add_step(loading *l, const gs_recording *found, gs_error *err) {
    const gs_step about = {.workload = found->name[0] ? found->name : basename(l->request.path),
                           .tokens = found->tokens,
                           .unread = gs_min(found->unsupported, INT64_MAX / 2) + found->malformed,
                           .flop_share = 1};
    json_t *step = gs_step_json(&about);
    gs_status status = GS_OK;
    for (uint32_t i = 0; i < found->gemms.count && status == GS_OK; i++) {
        gs_recorded gemm = gs_recorded_at(found, i);
        json_t *entry = entry_for(l, &gemm, step);
        status = add_cases(l, entry, err);
        json_decref(entry);
    }
    json_decref(step);
    return status;
}

static void describe_unread(const gs_recording *found, gs_string *text) {
    gs_add(text, "%" PRId64 " unsupported", found->unsupported);
    for (int i = 0; i < GS_MOST_REASONS && found->reasons[i].count; i++)
        gs_add_item(text, i ? "; " : " (", "%" PRId64 " with %s", found->reasons[i].count,
                    found->reasons[i].text);
    gs_add_item(text, found->unsupported ? "), " : ", ", "%" PRId64 " malformed", found->malformed);
    if (found->malformed) gs_add(text, " (%s)", found->first_malformed);
}

static void report_other_gemms(const loading *l, const gs_profile *profile) {
    const gs_op_times *others = &profile->other_gemms;
    for (const struct gs_op_time *op = others->longest; op < others->longest + others->count; op++)
        l->inform("  in no case: %s took %s us, which is %s of the time of all GEMMs", op->name,
                  gs_figure(op->total_us).text,
                  gs_percent(100 * op->total_us / (profile->cases_us + others->total_us)).text);
}

static void report_summary(const loading *l, const gs_recording *found) {
    const char *path = l->request.path;
    GS_STRING(unread);
    describe_unread(found, &unread);
    if (!(l->reader->takes & GS_TAKES_MODEL_OPTIONS) || found->unsupported)
        l->inform("%s: %" PRId64 " GEMM%s read, %s", path, found->read, gs_plural(found->read),
                  gs_text(&unread));
    for (int i = 0; i < GS_OMISSIONS; i++)
        if (found->omitted[i])
            l->inform("  %s %" PRId64 " of them", gs_omission_texts[i], found->omitted[i]);
    if (l->reader->takes & GS_TAKES_MODEL_OPTIONS) l->inform("%s: a model", path);
    for (const char *note = found->notes; *note; note += *note == '\n') {
        int length = (int)strcspn(note, "\n");
        l->inform("  %.*s", length, note);
        note += length;
    }
    report_other_gemms(l, &found->profile);
    if (l->untyped) l->inform("  where the file gives no type, bfloat16 is used (see --dtype)");
}

static gs_status refuse_empty(const loading *l, const gs_recording *found, bool guessed,
                              gs_error *err) {
    GS_STRING(unread);
    describe_unread(found, &unread);
    if (found->profile.other_gemms.total_us > 0)
        gs_add(&unread, "; they took %s us", gs_figure(found->profile.other_gemms.total_us).text);
    if (l->request.step && !found->unsupported)
        return gs_fail(err, GS_INVALID, "no GEMM ran within --step %.80s", l->request.step);
    if (found->unsupported || found->malformed)
        return gs_fail(err, GS_INVALID, "no GEMM can be replayed: %s", gs_text(&unread));
    return gs_fail(err, GS_INVALID, "no GEMM found: looked for %s",
                   guessed && strcmp(l->reader->name, "log") == 0 ? gs_all_workload_kinds
                                                                  : l->reader->looks_for);
}

static gs_status read_step(loading *l, bool guessed, bool informs, gs_error *err) {
    gs_recording found = {.is_retyped = l->request.retyped,
                          .is_model = l->reader->takes & GS_TAKES_MODEL_OPTIONS};
    gs_status status = l->reader->read(&l->request, &found, err);
    gs_add_up_times(&found);
    l->sweep->profile = found.profile;
    if (status == GS_OK && found.gemms.count == 0) status = refuse_empty(l, &found, guessed, err);
    if (status == GS_OK) status = add_step(l, &found, err);
    if (status == GS_OK) gs_add_weights(&l->sweep->weights, &found.weights);
    if (status == GS_OK && informs) report_summary(l, &found);
    gs_recording_free(&found);
    return status;
}

static gs_status read_token_steps(loading *l, const json_t *tokens, bool guessed, bool informs,
                                  gs_error *err) {
    for (size_t i = 0; i == 0 || i < json_array_size(tokens); i++) {
        if (tokens && gs_read_integer(json_array_get(tokens, i), 1, MOST_TOKENS, &l->request.tokens,
                                      err) != GS_OK) {
            gs_add_context(err, "--tokens");
            return GS_INVALID;
        }
        GS_TRY(read_step(l, guessed, informs && i == 0, err));
    }
    return GS_OK;
}

/* A model has one number of experts for a token, which also sets the M of their cases. */
static gs_status take_experts_per_token(loading *l, gs_error *err) {
    const json_t *given = l->overrides.values[GS_AXIS_EXPERTS_PER_TOKEN];
    l->overrides.values[GS_AXIS_EXPERTS_PER_TOKEN] = NULL;
    if (json_array_size(given) > 1)
        return gs_fail(err, GS_INVALID, "a model takes one value of --experts-per-token");
    if (!given) return GS_OK;
    return gs_read_integer(json_array_get(given, 0), 1, INT32_MAX, &l->request.experts_per_token,
                           err);
}

static gs_status read_steps(loading *l, const json_t *tokens, const json_t *quantize, bool guessed,
                            gs_error *err) {
    if (!(l->reader->takes & GS_TAKES_MODEL_OPTIONS)) return read_step(l, guessed, true, err);
    if (l->request.phase == GS_DECODE) l->sweep->cache = GS_CACHE_WEIGHTS;
    GS_TRY(take_experts_per_token(l, err));
    if (!quantize) return read_token_steps(l, tokens, guessed, true, err);
    for (size_t i = 0; i < json_array_size(quantize); i++) {
        GS_TRY(
            gs_parse_quantize(json_string_value(json_array_get(quantize, i)), &l->quantize, err));
        l->request.quantize = &l->quantize;
        GS_TRY(read_token_steps(l, tokens, guessed, i == 0, err));
    }
    return GS_OK;
}

static gs_status check_options(const gs_workload_reader *reader, const gs_workload_options *options,
                               const gs_overrides *overrides, gs_error *err) {
    unsigned takes = reader ? reader->takes : 0;
    const char *flag = options->model_flag;
    if (reader && overrides->values[GS_AXIS_TOKENS]) flag = "--tokens";
    if (flag && !(takes & GS_TAKES_MODEL_OPTIONS))
        return gs_fail(err, GS_INVALID, "%s is for a model, and this is read as `%s`", flag,
                       reader ? reader->name : "config");
    if (options->quantize &&
        (overrides->values[GS_AXIS_DTYPE] || overrides->values[GS_AXIS_B_DTYPE]))
        return gs_fail(err, GS_INVALID,
                       "give either --quantize, which spares routers and lm_head, or --dtype and "
                       "--b-dtype, which retype every case");
    if (options->rank.given && !(takes & GS_TAKES_RANK))
        return gs_fail(err, GS_INVALID, "--rank is for a library's log, and this is read as `%s`",
                       reader ? reader->name : "config");
    if (options->step && !(takes & GS_TAKES_STEP))
        return gs_fail(err, GS_INVALID, "--step is for a profile, and this is read as `%s`",
                       reader ? reader->name : "config");
    if (options->dims && !(takes & GS_TAKES_DIMS))
        return gs_fail(err, GS_INVALID, "--dim is for ONNX, and this is read as `%s`",
                       reader ? reader->name : "config");
    return GS_OK;
}

gs_status gs_load_cases(const char *path, const gs_workload_options *options,
                        const gs_overrides *overrides, gs_warn_fn *warn, gs_warn_fn *inform,
                        gs_sweep *out, gs_error *err) {
    *out = gs_empty_sweep();
    loading l = {.request = {.path = path,
                             .warn = warn,
                             .dims = options->dims,
                             .rank = options->rank,
                             .step = options->step,
                             .tp = gs_max(options->tp, 1),
                             .phase = options->phase,
                             .assume_llama = options->assume_llama,
                             .overrides = overrides,
                             .retyped = overrides->values[GS_AXIS_DTYPE] != NULL},
                 .overrides = *overrides,
                 .inform = inform,
                 .sweep = out};
    l.overrides.values[GS_AXIS_TOKENS] = NULL;
    GS_TRY(gs_choose_reader(path, options->from, &l.reader, err));
    gs_status status = check_options(l.reader, options, overrides, err);
    if (status == GS_OK && l.reader) {
        out->labels = json_array();
        status = read_steps(&l, overrides->values[GS_AXIS_TOKENS], options->quantize,
                            !options->from, err);
    }
    if (status != GS_OK) {
        gs_add_context(err, "%.200s", path);
        return status;
    }
    if (!l.reader) GS_TRY(gs_read_config(path, overrides, warn, out, err));
    for (gs_weights *weights = &out->weights; weights; weights = weights->next)
        weights->retyped |= l.request.retyped || overrides->values[GS_AXIS_B_DTYPE];
    return gs_arrange_steps(out, overrides, inform, err);
}
