#include "formats/workload/logs/call.h"

#include "formats/workload/logs/tokens.h"

/* A type is one of these, a gs_dtype or GS_UNSPECIFIED. */
enum { UNKNOWN = -2, COMPLEX = -3 };

/* FP4 is MXFP4 or NVFP4, and only its scales tell which. */
enum { FP4 = GS_MXFP4 };

/* clang-format off */
static const struct spelling {
    int type;
    const char *names[8];
} spellings[] = {
    {GS_BFLOAT16, {"bf16", "R_16BF", "bf16_r", "BFloat16"}},
    {GS_FLOAT32, {"f32", "R_32F", "f32_r", "s", "float", "xf32_r", "tf32"}},
    {GS_FLOAT16, {"f16", "R_16F", "f16_r", "h", "Half"}},
    {GS_FLOAT64, {"f64", "R_64F", "f64_r", "d", "double"}},
    {GS_INT8, {"s8", "R_8I", "i8_r", "i8"}},
    {GS_UINT8, {"u8", "R_8U", "u8_r"}},
    {GS_INT4, {"s4", "u4"}},
    {GS_INT32, {"s32", "R_32I", "i32_r", "i"}},
    {GS_FLOAT8_E4M3FN, {"f8_e4m3", "R_8F_E4M3", "f8_r", "Float8_e4m3fn",
                        "R_8F_E4M3_FNUZ", "f8_fnuz_r", "Float8_e4m3fnuz"}},
    {GS_FLOAT8_E5M2, {"f8_e5m2", "R_8F_E5M2", "bf8_r", "Float8_e5m2",
                      "R_8F_E5M2_FNUZ", "bf8_fnuz_r", "Float8_e5m2fnuz"}},
    {FP4, {"f4_e2m1", "R_4F_E2M1", "f4_r"}},
    {COMPLEX, {"c", "z", "f32_c", "f64_c", "f16_c", "bf16_c"}},
};
/* clang-format on */

static int type_named(const char *name) {
    if (!name) return GS_UNSPECIFIED;
    for (const struct spelling *s = spellings; s < spellings + GS_COUNT(spellings); s++)
        for (const char *const *known = s->names; *known; known++)
            if (gs_is_word(name, *known)) return s->type;
    return strncmp(name, "C_", 2) == 0 || strstr(name, "complex") ? COMPLEX : UNKNOWN;
}

gs_logged_call gs_default_call(void) {
    const gs_logged_matrix blank = {.ld = GS_UNSPECIFIED, .stride = GS_UNSPECIFIED};
    return (gs_logged_call){
        .batch = 1, .count = 1, .a = blank, .b = blank, .c = blank, .alpha = 1, .time_us = NAN};
}

void gs_set_named_epilogue(gs_logged_call *call, const char *name) {
    gs_named_epilogue named = gs_epilogue_named(name);
    if (named.bias) call->bias = GS_ADDS_COLUMN;
    call->activation = named.activation;
    call->omissions |= named.omissions;
}

/* matrix is the call's matrix that has become this operand of the case. */
static void set_storage(gs_recorded *g, gs_operand operand, const gs_logged_matrix *matrix) {
    if (operand == GS_B) g->packed = matrix->packed || matrix->prepared;
    if (operand != GS_B && matrix->packed) g->omissions |= GS_OMITS_PACKED_A_OR_C;
    /* Any padding in a packed operand is the library's own. */
    if (!matrix->packed && !(operand == GS_B && g->packed))
        gs_set_strides(g, operand, matrix->ld, matrix->stride);
}

static bool differs_from_result(const gs_logged_call *call, const char *type) {
    int named = type_named(type), result = type_named(call->c.type);
    return named >= 0 && result >= 0 && named != result;
}

static void set_epilogue(gs_recorded *g, const gs_logged_call *call) {
    gs_addend bias = call->bias;
    if (!call->row_major && (bias == GS_ADDS_ROW || bias == GS_ADDS_COLUMN))
        bias = bias == GS_ADDS_ROW ? GS_ADDS_COLUMN : GS_ADDS_ROW;
    g->alpha = call->alpha;
    g->beta = call->beta;
    g->activation = call->activation;
    gs_add_addend(g, bias, 1);
    if ((g->bias && differs_from_result(call, call->bias_type)) ||
        (g->beta != 0 && differs_from_result(call, call->old_c_type)))
        g->omissions |= GS_OMITS_BIAS_TYPE;
}

