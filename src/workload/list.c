/* A table of shapes, with a header. */
#include "input/values.h"
#include "results/reader.h"
#include "results/row.h"
#include "workload/readers.h"

#include <ctype.h>
#include <string.h>

/* Columns beyond a case's own fields. */
enum { TRANS_A = GS_FIELDS, TRANS_B, BIAS };

typedef struct list_column {
    gs_column column;
    int field;
    const char *aliases[4];
} list_column;

/* clang-format off */
static const list_column columns[] = {
    {{"m", GS_INTEGER}, GS_FIELD_M, {NULL}},
    {{"n", GS_INTEGER}, GS_FIELD_N, {NULL}},
    {{"k", GS_INTEGER}, GS_FIELD_K, {NULL}},
    {{"batch", GS_INTEGER}, GS_FIELD_BATCH, {"b", "batch_count", "batch_size", "batches"}},
    {{"count", GS_INTEGER}, GS_FIELD_COUNT, {"calls", "call_count"}},
    {{"layout", GS_TEXT}, GS_FIELD_LAYOUT, {NULL}},
    {{"dtype", GS_TEXT}, GS_FIELD_DTYPE, {"a_type", "a_dtype", "data_type", "precision"}},
    {{"b_dtype", GS_TEXT}, GS_FIELD_B_DTYPE, {"b_type"}},
    {{"out_dtype", GS_TEXT}, GS_FIELD_OUT_DTYPE, {"c_type", "c_dtype", "out_type"}},
    {{"scaling", GS_TEXT}, GS_FIELD_SCALING, {NULL}},
    {{"fast_accum", GS_TEXT}, GS_FIELD_FAST_ACCUM, {NULL}},
    {{"label", GS_TEXT}, GS_FIELD_LABEL, {"name"}},
    {{"op", GS_TEXT}, GS_FIELD_OP, {NULL}},
    {{"trans_a", GS_TEXT}, TRANS_A, {"transa"}},
    {{"trans_b", GS_TEXT}, TRANS_B, {"transb"}},
    {{"bias", GS_TEXT}, BIAS, {NULL}},
};
/* clang-format on */

static const gs_column *find_column(const char *name) {
    for (const list_column *c = columns; c < columns + GS_COUNT(columns); c++)
        if (strcmp(name, c->column.name) == 0 ||
            gs_find_name(name, c->aliases, GS_COUNT(c->aliases)) >= 0)
            return &c->column;
    return NULL;
}

static gs_status check_header(const json_t *present, gs_error *err) {
    for (const char *size = "mnk"; *size; size++)
        if (!json_object_get(present, (char[]){*size, '\0'}))
            return gs_fail(err, GS_INVALID, "expected a column `%c`", toupper(*size));
    if (json_object_get(present, "layout") &&
        (json_object_get(present, "trans_a") || json_object_get(present, "trans_b")))
        return gs_fail(err, GS_INVALID, "expected `layout` or `trans_a` and `trans_b`, not both");
    return GS_OK;
}

static gs_status read_transposition(const json_t *value, gs_layout bit, gs_draft *draft,
                                    gs_error *err) {
    static const char *const words[] = {"N", "T", "false", "true", "0", "1"};
    int found =
        json_is_string(value) ? gs_find_name(json_string_value(value), words, GS_COUNT(words)) : -1;
    if (found < 0) return gs_unexpected(value, "N or T", err);
    draft->given[GS_FIELD_LAYOUT] = true;
    if (found % 2) draft->values.layout |= bit;
    return GS_OK;
}

static gs_status read_cell(const list_column *c, const json_t *value, gs_draft *draft,
                           gs_error *err) {
    if (!value) return c->field <= GS_FIELD_K ? gs_fail(err, GS_INVALID, "it is empty") : GS_OK;
    if (c->field == TRANS_A || c->field == TRANS_B)
        return read_transposition(value, c->field == TRANS_A ? GS_TN : GS_NT, draft, err);
    /* Many lists have an `op` of their own, such as mm or addmm. */
    if (c->field == GS_FIELD_OP && gs_read_op(value, &draft->values.op, err) != GS_OK)
        draft->values.op = GS_OP_GEMM;
    return c->field == BIAS || c->field == GS_FIELD_OP
               ? GS_OK
               : gs_set_field(draft, (gs_field)c->field, value, err);
}

