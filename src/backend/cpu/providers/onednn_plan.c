#include "backend/cpu/providers/onednn_plan.h"

#include "base/text.h"
#include "model/case.h"

#include <math.h>

/* Takes what a call has just made in *handle. */
static gs_status keep(onednn_plan *plan, int code, void *const *handle, int (*destroy)(void *),
                      const char *action, gs_error *err) {
    if (code == DNNL_UNIMPLEMENTED)
        return gs_fail(err, GS_UNSUPPORTED, "no matmul for this case of %s on this CPU",
                       gs_types_text(plan->gemm).text);
    GS_TRY(dnnl_check(code, action, err));
    GS_PUSH(plan->objects, plan->object_capacity, plan->object_count, (object){*handle, destroy});
    return GS_OK;
}

void gs_onednn_plan_free(void *handle) {
    onednn_plan *plan = handle;
    for (size_t i = plan->object_count; i-- > 0;)
        plan->objects[i].destroy(plan->objects[i].handle);
    free(plan->objects);
    free(plan);
}

/* Frameworks pass an unbatched product as two dimensions, so that path is the tuned one. */
static int dimensions(const onednn_plan *plan) {
    return plan->gemm->batch > 1 ? 3 : 2;
}

/* Describes a matrix as it is stored, or with a negative stride leaves its layout to oneDNN. */
static gs_status describe(onednn_plan *plan, const gs_matrix *shape, int64_t stride, void **desc,
                          gs_error *err) {
    const gs_onednn *api = plan->api;
    int64_t ld = gs_leading_dimension(shape);
    const int64_t dims[DNNL_MAX_DIMS + 1] = {shape->batch, shape->rows, shape->cols};
    const int64_t strides[DNNL_MAX_DIMS + 1] = {stride, shape->transposed ? 1 : ld,
                                                shape->transposed ? ld : 1};
    int count = dimensions(plan), skip = 3 - count, type = dnnl_type(shape->type);
    int code =
        stride < 0
            ? api->memory_desc_create_with_tag(desc, count, dims + skip, type, DNNL_TAG_ANY)
            : api->memory_desc_create_with_strides(desc, count, dims + skip, type, strides + skip);
    return keep(plan, code, desc, api->memory_desc_destroy, "describe an operand", err);
}

static gs_status describe_row(onednn_plan *plan, gs_dtype type, int64_t length, void **desc,
                              gs_error *err) {
    gs_matrix row = {.type = type, .rows = 1, .cols = length, .batch = 1};
    return describe(plan, &row, length, desc, err);
}

static gs_status add_argument(onednn_plan *plan, call *to, int role, const void *desc, place where,
                              int64_t offset, gs_error *err) {
    const gs_onednn *api = plan->api;
    dnnl_argument *argument = &to->arguments[to->count];
    argument->role = role;
    to->sources[to->count].place = where;
    to->sources[to->count++].offset = offset;
    return keep(plan, api->memory_create(&argument->memory, desc, api->engine, NULL),
                &argument->memory, api->memory_destroy, "wrap an operand", err);
}

/* For scales and zero points, whose layout the attributes give. */
static gs_status add_list(onednn_plan *plan, call *to, int role, gs_dtype type, int64_t length,
                          place where, int64_t offset, gs_error *err) {
    const gs_onednn *api = plan->api;
    const int64_t dims[DNNL_MAX_DIMS] = {length};
    void *desc = NULL;
    GS_TRY(keep(plan, api->memory_desc_create_with_strides(&desc, 1, dims, dnnl_type(type), NULL),
                &desc, api->memory_desc_destroy, "describe its scales", err));
    return add_argument(plan, to, role, desc, where, offset, err);
}

/* The columns of the stored B that one part takes. */
static gs_matrix columns_of_b(const onednn_plan *plan) {
    gs_matrix b = plan->shapes.b;
    b.cols = plan->shapes.c.cols;
    if (!b.transposed) b.padding = plan->gemm->ldb - b.cols;
    return b;
}

/* oneDNN cannot describe such a B. */
static bool splits_bytes(const onednn_plan *plan) {
    return plan->gemm->b_type == GS_INT4 && plan->gemm->ldb % 2 != 0;
}

