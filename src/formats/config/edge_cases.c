#include "formats/config/edge_cases.h"

#include "formats/config/config.h"

#include <stdlib.h>

enum { FEW_SHAPES = 3, FEW_KINDS = 4 };

/* clang-format off */
static const int64_t shapes[][3] = {
    /* Whole tiles and a remainder; the same for kernels that need multiples of 8; and less than a
     * tile. These are the few. */
    {131, 259, 67}, {136, 264, 72}, {7, 5, 3},
    /* Vectors. */
    {1, 1, 1}, {1, 77, 45}, {77, 1, 45}, {45, 77, 1}, {1, 1, 77}, {2, 3, 4},
    /* Either side of the usual sizes of tiles. */
    {15, 17, 31}, {17, 31, 15}, {33, 63, 65}, {63, 65, 33}, {65, 127, 129}, {129, 33, 127},
    /* One size that is awkward, and none. */
    {67, 64, 64}, {64, 67, 64}, {64, 64, 67}, {256, 256, 256},
    /* Beyond the blocks of a cache, in each direction. */
    {1031, 17, 19}, {19, 4099, 17}, {17, 19, 4099}};
/* clang-format on */

typedef struct case_list {
    gs_case *cases;
    size_t count, capacity;
} case_list;

/* Quantised weights need whole blocks along K, and swiglu an even N. */
static bool add_resized(case_list *list, const gs_case *like, const int64_t shape[3]) {
    const int64_t k_multiples[] = {1, 32, 256, like->group_size};
    int64_t m = like->routing.listed_rows
                    ? like->m
                    : gs_round_up(shape[0], gs_max(1, like->routing.experts_per_token));
    for (size_t i = 0; i < 2 * GS_COUNT(k_multiples); i++) {
        gs_case c;
        if (!gs_resize_case(like, m, gs_round_up(shape[1], 1 + (int64_t)i % 2),
                            gs_round_up(shape[2], gs_max(1, k_multiples[i / 2])), &c))
            continue;
        c.label = NULL;
        c.step = (gs_step){0};
        c.count = 1;
        c.recorded_us = c.recorded_total_us = 0;
        GS_PUSH(list->cases, list->capacity, list->count, c);
        return true;
    }
    return false;
}

size_t gs_few_edge_cases(const gs_sweep *sweep, gs_case **cases) {
    case_list list = {0};
    const gs_case *kinds[FEW_KINDS];
    size_t kind_count = 0;
    for (const gs_case *c = sweep->cases; c < sweep->cases + sweep->count; c++) {
        bool is_new = gs_is_gemm(c) && kind_count < FEW_KINDS;
        for (size_t i = 0; i < kind_count && is_new; i++)
            is_new =
                kinds[i]->layout != c->layout || gs_order_axes(kinds[i], c, GS_ROLE_TYPES) != 0;
        if (!is_new) continue;
        kinds[kind_count++] = c;
        gs_case like = *c;
        like.batch = gs_min(like.batch, 3);
        for (size_t i = 0; i < FEW_SHAPES; i++)
            if (add_resized(&list, &like, shapes[i]))
                list.cases[list.count - 1].label = "edge check";
    }
    *cases = list.cases;
    return list.count;
}

static void add_variants(case_list *list, const gs_case *like, const gs_overrides *overrides) {
    static const int64_t shape[] = {33, 65, 31};
    for (size_t i = 0; i < GS_COUNT(shapes); i++)
        add_resized(list, like, shapes[i]);
    gs_case batched = *like, padded = *like;
    batched.batch = 3;
    if (!overrides->values[GS_AXIS_BATCH] && like->op == GS_OP_GEMM)
        add_resized(list, &batched, shape);
    padded.pad = padded.padding[GS_A] = padded.padding[GS_B] = padded.padding[GS_C] = 3;
    if (!overrides->values[GS_AXIS_PAD]) add_resized(list, &padded, shape);
}

/* The cases take their types from a sweep of one shape that every type allows. */
static gs_status read_kinds(const gs_overrides *overrides, const char *types, const char *layouts,
                            gs_sweep *out, gs_error *err) {
    gs_overrides all = *overrides;
    json_t *defaults[] = {json_loads(types, 0, NULL),
                          layouts ? json_loads(layouts, 0, NULL) : NULL};
    json_t *shape = json_pack("[[iii]]", 1024, 1024, 1024);
    if (!all.values[GS_AXIS_DTYPE]) all.values[GS_AXIS_DTYPE] = defaults[0];
    if (!all.values[GS_AXIS_LAYOUT]) all.values[GS_AXIS_LAYOUT] = defaults[1];
    gs_status status = gs_sweep_of_shapes(shape, &all, out, err);
    json_decref(shape);
    json_decref(defaults[0]);
    json_decref(defaults[1]);
    return status;
}

gs_status gs_edge_sweep(const gs_overrides *overrides, gs_sweep *out, gs_error *err) {
    gs_status status =
        read_kinds(overrides, "[\"float32\", \"bfloat16\", \"float16\", \"float64\", \"int8\"]",
                   "[\"NN\", \"NT\", \"TN\", \"TT\"]", out, err);
    /* Flags such as --b-dtype q4_k rule out some of those. */
    if (status != GS_OK) {
        gs_sweep_free(out);
        GS_TRY(read_kinds(overrides, "[\"float32\", \"bfloat16\"]", NULL, out, err));
    }
    case_list list = {0};
    for (size_t i = 0; i < out->count && list.count < GS_MAX_CASES; i++)
        add_variants(&list, &out->cases[i], overrides);
    free(out->cases);
    out->cases = list.cases;
    out->count = list.count;
    return GS_OK;
}
