#include "backend/cpu/providers/blas_gemm.h"

#include "backend/loader.h"
#include "base/text.h"
#include "model/case.h"

#include <math.h>

/* From cblas.h, and from MKL's mkl_cblas.h. */
enum { CBLAS_ROW_MAJOR = 101, CBLAS_NO_TRANS = 111, CBLAS_TRANS = 112 };
enum { CBLAS_PACKED = 151, CBLAS_B_MATRIX = 162, CBLAS_FIX_OFFSET = 173 };

/* Sizes are passed as 64 bits. A library that takes 32 reads the low half of the same register or
 * stack slot, so one declaration serves both kinds. */
#define SIZES int64_t m, int64_t n, int64_t k
#define LAYOUT int order, int64_t transpose_a, int64_t transpose_b
#define OPERANDS(real)                                                                             \
    const void *a, int64_t lda, const void *b, int64_t ldb, real beta, void *c, int64_t ldc
#define PACKING int order, int which, int transpose, SIZES

/* A routine that multiplies. MKL's `_compute` forms take the same arguments as the plain ones,
 * except that float32 and float64 have alpha in their packed B. */
typedef union multiply_fn {
    void (*with_floats)(LAYOUT, SIZES, float alpha, OPERANDS(float));
    void (*with_doubles)(LAYOUT, SIZES, double alpha, OPERANDS(double));
    void (*packed_floats)(LAYOUT, SIZES, OPERANDS(float));
    void (*packed_doubles)(LAYOUT, SIZES, OPERANDS(double));
    void (*integers)(LAYOUT, int offset_kind, SIZES, float alpha, const void *a, int64_t lda,
                     int8_t a_offset, const void *b, int64_t ldb, int8_t b_offset, float beta,
                     void *c, int64_t ldc, const int32_t *c_offset);
    void (*groups)(int order, const int *transpose_a, const int *transpose_b, const int64_t *m,
                   const int64_t *n, const int64_t *k, const void *alpha, const void **a,
                   const int64_t *lda, const void **b, const int64_t *ldb, const void *beta,
                   void **c, const int64_t *ldc, int64_t count, const int64_t *sizes);
} multiply_fn;

typedef union pack_fn {
    void (*floats)(PACKING, float alpha, const void *b, int64_t ldb, void *packed);
    void (*doubles)(PACKING, double alpha, const void *b, int64_t ldb, void *packed);
    void (*unscaled)(PACKING, const void *b, int64_t ldb, void *packed);
} pack_fn;

/* By the type of A and B. The last three are MKL's. */
static const struct {
    const char *name;
    gs_dtype c_type;
} routines[GS_DTYPE_COUNT] = {
    [GS_FLOAT64] = {"cblas_dgemm", GS_FLOAT64},
    [GS_FLOAT32] = {"cblas_sgemm", GS_FLOAT32},
    [GS_BFLOAT16] = {"cblas_gemm_bf16bf16f32", GS_FLOAT32},
    [GS_FLOAT16] = {"cblas_gemm_f16f16f32", GS_FLOAT32},
    [GS_INT8] = {"cblas_gemm_s8u8s32", GS_INT32},
};

/* What cblas_?gemm_batch takes: an entry in each array for every group that has rows. */
typedef struct group_arrays {
    int64_t count;
    int transpose_a[GS_MAX_GROUPS], transpose_b[GS_MAX_GROUPS];
    int64_t m[GS_MAX_GROUPS], n[GS_MAX_GROUPS], k[GS_MAX_GROUPS], sizes[GS_MAX_GROUPS];
    int64_t lda[GS_MAX_GROUPS], ldb[GS_MAX_GROUPS], ldc[GS_MAX_GROUPS];
    union {
        float floats[GS_MAX_GROUPS];
        double doubles[GS_MAX_GROUPS];
    } alpha, beta;
    int64_t offsets[GS_MAX_GROUPS][GS_C + 1];
    const void *a[GS_MAX_GROUPS], *b[GS_MAX_GROUPS];
    void *c[GS_MAX_GROUPS];
} group_arrays;

typedef struct blas_plan {
    const gs_gemm *gemm;
    multiply_fn multiply;
    pack_fn pack;
    int64_t packed_stride; /* Bytes from one batch item's packed B to the next; 0 if unpacked. */
    group_arrays *groups;  /* NULL unless the GEMM is grouped. */
} blas_plan;

static int transposition(bool is_transposed) {
    return is_transposed ? CBLAS_TRANS : CBLAS_NO_TRANS;
}

static gs_short_text routine_name(gs_dtype type, const char *suffix) {
    gs_short_text name;
    GS_FORMAT(name.text, "%s%s", routines[type].name, suffix);
    return name;
}

