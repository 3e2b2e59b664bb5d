#include "formats/workload/graphs/finding.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

gs_finding gs_unsupported_finding(const char *reason, ...) {
    gs_finding finding = {0};
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(finding.unsupported, sizeof finding.unsupported, reason, arguments);
    va_end(arguments);
    return finding;
}

bool gs_find_custom_kernel(gs_word target, gs_finding *out) {
    static const char *const kernels[] = {"tpu_custom_call", "triton", "mosaic_gpu", "__cudnn$",
                                          "__cublas$",       "matmul", "gemm",       "scaled_dot"};
    for (size_t i = 0; i < GS_COUNT(kernels); i++) {
        if (!gs_word_contains(target, kernels[i])) continue;
        *out = gs_unsupported_finding("custom kernels, which may hold GEMMs");
        return true;
    }
    return false;
}

static int type_named(gs_finding *finding, const char *name) {
    static const struct {
        const char *name;
        gs_dtype type;
    } spellings[] = {
        {"ui8", GS_UINT8},
        {"si8", GS_INT8},
        {"signed char", GS_INT8},
        {"unsigned char", GS_UINT8},
        {"int", GS_INT32},
        {"f8e4m3fnuz", GS_FLOAT8_E4M3FN},
        {"float8_e4m3fnuz", GS_FLOAT8_E4M3FN},
        {"f8e5m2fnuz", GS_FLOAT8_E5M2},
        {"float8_e5m2fnuz", GS_FLOAT8_E5M2},
    };
    if (gs_after(name, "c10::")) name = gs_after(name, "c10::");
    gs_dtype type = GS_FLOAT32;
    /* A case's int4 has scales, and a graph's has none. */
    if (gs_parse_dtype(name, &type) && !gs_is_weight_type(type)) return (int)type;
    for (size_t i = 0; i < GS_COUNT(spellings); i++) {
        if (strcasecmp(name, spellings[i].name) != 0) continue;
        finding->is_fnuz |= gs_is_float8(spellings[i].type);
        return (int)spellings[i].type;
    }
    if (!finding->unsupported[0]) GS_FORMAT(finding->unsupported, "the type %.40s", name);
    return GS_UNSPECIFIED;
}

void gs_set_types(gs_finding *finding, const char *a, const char *b, const char *result) {
    finding->gemm.dtype = type_named(finding, a);
    finding->gemm.b_dtype = type_named(finding, b);
    finding->gemm.group_size = 0;
    if (result) finding->gemm.out_dtype = type_named(finding, result);
}

bool gs_is_named_by_author(gs_word scope) {
    static const char *const generated_scopes[] = {
        "while", "body",      "cond", "closed_call", "checkpoint", "rematted_computation",
        "pjit",  "shard_map", "remat"};
    for (size_t i = 0; i < GS_COUNT(generated_scopes); i++)
        if (gs_word_is(scope, generated_scopes[i])) return false;
    for (size_t i = 0; i < scope.length; i++)
        if (!isalnum((unsigned char)scope.text[i]) && !strchr("_.", scope.text[i])) return false;
    return scope.length > 0;
}

void gs_set_label(gs_finding *finding, gs_word path) {
    const char *end = NULL;
    for (const char *at = path.text; (end = memchr(at, '/', (size_t)(gs_word_end(path) - at)));
         at = end + 1) {
        gs_word scope = {at, (size_t)(end - at)};
        size_t stem = scope.length;
        while (stem > 0 && isdigit((unsigned char)at[stem - 1]))
            stem--;
        /* "fc1" and "fc2" are different layers, and "Dense_1" and "Dense_2" may be the same. */
        if (stem == 0 || strchr("_.", at[stem - 1])) scope.length = stem ? stem - 1 : 0;
        if (gs_is_named_by_author(scope) && scope.length < sizeof finding->label)
            GS_FORMAT(finding->label, "%.*s", (int)scope.length, scope.text);
    }
}

typedef enum role { FREE, CONTRACTING, BATCH, ROLES } role;

typedef struct matrix {
    gs_dimensions sizes[ROLES];
    role inner;      /* FREE or CONTRACTING, whichever has the smaller stride. */
    bool is_regular; /* The axes of each role are neighbours, with the batch outermost. */
} matrix;

