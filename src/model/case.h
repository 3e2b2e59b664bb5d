/* A case is one piece of work that the user wants measured: a GEMM, unless its op says otherwise.
 * Each of its properties is an axis, along which a sweep can vary. The table of axes gives each its
 * flag, config key, row field and place in the case's key. */
#pragma once

#include "model/ops.h"
#include "model/routing.h"

/* Bit 1 says that A is stored transposed, bit 0 that B is. */
typedef enum gs_layout { GS_NN, GS_NT, GS_TN, GS_TT } gs_layout;

/* One pass through a workload. Its time is the sum of its cases' times, each times its count. */
typedef struct gs_step {
    const char *workload; /* NULL for a case outside any workload. Owned like a label. */
    int64_t tokens;       /* 0 if unknown. */
    int64_t cases;
    int64_t unread;    /* GEMMs of the workload that no case stands for. */
    double flop_share; /* The share of the FLOPs that were read which --largest kept. */
} gs_step;

typedef struct gs_case {
    gs_op op;
    int64_t m, n, k, batch;
    int64_t count;     /* How often a workload calls it. */
    const char *label; /* May be NULL. Owned by whoever made the case. */
    gs_step step;
    gs_layout layout;
    gs_dtype dtype, b_dtype, out_dtype;
    gs_scaling scaling;
    bool layout_named; /* The user chose the layout. If not, a device may choose another. */
    bool seed_named;   /* A file gave the routing's seed, so --seed leaves it. */
    bool fast_accum;   /* Only FP8 has it. */
    bool renormalize;  /* The chosen weights of a token add up to 1. */
    bool packed, bias;
    gs_act_quant act_quant;
    gs_activation activation;
    int64_t group_size; /* 0 for int8 weights without scales. */
    double alpha, beta;
    /* By how much lda, ldb and ldc exceed a stored row. Unlike those, it does not change with M. */
    int64_t padding[GS_C + 1];
    int64_t pad; /* What --pad added to each. */
    gs_routing routing;
    /* In the profile or log that it came from: the median time of a call, and the time of all
     * `count` calls. 0 if unknown. */
    double recorded_us, recorded_total_us;
} gs_case;

/* About 30 years. A longer time in a file is not a time. */
#define GS_LONGEST_RECORDED_US 1e15

/* In the order in which `shapes` prints them, and in which flags vary them, slowest first. An axis
 * comes after those on which its default depends. */
typedef enum gs_axis {
    GS_AXIS_OP,
    GS_AXIS_M,
    GS_AXIS_N,
    GS_AXIS_K,
    GS_AXIS_BATCH,
    GS_AXIS_LAYOUT,
    GS_AXIS_DTYPE,
    GS_AXIS_B_DTYPE,
    GS_AXIS_OUT_DTYPE,
    GS_AXIS_SCALING,
    GS_AXIS_LABEL,
    GS_AXIS_COUNT,
    GS_AXIS_TOKENS,
    GS_AXIS_EXPERTS,
    GS_AXIS_TOPK,
    GS_AXIS_FAST_ACCUM,
    GS_AXIS_RENORMALIZE,
    GS_AXIS_GROUP_SIZE,
    GS_AXIS_ACT_QUANT,
    GS_AXIS_PACKED,
    GS_AXIS_ALPHA,
    GS_AXIS_BETA,
    GS_AXIS_BIAS,
    GS_AXIS_ACTIVATION,
    GS_AXIS_LDA,
    GS_AXIS_LDB,
    GS_AXIS_LDC,
    GS_AXIS_PAD,
    GS_AXIS_GROUPS,
    GS_AXIS_GROUP_ROWS,
    GS_AXIS_ROUTING,
    GS_AXIS_EXPERTS_PER_TOKEN,
    GS_AXIS_ROUTING_SEED,
    GS_AXIS_WORKLOAD,
    GS_AXIS_RECORDED_US,
    GS_AXIS_RECORDED_TOTAL_US,
    GS_AXES
} gs_axis;

/* What an axis's member of gs_case holds. */
typedef enum gs_axis_type {
    GS_HOLDS_SIZE,   /* An int64_t from 1. */
    GS_HOLDS_COUNT,  /* An int64_t from 0. */
    GS_HOLDS_STRIDE, /* An int64_t of padding, which users give and see as a leading dimension. */
    GS_HOLDS_ROWS,   /* An int64_t from gs_keep_group_rows, or 0. */
    GS_HOLDS_REAL,   /* A double. Its value as an axis is its bits. */
    GS_HOLDS_BOOL,   /* A bool. */
    GS_HOLDS_CHOICE, /* An enum, whose values have the names in `choices`. */
    GS_HOLDS_OP,
    GS_HOLDS_DTYPE,
    GS_HOLDS_SCALING,
    GS_HOLDS_LABEL,
    GS_HOLDS_STEP
} gs_axis_type;

/* Which part of a case's key an axis is. Reports draw a curve over M for each value of the first
 * two parts. An axis with no role, such as the label, does not change what is measured. */
enum {
    GS_ROLE_TYPES = 1, /* The op and the arithmetic. */
    GS_ROLE_SHAPE = 2, /* All of the shape but M. */
    GS_ROLE_M = 4,
    GS_ANY_ROLE = GS_ROLE_TYPES | GS_ROLE_SHAPE | GS_ROLE_M
};