static bool find_routine(void *library, gs_dtype type, const char *suffix, void *pointer) {
    return routines[type].name &&
           gs_find_function(library, routine_name(type, suffix).text, pointer);
}

gs_status gs_require_sgemm(void *library, gs_error *err) {
    const gs_symbol sgemm = {routines[GS_FLOAT32].name, 0, false};
    return gs_load_symbols(library, &sgemm, 1, &(multiply_fn){0}, err);
}

void gs_run_tiny_sgemm(void *library) {
    multiply_fn sgemm;
    float a = 1;
    float c = 0;
    if (find_routine(library, GS_FLOAT32, "", &sgemm))
        sgemm.with_floats(CBLAS_ROW_MAJOR, CBLAS_NO_TRANS, CBLAS_NO_TRANS, 1, 1, 1, 1, &a, 1, &a, 1,
                          0, &c, 1);
}

/* Without VNNI, MKL's kernels for Intel's CPUs add pairs of products in 16 bits. MKL does not say
 * which instructions it uses on other CPUs, so it is tried. Any other error is left for
 * verification to find. */
static bool int8_saturates(multiply_fn routine) {
    enum { SIDE = 64 };
    uint8_t a[SIDE * SIDE], b[SIDE * SIDE];
    int32_t c[SIDE * SIDE];
    memset(a, UINT8_MAX, sizeof a);
    memset(b, INT8_MAX, sizeof b);
    routine.integers(CBLAS_ROW_MAJOR, CBLAS_NO_TRANS, CBLAS_NO_TRANS, CBLAS_FIX_OFFSET, SIDE, SIDE,
                     SIDE, 1, a, SIDE, 0, b, SIDE, 0, 0, c, SIDE, &(int32_t){0});
    return c[0] == SIDE / 2 * INT16_MAX;
}

static gs_status choose_routine(const gs_blas *blas, blas_plan *plan, gs_error *err) {
    const gs_gemm *gemm = plan->gemm;
    gs_dtype type = gemm->a_type;
    bool takes_operands = gemm->b_type == type && gemm->scaling == GS_SCALING_NONE &&
                          find_routine(blas->loaded.library, type, "", &plan->multiply);
    if (!takes_operands || gemm->c_type != routines[type].c_type)
        return gs_fail(err, GS_UNSUPPORTED, "no routine for %s%s%s", gs_types_text(gemm).text,
                       takes_operands ? ", except with --out-dtype " : "",
                       takes_operands ? gs_dtype_name(routines[type].c_type) : "");
    if (gs_max(gemm->m, gs_max(gemm->n, gemm->k)) > INT32_MAX ||
        gs_max(gemm->lda, gs_max(gemm->ldb, gemm->ldc)) > INT32_MAX)
        return gs_fail(err, GS_UNSUPPORTED, "CBLAS sizes and leading dimensions must fit 32 bits");
    if (type == GS_INT8 && gemm->bias)
        return gs_fail(err, GS_UNSUPPORTED, "no routine for a bias in int32");
    if (type == GS_INT8 && int8_saturates(plan->multiply))
        return gs_fail(err, GS_UNSUPPORTED,
                       "without VNNI, MKL's int8 sums saturate on full-range operands");
    return GS_OK;
}

/* Switches the plan to MKL's packed routines, if this version has them for the type. */
static bool plan_packing(void *library, blas_plan *plan, gs_plan_info *info) {
    const gs_gemm *gemm = plan->gemm;
    size_t (*packed_size)(int which, SIZES) = NULL;
    multiply_fn compute;
    if (!find_routine(library, gemm->a_type, "_pack_get_size", &packed_size) ||
        !find_routine(library, gemm->a_type, "_pack", &plan->pack) ||
        !find_routine(library, gemm->a_type, "_compute", &compute))
        return false;
    plan->multiply = compute;
    /* No machine has this much, and the engine can still add it up to say so. */
    const double too_many_bytes = 0x1p60;
    double stride = (double)packed_size(CBLAS_B_MATRIX, gemm->m, gemm->n, gemm->k);
    stride = fmin(stride, too_many_bytes);
    plan->packed_stride = gs_round_up((int64_t)stride, GS_LINE_BYTES);
    info->packed_bytes =
        (uint64_t)fmin((double)plan->packed_stride * (double)gemm->batch, too_many_bytes);
    return true;
}

/* The arrays' integers have the width that MKL_INTERFACE_LAYER chooses, except in this form. */
static const char grouped_suffix[] = "_batch_64";

