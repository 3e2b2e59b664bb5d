/* A case is one piece of work that the user wants measured: a GEMM, unless its op says otherwise.
 */
#pragma once

#include "core/matrix.h"
#include "core/text.h"

/* Bit 1 says that A is stored transposed, bit 0 that B is. */
typedef enum gs_layout { GS_NN, GS_NT, GS_TN, GS_TT } gs_layout;

/* Top-k softmax takes logits[tokens, experts]. The empty op does nothing, and has no sizes. */
typedef enum gs_op { GS_OP_GEMM, GS_OP_TOPK_SOFTMAX, GS_OP_EMPTY, GS_OP_COUNT } gs_op;

extern const char *const gs_op_names[GS_OP_COUNT];

/* One pass through a workload. Its cases' times, each by its count, add up to its own. */
typedef struct gs_step {
    const char *workload; /* NULL for a case that is of none. Owned like a label. */
    int64_t tokens;       /* 0 if unknown. */
    int64_t cases;
    int64_t unread;    /* GEMMs of the workload that no case stands for. */
    double flop_share; /* Of those that were read, what --largest kept. */
} gs_step;

typedef struct gs_step_text {
    char text[448];
} gs_step_text;

/* "gpt2 decode, 64 tokens" */
gs_step_text gs_step_name(const gs_step *step);

typedef struct gs_case {
    gs_op op;
    int64_t m, n, k, batch; /* For top-k softmax: tokens, experts, topk and 1. */
    int64_t count;          /* How often a workload calls it. */
    const char *label;      /* May be NULL. Owned by whoever made the case. */
    gs_step step;
    gs_layout layout;
    gs_dtype dtype, b_dtype, out_dtype;
    gs_scaling scaling;
    bool layout_named; /* By the user. If not, a device may choose another. */
    bool fast_accum;   /* Only FP8 has it. */
    bool renormalize;  /* The chosen weights of a token add up to 1. */
} gs_case;

/* Which operands are kept out of the cache. */
typedef enum gs_cache { GS_CACHE_COLD, GS_CACHE_WARM, GS_CACHE_WEIGHTS, GS_CACHE_COUNT } gs_cache;

extern const char *const gs_cache_names[GS_CACHE_COUNT];

/* For counts of launches: none given, and the most that may be. */
enum { GS_AUTOMATIC = -1, GS_MAX_ITERATIONS = 1000000 };

const char *gs_layout_name(gs_layout layout);
bool gs_parse_layout(const char *text, gs_layout *out);

gs_case gs_empty_case(void);

/* "64x64x64 NT", and "batch 8" if there is one; or "top 8 of 64x128". */
gs_short_text gs_shape_text(const gs_case *c);

/* Refuses sizes whose operations or bytes overflow. The functions below rely on it. */
gs_status gs_case_check(const gs_case *c, gs_error *err);

/* 0 for an op that is no GEMM. */
int64_t gs_case_operations(const gs_case *c);

/* A, B and C once each, with the scales but not their padding. */
int64_t gs_case_bytes(const gs_case *c);

/* The case as providers see it, with dense operands. */
gs_gemm gs_case_gemm(const gs_case *c);

/* Top-k softmax has its logits as A, no B, and as C a batch of two [tokens, topk] matrices of
 * 32-bit words: float32 weights, largest first, and then their experts. The empty op has one word
 * in A and in C. */
gs_product gs_case_matrices(const gs_case *c);

gs_layout gs_layout_of(const gs_gemm *gemm);

/* "bfloat16 x int8 -> float32 with row scaling", leaving out what goes without saying. */
gs_short_text gs_types_text(const gs_gemm *gemm);
gs_short_text gs_case_types_text(const gs_case *c);
