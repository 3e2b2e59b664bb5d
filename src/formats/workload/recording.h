/* The GEMMs that a reader has found. Repeats are merged as they come, so a log can be any length.
 */
#pragma once

#include "base/intern_table.h"
#include "formats/workload/recorded.h"
#include "model/profile.h"
#include "model/weights.h"

/* Adds count to *total, saturating at INT64_MAX. */
void gs_add_count(int64_t *total, int64_t count);

enum { GS_MOST_REASONS = 8 };

/* Starts zeroed. Readers use the functions below. */
typedef struct gs_recording {
    bool is_retyped; /* --dtype replaces the types, so no rule about types applies yet. */
    bool
        is_model; /* Its GEMMs are the user's own choice, and one that breaks a rule is an error. */
    gs_intern_table gemms, labels;
    struct gs_recorded_entry {
        gs_recorded gemm;
        uint32_t label;
        gs_call_times times;
    } * entries; /* One for each key of gemms. */
    size_t capacity;
    gs_profile profile;
    gs_map other_gemms, other_ops; /* Their calls and time, by name. */
    int64_t read, unsupported, malformed;
    int64_t omitted[GS_OMISSIONS];
    struct gs_reason {
        char text[160];
        int64_t count;
    } reasons[GS_MOST_REASONS]; /* The first few reasons why calls were unsupported. */
    char first_malformed[200];
    char notes[2048];   /* One on each line. Bounded, since a log's own text can appear in them. */
    char name[300];     /* The workload's name. If it is empty, the file's name is used. */
    gs_weights weights; /* Only for a model, as is the next. */
    int64_t tokens;
} gs_recording;

/* A call with a size of 0 does no work, and is skipped. An epilogue that no case can have is left
 * out, and counted. A call that breaks any other rule of a case counts as unsupported. Fails only
 * past the limit on cases. */
gs_status gs_record(gs_recording *out, const gs_recorded *gemm, gs_error *err);

/* The case that the call becomes if no flag changes it. */
gs_case gs_case_with_defaults(gs_recorded g);

/* Counts GEMM calls that no case can replay. reason is a few words: "complex numbers". */
void gs_record_unsupported(gs_recording *out, int64_t count, const char *reason, ...)
    GS_PRINTF(3, 4);

/* A line that begins as a record of a GEMM and cannot be read. */
void gs_record_malformed(gs_recording *out, int64_t line, const char *reason, ...) GS_PRINTF(3, 4);

/* Adds a note for the user about the replay, unless the same note is there already. */
void gs_record_note(gs_recording *out, const char *format, ...) GS_PRINTF(2, 3);

/* Adds to the time of the GEMMs that no one case stands for, or of the ops that are not GEMMs. */
void gs_record_other_gemm(gs_recording *out, const char *name, int64_t calls, double total_us);
void gs_record_other_op(gs_recording *out, const char *name, int64_t calls, double total_us);

/* Adds any time of a GEMM that is unsupported to that of the other GEMMs. */
void gs_record_unsupported_time(gs_recording *out, const gs_recorded *gemm);

/* Names the workload after the part of a profile that --step chose, which occurs `repeats` times.
 */
void gs_name_after_step(gs_recording *out, const char *file, const char *step, size_t repeats);

/* Completes the profile, once the reader has finished. A case keeps its time only if all of its
 * calls have one. */
void gs_add_up_times(gs_recording *recording);

/* The label is valid until another GEMM is recorded. The omissions are not kept. */
gs_recorded gs_recorded_at(const gs_recording *recording, uint32_t index);

void gs_recording_free(gs_recording *recording);