static bool assign(role *roles, matrix *out, const gs_dimensions *sizes, const gs_dimensions *axes,
                   role to) {
    for (int i = 0; i < axes->count; i++) {
        if (axes->at[i] < 0 || axes->at[i] >= sizes->count || roles[axes->at[i]] != FREE)
            return false;
        roles[axes->at[i]] = to;
        gs_push_axis(&out->sizes[to], sizes->at[axes->at[i]]);
    }
    return true;
}

/* usual is the inner role of an operand that is not transposed. */
static bool as_matrix(const gs_dot_operand *operand, role usual, matrix *out) {
    const gs_dimensions *sizes = &operand->tensor.sizes, *order = &operand->tensor.minor_to_major;
    role roles[GS_MOST_AXES] = {FREE};
    *out = (matrix){.inner = usual, .is_regular = true};
    if (!assign(roles, out, sizes, &operand->contracting, CONTRACTING) ||
        !assign(roles, out, sizes, &operand->batch, BATCH) ||
        (order->count && order->count != sizes->count))
        return false;
    for (int axis = 0; axis < sizes->count; axis++)
        if (roles[axis] == FREE) gs_push_axis(&out->sizes[FREE], sizes->at[axis]);
    /* A vector is the same either way. */
    bool is_vector =
        gs_elements(&out->sizes[FREE]) == 1 || gs_elements(&out->sizes[CONTRACTING]) == 1;
    bool seen[ROLES] = {false};
    role last = ROLES;
    for (int i = 0; i < sizes->count; i++) {
        int64_t axis = order->count ? order->at[i] : sizes->count - 1 - i;
        if (axis >= sizes->count) return false;
        role now = roles[axis];
        if (sizes->at[axis] == 1 || now == last) continue;
        if (now != BATCH && !seen[FREE] && !seen[CONTRACTING] && !is_vector) out->inner = now;
        if (seen[now] || seen[BATCH]) out->is_regular = false;
        seen[last = now] = true;
    }
    return true;
}

bool gs_is_stored_transposed(const gs_dot_operand *operand, bool is_b, unsigned *omissions) {
    role usual = is_b ? FREE : CONTRACTING;
    matrix stored;
    if (!as_matrix(operand, usual, &stored)) return false;
    if (!stored.is_regular) *omissions |= GS_OMITS_ORDER;
    return stored.inner != usual;
}

/* Whether the result's innermost axis is one of N's axes, as it is in every case that we run. */
static bool ends_in_n(const gs_tensor *result, const gs_dimensions *n) {
    const gs_dimensions *order = &result->minor_to_major;
    for (int i = 0; i < order->count && gs_elements(n) > 1; i++)
        if (order->at[i] < result->sizes.count && result->sizes.at[order->at[i]] > 1)
            return order->at[i] >= result->sizes.count - n->count;
    return true;
}

gs_finding gs_find_dot(const gs_dot_operand *a, const gs_dot_operand *b, const gs_tensor *result) {
    if (!a->tensor.type[0] || !b->tensor.type[0] || !result->type[0])
        return gs_unsupported_finding("operands whose shapes cannot be read");
    if (gs_elements(&a->tensor.sizes) < 0 || gs_elements(&b->tensor.sizes) < 0)
        return gs_unsupported_finding("dynamic sizes; export it with fixed shapes");
    matrix left, right;
    if (!as_matrix(a, CONTRACTING, &left) || !as_matrix(b, FREE, &right) ||
        !gs_same_axes(&left.sizes[CONTRACTING], &right.sizes[CONTRACTING]) ||
        !gs_same_axes(&left.sizes[BATCH], &right.sizes[BATCH]))
        return gs_unsupported_finding("operands whose shapes do not fit together");
    gs_finding finding = {.gemm = gs_default_gemm(gs_elements(&left.sizes[FREE]),
                                                  gs_elements(&right.sizes[FREE]),
                                                  gs_elements(&left.sizes[CONTRACTING]))};
    gs_recorded *gemm = &finding.gemm;
    gemm->batch = gs_elements(&left.sizes[BATCH]);
    int64_t expected = gs_elements(&(gs_dimensions){3, {gemm->batch, gemm->m, gemm->n}});
    if (gs_elements(&result->sizes) != expected)
        return gs_unsupported_finding("a result whose shape does not fit its operands");
    if (!a->contracting.count) return (gs_finding){0}; /* It compiles to an elementwise multiply. */
    gemm->layout = (left.inner == FREE ? GS_TN : 0) | (right.inner == CONTRACTING ? GS_NT : 0);
    if (!left.is_regular || !right.is_regular ||
        (gemm->m > 1 && !ends_in_n(result, &right.sizes[FREE])))
        gemm->omissions |= GS_OMITS_ORDER;
    gs_set_types(&finding, a->tensor.type, b->tensor.type, result->type);
    return finding;
}

