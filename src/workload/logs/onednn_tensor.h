/* How oneDNN describes a tensor, and the matrix that it amounts to. */
#pragma once

#include "workload/logs/log.h"

enum { GS_ONEDNN_MOST_DIMS = 12 };

typedef struct gs_onednn_tensor {
    const char *type;
    const char *tag; /* Its axes, outermost first; NULL for a layout of the library's own. */
    bool is_weights, is_strided, is_sparse;
    const char *scales; /* "mask:type:groups", or NULL. */
    int rank;
    int64_t dims[GS_ONEDNN_MOST_DIMS];
} gs_onednn_tensor;

/* "f32:a:blocked:ab::f0" */
bool gs_onednn_read_tensor(char *text, gs_onednn_tensor *out);

/* "src0:0:f32+wei:2:f32". Gives the omissions of those that belong to neither operand. */
unsigned gs_onednn_read_scales(char *text, gs_onednn_tensor *source, gs_onednn_tensor *weights);

/* For matmul: its last two axes, after any of the batch. False if the tag has other axes. */
bool gs_onednn_as_batch(const gs_onednn_tensor *t, gs_logged_matrix *out, unsigned *omissions);

/* For inner_product: its first axis, by all the others. */
bool gs_onednn_as_rows(const gs_onednn_tensor *t, gs_logged_matrix *out, unsigned *omissions);
