/* ggml, the library under llama.cpp: which cases it takes, and how it describes their plans. */
#include "backend/cpu/providers/ggml_graph.h"
#include "model/case.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define REFUSE(...) return gs_fail(err, GS_UNSUPPORTED, __VA_ARGS__)

static bool is_float(gs_dtype type) {
    return type == GS_FLOAT32 || type == GS_FLOAT16 || type == GS_BFLOAT16;
}

static bool has_quantised_b(const gs_gemm *gemm) {
    return gs_is_gguf(gemm->b_type) || gemm->b_type == GS_MXFP4;
}

static gs_status check_case(const gs_ggml *ggml, const gs_gemm *gemm, gs_error *err) {
    bool has_floats = is_float(gemm->b_type) && gemm->scaling == GS_SCALING_NONE;
    if (!(has_floats || has_quantised_b(gemm)) || !is_float(gemm->a_type) ||
        !is_float(gemm->c_type))
        REFUSE("no kernel for %s", gs_types_text(gemm).text);
    if (gemm->a_type != GS_FLOAT32 && gemm->a_type != gemm->b_type)
        REFUSE("beside a B in %s, ggml needs an A in float32", gs_dtype_name(gemm->b_type));
    /* ggml accepts such a graph, and then aborts. */
    int a_type = gs_ggml_type(gemm->a_type);
    if (gemm->groups && ggml->get_type_traits_cpu(a_type)->vec_dot_type != a_type)
        REFUSE("ggml_mul_mat_id takes no A in %s", gs_dtype_name(gemm->a_type));
    if (gs_layout_of(gemm) != GS_NT) REFUSE("ggml multiplies only the layout NT");
    if (has_quantised_b(gemm) && gemm->act_quant != GS_ACT_QUANT_INT8)
        REFUSE("beside a B in %s, ggml quantises A to int8, which needs --act-quant int8",
               gs_dtype_name(gemm->b_type));
    if (gemm->b_type == GS_MXFP4 && !gemm->packed)
        REFUSE("ggml keeps mxfp4 in blocks of its own, and converting B to them needs --packed");
    if (gemm->b_type == GS_MXFP4 && gemm->k % GS_MXFP4_BLOCK != 0)
        REFUSE("ggml's mxfp4 needs a K that is a multiple of %d", GS_MXFP4_BLOCK);
    /* Below 2^-14 the table's steps stop shrinking, so smaller sums keep fewer than 9 bits. */
    double alpha = fabs(gemm->alpha);
    if (gemm->activation == GS_GELU && (alpha < 0x1p-5 || alpha * (double)gemm->k < 4))
        REFUSE("ggml's GELU table is in float16, which is too coarse for so small an alpha or K");
    /* Its kernels count in an int. */
    int64_t items = gs_max(gemm->batch, gemm->groups);
    if (gemm->k > INT32_MAX || gemm->m * gemm->batch > INT32_MAX || gemm->n * items > INT32_MAX)
        REFUSE("ggml takes at most %d rows or columns, over all of a batch", INT32_MAX);
    return GS_OK;
}

static bool is_for_amx(const gs_ggml *ggml, ggml_backend_buffer_type *repacker) {
    return repacker && strcmp(ggml->backend_buft_name(repacker), "AMX") == 0;
}

/* Repacks if it may, with the first buffer type that covers the case, as llama.cpp does. */
static gs_status make_best_graph(const gs_ggml *ggml, const gs_gemm *gemm, gs_ggml_graph **out,
                                 gs_error *err) {
    /* The repacked kernels accept an A with gaps between its rows, but then read it as dense. */
    bool may_repack = gemm->packed && gemm->lda == gemm->k && has_quantised_b(gemm);
    for (ggml_backend_buffer_type **type = ggml->repackers; may_repack && *type; type++) {
        /* AMX's buffer accepts a batch, but converts only its first item. */
        if (gemm->batch > 1 && is_for_amx(ggml, *type)) continue;
        gs_status status = gs_ggml_make_graph(ggml, gemm, *type, out, err);
        if (status != GS_UNSUPPORTED) return status;
    }
    return gs_ggml_make_graph(ggml, gemm, NULL, out, err);
}

