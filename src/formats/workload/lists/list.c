/* Reads a CSV or TSV table of shapes that has a header, including that of CUTLASS's profiler. */
#include "formats/workload/lists/optional_axes.h"
#include "formats/workload/reader.h"
#include "io/csv_rows.h"
#include "io/lines.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The CSV of CUTLASS's profiler describes each operand, in columns A to D, as in "f16:row". */
typedef struct operand {
    const char *text;
    int type; /* A gs_dtype, or GS_UNSPECIFIED for one that no case has. */
    bool by_rows, by_columns;
} operand;

/* "" where the file has no such column. */
static const char *cell_named(const gs_csv_rows *csv, const char *name) {
    const json_t *names = gs_csv_columns(csv);
    for (size_t i = 0; i < json_array_size(names); i++)
        if (strcasecmp(json_string_value(json_array_get(names, i)), name) == 0)
            return gs_csv_cell(csv, i);
    return "";
}

/* Whether the row that csv gave last is one of the profiler's. */
static bool is_cutlass_row(const gs_csv_rows *csv) {
    return strchr(cell_named(csv, "A"), ':') && strchr(cell_named(csv, "B"), ':');
}

static operand operand_named(const gs_csv_rows *csv, const char *name) {
    const char *text = cell_named(csv, name), *order = text + strcspn(text, ":");
    char type_name[32];
    gs_dtype type = GS_FLOAT32;
    /* The profiler writes FP8 as fe4m3 and fe5m2. */
    const char *start = text + (strncmp(text, "fe", 2) == 0);
    GS_FORMAT(type_name, "%.*s", (int)(order - start), start);
    /* The table does not say how 4-bit integers were scaled. */
    bool is_known = gs_parse_dtype(type_name, &type) && type != GS_INT4;
    return (operand){.text = text,
                     .type = is_known ? (int)type : GS_UNSPECIFIED,
                     .by_rows = strcmp(order, ":row") == 0,
                     .by_columns = strcmp(order, ":column") == 0};
}

/* Returns the text of a cell that no case can replay, or NULL. */
static const char *read_operands(const gs_csv_rows *csv, bool retyped, gs_recorded *gemm) {
    const char *kind = cell_named(csv, "OperationKind");
    if (kind[0] && strcmp(kind, "gemm") != 0) return kind;
    const operand a = operand_named(csv, "A"), b = operand_named(csv, "B");
    const operand d = operand_named(csv, cell_named(csv, "D")[0] ? "D" : "C");
    const operand *const all[] = {&a, &b, &d};
    for (size_t i = 0; i < GS_COUNT(all); i++) {
        bool is_complex = all[i]->text[0] == 'c';
        if (all[i]->text[0] && all[i]->type == GS_UNSPECIFIED && (!retyped || is_complex))
            return all[i]->text;
        if (all[i]->text[0] && !all[i]->by_rows && !all[i]->by_columns)
            gemm->omissions |= GS_OMITS_ORDER;
    }
    gemm->dtype = a.type;
    gemm->b_dtype = b.type;
    gemm->out_dtype = d.type;
    gemm->group_size = 0;
    /* Only a kernel's name shows that it rounds float32 operands for the tensor cores. */
    if (a.type == GS_FLOAT32 && strstr(cell_named(csv, "Operation"), "tf32"))
        gemm->dtype = gemm->b_dtype = GS_TFLOAT32;
    /* An operand is transposed if its order is not the result's. */
    gemm->layout = (a.by_columns != d.by_columns ? GS_TN : GS_NN) |
                   (b.by_columns != d.by_columns ? GS_NT : GS_NN);
    if (d.by_columns) *gemm = gs_from_column_major(*gemm);
    return NULL;
}

/* gemm has the current row's sizes. The profiler writes a row for each kernel that it tried, so a
 * problem is recorded only if it is not yet among problems. */
static gs_status record_cutlass_row(const gs_csv_rows *csv, gs_recorded gemm, bool retyped,
                                    gs_intern_table *problems, gs_recording *out, gs_error *err) {
    const char *unsupported = read_operands(csv, retyped, &gemm);
    gs_recorded_key key = gs_key_of_recorded(&gemm);
    uint32_t known = problems->count, id = gs_add_key(problems, &key, gs_recorded_key_size(&key));
    if (id < known) {
        gs_record_note(out, "a problem counts once, however many of CUTLASS's kernels ran it");
        return GS_OK;
    }
    if (!unsupported) return gs_record(out, &gemm, err);
    gs_record_unsupported(out, gemm.count, "CUTLASS's %.40s", unsupported);
    return GS_OK;
}

