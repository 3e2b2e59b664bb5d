/* Finds each record by its marker, whatever the application put in front of it. */
#include "formats/workload/logs/log.h"

#include "formats/workload/reader.h"

#include <math.h>

typedef struct format {
    const char *marker;
    gs_record_fn *read;
    unsigned libraries, traits;
} format;

enum {
    MAY_BE_COMMENTED = 1, /* People keep such lines in files, and disable them with #. */
    OPEN_ENDED = 2,       /* Part of a record can pass for a whole one. */
    ENDS_LINE = 4,        /* The rest of the line repeats the record in another format. */
    WEAK_MARKER = 8,      /* The marker also occurs in other text. */
    COMMAND = MAY_BE_COMMENTED | OPEN_ENDED | WEAK_MARKER
};

static const format formats[] = {
    {"[cublasLt][", gs_read_cublaslt_trace, GS_LOG_CUBLASLT, 0},
    {"[HIPBLASLT][", gs_read_hipblaslt_trace, GS_LOG_HIPBLASLT, 0},
    {"hipblaslt-bench", gs_read_hipblaslt_command, GS_LOG_HIPBLASLT, COMMAND},
    {"rocblas-bench", gs_read_rocblas_command, GS_LOG_ROCBLAS, COMMAND},
    {"- {", gs_read_rocm_profile, GS_LOG_HIPBLASLT | GS_LOG_ROCBLAS,
     MAY_BE_COMMENTED | WEAK_MARKER},
    {"TunableOp_", gs_read_tunableop_row, GS_LOG_TUNABLEOP,
     MAY_BE_COMMENTED | OPEN_ENDED | ENDS_LINE},
    {"onednn_verbose,", gs_read_onednn_line, GS_LOG_ONEDNN, 0},
    {"dnnl_verbose,", gs_read_onednn_line, GS_LOG_ONEDNN, 0},
    {"MKL_VERBOSE ", gs_read_mkl_line, GS_LOG_MKL, 0},
};

enum { FORMATS = GS_COUNT(formats), SHORTEST_RECORD = 20 };

static int64_t repeated(const gs_log *log, int64_t count) {
    return __builtin_mul_overflow(count, log->repeats, &count) ? INT64_MAX : count;
}

/* A format that two libraries share shows only that either may have run. */
static void note_library(gs_log *log) {
    gs_profile *profile = &log->out->profile;
    unsigned found = (log->library & GS_LOG_CUBLASLT ? 1U << GS_LIBRARY_CUBLASLT : 0) |
                     (log->library & GS_LOG_HIPBLASLT ? 1U << GS_LIBRARY_HIPBLASLT : 0) |
                     (log->library & GS_LOG_ROCBLAS ? 1U << GS_LIBRARY_ROCBLAS : 0) |
                     (log->library & GS_LOG_ONEDNN ? 1U << GS_LIBRARY_ONEDNN : 0) |
                     (log->library & GS_LOG_MKL ? 1U << GS_LIBRARY_MKL : 0);
    *(found & (found - 1) ? &profile->possible_libraries : &profile->libraries) |= found;
    if (!(log->library & (GS_LOG_ONEDNN | GS_LOG_MKL)))
        profile->kind = GS_KIND_GPU;
    else if (!profile->kind)
        profile->kind = GS_KIND_CPU;
}

gs_status gs_note_call(gs_log *log, gs_replay *replay, uint32_t *writer_index, gs_error *err) {
    GS_TRY(gs_find_writer(&log->writers, &log->prefix, log->id_kind, log->id, writer_index, err));
    gs_writer *writer = &log->writers.list[*writer_index];
    writer->lines += writer->last_line != log->line->number;
    writer->last_line = log->line->number;
    log->calls++;
    replay->gemm.count = repeated(log, replay->gemm.count);
    note_library(log);
    return GS_OK;
}

static gs_status add_replay(gs_log *log, gs_log_layer layer, gs_replay *replay, gs_error *err) {
    uint32_t writer = 0;
    GS_TRY(gs_note_call(log, replay, &writer, err));
    return gs_count_call(&log->call_counts, layer, &log->writers, writer, replay, err);
}

gs_status gs_log_unsupported(gs_log *log, int64_t count, const char *reason, gs_error *err) {
    gs_replay replay = {.gemm = {.count = count, .time_us = NAN}};
    GS_FORMAT(replay.unsupported, "%s", reason);
    return add_replay(log, GS_SINGLE_LAYER, &replay, err);
}

gs_status gs_log_call(gs_log *log, gs_log_layer layer, const gs_logged_call *call, gs_error *err) {
    gs_replay replay = gs_replay_of(call, log->retyped, log->out);
    return add_replay(log, layer, &replay, err);
}