static gs_status plan_groups(const gs_blas *blas, blas_plan *plan, gs_error *err) {
    const gs_gemm *gemm = plan->gemm;
    /* The engine then loops over the groups, and each can be packed. */
    if (blas->loaded.vendor != &gs_mkl_lib || gemm->packed || gemm->bias ||
        !find_routine(blas->loaded.library, gemm->a_type, grouped_suffix, &plan->multiply))
        return gs_fail(err, GS_UNSUPPORTED, "no grouped routine for this case");
    group_arrays *to = plan->groups = gs_allocate(1, sizeof *to);
    const gs_product shapes = gs_product_of(gemm);
    for (gs_row_group group = {0}; gs_next_row_group(gemm, &shapes, &group);) {
        int64_t i = to->count++;
        to->transpose_a[i] = CBLAS_NO_TRANS;
        to->transpose_b[i] = transposition(gemm->b_transposed);
        to->m[i] = group.rows, to->n[i] = gemm->n, to->k[i] = gemm->k, to->sizes[i] = 1;
        to->lda[i] = gemm->lda, to->ldb[i] = gemm->ldb, to->ldc[i] = gemm->ldc;
        if (gemm->a_type == GS_FLOAT64)
            to->alpha.doubles[i] = gemm->alpha, to->beta.doubles[i] = gemm->beta;
        else
            to->alpha.floats[i] = (float)gemm->alpha, to->beta.floats[i] = (float)gemm->beta;
        for (gs_operand operand = GS_A; operand <= GS_C; operand++)
            to->offsets[i][operand] = group.offsets[operand].elements;
    }
    return GS_OK;
}

gs_status gs_blas_plan(void *state, const gs_gemm *gemm, gs_plan_info *info, void **out,
                       gs_error *err) {
    const gs_blas *blas = state;
    blas_plan plan = {.gemm = gemm};
    const char *suffix = "";
    GS_TRY(choose_routine(blas, &plan, err));
    if (gemm->groups) {
        GS_TRY(plan_groups(blas, &plan, err));
        suffix = grouped_suffix;
    } else if (gemm->packed && blas->loaded.vendor == &gs_mkl_lib &&
               plan_packing(blas->loaded.library, &plan, info)) {
        suffix = "_compute";
    }
    GS_FORMAT(info->kernel, "%s", routine_name(gemm->a_type, suffix).text);
    if (gemm->a_type == GS_INT8) {
        gs_append(info->kernel, sizeof info->kernel, " ", "on an unsigned copy of A");
        info->workspace_bytes = (uint64_t)gemm->stride_a;
        /* On a Zen 3, small cases ran up to 30% faster on values that had been seen before. */
        info->branches_on_values = true;
    }
    if (gemm->bias)
        gs_append(info->kernel, sizeof info->kernel, " ", "after copying the bias to C");
    const char *core = blas->loaded.kernels.name;
    if (core[0]) gs_append(info->kernel, sizeof info->kernel, " ", "(%s)", core);
    info->math = gs_math_for(gemm->a_type, blas->features);
    return gs_copy_to_heap(&plan, sizeof plan, out);
}

void gs_blas_plan_free(void *handle) {
    blas_plan *plan = handle;
    free(plan->groups);
    free(plan);
}

static void *item_of(const void *first, gs_dtype type, int64_t stride, int64_t item) {
    return (char *)first + item * stride * (gs_dtypes[type].bits / 8);
}

gs_status gs_blas_pack(void *handle, const gs_operands *operands, void *packed, gs_error *err) {
    (void)err;
    const blas_plan *plan = handle;
    const gs_gemm *g = plan->gemm;
    int transpose = transposition(g->b_transposed);
    for (int64_t item = 0; item < g->batch; item++) {
        const void *b = item_of(operands->b, g->b_type, g->stride_b, item);
        void *to = (char *)packed + item * plan->packed_stride;
        if (g->b_type == GS_FLOAT64)
            plan->pack.doubles(CBLAS_ROW_MAJOR, CBLAS_B_MATRIX, transpose, g->m, g->n, g->k,
                               g->alpha, b, g->ldb, to);
        else if (g->b_type == GS_FLOAT32)
            plan->pack.floats(CBLAS_ROW_MAJOR, CBLAS_B_MATRIX, transpose, g->m, g->n, g->k,
                              (float)g->alpha, b, g->ldb, to);
        else
            plan->pack.unscaled(CBLAS_ROW_MAJOR, CBLAS_B_MATRIX, transpose, g->m, g->n, g->k, b,
                                g->ldb, to);
    }
    return GS_OK;
}

/* In row-major order MKL takes only an unsigned A. So 128 is added to A, and MKL's offset for A
 * takes it off again. */
GS_WIDE_LOOPS static void make_unsigned(const uint8_t *restrict a, int64_t rows, int64_t cols,
                                        int64_t ld, uint8_t *restrict out) {
    for (int64_t row = 0; row < rows; row++)
        for (int64_t at = row * ld; at < row * ld + cols; at++)
            out[at] = a[at] ^ 0x80;
}