typedef struct gs_axis_info {
    const char *key;   /* In a config. */
    const char *field; /* In a row; NULL if it has none. */
    size_t offset;     /* Of its member in gs_case. */
    gs_axis_type type;
    unsigned role;
    unsigned ops;                             /* A bit for each op that takes it. */
    unsigned shown_for;                       /* Other ops whose rows have its value. */
    bool required;                            /* It has no default. */
    bool in_settings;                         /* Its field is inside the row's `settings`. */
    const char *const *choices;               /* Ends with NULL. */
    int64_t (*default_for)(const gs_case *c); /* If NULL, the default is 0, or 1 for a size. */
    bool (*applies)(const gs_case *c);  /* Optional. Where it is false, the axis has its default. */
    const char *flag, *argument, *help; /* NULL if it has no flag; a switch has no argument. */
    const char *phrase; /* Comes before the value where a name mentions it: "layout NT". */
} gs_axis_info;

extern const gs_axis_info gs_case_axes[GS_AXES];

/* These are for axes that hold neither a label nor a step. */
int64_t gs_axis_value(const gs_case *c, gs_axis axis);
void gs_set_axis_value(gs_case *c, gs_axis axis, int64_t value);
int64_t gs_axis_default(const gs_case *c, gs_axis axis);

double gs_axis_real(const gs_case *c, gs_axis axis);

/* Whether the axis differs from its default. */
static inline bool gs_axis_is_set(const gs_case *c, gs_axis axis) {
    return gs_axis_value(c, axis) != gs_axis_default(c, axis);
}

/* The elements in a stored row of A, B or C, which is its leading dimension if it is dense. */
int64_t gs_row_length(const gs_case *c, gs_operand operand);

/* The value of lda, ldb or ldc. */
int64_t gs_axis_stride(const gs_case *c, gs_axis axis);

/* For an axis whose values have names. NULL for no scaling, and past the last choice. */
const char *gs_axis_value_name(gs_axis axis, int64_t value);

/* "layout NT", "B in int8" or "fast-accum". The axis must have a phrase. */
gs_short_text gs_axis_phrase(const gs_case *c, gs_axis axis);

bool gs_row_shows_axis(const gs_case *c, gs_axis axis);

/* Two cases are the same work if and only if their keys have the same bytes. */
typedef struct gs_case_key {
    int64_t values[GS_AXES];
} gs_case_key;

gs_case_key gs_key_of_case(const gs_case *c);

/* Like strcmp, by the axes that have one of the roles: first the types, then the shape, then M. */
int gs_order_axes(const gs_case *a, const gs_case *b, unsigned roles);

static inline int gs_order_cases(const gs_case *a, const gs_case *b) {
    return gs_order_axes(a, b, GS_ANY_ROLE);
}

static inline bool gs_is_gemm(const gs_case *c) {
    return gs_ops[c->op].is_gemm;
}

static inline bool gs_has_operands(const gs_case *c) {
    return gs_ops[c->op].has_operands;
}

/* Which operands are kept out of the cache. */
typedef enum gs_cache { GS_CACHE_COLD, GS_CACHE_WARM, GS_CACHE_WEIGHTS, GS_CACHE_COUNT } gs_cache;

extern const char *const gs_cache_names[GS_CACHE_COUNT];

/* For counts of launches: none given, and the most that may be. */
enum { GS_AUTOMATIC = -1, GS_MAX_ITERATIONS = 1000000 };

const char *gs_layout_name(gs_layout layout);
bool gs_parse_layout(const char *text, gs_layout *out);
extern const char *const gs_activation_names[]; /* Ends with NULL. */

gs_layout gs_layout_of(const gs_gemm *gemm);

/* A GEMM whose other axes have their defaults. A struct literal would miss any later axis. */
gs_case gs_make_case(gs_dtype type, int64_t m, int64_t n, int64_t k);
gs_case gs_empty_case(void);

/* Refuses sizes whose operations or bytes overflow. The functions below rely on this check. */
gs_status gs_case_check(const gs_case *c, gs_error *err);

/* The same GEMM in other sizes. False if its types or its groups do not allow them. */
bool gs_resize_case(const gs_case *c, int64_t m, int64_t n, int64_t k, gs_case *out);

/* 0 for an op that is not a GEMM. */
int64_t gs_case_operations(const gs_case *c);

/* Each operand once, with scales and zero points but no padding; and C again if beta reads it. Of
 * a grouped GEMM's Bs, only those count that have rows. */
int64_t gs_case_bytes(const gs_case *c);

/* One operand's part of that, with C counted once. */
int64_t gs_operand_bytes(const gs_case *c, gs_operand operand);

/* The groups that have rows; 1 for a plain GEMM. */
int64_t gs_case_groups_hit(const gs_case *c);

/* Whether A's type can have the case's scaling, or else B's alone. */
bool gs_takes_its_scaling(const gs_case *c);

/* The case as providers see it, but for a grouped GEMM's group_rows: see gs_route. */
gs_gemm gs_case_gemm(const gs_case *c);

bool gs_is_padded(const gs_gemm *gemm);

/* Whether B has scales, apart or inside its blocks, while A has none. */
bool gs_has_scaled_weights(const gs_gemm *gemm);

/* GS_UNSUPPORTED if the GEMM needs a feature that the provider has not declared. Call it before
 * plan, which would overlook a field that it does not know, and compute a wrong product. */
gs_status gs_check_features(const gs_provider *provider, const gs_gemm *gemm, gs_error *err);

gs_product gs_case_matrices(const gs_case *c);

/* "64x64x64 NT", and "batch 8" if there is one; or "top 8 of 64x128". */
gs_short_text gs_shape_text(const gs_case *c);

/* Adds the GEMM's batch, strides and groups to a name, unless they are the defaults. */
void gs_append_shape_details(const gs_case *c, gs_short_text *name);

/* "bfloat16 x int8 -> float32 with row scaling". Defaults are left out. */
gs_short_text gs_types_text(const gs_gemm *gemm);
gs_short_text gs_case_types_text(const gs_case *c);

/* Appends "gpt2 decode, 64 tokens", and gives the whole text. */
const char *gs_add_step_name(gs_string *text, const gs_step *step);
