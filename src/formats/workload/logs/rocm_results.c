/* What the bench tools print, and their tuning files: a header and its rows, again and again. The
 * rows lie among other output and behind prefixes, so a CSV reader cannot read them. */
#include "formats/workload/logs/rocm_fields.h"

#include <math.h>
#include <strings.h>

static int split(char *text, char separator, char *cells[GS_MOST_RESULT_COLUMNS]) {
    int count = 0;
    while (text && count < GS_MOST_RESULT_COLUMNS)
        cells[count++] = gs_unquote(gs_cut_at(&text, separator));
    return count;
}

/* A line's first cell may follow a rank, a time or "[0]:". */
static char *last_word(char *cell) {
    char *at = cell + strlen(cell);
    while (at > cell && !strchr(" \t:]>|\"", at[-1]))
        at--;
    return at;
}

static bool is_transposition(char *cell) {
    bool unused = false;
    return gs_parse_transposition(last_word(cell), &unused);
}

enum { EITHER_TOOL = GS_LOG_HIPBLASLT | GS_LOG_ROCBLAS };

static unsigned tools_of(const char *header) {
    if (strcasestr(header, "hipblaslt-Gflops") || strcasestr(header, "grouped_gemm"))
        return GS_LOG_HIPBLASLT;
    return strcasestr(header, "rocblas-Gflops") ? GS_LOG_ROCBLAS : EITHER_TOOL;
}

/* A list of shapes can have the same columns and be row-major, so a header must also have a column
 * that only the bench tools write.
 */
static bool is_wanted(const gs_log *log, const char *text) {
    if (tools_of(text) != EITHER_TOOL) return log->libraries & tools_of(text);
    return log->libraries != GS_LOG_ANY || strcasestr(text, "solution_index");
}

/* "[1]:" heads the second solution that was timed. */
static bool has_later_index(char *cell, const char *name) {
    char *at = strrchr(cell, '[');
    int64_t index = 0;
    return at && gs_skip_word(&at, "[") && gs_skip_number(&at, &index) && index > 0 &&
           gs_skip_word(&at, "]:") && at == name;
}

static void read_header(gs_log *log, char *text) {
    gs_result_header *h = &log->header;
    gs_result_header found = {.library = tools_of(text),
                              .has_problem = h->has_problem,
                              .problem = h->problem,
                              .writer = h->writer};
    char *cells[GS_MOST_RESULT_COLUMNS];
    found.separator = (char)(strchr(text, ';') ? ';' : strchr(text, ',') ? ',' : '\t');
    bool wanted = is_wanted(log, text), has[GS_ROCM_FIELDS] = {false};
    int count = split(text, found.separator, cells);
    for (int i = 0; i < count; i++) {
        char *name = last_word(cells[i]);
        found.fields[i] = gs_rocm_field_named(name);
        has[found.fields[i]] = true;
        if (found.fields[i] != GS_ROCM_OTHER) found.count = i + 1;
        if (strcmp(name, "us") == 0) found.time = i;
        if (found.fields[i] == GS_ROCM_TRANS_A) found.trans_a = i;
        if (found.fields[i] == GS_ROCM_TRANS_B) found.trans_b = i;
        found.is_rerun |= has_later_index(cells[i], name);
    }
    if (!has[GS_ROCM_TRANS_A] || count < 4) return;
    /* Require one more cell than is read, to show that the last cell read was not cut short. */
    found.count += found.count < count && cells[found.count][0];
    found.is_rerun |= h->after_winner;
    found.columns = count;
    /* hipblaslt-bench prints types in every version, and later in the line. */
    bool is_cut = wanted && has[GS_ROCM_GROUPED] && !has[GS_ROCM_A_TYPE] && !has[GS_ROCM_D_TYPE];
    if (is_cut)
        gs_record_malformed(log->out, log->line->number,
                            "the header of results has no types, so it is wrapped or cut short");
    if (is_cut || !wanted || !has[GS_ROCM_TRANS_B] || !has[GS_ROCM_M] || !has[GS_ROCM_N] ||
        !has[GS_ROCM_K])
        found.count = 0;
    *h = found;
}