void gs_set_groups(gs_finding *finding, int64_t groups) {
    gs_recorded *gemm = &finding->gemm;
    gemm->routing.groups = groups;
    if (groups == 0) gemm->m = 0;
    if (gemm->layout != GS_UNSPECIFIED && gemm->layout & GS_TN) {
        gemm->layout &= ~GS_TN;
        gemm->padding[GS_A] = 0;
        gemm->omissions |= GS_OMITS_TRANSPOSED_GROUPS;
    }
    finding->note = "it does not record the rows of each group, so a grouped GEMM shares all of "
                    "M among its groups at random (see --routing)";
}

/* A list of axes of a tensor, once the axis `gone` is taken out of that tensor. */
static gs_dimensions without_axis(const gs_dimensions *axes, int64_t gone) {
    gs_dimensions out = {0};
    for (int i = 0; i < axes->count; i++)
        if (axes->at[i] != gone) gs_push_axis(&out, axes->at[i] - (axes->at[i] > gone));
    return out;
}

gs_finding gs_find_ragged_dot(const gs_dot_operand *a, const gs_dot_operand *b,
                              const gs_dimensions *ragged, const gs_dimensions *groups,
                              const gs_tensor *result) {
    const gs_dimensions *sizes = &b->tensor.sizes, *order = &b->tensor.minor_to_major;
    if (a->tensor.sizes.count != 2 || a->batch.count || a->contracting.count != 1 ||
        ragged->count != 1 || ragged->at[0] == a->contracting.at[0] || groups->count != 1 ||
        groups->at[0] >= sizes->count || gs_elements(sizes) < 0)
        return gs_unsupported_finding("a ragged dot that has a batch, or is not ragged along M");
    int64_t axis = groups->at[0];
    gs_dot_operand one = *b;
    one.contracting = without_axis(&b->contracting, axis);
    one.tensor.minor_to_major = without_axis(order, axis);
    one.tensor.sizes.count = 0;
    for (int i = 0; i < sizes->count; i++)
        if (i != axis) gs_push_axis(&one.tensor.sizes, sizes->at[i]);
    gs_finding finding = gs_find_dot(a, &one, result);
    if (sizes->at[axis] > 1 && axis != (order->count ? order->at[order->count - 1] : 0))
        finding.gemm.omissions |= GS_OMITS_ORDER;
    gs_set_groups(&finding, sizes->at[axis]);
    return finding;
}

gs_status gs_record_finding(gs_recording *out, const gs_finding *finding, int64_t count,
                            gs_error *err) {
    if (count == 0 || !gs_is_found(finding)) return GS_OK;
    if (finding->unsupported[0]) {
        gs_record_unsupported(out, count, "%s", finding->unsupported);
        return GS_OK;
    }
    if (finding->note) gs_record_note(out, "%s", finding->note);
    if (finding->is_fnuz) gs_record_note(out, "FNUZ types replay as float8_e4m3fn and float8_e5m2");
    if (finding->gemm.dtype == GS_FLOAT32)
        gs_record_note(out, "float32 replays in full precision, though a framework may have "
                            "multiplied it as tfloat32 or bfloat16");
    gs_recorded gemm = finding->gemm;
    gemm.count = count;
    gemm.label = finding->label;
    return gs_record(out, &gemm, err);
}