/* The block formats are an element type and a kind of scales together. */
static int with_scales(int type, gs_logged_scales scales) {
    if (type == FP4 && scales == GS_NVFP4_SCALES) return GS_NVFP4;
    if (type == FP4) return scales == GS_MX_SCALES ? GS_MXFP4 : UNKNOWN;
    if (scales == GS_MX_SCALES && type == GS_FLOAT8_E4M3FN) return GS_MXFP8;
    return scales == GS_MX_SCALES || scales == GS_NVFP4_SCALES ? UNKNOWN : type;
}

static bool needs_no_scaling(int type, gs_logged_scales scales) {
    if (scales == GS_UNSCALED || scales == GS_MX_SCALES || scales == GS_NVFP4_SCALES) return true;
    return scales == GS_ONE_SCALE && type >= 0 && gs_is_float8((gs_dtype)type);
}

static bool has_weight_only_types(const gs_recorded *g) {
    return g->dtype >= 0 && g->b_dtype >= 0 &&
           gs_is_weight_only((gs_dtype)g->dtype, (gs_dtype)g->b_dtype);
}

/* False if B's scales are not those of quantised weights. */
static bool set_weight_scales(gs_recorded *g, const gs_logged_matrix *b) {
    if (!has_weight_only_types(g)) return false;
    if (gs_dtypes[g->b_dtype].is_integer && b->group_size) {
        if (g->b_dtype == GS_UINT8) g->b_dtype = GS_INT8; /* They differ by a zero point of 128. */
        g->group_size = b->group_size;
        if (!b->has_case_scales) g->omissions |= GS_OMITS_SCALE_FORMAT;
        return true;
    }
    if (!gs_is_float8((gs_dtype)g->b_dtype) || b->has_zero_points) return false;
    if (b->scales == GS_ROW_SCALES) g->scaling = GS_SCALING_ROW;
    if (b->scales == GS_SCALES_128X128) g->scaling = GS_SCALING_BLOCK128;
    return g->scaling != GS_UNSPECIFIED;
}

static bool has_scales_left(int type, const gs_logged_matrix *matrix) {
    return matrix->has_zero_points || !needs_no_scaling(type, matrix->scales);
}

/* a and b are the case's operands, which may be the call's B and A. */
static void set_scaling(gs_recorded *g, const gs_logged_matrix *a, const gs_logged_matrix *b) {
    bool fp8 = g->dtype >= 0 && g->b_dtype >= 0 && gs_is_float8((gs_dtype)g->dtype) &&
               gs_is_float8((gs_dtype)g->b_dtype);
    g->fast_accum &= fp8;
    if (has_weight_only_types(g)) g->group_size = 0;
    if (fp8 && a->scales == GS_ROW_SCALES && b->scales == GS_ROW_SCALES)
        g->scaling = GS_SCALING_ROW;
    else if (fp8 && a->scales == GS_SCALES_1X128 && b->scales == GS_SCALES_128X128)
        g->scaling = GS_SCALING_BLOCK128;
    else if ((!set_weight_scales(g, b) && has_scales_left(g->b_dtype, b)) ||
             has_scales_left(g->dtype, a))
        g->omissions |= GS_OMITS_SCALES;
}

/* Fills in the types of A, B and C. If one is unsupported, out->unsupported says why. */
static void read_types(const gs_logged_call *call, bool retyped, int types[3], gs_replay *out) {
    const gs_logged_matrix *const matrices[] = {&call->a, &call->b, &call->c};
    for (int i = 0; i < 3; i++) {
        int element = type_named(matrices[i]->type);
        if (i == (call->row_major ? 0 : 1) && element >= 0) out->bits = gs_dtypes[element].bits;
        types[i] = element < 0 ? element : with_scales(element, matrices[i]->scales);
        if (types[i] == COMPLEX) GS_FORMAT(out->unsupported, "complex numbers");
        if (types[i] == UNKNOWN && !retyped && !out->unsupported[0])
            GS_FORMAT(out->unsupported, "the type %.24s%s", matrices[i]->type,
                      element == UNKNOWN ? "" : " and no scales that suit it");
        if (types[i] < 0) types[i] = GS_UNSPECIFIED;
    }
    bool tf32 = call->math == GS_TF32_MATH || gs_is_word(call->a.type, "tf32") ||
                gs_is_word(call->a.type, "xf32_r");
    if (tf32 && types[0] == GS_FLOAT32 && types[1] == GS_FLOAT32) types[0] = types[1] = GS_TFLOAT32;
}

