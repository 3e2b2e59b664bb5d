/* A reader finds the GEMMs in one kind of file. It reports only what the file states: defaults, the
 * user's flags and the merging of repeats come afterwards. */
#pragma once

#include "formats/config/axes.h"
#include "formats/workload/recording.h"

#include <jansson.h>

typedef enum gs_phase { GS_DECODE, GS_PREFILL, GS_TRAIN, GS_PHASES } gs_phase;

extern const char *const gs_phase_names[GS_PHASES];

/* From --rank. Zeroed if it was not given. */
typedef struct gs_rank_choice {
    bool given, all;
    int64_t number;
} gs_rank_choice;

typedef struct gs_workload_request {
    const char *path; /* With --from it may be a pipe, so a reader of text opens it once. */
    gs_warn_fn *warn;
    json_t *dims; /* From --dim: an object of whole numbers from 1, or NULL. */
    gs_rank_choice rank;
    const char *step; /* From --step, or NULL. */
    /* For a model. */
    int64_t tokens; /* 0 for the default. */
    int64_t tp;
    gs_phase phase;
    bool assume_llama;
    int64_t experts_per_token;                /* In place of the model's own, or 0. */
    const struct gs_requantisation *quantize; /* One value of --quantize, or NULL. */
    bool retyped;                  /* --dtype replaces the types, so unknown types are accepted. */
    const gs_overrides *overrides; /* For checks alone: the flags are applied afterwards. */
} gs_workload_request;

/* How a file begins, once it is unzipped and past any byte-order mark. */
typedef struct gs_file_header {
    const char *path;
    bool is_folder;   /* A folder has no bytes. */
    bool is_json;     /* After any white space, an object or a list begins. */
    const char *head; /* Up to 256 KiB, followed by a zero. */
    size_t size;
} gs_file_header;

/* The options that a reader obeys. Giving another is an error. */
enum { GS_TAKES_DIMS = 1, GS_TAKES_MODEL_OPTIONS = 2, GS_TAKES_RANK = 4, GS_TAKES_STEP = 8 };

typedef struct gs_workload_reader {
    const char *name;      /* For --from. */
    const char *looks_for; /* Follows "no GEMM found: looked for ". */
    unsigned takes;
    /* NULL for a reader that only --from selects. */
    bool (*recognises)(const gs_file_header *file_header);
    /* Finding nothing is not a failure. The caller puts the path in front of a message. */
    gs_status (*read)(const gs_workload_request *request, gs_recording *out, gs_error *err);
} gs_workload_reader;

extern const gs_workload_reader gs_list_reader;

/* The readers of models. See docs/models.md. */
extern const gs_workload_reader gs_model_reader, gs_safetensors_reader, gs_gguf_reader;

/* The readers of graphs and profiles. See docs/graphs.md. */
extern const gs_workload_reader gs_onnx_reader, gs_stablehlo_reader, gs_hlo_reader, gs_torch_reader,
    gs_xla_reader;

/* gs_log_reader reads the records of all six libraries, and each of the others those of one. */
extern const gs_workload_reader gs_log_reader, gs_cublaslt_reader, gs_hipblaslt_reader,
    gs_rocblas_reader, gs_tunableop_reader, gs_onednn_reader, gs_mkl_reader;

/* *out is NULL for a config of our own. kind is from --from, or NULL to go by the content. */
gs_status gs_choose_reader(const char *path, const char *kind, const gs_workload_reader **out,
                           gs_error *err);

/* Lists what can be read, for the message about a file that no reader recognises. */
extern const char gs_all_workload_kinds[];

/* line is not empty, and has no blanks around it. */
typedef gs_status gs_graph_line_fn(void *context, char *line);

/* Reads a graph's text, gzipped or not. A line may be of any length, since it may hold a constant.
 * Messages get the line's number. */
gs_status gs_visit_lines(const char *path, gs_graph_line_fn *visit, void *context, gs_error *err);