/* The kernel turns each weight into A's type, and multiplies in that. */
static gs_status set_decompression(const onednn_plan *plan, void *attributes, gs_error *err) {
    const gs_onednn *api = plan->api;
    const gs_gemm *gemm = plan->gemm;
    int mode = gemm->a_type == GS_BFLOAT16  ? DNNL_FPMATH_BF16
               : gemm->a_type == GS_FLOAT16 ? DNNL_FPMATH_F16
                                            : DNNL_FPMATH_STRICT;
    if (gs_dtypes[gemm->b_type].is_integer)
        GS_TRY(dnnl_check(api->primitive_attr_set_fpmath_mode_v2(attributes, mode, true),
                          "set its arithmetic", err));
    if (gemm->scaling <= GS_SCALING_TENSOR) return GS_OK;
    /* A mask has a bit for each dimension along which the scales differ. */
    int every = (1 << dimensions(plan)) - 1, along_k = 1 << (dimensions(plan) - 2);
    bool has_groups = gemm->scaling == GS_SCALING_GROUP;
    const int64_t group[DNNL_MAX_DIMS] = {gemm->group_size, 1};
    int code = api->primitive_attr_set_scales(
        attributes, DNNL_WEIGHTS, has_groups ? every : every - along_k, has_groups ? 2 : 0, group,
        dnnl_type(scale_type(plan)));
    if (code == DNNL_SUCCESS && has_groups)
        code = api->primitive_attr_set_zero_points(attributes, DNNL_WEIGHTS, every, 2, group,
                                                   dnnl_type(gemm->b_type));
    return dnnl_check(code, "take the weights' scales", err);
}

static bool is_up(const part *p) {
    return p->first_col > 0;
}

static gs_status set_post_ops(onednn_plan *plan, const void *c, void *attributes, gs_error *err) {
    static const int algorithms[] = {[GS_RELU] = DNNL_RELU,
                                     [GS_GELU] = DNNL_GELU_TANH,
                                     [GS_SILU] = DNNL_SWISH,
                                     [GS_SWIGLU] = DNNL_SWISH};
    const gs_onednn *api = plan->api;
    const gs_gemm *gemm = plan->gemm;
    int algorithm = algorithms[gemm->activation];
    void *post_ops = NULL;
    GS_TRY(keep(plan, api->post_ops_create(&post_ops), &post_ops, api->post_ops_destroy,
                "make post-ops", err));
    int code = DNNL_SUCCESS;
    if (gemm->beta != 0) code = api->post_ops_append_sum(post_ops, (float)gemm->beta, 0, 0);
    /* The parameter is relu's slope below 0, and the factor inside swish's logistic function. */
    if (code == DNNL_SUCCESS && algorithm)
        code =
            api->post_ops_append_eltwise(post_ops, algorithm, algorithm == DNNL_SWISH ? 1 : 0, 0);
    if (code == DNNL_SUCCESS && gemm->activation == GS_SWIGLU)
        code = api->post_ops_append_binary(post_ops, DNNL_BINARY_MUL, c);
    if (code == DNNL_SUCCESS) code = api->primitive_attr_set_post_ops(attributes, post_ops);
    return dnnl_check(code, "take the epilogue", err);
}

static gs_status make_attributes(onednn_plan *plan, const part *p, const void *c, void **attributes,
                                 gs_error *err) {
    const gs_onednn *api = plan->api;
    const gs_gemm *gemm = plan->gemm;
    GS_TRY(keep(plan, api->primitive_attr_create(attributes), attributes,
                api->primitive_attr_destroy, "make attributes", err));
    if (gemm->alpha != 1)
        GS_TRY(dnnl_check(api->primitive_attr_set_scales_mask(*attributes, DNNL_SRC, 0),
                          "take alpha", err));
    if (gemm->b_type != gemm->a_type) GS_TRY(set_decompression(plan, *attributes, err));
    return is_up(p) ? GS_OK : set_post_ops(plan, c, *attributes, err);
}

/* For int4, oneDNN's own choice is rows of N, which its kernels read several times more slowly than
 * rows of K. */
static gs_status describe_packed_b(onednn_plan *plan, void **desc, gs_error *err) {
    gs_matrix b = columns_of_b(plan);
    b.transposed = true;
    b.padding = 0;
    return describe(plan, &b, b.type == GS_INT4 ? b.rows * b.cols : -1, desc, err);
}

static int64_t reserve_packed(onednn_plan *plan, int64_t bytes) {
    int64_t offset = plan->packed_bytes;
    plan->packed_bytes += gs_round_up(bytes, GS_LINE_BYTES);
    return offset;
}

