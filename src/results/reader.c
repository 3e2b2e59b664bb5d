#include "results/reader.h"

#include "results/csv_rows.h"
#include "results/json_rows.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

gs_status gs_format_of_path(const char *path, gs_row_format *format, gs_error *err) {
    *format = gs_has_extension(path, "csv") ? GS_CSV : GS_JSONL;
    if (gs_has_extension(path, gs_row_format_names[*format])) return GS_OK;
    return gs_fail(err, GS_INVALID, "%.300s: expected a name that ends in .jsonl or .csv", path);
}

const gs_column *gs_find_column(const gs_file_kind *kind, const char *name) {
    char copy[64];
    GS_FORMAT(copy, "%s", name);
    char *plain = gs_trim(copy);
    for (char *c = plain; *c; c++)
        *c = (char)(*c == ' ' || *c == '-' ? '_' : tolower((unsigned char)*c));
    return kind->find_column(plain);
}

typedef struct reading {
    const gs_file_kind *kind;
    gs_row_format format; /* GS_TABLE until a line tells. */
    gs_csv_rows *csv;
    gs_json_rows *json;
    gs_row_fn *visit;
    gs_fault_fn *fault; /* NULL if the first fault ends the reading. */
    void *context;
    gs_file_end *end;
    int64_t line_number, offset;
} reading;

/* Only what an interrupted write could have left counts as torn, since it will be cut off. */
static bool could_be_torn(const reading *r, const char *line, const json_t *row) {
    if (r->fault || !isnan(gs_get_number(row, "schema")) || strchr(line, '\r')) return false;
    if (r->format == GS_CSV && gs_csv_columns(r->csv))
        return r->kind->as_written || row || gs_csv_is_cut_short(r->csv);
    if (!r->kind->as_written) return r->format == GS_JSONL && !row;
    const char *start = r->format == GS_CSV ? "timestamp,device," : "{\"timestamp\"";
    return strncmp(line, start, strnlen(line, strlen(start))) == 0;
}

static gs_status take_line(reading *r, const char *line, bool terminated, gs_error *err) {
    char first = line[strspn(line, " \t\r\n")];
    if (r->format == GS_TABLE && first) r->format = first == '{' ? GS_JSONL : GS_CSV;
    json_t *row = NULL;
    gs_status status = r->format == GS_CSV ? gs_csv_take_line(r->csv, line, terminated, &row, err)
                                           : gs_json_take_line(r->json, line, &row, err);
    if (status == GS_OK && row && r->kind->check_row) status = r->kind->check_row(row, err);
    if (status != GS_OK && !terminated && could_be_torn(r, line, row)) {
        r->end->torn_line = r->line_number;
        status = GS_OK;
    } else if (status == GS_OK && !gs_csv_is_inside_row(r->csv)) {
        r->end->line = r->line_number;
        r->end->whole_bytes = r->offset;
        r->end->needs_newline = !terminated;
        r->end->is_csv = r->format == GS_CSV;
        if (row) status = r->visit(r->context, row, err);
    }
    json_decref(row);
    return status;
}

/* Takes text up to a line feed, which is the whole file where lines end in CR alone. */
static gs_status take_text(reading *r, char *text, bool terminated, gs_error *err) {
    for (char *cr; !terminated && (cr = strchr(text, '\r')) && cr[1]; r->line_number++) {
        if (r->kind->as_written)
            return gs_fail(err, GS_INVALID, "expected lines that end in LF or CRLF, not CR");
        char next = cr[1];
        memcpy(cr, "\n", 2);
        GS_TRY(take_line(r, gs_skip_bom(text), true, err));
        text = cr + 1;
        *text = next;
    }
    return take_line(r, gs_skip_bom(text), terminated, err);
}

static gs_status pass_over(reading *r, const char *text, bool torn, gs_error *err) {
    char cause[sizeof err->text + 32];
    GS_FORMAT(cause, "line %" PRId64 "%s%s", r->line_number, torn ? " is torn" : ": ",
              torn ? "" : err->text);
    gs_csv_drop_row(r->csv);
    return r->fault(r->context, text, cause, err);
}

/* `cat` joins a file's torn last line to the next file's first row, which is whole. */
static gs_status salvage_line(reading *r, char *line, size_t length, gs_error *err) {
    static const char opening[] = "{\"timestamp\"";
    char *end = line + length;
    if (r->format == GS_CSV && !gs_csv_columns(r->csv) && line[0] == '{') {
        gs_set_error(err, GS_INVALID, "the text before this is not JSON");
        GS_TRY(pass_over(r, "", false, err));
        r->format = GS_JSONL;
    }
    for (char *piece = line, *next = NULL; piece < end; piece = next) {
        next = r->format == GS_CSV
                   ? NULL
                   : memmem(piece + 1, (size_t)(end - piece - 1), opening, strlen(opening));
        if (!next || next[-1] == '\r') next = end;
        char kept = *next;
        *next = '\0';
        bool terminated = next[-1] == '\n', binary = piece + strlen(piece) < next;
        gs_status status =
            binary ? gs_fail(err, GS_INVALID, "expected UTF-8, but this is UTF-16 or binary")
                   : take_text(r, piece, terminated, err);
        bool torn = !terminated && (r->format == GS_JSONL ? !strchr("}\r", next[-1]) || binary
                                                          : gs_csv_is_cut_short(r->csv));
        if (status == GS_INVALID) status = pass_over(r, piece, torn, err);
        *next = kept;
        GS_TRY(status);
    }
    return GS_OK;
}

