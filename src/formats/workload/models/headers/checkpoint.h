/* The tensors that the headers of a model's weight files list. No weight is read. */
#pragma once

#include "formats/workload/models/model.h"
#include "io/source.h"

/* A header is not trusted. The largest models have about 400,000 tensors. */
enum { GS_MOST_TENSORS = 2000000, GS_MOST_NAME = 150, GS_MOST_AXES = 8, GS_MOST_SHARDS = 10000 };

typedef struct gs_stored_tensor {
    const char *name; /* Of its module, if it is that module's weight. */
    bool is_weight, has_bias;
    bool is_scale; /* It belongs to quantised weights, which another tensor stands for. */
    int rank;
    int64_t shape[GS_MOST_AXES]; /* Of the elements, however they are packed. K is last. */
    int dtype;                   /* As in gs_linear, and so are the next three. */
    gs_scheme scheme;
    const char *foreign_type;
    double foreign_bytes;
    const char *unreadable; /* Why its shape is not known, or NULL. */
} gs_stored_tensor;

typedef enum gs_tying { GS_MAY_BE_TIED, GS_IS_TIED, GS_IS_NOT_TIED } gs_tying;

/* Starts zeroed. A size of 0 is not known. */
typedef struct gs_checkpoint {
    gs_stored_tensor *tensors;
    size_t count, capacity;
    json_t *names; /* Holds the tensors' names. */
    bool is_gguf;
    int64_t missing_files;
    int64_t heads, kv_heads, head_size, experts_per_token, input_tokens;
    bool is_bidirectional;
    int64_t first_mtp_layer; /* The layers from here on are for multi-token prediction. */
    gs_tying tying;          /* Whether a missing lm_head is the embedding. */
} gs_checkpoint;

/* Adds a tensor, and takes ".weight" off its name. It is valid until the next is added. */
gs_stored_tensor *gs_add_tensor(gs_checkpoint *checkpoint, const char *name, int rank,
                                const int64_t *shape);

/* Refuses a shape that no real tensor has. */
gs_status gs_check_shape(const char *name, int rank, const int64_t *shape, gs_error *err);

void gs_checkpoint_free(gs_checkpoint *checkpoint);

/* Tells the GEMMs' weights from the other tensors, and records a step. file names the model. */
gs_status gs_record_checkpoint(const gs_workload_request *request, const char *file,
                               const gs_checkpoint *checkpoint, gs_recording *out, gs_error *err);

/* Whether the folder has a file with that extension. */
bool gs_holds_weights(const char *folder, const char *extension);

/* Sets *paths to a new list of the files of one model. path is a folder, or any one of the files.
 * Counts and names in a note those that are missing. */
gs_status gs_list_shards(const char *path, const char *extension, json_t **paths,
                         gs_checkpoint *checkpoint, gs_recording *notes, gs_error *err);

/* Takes the next bytes of a header, or passes over them if to is NULL. */
gs_status gs_take_header_bytes(gs_source *source, void *to, size_t size, gs_error *err);

/* Fails with the likely cause, for a file that does not begin as its format does. */
gs_status gs_refuse_other_file(const gs_source *source, const char *format, gs_error *err);
