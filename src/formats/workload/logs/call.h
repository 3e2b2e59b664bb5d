/* One GEMM as a library logs it, and the case that replays it. */
#pragma once

#include "formats/workload/epilogues.h"
#include "formats/workload/recording.h"

typedef enum gs_logged_scales {
    GS_UNSCALED,
    GS_ONE_SCALE,
    GS_ROW_SCALES,
    GS_SCALES_1X128,
    GS_SCALES_128X128,
    GS_MX_SCALES,
    GS_NVFP4_SCALES,
    GS_OTHER_SCALES
} gs_logged_scales;

typedef struct gs_logged_matrix {
    const char *type;   /* In any library's spelling, or NULL. */
    int64_t ld, stride; /* The leading dimension and the batch stride, or GS_UNSPECIFIED. */
    gs_logged_scales scales;
    int64_t group_size; /* The k that share a scale, if each line has scales of its own; else 0. */
    bool has_zero_points;
    bool has_case_scales; /* Its scales and zero points are stored as under GS_SCALING_GROUP. */
    bool transposed;
    bool packed;   /* It lies in a layout of the library's own, which is neither N nor T. */
    bool prepared; /* The library chose its layout, which may be N or T all the same. */
} gs_logged_matrix;

typedef enum gs_logged_math {
    GS_USUAL_MATH,
    GS_TF32_MATH,
    GS_NARROWED_MATH, /* The library may round the operands to fewer bits. */
    GS_HALF_SUMS
} gs_logged_math;

typedef struct gs_logged_call {
    int64_t m, n, k, batch, count;
    gs_logged_matrix a, b, c;
    bool row_major, fast_accum;
    bool stacks_items; /* The batch has one B, so its As are one tall matrix of m * batch rows. */
    gs_logged_math math;
    double alpha, beta;
    double time_us;                     /* NaN if the log has none. */
    gs_addend bias;                     /* A row has the call's n values, and a column its m. */
    const char *bias_type, *old_c_type; /* NULL if they are not given. */
    gs_activation activation;
    unsigned omissions;      /* Beyond those that the fields above imply. */
    const char *unsupported; /* A reason, or NULL. */
} gs_logged_call;

/* A single column-major call, with no types, leading dimensions or strides. */
gs_logged_call gs_default_call(void);

/* Takes a name that gs_epilogue_named reads. Its bias has a value for each of the call's m. */
void gs_set_named_epilogue(gs_logged_call *call, const char *name);

typedef struct gs_replay {
    gs_recorded gemm;
    int bits;             /* Of an element of A; 0 if unknown. */
    char unsupported[60]; /* Why the call cannot be replayed, or empty. */
} gs_replay;

/* If retyped, --dtype replaces the types, so unknown ones are accepted. notes receives what the
 * replay approximates. */
gs_replay gs_replay_of(const gs_logged_call *call, bool retyped, gs_recording *notes);

/* Makes one grouped GEMM of the groups of a call, if they differ only in their rows. Each item of a
 * group's batch is a group of the result. */
bool gs_join_groups(const gs_replay *groups, size_t count, gs_replay *out);