gs_status gs_log_groups(gs_log *log, gs_log_layer layer, gs_replay *groups, size_t count,
                        gs_error *err) {
    gs_replay joined;
    if (count > 1 && gs_join_groups(groups, count, &joined))
        return add_replay(log, layer, &joined, err);
    if (count > 1)
        gs_record_note(log->out, "where the groups of a call differ in more than M, or A is "
                                 "transposed, each counts and replays as a GEMM of its own");
    for (size_t i = 0; i < count; i++) {
        if (count > 1) groups[i].gemm.time_us = NAN; /* It is the time of them all. */
        GS_TRY(add_replay(log, layer, &groups[i], err));
    }
    return GS_OK;
}

/* `uniq -c` pads its count to seven places, and nothing else tells a count from a rank or a time.
 */
static void read_repeats(gs_log *log) {
    char *text = log->line->text, *at = text + strspn(text, " ");
    int64_t number = 0;
    bool padded = at > text;
    if (!gs_skip_number(&at, &number) || *at != ' ' || at - text < 7) return;
    log->has_wide_numbers |= !padded;
    if (!padded || at - text > 7 || number == 0) return;
    log->repeats = number;
    log->has_counts = true;
}

/* markers points at each format's next marker. Returns the format whose marker is the first at or
 * after `from`, or -1. */
static int next_format(char *markers[FORMATS], char *from) {
    int first = -1;
    for (int i = 0; i < FORMATS; i++) {
        if (markers[i] && markers[i] < from) markers[i] = strstr(from, formats[i].marker);
        if (markers[i] && (first < 0 || markers[i] < markers[first])) first = i;
    }
    return first;
}

/* A prefix may itself contain a profile's marker, "- {", so that marker does not end the prefix. */
static size_t prefix_length(const gs_log_line *line, char *const markers[FORMATS]) {
    const char *end = line->text + line->length;
    for (int i = 0; i < FORMATS; i++)
        if (markers[i] && markers[i] < end && formats[i].read != gs_read_rocm_profile)
            end = markers[i];
    return (size_t)(end - line->text);
}

/* Threads and ranks that share a file can put several records on a line. */
static gs_status read_records(gs_log *log, char *markers[FORMATS], int first, gs_error *err) {
    const gs_log_line *line = log->line;
    bool disabled = line->text[strspn(line->text, " \t")] == '#';
    bool is_wrapped = log->is_wrapped;
    read_repeats(log);
    log->prefix = gs_read_prefix(line->text, prefix_length(line, markers));
    for (int next = first; next >= 0;) {
        const format *f = &formats[next];
        char *text = markers[next] + strlen(f->marker);
        next = f->traits & ENDS_LINE ? -1 : next_format(markers, text);
        if (!(f->libraries & log->libraries) || (disabled && f->traits & MAY_BE_COMMENTED))
            continue;
        if (next < 0 && line->unfinished && f->traits & OPEN_ENDED)
            gs_record_note(log->out, "the last line has no end, and is read as if it were whole");
        log->may_be_cut = next >= 0 || line->unfinished;
        log->is_wrapped = is_wrapped && next < 0;
        if (next >= 0) *markers[next] = '\0';
        log->library = f->libraries;
        GS_TRY(f->read(log, text, err));
        log->id_kind = GS_NO_ID;
        log->id = 0;
        if (next >= 0) *markers[next] = formats[next].marker[0];
    }
    return GS_OK;
}

/* A row of results has no marker to end its prefix, but none of its cells looks like a prefix. */
static gs_status read_results(gs_log *log, char *text, gs_error *err) {
    if (log->header.count) log->prefix = gs_read_prefix(text, strlen(text));
    return gs_read_rocm_results(log, text, err);
}

static void find_markers(const gs_log_line *line, char *markers[FORMATS]) {
    for (int i = 0; i < FORMATS; i++)
        markers[i] = line->length >= SHORTEST_RECORD ? strstr(line->text, formats[i].marker) : NULL;
}

static gs_status read_line(gs_log *log, const gs_log_line *line, char *markers[FORMATS],
                           gs_error *err) {
    log->line = line;
    log->repeats = 1;
    if (line->dropping) {
        for (int i = 0; i < FORMATS; i++)
            if (markers[i] && markers[i] < line->text + line->dropping &&
                formats[i].libraries & log->libraries && formats[i].read != gs_read_rocm_profile)
                return gs_log_malformed(log, "more than 1 MiB follows \"%s\"", formats[i].marker);
        return GS_OK;
    }
    int first = next_format(markers, line->text);
    if (first < 0) return read_results(log, line->text, err);
    if (!(formats[first].traits & WEAK_MARKER) || line->length >= GS_LONGEST_ROW)
        return read_records(log, markers, first, err);
    /* The marker may be only part of the prefix of a row of results. */
    char copy[GS_LONGEST_ROW];
    memcpy(copy, line->text, line->length + 1);
    int64_t before = log->calls + log->out->malformed;
    GS_TRY(read_records(log, markers, first, err));
    return log->calls + log->out->malformed == before ? read_results(log, copy, err) : GS_OK;
}

/* next is the line after the pending line, or NULL if there is none or it has a record of its own.
 */
