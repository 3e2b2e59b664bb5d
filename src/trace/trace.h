/* One model for every kind of profile: devices have lines, and each event on a line is one run of
 * an op. Times are picoseconds, in doubles, which are exact for two and a half hours. */
#pragma once

#include "core/keys.h"
#include "hardware/parts.h"
#include "trace/query.h"

/* A text's number in its trace. 0 is the empty text. */
typedef uint32_t gs_text_id;

/* An XSpace's plane, or a JSON trace's process. */
typedef struct gs_trace_device {
    gs_text_id name, host; /* host is set only where several files were read. */
    const gs_part *part;   /* Or NULL. */
    bool has_streams;
} gs_trace_device;

typedef enum gs_line_kind {
    GS_OTHER_LINE,
    GS_OP_LINE,
    GS_ASYNC_LINE,
    GS_MODULE_LINE,
    GS_STREAM_LINE,
} gs_line_kind;

typedef struct gs_trace_line {
    uint32_t device;
    gs_text_id name;
    gs_line_kind kind;
} gs_trace_line;

/* What events have in common. It is a key, so it has no padding. */
typedef struct gs_trace_op {
    double flops; /* 0 if unknown. */
    uint32_t line;
    gs_text_id name, cat;
    gs_text_id tf_op, path, prefix, hlo_op, hlo_category, hlo_module, program_id;
    gs_text_id instruction; /* Its HLO text, if the trace keeps HLO. */
    uint32_t stats_met;     /* A bit for each of the query's conditions that a stat satisfied. */
    int32_t operands;       /* The gs_dtype of all its matrices, or GS_UNKNOWN_OPERANDS. */
    uint32_t has_run_id;
} gs_trace_op;

enum { GS_UNKNOWN_OPERANDS = -1 };

/* What only some events have. */
typedef struct gs_event_detail {
    double device_start_ps, device_ps; /* By the device's own clock, or NaN. */
    uint64_t launch; /* Stands for the run_id or, without one, the host's call. 0 if unknown. */
} gs_event_detail;

/* Small, since a large trace has ten million. */
typedef struct gs_event {
    double start_ps, duration_ps;
    uint32_t op;
    uint32_t detail : 31;
    uint32_t inside_selected : 1; /* Its time is part of another selected event's. */
} gs_event;

/* A compiled program that an XSpace embeds. */
typedef struct gs_trace_program {
    uint32_t device; /* The plane that held it, which tells its host. */
    gs_text_id name; /* "jit_step(42)", with its ops' program_id. */
    uint8_t *proto;  /* An HloProto. */
    size_t size;
} gs_trace_program;

typedef struct gs_trace {
    const gs_query *query;
    bool keeps_hlo; /* Set it before reading, to have programs and each op's instruction. */
    gs_trace_program *programs;
    size_t program_count, program_capacity;
    gs_keys texts, ops;
    gs_trace_device *devices;
    gs_trace_line *lines;
    gs_event *events;
    gs_event_detail *details;
    size_t device_count, line_count, event_count, detail_count;
    size_t device_capacity, line_capacity, event_capacity, detail_capacity;

    double rounding_ps;   /* What reading a timestamp may have lost. */
    size_t untimed;       /* Events left out for want of a beginning or an end. */
    bool unclosed;        /* A JSON list ended without its bracket, as its format allows. */
    gs_text_id complaint; /* The profiler's first error or warning. */
    /* Samples, from which to suggest what a query that finds nothing may have meant. */
    gs_keys stat_names, stat_values[GS_MAX_CONDITIONS];
} gs_trace;

/* Stats are not kept, so the query must be known before reading, and must outlive the trace.
 * Call gs_trace_free whatever the status. */
gs_status gs_trace_init(gs_trace *trace, const gs_query *query, gs_error *err);
void gs_trace_free(gs_trace *trace);

static inline const char *gs_text_of(const gs_trace *trace, gs_text_id id) {
    return gs_key(&trace->texts, id);
}

static inline const gs_trace_op *gs_op_at(const gs_trace *trace, uint32_t op) {
    return gs_key(&trace->ops, op);
}

static inline uint32_t gs_device_of(const gs_trace *trace, uint32_t op) {
    return trace->lines[gs_op_at(trace, op)->line].device;
}

/* By the device's clock where the event has it. */
double gs_time_ps(const gs_trace *trace, const gs_event *event);
double gs_duration_ps(const gs_trace *trace, const gs_event *event);

/* A profile shows the same work at several levels, of which only one may be added up. Best first.
 */
typedef enum gs_level { GS_DEVICE_OP, GS_HOST_OP, GS_ANY_EVENT } gs_level;
gs_level gs_level_of(const gs_trace *trace, const gs_trace_op *op);

/* A GPU's kernel or copy. */
bool gs_is_kernel(const gs_trace *trace, const gs_trace_op *op);

/* Whether inner, which is on outer's line and starts no earlier, is a part of it. */
bool gs_encloses(const gs_trace *trace, const gs_event *outer, const gs_event *inner);
