#include "formats/workload/recording.h"

#include "formats/config/sweep.h"
#include "model/gemm_rules.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_ARGUMENTS(array, format)                                                            \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(array, sizeof(array), format, arguments);                                        \
        va_end(arguments);                                                                         \
    } while (0)

void gs_add_count(int64_t *total, int64_t count) {
    if (__builtin_add_overflow(*total, count, total)) *total = INT64_MAX;
}

/* Checks the sizes with the widest type, so that the case is valid whatever --dtype says. */
static bool has_possible_sizes(const gs_recorded *g) {
    gs_error ignored;
    gs_case widest = gs_make_case(GS_FLOAT64, g->m, g->n, g->k);
    widest.batch = g->batch;
    if (g->layout != GS_UNSPECIFIED) widest.layout = (gs_layout)g->layout;
    memcpy(widest.padding, g->padding, sizeof widest.padding);
    return g->m > 0 && g->n > 0 && g->k > 0 && g->batch > 0 && g->count > 0 &&
           gs_case_check(&widest, &ignored) == GS_OK;
}

gs_case gs_case_with_defaults(gs_recorded g) {
    if (g.dtype == GS_UNSPECIFIED) g.dtype = GS_BFLOAT16;
    if (g.out_dtype == GS_UNSPECIFIED) g.out_dtype = (int)gs_dtypes[g.dtype].output;
    gs_case c = gs_recorded_case(&g);
    if (g.scaling == GS_UNSPECIFIED) c.scaling = gs_dtypes[c.dtype].scaling;
    if (g.layout == GS_UNSPECIFIED) c.layout = gs_is_gguf(c.b_dtype) ? GS_NT : GS_NN;
    if (g.group_size == GS_UNSPECIFIED)
        c.group_size = c.b_dtype == GS_INT4 ? gs_axis_default(&c, GS_AXIS_GROUP_SIZE) : c.k;
    return c;
}

/* Leaves out the parts of the epilogue that no case can have. GS_INVALID if that is not enough. */
static gs_status fit_to_rules(gs_recorded *g, bool is_retyped, gs_error *err) {
    if (g->alpha == 0 || !isfinite(g->alpha)) g->alpha = 1, g->omissions |= GS_OMITS_FACTOR;
    if (!isfinite(g->beta)) g->beta = 1, g->omissions |= GS_OMITS_FACTOR;
    if (g->beta == 0) g->beta = 0; /* -0 would have another key. */
    gs_recorded plain = *g;
    plain.scaling =
        GS_UNSPECIFIED; /* One that the types cannot take is for the provider to skip. */
    if (is_retyped) plain.dtype = plain.b_dtype = plain.out_dtype = GS_UNSPECIFIED;
    gs_case c = gs_case_with_defaults(plain);
    if (gs_is_weight_type(c.dtype) || gs_is_weight_type(c.out_dtype))
        return gs_fail(err, GS_INVALID, "%s is a type for B alone",
                       gs_dtype_name(gs_is_weight_type(c.dtype) ? c.dtype : c.out_dtype));
    if (gs_fit_epilogue_to_integers(&c)) {
        g->alpha = c.alpha, g->beta = c.beta, g->activation = c.activation;
        g->omissions |= GS_OMITS_FRACTIONS;
    }
    GS_TRY(gs_complete_gemm(&c, err));
    return gs_case_check(&c, err);
}

static void add_times(gs_call_times *to, const gs_recorded *g) {
    if (g->times)
        gs_add_call_times(to, g->times);
    else
        gs_add_calls(to, g->time_us, (double)g->count);
}

void gs_record_unsupported_time(gs_recording *out, const gs_recorded *g) {
    gs_record_other_gemm(out, "GEMMs that no case can replay", g->count,
                         g->times ? g->times->total_us : g->time_us * (double)g->count);
}

gs_status gs_record(gs_recording *out, const gs_recorded *gemm, gs_error *err) {
    struct gs_recorded_entry found = {.gemm = *gemm, .label = GS_NO_KEY};
    gs_recorded *g = &found.gemm;
    if (!g->m || !g->n || !g->k || !g->batch || !g->count) return GS_OK;
    bool possible = has_possible_sizes(g);
    if (!possible || g->dtype == GS_INT32 || g->b_dtype == GS_INT32) {
        gs_record_unsupported(out, gs_max(g->count, 1),
                              possible ? "int32 operands" : "sizes that are negative or overflow");
        gs_record_unsupported_time(out, g);
        return GS_OK;
    }
    gs_error rule;
    if (!out->is_model && fit_to_rules(g, out->is_retyped, &rule) != GS_OK) {
        gs_record_unsupported(out, g->count, "axes that no case has: %.130s", rule.text);
        gs_record_unsupported_time(out, g);
        return GS_OK;
    }
    if (g->label && g->label[0]) found.label = gs_add_key(&out->labels, g->label, strlen(g->label));
    if (g->b_dtype == GS_UNSPECIFIED) g->b_dtype = g->dtype;
    const struct {
        int64_t label;
        gs_recorded_key axes;
    } key = {found.label, gs_key_of_recorded(g)};
    uint32_t known = out->gemms.count,
             id = gs_add_key(&out->gemms, &key, sizeof key.label + gs_recorded_key_size(&key.axes));
    GS_RESERVE(out->entries, out->capacity, (size_t)known + 1);
    if (id == known) out->entries[id] = found;
    if (id == GS_MAX_CASES)
        return gs_fail(err, GS_INVALID, "the limit is %d different GEMMs", GS_MAX_CASES);
    if (id < known) gs_add_count(&out->entries[id].gemm.count, g->count);
    add_times(&out->entries[id].times, g);
    gs_add_count(&out->read, g->count);
    for (int i = 0; i < GS_OMISSIONS; i++)
        if (g->omissions >> i & 1) gs_add_count(&out->omitted[i], g->count);
    return GS_OK;
}