enum { LONGEST_LINE = 1 << 20, LONGEST_ROW = 4 << 20 };

typedef struct list {
    const gs_workload_request *request;
    gs_csv_rows *csv;
    json_t *header;              /* The latest header. Joined files have several. */
    size_t width;                /* How many columns it has. */
    gs_column_content *contents; /* For each of its columns. */
    bool *is_read;               /* Likewise. */
    bool has_decimal_point;      /* An earlier number showed that '.' is the decimal mark. */
    bool is_cutlass_table;       /* The latest header is that of CUTLASS's profiler. */
    gs_intern_table cutlass_problems;
    gs_recording *out;
} list;

static gs_status check_header(const json_t *present, gs_error *err) {
    for (const char *size = "mnk"; *size; size++)
        if (!json_object_get(present, (char[]){*size, '\0'}))
            return gs_fail(err, GS_INVALID, "expected a column `%c`", toupper(*size));
    if (json_object_get(present, "layout") &&
        (json_object_get(present, "trans_a") || json_object_get(present, "trans_b")))
        return gs_fail(err, GS_INVALID, "expected `layout` or `trans_a` and `trans_b`, not both");
    return GS_OK;
}

static const gs_file_kind list_kind = {.what = "a table with columns M, N and K",
                                       .find_column = gs_find_list_column,
                                       .check_header = check_header};

static const char *name_at(const json_t *header, size_t index) {
    return json_string_value(json_array_get(header, index));
}

static bool has_column(const json_t *header, const char *name) {
    for (size_t i = 0; i < json_array_size(header); i++)
        if (strcmp(name_at(header, i), name) == 0) return true;
    return false;
}

/* Our rows repeat a case for each provider, target and run, and may mix several steps, whose counts
 * must not be added. */
static bool is_our_own(const json_t *header) {
    return has_column(header, "timing_mode") ||
           (has_column(header, "settings") && has_column(header, "out_dtype"));
}

static gs_status read_transposition(const json_t *value, gs_layout bit, gs_case_draft *draft,
                                    gs_error *err) {
    bool transposed = false;
    if (!gs_parse_list_transposition(json_string_value(value), &transposed))
        return gs_unexpected(value, "N or T", err);
    draft->given[GS_AXIS_LAYOUT] = true;
    if (transposed) draft->values.layout |= bit;
    return GS_OK;
}

static gs_status read_cell(int field, const json_t *value, gs_case_draft *draft, gs_error *err) {
    if (!value)
        return field < GS_AXES && gs_case_axes[field].required
                   ? gs_fail(err, GS_INVALID, "it is empty")
                   : GS_OK;
    if (field == GS_LIST_TRANS_A || field == GS_LIST_TRANS_B)
        return read_transposition(value, field == GS_LIST_TRANS_A ? GS_TN : GS_NT, draft, err);
    /* Many lists have an `op` of their own, such as mm or addmm. */
    if (field == GS_AXIS_OP && gs_read_op(value, &draft->values.op, err) != GS_OK)
        draft->values.op = GS_OP_GEMM;
    return field >= GS_AXES || field == GS_AXIS_OP ? GS_OK
                                                   : gs_set_axis(draft, (gs_axis)field, value, err);
}

static void apply_compute_type(const char *name, gs_recorded *gemm, gs_recording *notes) {
    if (strcasestr(name, "tf32") || strcasestr(name, "xf32") || strcasestr(name, "tfloat32")) {
        if (gemm->dtype == GS_FLOAT32 || gemm->dtype == GS_UNSPECIFIED) gemm->dtype = GS_TFLOAT32;
        if (gemm->b_dtype == GS_FLOAT32) gemm->b_dtype = GS_TFLOAT32;
    } else if (strstr(name, "16") || strcasestr(name, "half")) {
        gs_record_note(notes, "rows that compute in 16 bits replay in their operands' type, with "
                              "sums in float32");
    }
}

static gs_recorded gemm_of(const gs_case_draft *draft, const json_t *row, gs_recording *notes) {
    gs_recorded gemm = gs_default_gemm(0, 0, 0);
    for (gs_axis axis = 0; axis < GS_AXES; axis++)
        if (draft->given[axis]) gs_take_axis(&gemm, &draft->values, axis);
    gemm.count = draft->values.count;
    gemm.label = draft->values.label;
    apply_compute_type(gs_get_text(row, "compute_type"), &gemm, notes);
    return gemm;
}