/* A size with the same remainder, which is also at least `step` if the original is. */
static int64_t shrink(int64_t size, int64_t step) {
    return gs_min(size, step + size % step);
}

/* A small plain product for which ggml chooses the same kernel. It goes by the types, by which
 * sizes are small or divide by its tiles, and by whether there is padding. */
static gs_gemm small_version(const gs_gemm *gemm, int64_t group_rows[2]) {
    gs_case c =
        gs_make_case(gemm->a_type, shrink(gemm->m, 16), shrink(gemm->n, 64), shrink(gemm->k, 256));
    c.layout = GS_NT;
    c.b_dtype = gemm->b_type;
    c.out_dtype = GS_FLOAT32;
    c.batch = gs_min(gemm->batch, 2);
    c.padding[GS_A] = shrink(gemm->lda - gemm->k, 256);
    c.padding[GS_B] = shrink(gemm->ldb - gemm->k, 256);
    gs_gemm small = gs_case_gemm(&c);
    small.scaling = gemm->scaling;
    small.groups = gs_min(gemm->groups, 2);
    small.group_rows = group_rows;
    group_rows[0] = small.m, group_rows[1] = 0;
    return small;
}

/* Both 16-bit types hold the first value, but not its square, nor the second. */
static const double short_value = 1 + 0x1p-7, long_value = 1 + 0x1p-7 + 0x1p-20;

/* Packs and launches a small graph. With floats, the only product that is not 0 is of the two
 * values above. */
static gs_status run_trial(gs_ggml_graph *graph, double *product, gs_error *err) {
    gs_product shapes = gs_product_of(graph->gemm);
    char *data[GS_C + 1];
    for (gs_operand i = GS_A; i <= GS_C; i++)
        data[i] = gs_allocate((size_t)gs_matrix_bytes(gs_matrix_of(&shapes, i)), 1);
    gs_dtypes[shapes.a.type].encode(&long_value, 1, data[GS_A], 0);
    if (is_float(shapes.b.type)) gs_dtypes[shapes.b.type].encode(&short_value, 1, data[GS_B], 0);
    gs_operands operands = {.struct_size = sizeof operands,
                            .a = data[GS_A],
                            .b = data[GS_B],
                            .b_scales = data[GS_B] + shapes.b.scales_offset,
                            .c = data[GS_C]};
    void *packed = NULL;
    gs_status status = GS_OK;
    if (graph->packed_bytes) {
        packed = gs_allocated(
            aligned_alloc(GS_LINE_BYTES, (size_t)gs_round_up(graph->packed_bytes, GS_LINE_BYTES)));
        status = gs_ggml_pack(graph, &operands, packed, err);
        operands.b = packed;
    }
    if (status == GS_OK) status = gs_ggml_launch(graph, &operands, err);
    *product = *(const float *)operands.c;
    free(packed);
    for (gs_operand i = GS_A; i <= GS_C; i++)
        free(data[i]);
    return status;
}

/* ggml does not say beforehand into which layout it repacks, nor how it multiplies 16-bit weights:
 * that varies with the release, the instruction set and the shape. A small product shows both. */
static gs_status try_small_version(gs_ggml *ggml, const gs_ggml_graph *graph, double *product,
                                   gs_error *err) {
    int64_t group_rows[2];
    const gs_gemm small = small_version(graph->gemm, group_rows);
    gs_ggml_graph *trial = NULL;
    ggml->layout[0] = '\0';
    GS_TRY(gs_ggml_make_graph(ggml, &small, graph->repacker, &trial, err));
    gs_status status = run_trial(trial, product, err);
    gs_ggml_free_graph(trial);
    return status;
}

