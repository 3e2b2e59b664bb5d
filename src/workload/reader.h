/* A reader finds the GEMMs in one kind of file. It says only what the file does: defaults, the
 * user's flags and the merging of repeats come afterwards. */
#pragma once

#include "workload/recording.h"

#include <jansson.h>

typedef enum gs_phase { GS_DECODE, GS_PREFILL, GS_TRAIN, GS_PHASES } gs_phase;

extern const char *const gs_phase_names[GS_PHASES];

typedef struct gs_workload_request {
    const char *path; /* With --from it may be a pipe, so a reader of text opens it once. */
    gs_warn_fn *warn;
    json_t *dims; /* From --dim: an object of whole numbers from 1, or NULL. */
    /* For a model. */
    int64_t tokens, tp;
    gs_phase phase;
    bool assume_llama;
    bool retyped; /* --dtype replaces the types, so one that cannot be read is no obstacle. */
} gs_workload_request;

/* How a file begins, once it is unzipped and past any byte-order mark. */
typedef struct gs_glimpse {
    const char *path;
    bool is_folder;   /* It then has no bytes. */
    bool is_json;     /* Its first byte that is no space opens an object or a list. */
    const char *head; /* Up to 256 KiB, followed by a zero. */
    size_t size;
} gs_glimpse;

/* The options that a reader obeys. Giving another is an error. */
enum { GS_TAKES_DIMS = 1, GS_TAKES_MODEL_OPTIONS = 2 };

typedef struct gs_workload_reader {
    const char *name;   /* For --from. */
    const char *sought; /* Follows "no GEMM found: looked for ". */
    unsigned takes;
    /* NULL for one that only --from selects. */
    bool (*recognises)(const gs_glimpse *glimpse);
    /* Finding nothing is no failure. The caller puts the path in front of a message. */
    gs_status (*read)(const gs_workload_request *request, gs_recording *out, gs_error *err);
} gs_workload_reader;