/* Much of the world writes a thousand as 1.000, which would be read as 1. */
static gs_status refuse_ambiguous_sizes(list *l, const json_t *row, gs_error *err) {
    for (size_t i = 0; i < l->width && !l->has_decimal_point; i++)
        l->has_decimal_point = json_is_integer(json_object_get(row, name_at(l->header, i))) &&
                               gs_decimal_mark_of(gs_csv_cell(l->csv, i)) == '.';
    for (size_t i = 0; i < l->width && !l->has_decimal_point; i++) {
        const json_t *size = json_object_get(row, name_at(l->header, i));
        const char *text = gs_csv_cell(l->csv, i);
        double grouped = 0;
        if (json_is_integer(size) && !strpbrk(text, "eE") && gs_parse_number(text, ',', &grouped) &&
            grouped > json_number_value(size))
            return gs_fail(err, GS_INVALID,
                           "`%s`: \"%.60s\" is ambiguous, as it could be %.0f or %.0f; save the "
                           "sizes without decimals or separators of thousands",
                           name_at(l->header, i), text, json_number_value(size), grouped);
    }
    return GS_OK;
}

/* A spreadsheet names its row of sums in the first column, whatever that column is for. */
static const char *name_of_sum(const list *l, const json_t *row) {
    static const char *const totals[] = {"total", "totals", "grand total", "sum"};
    const char *const names[] = {gs_get_text(row, "label"), gs_csv_cell(l->csv, 0)};
    for (size_t i = 0; i < GS_COUNT(names); i++)
        if (gs_find_name(names[i], totals, GS_COUNT(totals)) >= 0) return names[i];
    return NULL;
}

static gs_status take_row(list *l, json_t *row, gs_error *err) {
    const char *sum = name_of_sum(l, row);
    if (sum) {
        gs_record_note(l->out, "the row named \"%s\" is taken for a sum, and left out", sum);
        return GS_OK;
    }
    GS_TRY(refuse_ambiguous_sizes(l, row, err));
    bool is_cutlass = is_cutlass_row(l->csv);
    l->is_cutlass_table |= is_cutlass;
    if (is_cutlass) json_object_del(row, "b");
    if (json_object_get(row, "b") && json_object_get(row, "batch"))
        return gs_fail(err, GS_INVALID, "two columns are `batch`");
    gs_case_draft draft = {.values.count = 1};
    for (const gs_list_column *c = gs_list_columns; c->column.name; c++) {
        if (gs_is_optional_list_field(c->field) ||
            read_cell(c->field, json_object_get(row, c->column.name), &draft, err) == GS_OK)
            continue;
        gs_add_context(err, "`%s`", c->column.name);
        return GS_INVALID;
    }
    gs_recorded gemm = gemm_of(&draft, row, l->out);
    const char *unsupported = gs_is_gemm(&draft.values) ? NULL : "another op";
    GS_TRY(gs_read_optional_axes(row, draft.values.op == GS_OP_GROUPED_GEMM, &gemm, &unsupported,
                                 l->out, err));
    if (is_cutlass)
        return record_cutlass_row(l->csv, gemm, l->request->retyped, &l->cutlass_problems, l->out,
                                  err);
    for (size_t i = 0; i < l->width; i++)
        if (!l->is_read[i]) gs_observe_cell(&l->contents[i], gs_csv_cell(l->csv, i));
    if (!unsupported) return gs_record(l->out, &gemm, err);
    gs_record_unsupported(l->out, gemm.count, "%s", unsupported);
    return GS_OK;
}

/* Accounts for the columns that were not read, once all the rows under a header have been seen. */
static gs_status end_table(list *l, gs_error *err) {
    char ignored[300] = "";
    if (l->is_cutlass_table) return GS_OK;
    for (size_t i = 0; i < l->width; i++) {
        const char *name = name_at(l->header, i);
        if (l->is_read[i]) continue;
        GS_TRY(gs_check_unread_column(name, &l->contents[i], l->request->retyped, err));
        if (name[0]) gs_append(ignored, sizeof ignored, ", ", "%s", name);
    }
    if (has_column(l->header, "trans_a") || has_column(l->header, "trans_b"))
        gs_record_note(l->out, "its sizes and transposes are read as row-major; in a table from "
                               "BLAS, exchange M with N and A with B");
    if (ignored[0]) gs_record_note(l->out, "columns that are ignored: %s", ignored);
    return GS_OK;
}

static void forget_header(list *l) {
    json_decref(l->header);
    free(l->contents);
    free(l->is_read);
}