/* Makes the reorder from the stored B, and moves the part's weights to the packed memory. */
static gs_status plan_packing(onednn_plan *plan, part *p, const void *stored, const void *packed,
                              gs_error *err) {
    const gs_onednn *api = plan->api;
    gs_dtype type = plan->gemm->b_type;
    int64_t stored_at = p->elements, scales = scales_in_part(plan);
    p->elements = reserve_packed(plan, (int64_t)api->memory_desc_get_size(packed));
    p->scales = reserve_packed(plan, gs_bytes_of(scale_type(plan), scales));
    p->zero_points =
        reserve_packed(plan, plan->shapes.b.group_size ? gs_bytes_of(type, scales) : 0);
    plan->packing_changes_b |= !stored || !api->memory_desc_equal(stored, packed) ||
                               plan->form == PACKED_WITH_FLOAT32_SCALES ||
                               (scales > 0 && plan->part_count > 1);
    if (type == GS_INT4) return GS_OK; /* oneDNN has no reorder for it. */
    call *reorder = &p->reorder;
    GS_TRY(keep(plan,
                api->reorder_primitive_desc_create(&reorder->desc, stored, api->engine, packed,
                                                   api->engine, NULL),
                &reorder->desc, api->primitive_desc_destroy, "plan the packing", err));
    GS_TRY(add_argument(plan, reorder, DNNL_SRC, stored, IN_B, stored_at, err));
    return add_argument(plan, reorder, DNNL_DST, packed, IN_C, p->elements, err);
}

static gs_status add_weights(onednn_plan *plan, part *p, const void *stored, gs_error *err) {
    const gs_matrix *b = &plan->shapes.b;
    call *matmul = &p->matmul;
    const void *chosen = plan->api->primitive_desc_query_md(matmul->desc, DNNL_QUERY_WEIGHTS_MD, 0);
    bool is_packed = plan->form != AS_STORED;
    p->elements = gs_bytes_of(b->type, gs_matrix_index(b, 0, 0, p->first_col));
    if (is_packed) GS_TRY(plan_packing(plan, p, stored, chosen, err));
    GS_TRY(add_argument(plan, matmul, DNNL_WEIGHTS, chosen, IN_B, p->elements, err));
    if (b->scales_offset)
        GS_TRY(add_list(plan, matmul, DNNL_SCALES | DNNL_WEIGHTS, scale_type(plan),
                        scales_in_part(plan), is_packed ? IN_B : IN_SCALES, p->scales, err));
    if (b->zero_points_offset)
        GS_TRY(add_list(plan, matmul, DNNL_ZERO_POINTS | DNNL_WEIGHTS, b->type,
                        scales_in_part(plan), is_packed ? IN_B : IN_ZERO_POINTS, p->zero_points,
                        err));
    return GS_OK;
}

static gs_status name_kernel(const onednn_plan *plan, const part *p, const char **kernel,
                             gs_error *err) {
    return dnnl_check(
        plan->api->primitive_desc_query(p->matmul.desc, DNNL_QUERY_IMPL_INFO, 0, (void *)kernel),
        "name its kernel", err);
}

static gs_status plan_part(onednn_plan *plan, part *p, gs_error *err) {
    const gs_onednn *api = plan->api;
    const gs_gemm *gemm = plan->gemm;
    const gs_matrix columns = columns_of_b(plan);
    call *matmul = &p->matmul;
    void *a = NULL, *stored_b = NULL, *packed_b = NULL, *c = NULL, *bias = NULL, *attributes = NULL;
    GS_TRY(describe(plan, &plan->shapes.a, gemm->stride_a, &a, err));
    if (!splits_bytes(plan)) GS_TRY(describe(plan, &columns, gemm->stride_b, &stored_b, err));
    GS_TRY(describe(plan, &plan->shapes.c, gemm->stride_c, &c, err));
    if (plan->form != AS_STORED) GS_TRY(describe_packed_b(plan, &packed_b, err));
    if (gemm->bias) GS_TRY(describe_row(plan, gemm->c_type, columns.cols, &bias, err));
    GS_TRY(make_attributes(plan, p, c, &attributes, err));
    GS_TRY(
        keep(plan,
             api->matmul_primitive_desc_create(&matmul->desc, api->engine, a,
                                               packed_b ? packed_b : stored_b, bias, c, attributes),
             &matmul->desc, api->primitive_desc_destroy, "plan the matmul", err));
    const char *kernel = "";
    GS_TRY(name_kernel(plan, p, &kernel, err));
    /* oneDNN's reference kernel is thousands of times slower, and exists to test the others. */
    if (strncmp(kernel, "ref", 3) == 0)
        return gs_fail(err, GS_UNSUPPORTED,
                       "oneDNN has only its slow reference kernel for this case of %s on this CPU",
                       gs_types_text(gemm).text);

    GS_TRY(add_argument(plan, matmul, DNNL_SRC, a, IN_A, 0, err));
    GS_TRY(add_weights(plan, p, stored_b, err));
    GS_TRY(add_argument(plan, matmul, DNNL_DST, c, is_up(p) ? IN_UP : IN_C, 0, err));
    if (gemm->alpha != 1)
        GS_TRY(add_list(plan, matmul, DNNL_SCALES | DNNL_SRC, GS_FLOAT32, 1, IN_ALPHA, 0, err));
    if (bias)
        GS_TRY(add_argument(plan, matmul, DNNL_BIAS, bias, IN_BIAS,
                            gs_bytes_of(gemm->c_type, p->first_col), err));
    if (gemm->activation == GS_SWIGLU && !is_up(p))
        GS_TRY(add_argument(plan, matmul, DNNL_SECOND_POST_OP | DNNL_SRC_1, c, IN_UP, 0, err));
    return GS_OK;
}

