#include "backend/python/arrays.h"

/* Strides count elements. */
typedef struct array {
    const char *type;
    int64_t rows, cols, row_stride, col_stride;
    int64_t items, item_stride; /* items is 0 for an array with two dimensions. */
} array;

static void add_array(json_t *arrays, const char *name, array a) {
    /* A dimension of one element could have any stride, but some ops accept only the usual one. */
    if (a.cols == 1 && a.row_stride == 1) a.col_stride = 1;
    if (a.rows == 1) a.row_stride = a.cols * a.col_stride;
    json_t *shape = json_pack("[II]", (json_int_t)a.rows, (json_int_t)a.cols);
    json_t *strides = json_pack("[II]", (json_int_t)a.row_stride, (json_int_t)a.col_stride);
    if (a.items) {
        json_array_insert_new(shape, 0, json_integer(a.items));
        json_array_insert_new(strides, 0, json_integer(a.item_stride));
    }
    json_object_set_new(
        arrays, name, json_pack("{ss so so}", "dtype", a.type, "shape", shape, "strides", strides));
}

/* Frameworks have no type for half a byte or for a GGUF block, so those are given as bytes. */
static const char *element_type(gs_dtype type) {
    if (gs_dtypes[type].bits < 8 || gs_is_gguf(type)) return "uint8";
    return gs_dtype_name(type == GS_TFLOAT32 ? GS_FLOAT32
                         : type == GS_MXFP8  ? GS_FLOAT8_E4M3FN
                                             : type);
}

static gs_status add_matrix(json_t *arrays, const char *name, const gs_matrix *matrix,
                            int64_t item_stride, bool has_items, gs_error *err) {
    int64_t rows = gs_stored_rows(matrix), cols = gs_stored_cols(matrix),
            ld = gs_leading_dimension(matrix);
    if (gs_dtypes[matrix->type].bits < 8 || gs_is_gguf(matrix->type)) {
        if (cols % 2 != 0 || ld % 2 != 0)
            return gs_fail(err, GS_UNSUPPORTED,
                           "rows of %s that end in half a byte cannot be an array",
                           gs_dtype_name(matrix->type));
        cols = gs_bytes_of(matrix->type, cols);
        ld = gs_bytes_of(matrix->type, ld);
        item_stride = gs_bytes_of(matrix->type, item_stride);
    }
    array a = matrix->transposed
                  ? (array){.rows = cols, .cols = rows, .row_stride = 1, .col_stride = ld}
                  : (array){.rows = rows, .cols = cols, .row_stride = ld, .col_stride = 1};
    a.type = element_type(matrix->type);
    a.items = has_items ? matrix->batch : 0;
    a.item_stride = item_stride;
    add_array(arrays, name, a);
    return GS_OK;
}

/* Scales have the orientation of their matrix, except that tiled ones are a row for each tile of
 * 128 lines. */
static void add_scales(json_t *arrays, const char *name, const gs_matrix *matrix, bool has_items) {
    if (!matrix->scales_offset) return;
    int64_t lines = gs_ceil_div(gs_matrix_lines(matrix), gs_lines_per_scale(matrix));
    int64_t blocks = gs_blocks_in_line(matrix), slots = gs_scale_slots(matrix);
    int64_t line_stride = gs_scale_index(matrix, 0, gs_lines_per_scale(matrix), 0);
    int64_t block_stride = gs_scale_index(matrix, 0, 0, 1);
    array a = matrix->is_b ? (array){"float32", blocks, lines, block_stride, line_stride, 0, 0}
                           : (array){"float32", lines, blocks, line_stride, block_stride, 0, 0};
    if (matrix->scaling == GS_SCALING_GROUP) a.type = "float16";
    if (gs_has_tiled_scales(matrix)) {
        int64_t tiles = gs_ceil_div(lines, 128);
        a = (array){matrix->scaling == GS_SCALING_BLOCK32 ? "float8_e8m0fnu" : "float8_e4m3fn",
                    tiles,
                    slots / tiles,
                    slots / tiles,
                    1,
                    0,
                    0};
    }
    a.items = has_items ? matrix->batch : 0;
    a.item_stride = slots;
    add_array(arrays, name, a);
}

static gs_status add_arrays(const gs_gemm *gemm, json_t *arrays, gs_error *err) {
    const gs_product p = gs_product_of(gemm);
    bool has_batch = gemm->batch > 1, has_several_b = has_batch || gemm->groups;
    if (gemm->groups && p.a.scales_offset)
        return gs_fail(err, GS_UNSUPPORTED, "the scales of a grouped A cannot be one array");
    GS_TRY(add_matrix(arrays, "a", &p.a, gemm->stride_a, has_batch, err));
    GS_TRY(add_matrix(arrays, "b", &p.b, gemm->stride_b, has_several_b, err));
    GS_TRY(add_matrix(arrays, "out", &p.c, gemm->stride_c, has_batch, err));
    add_scales(arrays, "a_scales", &p.a, has_batch);
    add_scales(arrays, "b_scales", &p.b, has_several_b);
    if (p.b.zero_points_offset) {
        gs_matrix zero_points = {
            .type = p.b.type, .rows = gs_blocks_in_line(&p.b), .cols = gemm->n, .batch = p.b.batch};
        GS_TRY(add_matrix(arrays, "b_zero_points", &zero_points, gs_scale_slots(&p.b),
                          has_several_b, err));
    }
    if (!gemm->bias) return GS_OK;
    const char *type = element_type(gemm->c_type);
    json_int_t n = gemm->n, groups = gemm->groups;
    json_object_set_new(
        arrays, "bias",
        groups ? json_pack("{ss s[II] s[Ii]}", "dtype", type, "shape", groups, n, "strides", n, 1)
               : json_pack("{ss s[I] s[i]}", "dtype", type, "shape", n, "strides", 1));
    return GS_OK;
}

gs_status gs_describe_arrays(const gs_gemm *gemm, json_t **out, gs_error *err) {
    json_t *arrays = json_object();
    gs_status status = add_arrays(gemm, arrays, err);
    if (status == GS_OK)
        *out = arrays;
    else
        json_decref(arrays);
    return status;
}

json_t *gs_array_addresses(const gs_operands *operands) {
    const struct {
        const char *name;
        const void *address;
    } arrays[] = {{"a", operands->a},
                  {"b", operands->b},
                  {"out", operands->c},
                  {"a_scales", operands->a_scales},
                  {"b_scales", operands->b_scales},
                  {"b_zero_points", operands->b_zero_points},
                  {"bias", operands->bias}};
    json_t *out = json_object();
    for (size_t i = 0; i < GS_COUNT(arrays); i++)
        if (arrays[i].address)
            json_object_set_new(out, arrays[i].name,
                                json_integer((json_int_t)(uintptr_t)arrays[i].address));
    return out;
}