/* Prefixes may hold separators, so a row is lined up with its header by the transposes. */
static bool align_with_header(const gs_result_header *h, char *cells[], int count, int *shift) {
    int last = (int)gs_max(h->trans_a, h->trans_b);
    for (*shift = -(int)gs_min(h->trans_a, h->trans_b); last + *shift < count; ++*shift)
        if (is_transposition(cells[h->trans_a + *shift]) &&
            is_transposition(cells[h->trans_b + *shift]))
            return true;
    return false;
}

static gs_status read_row(gs_log *log, char *text, gs_error *err) {
    gs_result_header *h = &log->header;
    char *cells[GS_MOST_RESULT_COLUMNS];
    int count = split(text, h->separator, cells), shift = 0;
    if (!align_with_header(h, cells, count, &shift)) {
        if (count < h->count || !isdigit((unsigned char)cells[count / 2][0])) return GS_OK;
        return gs_log_malformed(log, "expected N or T under transA and transB");
    }
    if (count < h->count + shift) return gs_log_malformed(log, "the row has too few cells");
    gs_rocm_fields fields = {0};
    for (int i = (int)gs_max(0, -shift); i < h->count; i++) {
        char *cell = cells[i + shift];
        bool may_be_first = i == 0 || i == h->trans_a || h->fields[i] == GS_ROCM_FUNCTION;
        fields.values[h->fields[i]] = may_be_first ? last_word(cell) : cell;
    }
    const char **values = fields.values;
    if (values[GS_ROCM_FUNCTION] && !gs_rocm_apply_function(&fields)) return GS_OK;
    if (!values[GS_ROCM_A_TYPE] && !values[GS_ROCM_PRECISION] && values[GS_ROCM_D_TYPE]) {
        gs_record_note(log->out, "where results give only D's type, A and B are taken to share it");
        values[GS_ROCM_PRECISION] = values[GS_ROCM_D_TYPE];
    }
    gs_logged_call call;
    if (!gs_rocm_call(log, &fields, &call)) return GS_OK;
    if (h->time && count == h->columns + shift)
        call.time_us = gs_cell_time_us(cells[h->time + shift], 1);
    gs_replay replay = gs_replay_of(&call, log->retyped, log->out);
    if (h->is_rerun && h->has_problem && gs_have_same_axes(&replay.gemm, &h->problem.gemm)) {
        h->problem.gemm.time_us = fmin(h->problem.gemm.time_us, call.time_us);
        return GS_OK;
    }
    if (!values[GS_ROCM_CALLS])
        gs_record_note(log->out, "a row of results counts once, however often its GEMM ran");
    GS_TRY(gs_count_last_result(log, err));
    log->library = h->library;
    h->problem = replay;
    GS_TRY(gs_note_call(log, &h->problem, &h->writer, err));
    h->has_problem = true;
    return GS_OK;
}

gs_status gs_count_last_result(gs_log *log, gs_error *err) {
    gs_result_header *h = &log->header;
    if (!h->has_problem) return GS_OK;
    h->has_problem = false;
    return gs_count_call(&log->call_counts, GS_BENCH_RESULTS, &log->writers, h->writer, &h->problem,
                         err);
}

gs_status gs_read_rocm_results(gs_log *log, char *text, gs_error *err) {
    gs_result_header *h = &log->header;
    if (!(log->libraries & (GS_LOG_HIPBLASLT | GS_LOG_ROCBLAS))) return GS_OK;
    if (h->count && strstr(text, "Winner:")) h->after_winner = true;
    if (!strpbrk(text, ",;\t") || text[strspn(text, " \t")] == '#') return GS_OK;
    /* Another routine's header ends the table too. */
    if (h->count && strstr(text, "-Gflops")) h->count = 0;
    if (!strcasestr(text, "transA")) return h->count ? read_row(log, text, err) : GS_OK;
    read_header(log, text);
    return GS_OK;
}
