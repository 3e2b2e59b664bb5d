/* What a reader finds in one op of a graph: a GEMM, or the reason why the op is unsupported. */
#pragma once

#include "formats/workload/epilogues.h"
#include "formats/workload/graphs/tensor.h"
#include "formats/workload/recording.h"

typedef struct gs_finding {
    gs_recorded gemm; /* Its count and label are set when it is recorded. */
    char label[112];
    char unsupported[96]; /* Empty for a GEMM. */
    const char *note;     /* A literal that says what the file does not record, or NULL. */
    bool is_fnuz;
} gs_finding;

/* A zeroed finding means that the op is not a matrix product. */
static inline bool gs_is_found(const gs_finding *finding) {
    return finding->unsupported[0] || finding->gemm.k != 0;
}

/* Whether an XLA custom call's target is a kernel that may hold GEMMs which cannot be seen. */
bool gs_find_custom_kernel(gs_word target, gs_finding *out);

gs_finding gs_unsupported_finding(const char *reason, ...) GS_PRINTF(1, 2);

/* Takes type names as HLO, MLIR, ONNX or PyTorch spell them. result may be NULL. Integer
 * weights have no scales unless the caller then gives them a group size. */
void gs_set_types(gs_finding *finding, const char *a, const char *b, const char *result);

/* False for a scope that a framework makes up, such as a loop's "body". */
bool gs_is_named_by_author(gs_word scope);

/* "q_proj" from "/model/layers.3/q_proj/MatMul": the innermost scope that the model's author
 * named, without the number that tells one layer from the next. */
void gs_set_label(gs_finding *finding, gs_word path);

typedef struct gs_dot_operand {
    gs_tensor tensor;
    gs_dimensions contracting, batch;
} gs_dot_operand;

/* Adds GS_OMITS_ORDER to *omissions if the operand's order of axes is neither N nor T. */
bool gs_is_stored_transposed(const gs_dot_operand *operand, bool is_b, unsigned *omissions);

/* Batch axes multiply into the batch, contracting ones into K, and the rest into M and N. */
gs_finding gs_find_dot(const gs_dot_operand *a, const gs_dot_operand *b, const gs_tensor *result);

/* A grouped GEMM if the rows of a matrix A are ragged, and `groups` is one axis of B. Any other
 * ragged dot is unsupported. */
gs_finding gs_find_ragged_dot(const gs_dot_operand *a, const gs_dot_operand *b,
                              const gs_dimensions *ragged, const gs_dimensions *groups,
                              const gs_tensor *result);

/* Makes the finding a grouped GEMM whose file does not say how the rows were shared. */
void gs_set_groups(gs_finding *finding, int64_t groups);

gs_status gs_record_finding(gs_recording *out, const gs_finding *finding, int64_t count,
                            gs_error *err);