static gs_status begin_table(list *l, gs_error *err) {
    forget_header(l);
    l->is_cutlass_table = false;
    l->header = json_incref(gs_csv_columns(l->csv));
    size_t count = l->width = json_array_size(gs_csv_columns(l->csv));
    l->contents = gs_allocate(count, sizeof *l->contents);
    l->is_read = gs_allocate(count, sizeof *l->is_read);
    for (size_t i = 0; i < count; i++)
        l->is_read[i] = gs_find_column(&list_kind, name_at(l->header, i)) != NULL;
    if (!is_our_own(l->header)) return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "these are gemmscope's own rows, which may repeat a case or mix steps. Give "
                   "the file that they came from, or a config from `shapes --output F.json`; "
                   "or keep one row for each case of one step, and only a list's columns");
}

static gs_status take_line(list *l, const gs_line_reader *line, gs_error *err) {
    bool is_ended = line->end != GS_LINE_UNFINISHED;
    json_t *row = NULL;
    gs_status status = gs_csv_take_line(l->csv, line->text, is_ended, &row, err);
    if (status != GS_OK && !is_ended && l->header && gs_csv_is_cut_short(l->csv)) {
        gs_record_malformed(l->out, line->number, "the row has too few cells");
        gs_csv_drop_row(l->csv);
        return GS_OK;
    }
    if (status == GS_OK && row) status = take_row(l, row, err);
    json_decref(row);
    return status;
}

static gs_status read_lines(list *l, gs_source *source, gs_error *err) {
    const char *head = gs_skip_bom((const char *)source->buffer);
    if (head[strspn(head, " \t\r\n")] == '{')
        return gs_fail(err, GS_INVALID, "expected CSV or TSV, but this is JSON");
    size_t row_start = 0;
    gs_line_reader lines = {.source = source, .max_bytes = LONGEST_LINE};
    while (gs_has_line(&lines)) {
        if (!gs_csv_is_inside_row(l->csv)) row_start = gs_source_offset(source);
        gs_status status = gs_read_line(&lines, err);
        if (status == GS_OK) status = take_line(l, &lines, err);
        /* A quote that is never closed would otherwise take the rest of the file into memory. */
        if (status == GS_OK &&
            (!gs_has_line(&lines) || gs_source_offset(source) - row_start > LONGEST_ROW))
            status = gs_csv_finish(l->csv, err);
        if (status != GS_OK) gs_add_context(err, "line %" PRId64, lines.number);
        GS_TRY(status);
        if (gs_csv_columns(l->csv) == l->header) continue;
        GS_TRY(end_table(l, err));
        GS_TRY(begin_table(l, err));
    }
    return end_table(l, err);
}

static gs_status read_list(const gs_workload_request *request, gs_recording *out, gs_error *err) {
    list l = {.request = request, .csv = gs_csv_rows_new(&list_kind), .out = out};
    gs_source *source = NULL;
    gs_status status = gs_open_source(request->path, &source, err);
    if (status == GS_OK) status = read_lines(&l, source, err);
    gs_close_source(source);
    gs_csv_rows_free(l.csv);
    gs_intern_table_free(&l.cutlass_problems);
    forget_header(&l);
    return status;
}

typedef struct line_cells {
    int sizes;   /* How many of M, N and K are cells of their own. */
    int numbers; /* Cells that begin with a digit. */
} line_cells;

/* Steps over one line and the empty lines after it. */
static line_cells classify_cells(const char **text) {
    const char *at = *text;
    unsigned sizes = 0;
    int numbers = 0;
    for (const char *end = at + strcspn(at, "\r\n"); at < end; at += at < end) {
        at += strspn(at, " \"#");
        const char *size = *at ? strchr("mnk", tolower((unsigned char)*at)) : NULL;
        if (size && strchr(",;\t\r\n", at[1 + strspn(at + 1, " \"")])) sizes |= 1U << (*size - 'k');
        numbers += isdigit((unsigned char)*at) != 0;
        at += strcspn(at, ",;\t\r\n");
    }
    *text = at + strspn(at, "\r\n");
    return (line_cells){__builtin_popcount(sizes), numbers};
}

/* Whether one of the file's first lines is a header. Source code lists m, n and k too, so a line
 * with only two of them as whole cells must not be a comment, and must have numbers under it. */
static bool is_list(const gs_file_header *file_header) {
    enum { MOST_LINES = 100 };
    const char *at = file_header->head;
    for (int line = 0; line < MOST_LINES && *at && !file_header->is_json; line++) {
        bool is_comment = strchr("/*", at[strspn(at, " \t")]);
        int sizes = classify_cells(&at).sizes;
        const char *next = at;
        if (is_comment || sizes < 2) continue;
        if (sizes == 3 || classify_cells(&next).numbers >= 2) return true;
    }
    return false;
}

const gs_workload_reader gs_list_reader = {"list", "rows under a header with M, N and K", 0,
                                           is_list, read_list};
