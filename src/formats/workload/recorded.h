/* One GEMM as a file records it, and what its replay must leave out. */
#pragma once

#include "formats/workload/call_times.h"
#include "model/case.h"

/* In place of a type, a layout, a scaling or a stride that the file does not give. */
enum { GS_UNSPECIFIED = -1 };

/* What a call did that no case can do. gs_omission_texts describes each. */
typedef enum gs_omission {
    GS_OMITS_ERF_GELU = 1 << 0,
    GS_OMITS_ACTIVATION = 1 << 1,
    GS_OMITS_AUXILIARY_OUTPUT = 1 << 2,
    GS_OMITS_GRADIENT = 1 << 3,
    GS_OMITS_POST_OP = 1 << 4,
    GS_OMITS_BIAS_ALONG_M = 1 << 5,
    GS_OMITS_ADDEND = 1 << 6,
    GS_OMITS_BIAS_TYPE = 1 << 7,
    GS_OMITS_FACTOR = 1 << 8,
    GS_OMITS_FRACTIONS = 1 << 9,
    GS_OMITS_ROW_OVERLAP = 1 << 10,
    GS_OMITS_BATCH_STRIDE = 1 << 11,
    GS_OMITS_SHARING = 1 << 12,
    GS_OMITS_ORDER = 1 << 13,
    GS_OMITS_PACKED_A_OR_C = 1 << 14,
    GS_OMITS_SCALES = 1 << 15,
    GS_OMITS_SCALE_FORMAT = 1 << 16,
    GS_OMITS_TRANSPOSED_GROUPS = 1 << 17,
} gs_omission;

enum { GS_OMISSIONS = 18 };

/* For each bit, the words that come before "3 of them". */
extern const char *const gs_omission_texts[GS_OMISSIONS];

/* Row-major, as a case is. A member that holds an axis also needs a row in recorded.c. */
typedef struct gs_recorded {
    int64_t m, n, k, batch, count;
    int layout;                    /* A gs_layout. Each of these five may be GS_UNSPECIFIED. */
    int dtype, b_dtype, out_dtype; /* gs_dtype. */
    int scaling;                   /* A gs_scaling. */
    bool fast_accum, packed, bias;
    int64_t group_size; /* Of int4 or int8 weights: GS_UNSPECIFIED, or as in a case. */
    gs_act_quant act_quant;
    gs_activation activation;
    double alpha, beta;
    int64_t padding[GS_C + 1]; /* By how much lda, ldb and ldc exceed a stored row. */
    gs_routing routing;        /* Its `groups` is 0 unless this is a grouped GEMM. */
    unsigned omissions;
    double time_us;             /* Of each of the `count` calls, or NaN. */
    const gs_call_times *times; /* In place of time_us, where the calls differ. May be NULL. */
    const char *label; /* Copied, and may be NULL. Calls with different labels are not merged. */
} gs_recorded;

/* A single call, with no layout, types or scaling. */
gs_recorded gs_default_gemm(int64_t m, int64_t n, int64_t k);

/* The axes of the call's key, some of which may be GS_UNSPECIFIED. */
gs_case gs_recorded_case(const gs_recorded *g);

/* Copies one axis from a case. An axis that is no part of a case's key is passed over. */
void gs_take_axis(gs_recorded *g, const gs_case *from, gs_axis axis);

/* Equal for calls with the same axes. It lists only those that differ from gs_default_gemm's, so
 * that millions of keys fit in memory, and only its first gs_recorded_key_size bytes count. */
typedef struct gs_recorded_key {
    uint64_t listed; /* A bit for each axis that is listed. */
    int64_t values[GS_AXES];
} gs_recorded_key;

gs_recorded_key gs_key_of_recorded(const gs_recorded *g);
size_t gs_recorded_key_size(const gs_recorded_key *key);

/* A single call with the key's axes. */
gs_recorded gs_recorded_of_key(const gs_recorded_key *key);

bool gs_have_same_axes(const gs_recorded *a, const gs_recorded *b);

/* Converts a column-major BLAS call to row-major: exchanges M and N, and the
 * operands with their transposes, types and padding. */
gs_recorded gs_from_column_major(gs_recorded call);

/* Sets an operand's padding, once the sizes, the batch and the layout are known. ld is from one
 * stored row to the next, and batch_stride from one item to the next. Either may be
 * GS_UNSPECIFIED. */
void gs_set_strides(gs_recorded *g, gs_operand operand, int64_t ld, int64_t batch_stride);
