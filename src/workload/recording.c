#include "workload/recording.h"

#include "input/sweep.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct key {
    int64_t m, n, k, batch;
    uint32_t label;
    int16_t layout, dtype, b_dtype, out_dtype, scaling, fast_accum;
} key;

#define FORMAT_ARGUMENTS(array, format)                                                            \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(array, sizeof(array), format, arguments);                                        \
        va_end(arguments);                                                                         \
    } while (0)

gs_recorded gs_plain_gemm(int64_t m, int64_t n, int64_t k) {
    return (gs_recorded){m,         n,         k,         1,     1, GS_UNSAID, GS_UNSAID,
                         GS_UNSAID, GS_UNSAID, GS_UNSAID, false, 0, NULL};
}

gs_recorded gs_from_column_major(gs_recorded call) {
    gs_recorded out = call;
    out.m = call.n;
    out.n = call.m;
    if (call.b_dtype != GS_UNSAID) out.dtype = call.b_dtype, out.b_dtype = call.dtype;
    if (call.layout == GS_NT || call.layout == GS_TN) out.layout = GS_NT + GS_TN - call.layout;
    return out;
}

void gs_add_count(int64_t *total, int64_t count) {
    if (__builtin_add_overflow(*total, count, total)) *total = INT64_MAX;
}

/* In the widest type, so that it stays a case whatever --dtype makes of it. */
static bool can_be_a_case(const gs_recorded *g) {
    gs_error ignored;
    const gs_case widest = {.m = g->m,
                            .n = g->n,
                            .k = g->k,
                            .batch = g->batch,
                            .dtype = GS_FLOAT64,
                            .b_dtype = GS_FLOAT64,
                            .out_dtype = GS_FLOAT64};
    return g->m > 0 && g->n > 0 && g->k > 0 && g->batch > 0 && g->count > 0 &&
           gs_case_check(&widest, &ignored) == GS_OK;
}

gs_status gs_record(gs_recording *out, const gs_recorded *g, gs_error *err) {
    if (!g->m || !g->n || !g->k || !g->batch || !g->count) return GS_OK;
    bool possible = can_be_a_case(g);
    if (!possible || g->dtype == GS_INT32 || g->b_dtype == GS_INT32) {
        gs_record_unsupported(out, gs_max(g->count, 1),
                              possible ? "int32 operands" : "sizes that are negative or overflow");
        return GS_OK;
    }
    key found = {g->m,
                 g->n,
                 g->k,
                 g->batch,
                 GS_NO_KEY,
                 (int16_t)g->layout,
                 (int16_t)g->dtype,
                 (int16_t)(g->b_dtype == GS_UNSAID ? g->dtype : g->b_dtype),
                 (int16_t)g->out_dtype,
                 (int16_t)g->scaling,
                 g->fast_accum};
    if (g->label && g->label[0])
        GS_TRY(gs_add_key(&out->labels, g->label, strlen(g->label), &found.label, err));
    uint32_t known = out->gemms.count, id = 0;
    GS_TRY(GS_RESERVE(out->counts, out->capacity, (size_t)known + 1, err));
    GS_TRY(gs_add_key(&out->gemms, &found, sizeof found, &id, err));
    if (id == known) out->counts[id] = 0;
    if (id == GS_MAX_CASES)
        return gs_fail(err, GS_INVALID, "the limit is %d different GEMMs", GS_MAX_CASES);
    gs_add_count(&out->counts[id], g->count);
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
    char text[400];
    FORMAT_ARGUMENTS(text, format);
    if (!strstr(out->notes, text)) gs_append(out->notes, sizeof out->notes, "\n", "%s", text);
}

gs_recorded gs_recorded_at(const gs_recording *recording, uint32_t index) {
    const key *g = gs_key(&recording->gemms, index);
    return (gs_recorded){g->m,
                         g->n,
                         g->k,
                         g->batch,
                         recording->counts[index],
                         g->layout,
                         g->dtype,
                         g->b_dtype,
                         g->out_dtype,
                         g->scaling,
                         g->fast_accum,
                         0,
                         g->label == GS_NO_KEY ? NULL : gs_key(&recording->labels, g->label)};
}

void gs_recording_free(gs_recording *recording) {
    gs_keys_free(&recording->gemms);
    gs_keys_free(&recording->labels);
    free(recording->counts);
}