static void note_arithmetic(const gs_logged_call *call, const gs_replay *replay,
                            gs_recording *notes) {
    if (call->math == GS_NARROWED_MATH && replay->bits >= 32)
        gs_record_note(notes, "calls that let the library compute in a narrower type replay in "
                              "the type that they stored");
    if (call->math == GS_HALF_SUMS)
        gs_record_note(notes, "calls that summed in float16 replay with sums in float32");
    if (replay->bits == 8 && call->a.type && strcasestr(call->a.type, "fnuz"))
        gs_record_note(notes, "FP8 in the FNUZ encoding replays in the OCP encoding");
}

gs_replay gs_replay_of(const gs_logged_call *call, bool retyped, gs_recording *notes) {
    gs_replay out = {.gemm = gs_default_gemm(call->m, call->n, call->k)};
    gs_recorded *g = &out.gemm;
    int types[3];
    if (call->unsupported) GS_FORMAT(out.unsupported, "%s", call->unsupported);
    read_types(call, retyped, types, &out);
    g->batch = call->batch;
    g->count = call->count;
    g->time_us = call->time_us;
    g->layout = (call->a.transposed && !call->a.packed ? GS_TN : 0) |
                (call->b.transposed && !call->b.packed ? GS_NT : 0);
    g->dtype = types[0];
    g->b_dtype = types[1];
    g->out_dtype = types[2];
    g->fast_accum = call->fast_accum;
    g->omissions = call->omissions;
    if (!call->row_major) *g = gs_from_column_major(*g);
    const gs_logged_matrix *a = call->row_major ? &call->a : &call->b;
    const gs_logged_matrix *b = call->row_major ? &call->b : &call->a;
    set_storage(g, GS_A, a);
    set_storage(g, GS_B, b);
    set_storage(g, GS_C, &call->c);
    set_scaling(g, a, b);
    set_epilogue(g, call);
    if (call->stacks_items) {
        g->m *= g->batch;
        g->batch = 1;
        g->omissions &= ~(unsigned)GS_OMITS_SHARING;
    }
    if (!out.unsupported[0] && !retyped) note_arithmetic(call, &out, notes);
    return out;
}

bool gs_join_groups(const gs_replay *groups, size_t count, gs_replay *out) {
    int64_t rows[GS_MAX_GROUPS], listed = 0, total = 0;
    /* A group of one row, or none, does not show the padding of A and C. */
    const gs_replay *tallest = groups;
    for (const gs_replay *group = groups; group < groups + count; group++)
        if (group->gemm.m > tallest->gemm.m) tallest = group;
    *out = *tallest;
    gs_recorded *whole = &out->gemm;
    for (const gs_replay *group = groups; group < groups + count; group++) {
        gs_recorded g = group->gemm;
        if (group->unsupported[0] || g.layout & GS_TN || g.m < 0 || g.m > INT32_MAX ||
            g.batch < 0 || g.batch > GS_MAX_GROUPS - listed)
            return false;
        for (int64_t item = 0; item < g.batch; item++)
            total += rows[listed++] = g.m;
        if (g.m <= 1)
            g.padding[GS_A] = whole->padding[GS_A], g.padding[GS_C] = whole->padding[GS_C];
        g.m = whole->m, g.batch = whole->batch;
        if (!gs_have_same_axes(&g, whole)) return false;
        whole->omissions |= g.omissions;
    }
    if (listed == 0) return false;
    whole->m = total;
    whole->batch = 1;
    whole->routing.groups = listed;
    whole->routing.listed_rows = gs_keep_group_rows((gs_group_rows){rows, listed});
    return true;
}
