/* Finds each record by its marker, whatever the application put in front of it. */
#include "workload/logs/log.h"

#include "workload/readers.h"

typedef struct format {
    const char *marker;
    gs_record_fn *read;
    unsigned libraries, traits;
} format;

enum {
    EDITED = 1,      /* People keep such lines in files, and disable them with #. */
    OPEN_ENDED = 2,  /* Part of a record can pass for a whole one. */
    ENDS_LINE = 4,   /* What follows says the same in another format. */
    WEAK_MARKER = 8, /* Other text has it too. */
    COMMAND = EDITED | OPEN_ENDED | WEAK_MARKER
};

static const format formats[] = {
    {"[cublasLt][", gs_read_cublaslt_trace, GS_LOG_CUBLASLT, 0},
    {"[HIPBLASLT][", gs_read_hipblaslt_trace, GS_LOG_HIPBLASLT, 0},
    {"hipblaslt-bench", gs_read_hipblaslt_command, GS_LOG_HIPBLASLT, COMMAND},
    {"rocblas-bench", gs_read_rocblas_command, GS_LOG_ROCBLAS, COMMAND},
    {"- {", gs_read_rocm_profile, GS_LOG_HIPBLASLT | GS_LOG_ROCBLAS, EDITED | WEAK_MARKER},
    {"TunableOp_", gs_read_tunableop_row, GS_LOG_TUNABLEOP, EDITED | OPEN_ENDED | ENDS_LINE},
    {"onednn_verbose,", gs_read_onednn_line, GS_LOG_ONEDNN, 0},
    {"dnnl_verbose,", gs_read_onednn_line, GS_LOG_ONEDNN, 0},
    {"MKL_VERBOSE ", gs_read_mkl_line, GS_LOG_MKL, 0},
};

enum { FORMATS = GS_COUNT(formats), SHORTEST_RECORD = 20, LONGEST_ROW = 8192 };

static int64_t repeated(const gs_log *log, int64_t count) {
    return __builtin_mul_overflow(count, log->repeats, &count) ? INT64_MAX : count;
}

void gs_log_unsupported(gs_log *log, int64_t count, const char *reason) {
    gs_record_unsupported(log->out, repeated(log, count), "%s", reason);
}

void gs_see_writer(gs_log_writers *writers, char *text) {
    int64_t number = 0;
    if (!gs_skip_number(&text, &number)) return;
    writers->several |= writers->any && number != writers->last;
    writers->any = true;
    writers->last = number;
}

gs_status gs_log_call(gs_log *log, gs_log_level level, const gs_logged_call *call, gs_error *err) {
    char *rank = strstr(log->line->text, "[rank");
    if (rank) gs_see_writer(&log->ranks, rank + strlen("[rank"));
    gs_replay replay = gs_replay_of(call, log->retyped, log->out);
    log->calls++;
    replay.gemm.count = repeated(log, call->count);
    return gs_add_at_level(&log->levels, level, &replay, log->out, err);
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

/* places has each format's next marker. Gives the first at or after from, or -1. */
static int next_format(char *places[FORMATS], char *from) {
    int first = -1;
    for (int i = 0; i < FORMATS; i++) {
        if (places[i] && places[i] < from) places[i] = strstr(from, formats[i].marker);
        if (places[i] && (first < 0 || places[i] < places[first])) first = i;
    }
    return first;
}

/* Threads and ranks that share a file can put several records on a line. */
static gs_status read_records(gs_log *log, char *places[FORMATS], int first, gs_error *err) {
    const gs_line *line = log->line;
    bool disabled = line->text[strspn(line->text, " \t")] == '#';
    read_repeats(log);
    for (int next = first; next >= 0;) {
        const format *f = &formats[next];
        char *text = places[next] + strlen(f->marker);
        next = f->traits & ENDS_LINE ? -1 : next_format(places, text);
        if (!(f->libraries & log->libraries) || (disabled && f->traits & EDITED)) continue;
        if (next < 0 && line->unended && f->traits & OPEN_ENDED)
            gs_record_note(log->out, "the last line has no end, and is read as if it were whole");
        log->may_be_cut = next >= 0 || line->unended;
        if (next >= 0) *places[next] = '\0';
        GS_TRY(f->read(log, text, err));
        if (next >= 0) *places[next] = formats[next].marker[0];
    }
    return GS_OK;
}

static gs_status take_line(void *context, const gs_line *line, gs_error *err) {
    gs_log *log = context;
    char *places[FORMATS] = {NULL};
    log->line = line;
    log->repeats = 1;
    for (int i = 0; i < FORMATS && line->length >= SHORTEST_RECORD; i++)
        places[i] = strstr(line->text, formats[i].marker);
    if (line->dropping) {
        for (int i = 0; i < FORMATS; i++)
            if (places[i] && places[i] < line->text + line->dropping &&
                formats[i].libraries & log->libraries && formats[i].read != gs_read_rocm_profile)
                return gs_log_malformed(log, "more than 1 MiB follows \"%s\"", formats[i].marker);
        return GS_OK;
    }
    int first = next_format(places, line->text);
    if (first < 0) return gs_read_rocm_results(log, line->text, err);
    if (!(formats[first].traits & WEAK_MARKER) || line->length >= LONGEST_ROW)
        return read_records(log, places, first, err);
    /* The marker may be only part of the prefix of a row of results. */
    char copy[LONGEST_ROW];
    memcpy(copy, line->text, line->length + 1);
    int64_t before = log->calls + log->out->malformed;
    GS_TRY(read_records(log, places, first, err));
    return log->calls + log->out->malformed == before ? gs_read_rocm_results(log, copy, err)
                                                      : GS_OK;
}

static gs_status finish(gs_log *log, gs_status status, gs_error *err) {
    if (status == GS_OK && log->has_counts && log->has_wide_numbers)
        status = gs_fail(err, GS_INVALID,
                         "some lines begin with a count from `uniq -c`, and others with a number "
                         "too wide to tell from a time: give the log itself");
    if (log->has_counts)
        gs_record_note(log->out, "the number that begins a line is read as a count from `uniq -c`");
    if (log->ranks.several || log->ids.several)
        gs_record_note(log->out,
                       "it has calls of several ranks, processes or threads, and the step "
                       "is their sum; for one device's, keep only its lines");
    if (status == GS_OK) status = gs_settle_levels(&log->levels, log->out, err);
    gs_levels_free(&log->levels);
    return status;
}

static gs_status read_log(unsigned libraries, const gs_workload_request *request, gs_recording *out,
                          gs_error *err) {
    gs_log log = {.out = out, .libraries = libraries, .retyped = request->retyped};
    return finish(&log, gs_lines_of_file(request->path, take_line, &log, err), err);
}

/* A marker alone could be a label in another kind of file, so it takes a whole record. */
static bool is_log(const gs_glimpse *glimpse) {
    gs_error err;
    gs_recording found = {0};
    gs_log log = {.out = &found, .libraries = GS_LOG_ANY};
    gs_lines_of_bytes(glimpse->head, glimpse->size, take_line, &log, &err);
    bool has_gemm = log.calls || found.unsupported;
    gs_levels_free(&log.levels);
    gs_recording_free(&found);
    return has_gemm;
}

#define DEFINE_READER(name, libraries, recognises, sought)                                         \
    static gs_status read_##name##_file(const gs_workload_request *request, gs_recording *out,     \
                                        gs_error *err) {                                           \
        return read_log(libraries, request, out, err);                                             \
    }                                                                                              \
    const gs_workload_reader gs_##name##_reader = {#name, sought, 0, recognises, read_##name##_file}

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