static gs_status take_row(void *context, json_t *row, gs_error *err) {
    static const char *const no_bias[] = {"", "0", "false", "no", "none"};
    static const char *const totals[] = {"total", "totals", "grand total", "sum"};
    gs_recording *out = context;
    if (gs_find_name(gs_get_text(row, "label"), totals, GS_COUNT(totals)) >= 0) {
        gs_record_note(out, "the row named \"%s\" is taken for a sum, and left out",
                       gs_get_text(row, "label"));
        return GS_OK;
    }
    gs_draft draft = {.values = {.batch = 1, .count = 1}};
    for (const list_column *c = columns; c < columns + GS_COUNT(columns); c++) {
        if (read_cell(c, json_object_get(row, c->column.name), &draft, err) == GS_OK) continue;
        gs_add_context(err, "`%s`", c->column.name);
        return GS_INVALID;
    }
    const gs_case *c = &draft.values;
    if (c->op != GS_OP_GEMM) {
        gs_record_unsupported(out, c->count, "another op");
        return GS_OK;
    }
#define SAID(field, value) (draft.given[GS_FIELD_##field] ? (int)(value) : GS_UNSAID)
    bool biased = gs_find_name(gs_get_text(row, "bias"), no_bias, GS_COUNT(no_bias)) < 0;
    const gs_recorded gemm = {c->m,
                              c->n,
                              c->k,
                              c->batch,
                              c->count,
                              SAID(LAYOUT, c->layout),
                              SAID(DTYPE, c->dtype),
                              SAID(B_DTYPE, c->b_dtype),
                              SAID(OUT_DTYPE, c->out_dtype),
                              SAID(SCALING, c->scaling),
                              c->fast_accum,
                              biased ? GS_OMITS_EPILOGUE : 0,
                              c->label};
    return gs_record(out, &gemm, err);
}

static bool has_column(const json_t *header, const char *name) {
    for (size_t i = 0; i < json_array_size(header); i++)
        if (strcmp(json_string_value(json_array_get(header, i)), name) == 0) return true;
    return false;
}

/* Our rows repeat a case for each provider, target and run, and those of steps do not add up. */
static bool is_our_own(const json_t *header) {
    return has_column(header, "timing_mode") ||
           (has_column(header, "settings") && has_column(header, "out_dtype"));
}

static gs_status read_list(const gs_workload_request *request, gs_recording *out, gs_error *err) {
    static const gs_file_kind kind = {"a table with columns M, N and K", find_column, check_header,
                                      NULL, false};
    gs_file_end end;
    gs_status status = gs_read_rows(request->path, &kind, take_row, out, &end, err);
    /* That reader names the file too. */
    size_t named = strnlen(request->path, 200) + strlen(": ");
    if (status != GS_OK && strlen(err->text) > named)
        memmove(err->text, err->text + named, strlen(err->text + named) + 1);
    if (is_our_own(end.columns))
        status =
            gs_fail(err, GS_INVALID,
                    "these are gemmscope's own rows, which may repeat a case or mix steps. Give "
                    "the file that they came from, or a config from `shapes --output F.json`; "
                    "or keep one row for each case of one step, and only a list's columns");
    else if (status == GS_OK && !end.columns && out->read)
        status = gs_fail(err, GS_INVALID, "expected CSV or TSV, but this is JSON");
    if (status == GS_OK && end.torn_line)
        gs_record_malformed(out, end.torn_line, "it has too few cells");
    char ignored[300] = "";
    for (size_t i = 0; i < json_array_size(end.columns); i++) {
        const char *name = json_string_value(json_array_get(end.columns, i));
        if (name[0] && !find_column(name)) gs_append(ignored, sizeof ignored, ", ", "%s", name);
        if (strncmp(name, "trans_", strlen("trans_")) == 0)
            gs_record_note(out, "its sizes and transposes are read as row-major; in a table from "
                                "BLAS, exchange M with N and A with B");
    }
    if (ignored[0]) gs_record_note(out, "columns that are ignored: %s", ignored);
    json_decref(end.columns);
    return status;
}

/* Whether one of its first lines has two of the three sizes as cells. */
static bool is_list(const gs_glimpse *glimpse) {
    enum { MOST_LINES = 100 };
    const char *at = glimpse->head;
    for (int line = 0; line < MOST_LINES && *at && !glimpse->is_json; line++) {
        unsigned sizes = 0;
        for (const char *end = at + strcspn(at, "\r\n"); at < end; at += at < end) {
            at += strspn(at, " \"");
            const char *size = *at ? strchr("mnk", tolower((unsigned char)*at)) : NULL;
            if (size && strchr(",;\t\r\n", at[1 + strspn(at + 1, " \"")]))
                sizes |= 1U << (*size - 'k');
            at += strcspn(at, ",;\t\r\n");
        }
        if (__builtin_popcount(sizes) >= 2) return true;
        at += strspn(at, "\r\n");
    }
    return false;
}

const gs_workload_reader gs_list_reader = {"list", "rows under a header with M, N and K", 0,
                                           is_list, read_list};