static gs_status read_pending_line(gs_log *log, const char *next, gs_error *err) {
    char *markers[FORMATS];
    if (!log->pending.text) return GS_OK;
    const gs_log_line line = log->pending;
    log->pending.text = NULL;
    log->is_wrapped = next && gs_continues_command(line.text, next);
    find_markers(&line, markers);
    gs_status status = read_line(log, &line, markers, err);
    log->is_wrapped = false;
    log->line = NULL;
    return status;
}

static gs_status take_line(void *context, const gs_log_line *line, gs_error *err) {
    gs_log *log = context;
    char *markers[FORMATS];
    bool has_marker = false, has_command = false;
    find_markers(line, markers);
    for (int i = 0; i < FORMATS; i++) {
        has_marker |= markers[i] != NULL;
        has_command |= markers[i] && formats[i].traits == COMMAND;
    }
    GS_TRY(read_pending_line(log, has_marker ? NULL : line->text, err));
    if (!has_command || line->length >= GS_LONGEST_ROW) return read_line(log, line, markers, err);
    log->pending = *line;
    log->pending.text = memcpy(log->pending_text, line->text, line->length + 1);
    return GS_OK;
}

static void free_log(gs_log *log) {
    gs_call_counts_free(&log->call_counts);
    gs_writers_free(&log->writers);
}

static gs_status finish(gs_log *log, const gs_workload_request *request, gs_error *err) {
    GS_TRY(read_pending_line(log, NULL, err));
    GS_TRY(gs_count_last_result(log, err));
    if (log->has_counts && log->has_wide_numbers)
        return gs_fail(err, GS_INVALID,
                       "some lines begin with a count from `uniq -c`, and others with a number "
                       "too wide to tell from a time: give the log itself");
    if (log->has_counts)
        gs_record_note(log->out, "the number that begins a line is read as a count from `uniq -c`");
    GS_TRY(gs_choose_rank(&log->writers, request, log->out, err));
    return gs_record_call_counts(&log->call_counts, &log->writers, log->out, err);
}

static gs_status read_log(unsigned libraries, const gs_workload_request *request, gs_recording *out,
                          gs_error *err) {
    gs_log log = {.out = out, .libraries = libraries, .retyped = request->retyped};
    gs_source *source = NULL;
    gs_status status = gs_open_source(request->path, &source, err);
    if (status == GS_OK) status = gs_visit_log_lines(source, take_line, &log, err);
    gs_close_source(source);
    if (status == GS_OK) status = finish(&log, request, err);
    free_log(&log);
    return status;
}

/* A marker alone could be a label in another kind of file, so a log must show a whole record. */
static bool is_log(const gs_file_header *file_header) {
    gs_error err;
    gs_recording found = {0};
    gs_log log = {.out = &found, .libraries = GS_LOG_ANY};
    gs_source *source = NULL;
    if (gs_open_memory(file_header->head, file_header->size, &source, &err) == GS_OK)
        gs_visit_log_lines(source, take_line, &log, &err);
    gs_close_source(source);
    read_pending_line(&log, NULL, &err);
    bool has_gemm = log.calls > 0;
    free_log(&log);
    gs_recording_free(&found);
    return has_gemm;
}

#define DEFINE_READER(name, libraries, recognises, looks_for)                                      \
    static gs_status read_##name##_file(const gs_workload_request *request, gs_recording *out,     \
                                        gs_error *err) {                                           \
        return read_log(libraries, request, out, err);                                             \
    }                                                                                              \
    const gs_workload_reader gs_##name##_reader = {#name, looks_for, GS_TAKES_RANK, recognises,    \
                                                   read_##name##_file}

DEFINE_READER(log, GS_LOG_ANY, is_log,
              "the logs of cuBLASLt, hipBLASLt, rocBLAS, TunableOp, oneDNN and MKL");
DEFINE_READER(cublaslt, GS_LOG_CUBLASLT, NULL,
              "cuBLASLt's Trace lines of a Matmul, from CUBLASLT_LOG_LEVEL=2");
DEFINE_READER(hipblaslt, GS_LOG_HIPBLASLT, NULL,
              "hipblaslt-bench lines, from HIPBLASLT_LOG_MASK=32, or hipBLASLt's trace, profile "
              "or results");
DEFINE_READER(rocblas, GS_LOG_ROCBLAS, NULL,
              "rocblas-bench lines of a gemm, from ROCBLAS_LAYER=2, or rocBLAS's profile or "
              "results");
DEFINE_READER(tunableop, GS_LOG_TUNABLEOP, NULL,
              "rows such as GemmTunableOp_Half_TN,tn_64_32_16, from PYTORCH_TUNABLEOP_ENABLED=1");
DEFINE_READER(onednn, GS_LOG_ONEDNN, NULL,
              "oneDNN's exec lines of matmul, inner_product or gemm_api, from ONEDNN_VERBOSE=1");
DEFINE_READER(mkl, GS_LOG_MKL, NULL, "MKL_VERBOSE lines of a GEMM, from MKL_VERBOSE=1");
