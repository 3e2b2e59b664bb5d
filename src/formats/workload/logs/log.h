/* A log that is being read, and the formats of its records. */
#pragma once

#include "formats/workload/logs/call_counts.h"
#include "formats/workload/logs/lines.h"
#include "formats/workload/logs/tokens.h"

typedef enum gs_log_library {
    GS_LOG_CUBLASLT = 1,
    GS_LOG_HIPBLASLT = 2,
    GS_LOG_ROCBLAS = 4,
    GS_LOG_TUNABLEOP = 8,
    GS_LOG_ONEDNN = 16,
    GS_LOG_MKL = 32,
    GS_LOG_ANY = 63
} gs_log_library;

enum { GS_MOST_RESULT_COLUMNS = 128 };

/* The last header of a bench tool's results. */
typedef struct gs_result_header {
    int count; /* Of the columns that a row must have; 0 before the first header. */
    int fields[GS_MOST_RESULT_COLUMNS];
    int trans_a, trans_b, time; /* Their columns. time is 0 if there is none. */
    int columns;                /* All of them, read or not. */
    char separator;
    bool is_rerun;     /* It heads another solution, or the winner, of the previous problem. */
    bool after_winner; /* "Winner:" was seen, so the next header is a rerun. */
    unsigned library;  /* The gs_log_library bits of the tools that may have written it. */
    /* The last problem, which waits for any reruns. Its time is that of its fastest solution. */
    bool has_problem;
    gs_replay problem;
    uint32_t writer;
} gs_result_header;

enum { GS_LONGEST_ROW = 8192 };

typedef struct gs_log {
    gs_recording *out;
    unsigned libraries; /* The gs_log_library bits whose records are wanted. */
    bool retyped;
    unsigned library; /* The gs_log_library bits of the format that is being read. */
    const gs_log_line *line;
    int64_t calls;   /* Records that gs_log_call has taken. */
    int64_t repeats; /* How many lines this one stands for. */
    bool may_be_cut; /* The record meets the end of the file, or another record. */
    bool has_counts, has_wide_numbers;
    bool is_wrapped; /* The next line has the rest of the record. */
    gs_prefix prefix;
    gs_id_kind id_kind; /* These two come from the record being read. */
    int64_t id;
    gs_writers writers;
    /* A line with a command waits for the next, which shows whether it was wrapped. */
    gs_log_line pending;
    char pending_text[GS_LONGEST_ROW];
    gs_call_counts call_counts;
    gs_result_header header;
} gs_log;

gs_status gs_log_call(gs_log *log, gs_log_layer layer, const gs_logged_call *call, gs_error *err);

/* The groups of one call become a grouped GEMM if they can, and else a GEMM each. */
gs_status gs_log_groups(gs_log *log, gs_log_layer layer, gs_replay *groups, size_t count,
                        gs_error *err);

/* Notes who wrote the line and how often it repeats, but leaves gs_count_call to the caller. */
gs_status gs_note_call(gs_log *log, gs_replay *replay, uint32_t *writer_index, gs_error *err);

gs_status gs_log_unsupported(gs_log *log, int64_t count, const char *reason, gs_error *err);

/* Yields GS_OK, as one bad line does not spoil a log. */
#define gs_log_malformed(log, ...)                                                                 \
    (gs_record_malformed((log)->out, (log)->line->number, __VA_ARGS__), GS_OK)

/* text follows the format's marker, up to the next marker or the line's end, and may be changed.
 * Text that is not the record of a GEMM is skipped. */
typedef gs_status gs_record_fn(gs_log *log, char *text, gs_error *err);

gs_record_fn gs_read_cublaslt_trace, gs_read_hipblaslt_trace;
gs_record_fn gs_read_hipblaslt_command, gs_read_rocblas_command, gs_read_rocm_profile;
gs_record_fn gs_read_tunableop_row, gs_read_onednn_line, gs_read_mkl_line;

/* Whether line is the rest of command, which a terminal, a mail or a web page has wrapped. */
bool gs_continues_command(const char *command, const char *line);

/* Receives every whole line that has no record of another format. */
gs_record_fn gs_read_rocm_results;

/* Counts the problem of the last row of results, if it is still waiting for reruns. */
gs_status gs_count_last_result(gs_log *log, gs_error *err);