static gs_status read_lines(reading *r, FILE *file, gs_error *err) {
    char *line = NULL;
    size_t capacity = 0;
    gs_status status = GS_OK;
    for (ssize_t length; status == GS_OK && (length = getline(&line, &capacity, file)) > 0;) {
        r->line_number++;
        r->offset += length;
        bool terminated = line[length - 1] == '\n';
        if (r->fault) status = salvage_line(r, line, (size_t)length, err);
        /* A power cut can leave zeros at the end, but text never has them inside. */
        else if (terminated && strlen(line) < (size_t)length)
            status = gs_fail(err, GS_INVALID, "expected UTF-8, but this is UTF-16 or binary");
        else
            status = take_text(r, line, terminated, err);
    }
    free(line);
    if (status == GS_OK && !r->end->torn_line && r->format == GS_CSV)
        status = gs_csv_finish(r->csv, err);
    if (status == GS_INVALID) gs_add_context(err, "line %" PRId64, r->line_number);
    if (status == GS_OK && ferror(file)) return gs_fail(err, GS_IO, "%s", strerror(errno));
    return status;
}

static gs_status read_file(reading *r, const char *path, gs_error *err) {
    FILE *file = fopen(path, "re");
    if (!file) return gs_fail(err, GS_IO, "%s", strerror(errno));
    r->csv = gs_csv_rows_new(r->kind);
    r->json = gs_json_rows_new(r->kind);
    gs_status status = r->csv && r->json ? read_lines(r, file, err) : gs_out_of_memory(err);
    if (r->csv) r->end->columns = json_incref(gs_csv_columns(r->csv));
    gs_csv_rows_free(r->csv);
    gs_json_rows_free(r->json);
    fclose(file);
    return status;
}

gs_status gs_read_rows(const char *path, const gs_file_kind *kind, gs_row_fn *visit, void *context,
                       gs_file_end *end, gs_error *err) {
    *end = (gs_file_end){0};
    reading r = {.kind = kind, .visit = visit, .context = context, .end = end};
    if (kind->as_written) GS_TRY(gs_format_of_path(path, &r.format, err));
    gs_status status = read_file(&r, path, err);
    if (status != GS_OK) gs_add_context(err, "%.200s", path);
    return status;
}

gs_status gs_salvage_rows(const char *path, const gs_file_kind *kind, gs_row_fn *visit,
                          gs_fault_fn *fault, void *context, gs_error *err) {
    gs_file_end end = {0};
    reading r = {.kind = kind, .visit = visit, .fault = fault, .context = context, .end = &end};
    gs_error cause;
    gs_status status = read_file(&r, path, &cause);
    json_decref(end.columns);
    if (status == GS_INVALID || status == GS_IO) return fault(context, "", cause.text, err);
    if (status != GS_OK) *err = cause;
    return status;
}

gs_status gs_check_result(const json_t *row, gs_error *err) {
    double schema = gs_get_number(row, "schema");
    if (!(schema >= 1) ||
        gs_find_name(gs_get_text(row, "status"), gs_outcome_names, GS_OUTCOMES) < 0)
        return gs_fail(err, GS_INVALID, "expected a gemmscope row, with `schema` and `status`");
    if (schema > GS_SCHEMA)
        return gs_fail(err, GS_INVALID, "schema %g is from a newer gemmscope", schema);
    return GS_OK;
}

static const gs_column *find_result_column(const char *name) {
    for (const gs_column *column = gs_result_columns; column->name; column++)
        if (strcmp(column->name, name) == 0) return column;
    return NULL;
}

static gs_status check_whole_header(const json_t *present, gs_error *err) {
    /* All of schema 1. A column that a later one adds must not be required here. */
    const gs_column *missing = gs_result_columns;
    while (missing->name && json_object_get(present, missing->name))
        missing++;
    if (!missing->name) return GS_OK;
    if (json_object_get(present, "schema"))
        return gs_fail(err, GS_INVALID, "expected a column `%s`", missing->name);
    if (json_object_get(present, "mfu_percent"))
        return gs_fail(
            err, GS_INVALID,
            "this is the Python tool's CSV, which does not say how its rows were measured");
    return gs_fail(err, GS_INVALID, "expected the header of a gemmscope CSV, separated by commas");
}

gs_status gs_read_results(const char *path, gs_row_fn *visit, void *context, gs_file_end *end,
                          gs_error *err) {
    static const gs_file_kind kind = {"results", find_result_column, check_whole_header,
                                      gs_check_result, .as_written = true};
    return gs_read_rows(path, &kind, visit, context, end, err);
}