/* A BLAS has no bias. So C is set to beta C + bias, and the product is then added to it. PyTorch's
 * addmm does the same. */
#define DEFINE_BIAS_LOOP(name, real)                                                               \
    GS_WIDE_LOOPS static void name(const gs_gemm *g, const real bias[restrict],                    \
                                   real c[restrict]) {                                             \
        for (int64_t row = 0; row < g->m; row++, c += g->ldc) {                                    \
            if (g->beta == 0) memcpy(c, bias, (size_t)g->n * sizeof *c);                           \
            for (int64_t i = 0; g->beta != 0 && i < g->n; i++)                                     \
                c[i] = (real)g->beta * c[i] + bias[i];                                             \
        }                                                                                          \
    }

DEFINE_BIAS_LOOP(start_from_float_bias, float)
DEFINE_BIAS_LOOP(start_from_double_bias, double)

static void multiply(const blas_plan *plan, const void *a, const void *b, void *c,
                     void *workspace) {
    const gs_gemm *g = plan->gemm;
    const multiply_fn call = plan->multiply;
    double beta = g->bias ? 1 : g->beta;
    bool is_packed = plan->packed_stride > 0;
    int a_form = transposition(g->a_transposed);
    int b_form = is_packed ? CBLAS_PACKED : transposition(g->b_transposed);
    if (g->a_type == GS_INT8) {
        make_unsigned(a, g->a_transposed ? g->k : g->m, g->a_transposed ? g->m : g->k, g->lda,
                      workspace);
        call.integers(CBLAS_ROW_MAJOR, a_form, b_form, CBLAS_FIX_OFFSET, g->m, g->n, g->k,
                      (float)g->alpha, workspace, g->lda, INT8_MIN, b, g->ldb, 0, (float)beta, c,
                      g->ldc, &(int32_t){0});
    } else if (g->a_type == GS_FLOAT64 && is_packed) {
        call.packed_doubles(CBLAS_ROW_MAJOR, a_form, b_form, g->m, g->n, g->k, a, g->lda, b, g->ldb,
                            beta, c, g->ldc);
    } else if (g->a_type == GS_FLOAT64) {
        call.with_doubles(CBLAS_ROW_MAJOR, a_form, b_form, g->m, g->n, g->k, g->alpha, a, g->lda, b,
                          g->ldb, beta, c, g->ldc);
    } else if (g->a_type == GS_FLOAT32 && is_packed) {
        call.packed_floats(CBLAS_ROW_MAJOR, a_form, b_form, g->m, g->n, g->k, a, g->lda, b, g->ldb,
                           (float)beta, c, g->ldc);
    } else {
        call.with_floats(CBLAS_ROW_MAJOR, a_form, b_form, g->m, g->n, g->k, (float)g->alpha, a,
                         g->lda, b, g->ldb, (float)beta, c, g->ldc);
    }
}

static void multiply_groups(const blas_plan *plan, const gs_operands *operands) {
    group_arrays *all = plan->groups;
    for (int64_t i = 0; i < all->count; i++) {
        all->a[i] = (const char *)operands->a + all->offsets[i][GS_A];
        all->b[i] = (const char *)operands->b + all->offsets[i][GS_B];
        all->c[i] = (char *)operands->c + all->offsets[i][GS_C];
    }
    plan->multiply.groups(CBLAS_ROW_MAJOR, all->transpose_a, all->transpose_b, all->m, all->n,
                          all->k, &all->alpha, all->a, all->lda, all->b, all->ldb, &all->beta,
                          all->c, all->ldc, all->count, all->sizes);
}

gs_status gs_blas_launch(void *handle, const gs_operands *operands, gs_error *err) {
    (void)err;
    const blas_plan *plan = handle;
    const gs_gemm *g = plan->gemm;
    if (plan->groups) {
        multiply_groups(plan, operands);
        return GS_OK;
    }
    for (int64_t item = 0; item < g->batch; item++) {
        void *c = item_of(operands->c, g->c_type, g->stride_c, item);
        if (g->bias && g->c_type == GS_FLOAT32) start_from_float_bias(g, operands->bias, c);
        if (g->bias && g->c_type == GS_FLOAT64) start_from_double_bias(g, operands->bias, c);
        multiply(plan, item_of(operands->a, g->a_type, g->stride_a, item),
                 plan->packed_stride ? (const char *)operands->b + item * plan->packed_stride
                                     : item_of(operands->b, g->b_type, g->stride_b, item),
                 c, operands->workspace);
    }
    return GS_OK;
}