/* What oneDNN cannot be told about a stored B. */
static gs_status check_stored_b(const onednn_plan *plan, gs_error *err) {
    const gs_matrix *b = &plan->shapes.b;
    if (b->scales_offset && plan->part_count > 1)
        return gs_fail(err, GS_UNSUPPORTED,
                       "under swiglu, oneDNN needs separate scales for each half of B");
    if (b->batch > 1 && b->scales_offset && gs_scale_count(b) != b->batch * gs_scale_slots(b))
        return gs_fail(err, GS_UNSUPPORTED, "oneDNN takes no gap between batch items' scales");
    if (splits_bytes(plan))
        return gs_fail(err, GS_UNSUPPORTED, "oneDNN needs an even ldb for int4 weights");
    return GS_OK;
}

static gs_status plan_parts(onednn_plan *plan, gs_error *err) {
    if (plan->form == AS_STORED) GS_TRY(check_stored_b(plan, err));
    for (int i = 0; i < plan->part_count; i++) {
        plan->parts[i].first_col = (plan->part_count - 1 - i) * plan->shapes.c.cols;
        GS_TRY(plan_part(plan, &plan->parts[i], err));
    }
    return GS_OK;
}

static gs_status try_form(const gs_onednn *api, const gs_gemm *gemm, weights_form form, void **out,
                          gs_error *err) {
    onednn_plan *plan = gs_allocate(1, sizeof *plan);
    *plan = (onednn_plan){.api = api,
                          .gemm = gemm,
                          .shapes = gs_product_of(gemm),
                          .form = form,
                          .alpha = (float)gemm->alpha,
                          .part_count = gemm->activation == GS_SWIGLU ? 2 : 1};
    return gs_keep_if_ok(plan_parts(plan, err), plan, gs_onednn_plan_free, out);
}

static gs_status try_packed(const gs_onednn *api, const gs_gemm *gemm, void **out, gs_error *err) {
    gs_status status = try_form(api, gemm, PACKED, out, err);
    if (status != GS_UNSUPPORTED || gemm->scaling != GS_SCALING_GROUP) return status;
    return try_form(api, gemm, PACKED_WITH_FLOAT32_SCALES, out, err);
}

/* Packs B unless oneDNN wants it just as it is stored, or has a kernel only for that. */
static gs_status plan_packed_case(const gs_onednn *api, const gs_gemm *gemm, void **out,
                                  gs_error *err) {
    gs_status status = try_packed(api, gemm, out, err);
    if (status == GS_UNSUPPORTED)
        return try_form(api, gemm, AS_STORED, out, &(gs_error){0}) == GS_OK ? GS_OK : status;
    if (status != GS_OK || ((const onednn_plan *)*out)->packing_changes_b) return status;
    gs_onednn_plan_free(*out);
    return try_form(api, gemm, AS_STORED, out, err);
}

static gs_status plan_unpacked_case(const gs_onednn *api, const gs_gemm *gemm, void **out,
                                    gs_error *err) {
    void *packed = NULL;
    gs_status status = try_form(api, gemm, AS_STORED, out, err);
    if (status == GS_UNSUPPORTED && try_packed(api, gemm, &packed, &(gs_error){0}) == GS_OK) {
        gs_append(err->text, sizeof err->text, "; ", "it runs with --packed");
        gs_onednn_plan_free(packed);
    }
    return status;
}