void gs_record_unsupported(gs_recording *out, int64_t count, const char *reason, ...) {
    char text[sizeof out->reasons->text];
    FORMAT_ARGUMENTS(text, reason);
    gs_add_count(&out->unsupported, count);
    for (struct gs_reason *r = out->reasons; r < out->reasons + GS_MOST_REASONS; r++) {
        if (r->count == 0) GS_FORMAT(r->text, "%s", text);
        if (strcmp(r->text, text) != 0) continue;
        gs_add_count(&r->count, count);
        return;
    }
}

void gs_record_malformed(gs_recording *out, int64_t line, const char *reason, ...) {
    char text[160];
    if (out->malformed++ > 0) return;
    FORMAT_ARGUMENTS(text, reason);
    GS_FORMAT(out->first_malformed, "line %" PRId64 ": %s", line, text);
}

void gs_record_note(gs_recording *out, const char *format, ...) {
    char text[sizeof out->notes];
    FORMAT_ARGUMENTS(text, format);
    if (!strstr(out->notes, text)) gs_append(out->notes, sizeof out->notes, "\n", "%s", text);
}

typedef struct op_total {
    int64_t calls;
    double total_us;
} op_total;

static void add_to_op(gs_map *ops, const char *name, int64_t calls, double total_us) {
    if (!(total_us > 0 && total_us <= GS_LONGEST_RECORDED_US)) return;
    op_total *op = gs_map_value(ops, name, strlen(name), sizeof *op);
    gs_add_count(&op->calls, calls);
    op->total_us += total_us;
}

void gs_record_other_gemm(gs_recording *out, const char *name, int64_t calls, double total_us) {
    add_to_op(&out->other_gemms, name, calls, total_us);
}

void gs_record_other_op(gs_recording *out, const char *name, int64_t calls, double total_us) {
    add_to_op(&out->other_ops, name, calls, total_us);
}

void gs_name_after_step(gs_recording *out, const char *file, const char *step, size_t repeats) {
    bool is_number = !step[strspn(step, "0123456789")];
    GS_FORMAT(out->name, "%.150s, %s%.80s", file, is_number ? "step " : "", step);
    if (repeats > 1) gs_append(out->name, sizeof out->name, " ", "(%zu times)", repeats);
}

static void rank_ops(const gs_map *ops, gs_op_times *out) {
    const op_total *totals = ops->values;
    for (uint32_t i = 0; i < ops->keys.count; i++)
        gs_add_op_time(out, gs_key(&ops->keys, i), totals[i].calls, totals[i].total_us);
}

void gs_add_up_times(gs_recording *recording) {
    for (uint32_t i = 0; i < recording->gemms.count; i++) {
        struct gs_recorded_entry *entry = &recording->entries[i];
        gs_call_times *times = &entry->times;
        if (times->calls > 0 && (times->calls != (double)entry->gemm.count ||
                                 times->total_us > GS_LONGEST_RECORDED_US)) {
            gs_record_note(recording, "a GEMM gets no recorded time if only some of its calls have "
                                      "one");
            gs_record_other_gemm(recording, "GEMMs of which only some calls have a time",
                                 entry->gemm.count, times->total_us);
            gs_call_times_free(times);
        }
        recording->profile.cases_us += times->total_us;
    }
    rank_ops(&recording->other_gemms, &recording->profile.other_gemms);
    rank_ops(&recording->other_ops, &recording->profile.other_ops);
}

gs_recorded gs_recorded_at(const gs_recording *recording, uint32_t index) {
    const struct gs_recorded_entry *entry = &recording->entries[index];
    gs_recorded gemm = entry->gemm;
    gemm.times = &entry->times;
    gemm.label = entry->label == GS_NO_KEY ? NULL : gs_key(&recording->labels, entry->label);
    return gemm;
}

void gs_recording_free(gs_recording *recording) {
    for (uint32_t i = 0; i < recording->gemms.count; i++)
        gs_call_times_free(&recording->entries[i].times);
    gs_map_free(&recording->other_gemms);
    gs_map_free(&recording->other_ops);
    gs_intern_table_free(&recording->gemms);
    gs_intern_table_free(&recording->labels);
    free(recording->entries);
}