static gs_status find_math(const gs_ggml *ggml, const gs_gemm *gemm, double product, gs_dtype *math,
                           gs_error *err) {
    double square = short_value * short_value;
    if (has_quantised_b(gemm))
        *math = GS_INT8;
    else if (product < square)
        REFUSE("on this CPU ggml adds up products in %s, which no bound here allows",
               gs_dtype_name(gemm->b_type));
    else if (gemm->a_type == gemm->b_type)
        *math = gs_math_for(gemm->a_type, ggml->features);
    else
        *math = product == square ? gemm->b_type : GS_FLOAT32;
    return GS_OK;
}

static gs_status describe(gs_ggml *ggml, const gs_ggml_graph *graph, gs_plan_info *info,
                          gs_error *err) {
    const gs_gemm *gemm = graph->gemm;
    double product = 0;
    GS_TRY(try_small_version(ggml, graph, &product, err));
    GS_TRY(find_math(ggml, gemm, product, &info->math, err));
    /* A build for AMX uses its tiles only for several rows, on weights that it has repacked. */
    bool uses_tiles = is_for_amx(ggml, graph->repacker) && gemm->m > 1;
    const char *isa = strcmp(ggml->isa, "AMX") == 0 && !uses_tiles ? "AVX-512" : ggml->isa;
    GS_FORMAT(info->kernel, "%s %s %s", isa, gemm->groups ? "mul_mat_id" : "mul_mat",
              ggml->layout[0] ? ggml->layout : ggml->type_name(gs_ggml_type(gemm->b_type)));
    if (graph->repacker)
        gs_append(info->kernel, sizeof info->kernel, " ", "(%s)",
                  ggml->backend_buft_name(graph->repacker));
    gs_append(info->kernel, sizeof info->kernel, "", "%s", graph->epilogue);
    info->packed_bytes = (uint64_t)graph->packed_bytes;
    info->workspace_bytes = (uint64_t)graph->workspace_bytes;
    /* A table of float16 values. */
    info->approximate_activation = gemm->activation == GS_GELU;
    info->branches_on_values = true;
    return GS_OK;
}

static gs_status plan_graph(gs_ggml *ggml, const gs_gemm *gemm, bool repacks, gs_plan_info *info,
                            void **plan, gs_error *err) {
    gs_ggml_graph *graph = NULL;
    GS_TRY(check_case(ggml, gemm, err));
    GS_TRY(repacks ? make_best_graph(ggml, gemm, &graph, err)
                   : gs_ggml_make_graph(ggml, gemm, NULL, &graph, err));
    return gs_keep_if_ok(describe(ggml, graph, info, err), graph, gs_ggml_free_graph, plan);
}

static gs_status plan_repacked(void *state, const gs_gemm *gemm, gs_plan_info *info, void **plan,
                               gs_error *err) {
    return plan_graph(state, gemm, true, info, plan, err);
}

static gs_status plan_stored(void *state, const gs_gemm *gemm, gs_plan_info *info, void **plan,
                             gs_error *err) {
    return plan_graph(state, gemm, false, info, plan, err);
}

#define PROVIDER(plan)                                                                             \
    {                                                                                              \
        GS_PROVIDER_SLOTS(gs_ggml_open, plan, gs_ggml_launch, gs_ggml_free_graph),                 \
            .close = gs_ggml_close, .pack = gs_ggml_pack,                                          \
            .features = GS_FEATURE_TRANSPOSED | GS_FEATURE_BATCH | GS_FEATURE_MIXED_TYPES |        \
                        GS_FEATURE_SCALES | GS_FEATURE_PADDING | GS_FEATURE_WEIGHT_ONLY |          \
                        GS_FEATURE_ALPHA_BETA | GS_FEATURE_BIAS | GS_FEATURE_ACTIVATION |          \
                        GS_FEATURE_GROUPS                                                          \
    }

const gs_provider gs_ggml_provider = PROVIDER(plan_repacked);

/* As llama.cpp runs under --no-repack. */
const gs_provider gs_ggml_stored_provider = PROVIDER(plan_stored);