static gs_status check_integers(const gs_gemm *gemm, unsigned features, gs_error *err) {
    /* oneDNN's manual documents the saturation, under "Nuances of int8 Computations". Such a
     * product would fail verification, and cast doubt on a sound machine. */
    if ((features & GS_SSSE3) && !(features & (GS_AVX_VNNI | GS_AVX512_VNNI)))
        return gs_fail(err, GS_UNSUPPORTED,
                       "without VNNI, oneDNN's int8 sums saturate on full-range operands");
    /* Half of float32's whole numbers are left for the bias and beta C. */
    if (gs_has_epilogue(gemm) && fabs(gemm->alpha) * (double)gemm->k * 128 * 128 > 0x1p23)
        return gs_fail(err, GS_UNSUPPORTED,
                       "oneDNN applies an epilogue in float32, which could round this case's int32 "
                       "sums");
    return GS_OK;
}

static gs_status check_quantised_weights(const gs_onednn *api, const gs_gemm *gemm, gs_error *err) {
    if (!api->primitive_attr_set_scales)
        return gs_fail(err, GS_UNSUPPORTED, "quantised weights need oneDNN 3.4 or later");
    if (gemm->b_type == GS_INT4 && (gemm->k % 2 != 0 || gs_product_of(gemm).c.cols % 2 != 0))
        return gs_fail(
            err, GS_UNSUPPORTED,
            "for int4 weights, oneDNN needs an even K and an even number of columns in C");
    /* If a group is longer than the kernel's block of k, the whole block gets one scale, even where
     * the group ends inside it. oneDNN 3.13 is wrong on groups of 48 with AMX, and of 1536 with
     * AVX2. Like saturation, that would cast doubt on a sound machine. */
    int64_t group = gemm->group_size;
    if (gemm->scaling == GS_SCALING_GROUP && group != gemm->k && (group & (group - 1)) != 0)
        return gs_fail(err, GS_UNSUPPORTED,
                       "oneDNN can apply the wrong scales unless the group size is a power of two "
                       "or all of K");
    return GS_OK;
}

static gs_status check_types(const gs_onednn *api, const gs_gemm *gemm, gs_error *err) {
    gs_dtype a = gemm->a_type;
    bool is_plain = gemm->b_type == a && gemm->scaling == GS_SCALING_NONE;
    /* Only integer weights may have scales that change along K. That rules out FP8 under block128,
     * and mxfp4 and nvfp4. */
    bool is_decompressed = gs_is_weight_only(a, gemm->b_type) &&
                           gemm->scaling != GS_SCALING_BLOCK128 && gs_can_have_its_scales(gemm);
    if (!(is_plain || is_decompressed) || gs_is_float8(a) || !dnnl_type(a) ||
        !dnnl_type(gemm->b_type) || !dnnl_type(gemm->c_type) ||
        gs_dtypes[a].is_integer != (gemm->c_type == GS_INT32))
        return gs_fail(err, GS_UNSUPPORTED, "no matmul for %s", gs_types_text(gemm).text);
    if (is_decompressed) return check_quantised_weights(api, gemm, err);
    return a == GS_INT8 ? check_integers(gemm, api->features, err) : GS_OK;
}

static gs_status build(onednn_plan *plan, call *made, gs_error *err) {
    const gs_onednn *api = plan->api;
    if (!made->desc) return GS_OK;
    return keep(plan, api->primitive_create(&made->primitive, made->desc), &made->primitive,
                api->primitive_destroy, "build its kernel", err);
}

static gs_status finish(onednn_plan *plan, gs_plan_info *info, gs_error *err) {
    for (part *p = plan->parts; p < plan->parts + plan->part_count; p++) {
        const char *kernel = "";
        GS_TRY(name_kernel(plan, p, &kernel, err));
        gs_append(info->kernel, sizeof info->kernel, " + ", "%s", kernel);
        GS_TRY(build(plan, &p->matmul, err));
        GS_TRY(build(plan, &p->reorder, err));
    }
    /* Even beside AMX, oneDNN gives some float16 shapes to kernels that widen them. */
    unsigned unused = strstr(info->kernel, "amx") ? 0 : GS_AMX_FP16;
    info->math = gs_math_for(plan->gemm->a_type, plan->api->features & ~unused);
    info->packed_bytes = (uint64_t)plan->packed_bytes;
    if (plan->part_count > 1) info->workspace_bytes = (uint64_t)gs_matrix_bytes(&plan->shapes.c);
    return GS_OK;
}

gs_status gs_onednn_plan(void *state, const gs_gemm *gemm, gs_plan_info *info, void **out,
                         gs_error *err) {
    void *plan = NULL;
    GS_TRY(check_types(state, gemm, err));
    GS_TRY(gemm->packed ? plan_packed_case(state, gemm, &plan, err)
                        : plan_unpacked_case(state, gemm, &plan, err));
    return gs_keep_if_ok(finish(plan, info, err), plan, gs_onednn_plan_free, out);
}
