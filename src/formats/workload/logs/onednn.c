/* oneDNN's verbose lines. After "exec" come the engine, kind, implementation, propagation, tensors,
 * attributes, auxiliary, problem and time. Sizes are logical, and tags give the layout. */
#include "formats/workload/logs/log.h"
#include "formats/workload/logs/onednn_attributes.h"

enum { MOST_DIMS = 12 };

typedef struct tensor {
    const char *type;
    const char *tag; /* Its axes, outermost first; NULL for a layout of the library's own. */
    bool is_weights, is_sparse;
    bool is_chosen_by_library; /* The caller asked for the tag `any`. */
    const char *flags;         /* The rest of its text, or NULL. */
    gs_onednn_quantization quantization;
    int rank, stride_count; /* Strides are given only if they are not dense. */
    int64_t dims[MOST_DIMS], strides[MOST_DIMS];
} tensor;

/* Steps over "24x56", and gives how many numbers that was, or 0 if it cannot be read. */
static int skip_dims(char **text, int64_t dims[MOST_DIMS]) {
    int count = 0;
    do {
        if (count == MOST_DIMS || !gs_skip_number(text, &dims[count++])) return 0;
    } while (gs_skip_word(text, "x"));
    return count;
}

/* "f32:a:blocked:ab:64x1:f0". Old versions go straight from the tag to the flags. */
static bool read_tensor(char *text, tensor *out) {
    out->type = gs_cut_at(&text, ':');
    const char *properties = gs_cut_at(&text, ':');
    const char *kind = gs_cut_at(&text, ':'), *tag = gs_cut_at(&text, ':');
    if (!tag) return false;
    bool is_plain = gs_is_word(kind, "blocked") && !tag[strspn(tag, "abcdefghijkl")];
    out->tag = is_plain ? tag : NULL;
    out->is_sparse = gs_is_word(kind, "sparse");
    out->is_chosen_by_library = *properties == 'a';
    if (is_plain && text) out->stride_count = skip_dims(&text, out->strides);
    out->flags = text;
    return true;
}

/* line_axis is the operand's M or N axis, and k_axis its K axis, whose size is k. */
static void describe(const tensor *t, int line_axis, int k_axis, int64_t k, gs_logged_matrix *out) {
    out->type = t->type;
    out->packed = !t->tag;
    out->prepared = t->is_weights && t->is_chosen_by_library;
    gs_describe_onednn_scales(&t->quantization, line_axis, k_axis, k, out);
}

/* The matrix is the axes `row` and `row + 1`, after any batch axes. */
static void read_strides(const tensor *t, int row, gs_logged_matrix *out, unsigned *omissions) {
    int outer = row + out->transposed, inner = row + !out->transposed;
    if (t->stride_count != row + 2) {
        if (t->stride_count) *omissions |= GS_OMITS_ORDER;
        return;
    }
    if (t->strides[inner] != 1 && t->dims[inner] != 1) *omissions |= GS_OMITS_ORDER;
    out->ld = t->strides[outer];
    out->stride = 0;
    int64_t next = GS_UNSPECIFIED; /* The stride at which a batch axis continues those inside it. */
    for (int axis = row - 1; axis >= 0; axis--) {
        if (t->dims[axis] == 1) continue;
        if (next == GS_UNSPECIFIED)
            out->stride = t->strides[axis];
        else if (t->strides[axis] != next)
            *omissions |= GS_OMITS_BATCH_STRIDE;
        if (__builtin_mul_overflow(t->strides[axis], t->dims[axis], &next)) next = INT64_MAX;
    }
}

/* For matmul: the matrix is the last two axes, after any batch axes. False if the tag has other
 * axes. */
static bool as_batched_matrix(const tensor *t, gs_logged_matrix *out, unsigned *omissions) {
    int k_axis = t->rank - (t->is_weights ? 2 : 1);
    describe(t, t->rank - (t->is_weights ? 1 : 2), k_axis, t->dims[k_axis], out);
    if (!t->tag) return true;
    const char *row = strchr(t->tag, 'a' + t->rank - 2), *col = strchr(t->tag, 'a' + t->rank - 1);
    if (!row || !col || strlen(t->tag) != (size_t)t->rank) return false;
    out->transposed = row > col;
    bool within_matrix = false;
    for (const char *axis = t->tag; *axis; axis++) {
        if (*axis - 'a' >= t->rank) return false;
        if (t->dims[*axis - 'a'] == 1)
            continue; /* The position of an axis of size 1 does not matter. */
        if (axis == row || axis == col)
            within_matrix = true;
        else if (within_matrix)
            *omissions |= GS_OMITS_ORDER;
    }
    read_strides(t, t->rank - 2, out, omissions);
    return true;
}

/* For inner_product: the first axis gives the rows, and all the others the columns. */
static bool as_flattened_matrix(const tensor *t, gs_logged_matrix *out, unsigned *omissions) {
    describe(t, 0, 1, t->dims[1], out);
    if (!t->tag) return true;
    const char *row = strchr(t->tag, 'a');
    if (!row) return false;
    out->transposed = row > t->tag;
    if (row > t->tag && row[1]) *omissions |= GS_OMITS_ORDER;
    read_strides(t, 0, out, omissions);
    return true;
}

enum { ENGINE, KIND, PROPAGATION = 3, TENSORS, ATTRIBUTES, LEAST_FIELDS = 9, MOST_FIELDS = 16 };

typedef struct primitive {
    gs_logged_call call;
    tensor source, weights, result, bias;
} primitive;

static bool multiply(int64_t *product, int64_t factor) {
    return !__builtin_mul_overflow(*product, factor, product);
}

/* "mb24ic56oc80". The number after names[i] multiplies *sizes[i]. names ends with NULL. */
static bool read_named_sizes(char *text, const char *const names[], int64_t *const sizes[]) {
    while (*text) {
        size_t i = 0;
        int64_t size = 0;
        while (names[i] && !gs_skip_word(&text, names[i]))
            i++;
        if (!names[i] || !gs_skip_number(&text, &size) || !multiply(sizes[i], size)) return false;
    }
    return true;
}

static bool read_dims(char **text, tensor *t) {
    t->rank = skip_dims(text, t->dims);
    return t->rank >= 2;
}

static void set_dims(tensor *t, int64_t batch, int64_t rows, int64_t cols) {
    t->rank = 0;
    if (batch >= 0) t->dims[t->rank++] = batch;
    t->dims[t->rank++] = rows;
    t->dims[t->rank++] = cols;
}

/* Version 1 wrote "b6m24n80k56". */
static bool read_old_problem(char *text, primitive *p) {
    static const char *const names[] = {"mb", "b", "m", "n", "k", NULL};
    int64_t batch = 1, m = 1, n = 1, k = 1;
    bool batched = strchr(text, 'b');
    if (!strchr(text, 'n') || !strchr(text, 'k') ||
        !read_named_sizes(text, names, (int64_t *const[]){&batch, &batch, &m, &n, &k}))
        return false;
    set_dims(&p->source, batched ? batch : -1, m, k);
    set_dims(&p->weights, batched ? batch : -1, k, n);
    return true;
}

static bool read_matmul(char *problem, primitive *p) {
    tensor *a = &p->source, *b = &p->weights, *c = &p->result;
    gs_logged_call *call = &p->call;
    if (isalpha((unsigned char)*problem)
            ? !read_old_problem(problem, p)
            : !read_dims(&problem, a) || !gs_skip_word(&problem, ":") || !read_dims(&problem, b) ||
                  (*problem && *problem != ':'))
        return false;
    int row = a->rank - 2, col = a->rank - 1;
    if (a->rank != b->rank || a->dims[col] != b->dims[row]) return false;
    c->rank = a->rank;
    call->m = c->dims[row] = a->dims[row];
    call->n = c->dims[col] = b->dims[col];
    call->k = a->dims[col];
    bool shares = false, has_one_b = true;
    for (int i = 0; i < row; i++) {
        c->dims[i] = a->dims[i] == 1 ? b->dims[i] : a->dims[i];
        if ((b->dims[i] != 1 && b->dims[i] != c->dims[i]) || !multiply(&call->batch, c->dims[i]))
            return false;
        shares |= a->dims[i] != b->dims[i];
        has_one_b &= b->dims[i] == 1;
    }
    if (!as_batched_matrix(a, &call->a, &call->omissions) ||
        !as_batched_matrix(b, &call->b, &call->omissions) ||
        !as_batched_matrix(c, &call->c, &call->omissions))
        return false;
    call->stacks_items = has_one_b && !call->a.transposed && !call->c.transposed;
    if (shares) call->omissions |= GS_OMITS_SHARING;
    return !call->stacks_items || multiply(&(int64_t){call->m}, call->batch);
}

/* Forward, result[mb, oc] = source[mb, ic] weights[oc, ic]'. Each gradient computes one of the
 * operands from the other two. */
static bool read_inner_product(char *problem, const char *propagation, primitive *p) {
    static const char *const names[] = {"mb", "oc", "ic", "id", "ih", "iw", NULL};
    gs_logged_call *call = &p->call;
    gs_logged_matrix source = call->a, weights = call->b, result = call->c;
    int64_t mb = 1, oc = 1, ic = 1;
    if (!strstr(problem, "mb") || !strstr(problem, "ic") || !strstr(problem, "oc") ||
        !read_named_sizes(problem, names, (int64_t *const[]){&mb, &oc, &ic, &ic, &ic, &ic}))
        return false;
    set_dims(&p->source, -1, mb, ic);
    set_dims(&p->weights, -1, oc, ic);
    set_dims(&p->result, -1, mb, oc);
    if (!as_flattened_matrix(&p->source, &source, &call->omissions) ||
        !as_flattened_matrix(&p->weights, &weights, &call->omissions) ||
        !as_flattened_matrix(&p->result, &result, &call->omissions))
        return false;
    if (gs_is_word(propagation, "backward_data")) {
        call->m = mb, call->n = ic, call->k = oc;
        call->a = result, call->b = weights, call->c = source;
    } else if (gs_is_word(propagation, "backward_weights")) {
        call->m = oc, call->n = ic, call->k = mb;
        call->a = result, call->b = source, call->c = weights;
        call->a.transposed ^= true;
    } else {
        call->m = mb, call->n = oc, call->k = ic;
        call->a = source, call->b = weights, call->c = result;
        call->b.transposed ^= true;
    }
    return true;
}

/* A matmul's bias has a mask of the axes along which it varies. */
static void read_bias(primitive *p, const char *propagation, const gs_onednn_result *result) {
    const tensor *bias = &p->bias;
    if (!bias->type || gs_is_word(bias->type, "undef")) return;
    const char *mask = bias->flags ? strstr(bias->flags, "_mask") : NULL;
    if (gs_is_word(propagation, "backward_weights"))
        p->call.omissions |= GS_OMITS_GRADIENT;
    else
        gs_add_onednn_addend(&p->call, bias->type, mask ? mask + strlen("_mask") : NULL, result);
}

static bool read_tensors(char *text, primitive *p) {
    static const char *const names[] = {"src", "wei", "dst", "bia"};
    tensor *const tensors[] = {&p->source, &p->weights, &p->result, &p->bias};
    while (text) {
        char *at = gs_cut_at(&text, ' ');
        gs_skip_word(&at, "diff_");
        for (size_t i = 0; i < GS_COUNT(names); i++) {
            if (!gs_skip_word(&at, names[i])) continue;
            if ((*at == ':' || *at == '_') && !read_tensor(at + 1, tensors[i])) return false;
            break;
        }
    }
    if (p->source.is_sparse || p->weights.is_sparse || p->result.is_sparse)
        p->call.unsupported = "a sparse or grouped tensor";
    return p->source.type && p->weights.type && p->result.type;
}

/* Steps over "v1,1712.5,primitive,exec,". A graph's partition also logs the primitives in it. */
static bool skip_to_execution(char **text) {
    for (int i = 0; i < 4 && *text; i++) {
        const char *field = gs_cut_at(text, ',');
        if (gs_is_word(field, "graph")) return false;
        if (gs_is_word(field, "exec")) return true;
    }
    return false;
}

gs_status gs_read_onednn_line(gs_log *log, char *text, gs_error *err) {
    char *fields[MOST_FIELDS] = {NULL};
    int count = 0;
    if (!skip_to_execution(&text)) return GS_OK;
    while (text && count < MOST_FIELDS)
        fields[count++] = gs_cut_at(&text, ',');
    if (gs_is_word(fields[KIND], "brgemm"))
        return gs_log_unsupported(log, 1, "a microkernel's tiles", err);
    bool is_gemm_api = gs_is_word(fields[KIND], "gemm_api");
    bool is_matmul = is_gemm_api || gs_is_word(fields[KIND], "matmul");
    if (!is_matmul && !gs_is_word(fields[KIND], "inner_product")) return GS_OK;
    /* Version 2 writes gemm_api's lines without the auxiliary field. */
    if (count < LEAST_FIELDS - is_gemm_api || !isdigit((unsigned char)*fields[count - 1]))
        return gs_log_malformed(log, "expected the line to end with a problem and a time");
    char *problem = fields[count - 2];
    primitive p = {.call = gs_default_call(), .weights.is_weights = true};
    p.call.time_us = gs_logged_time_us(fields[count - 1], 1e3);
    if (gs_skip_word(&fields[ENGINE], "gpu")) log->out->profile.kind = GS_KIND_GPU;
    if (!read_tensors(fields[TENSORS], &p))
        return gs_log_malformed(log, "expected the tensors src, wei and dst");
    char *post_ops = gs_read_onednn_attributes(fields[ATTRIBUTES], &p.call, &p.source.quantization,
                                               &p.weights.quantization);
    if (strpbrk(problem, "*-")) p.call.unsupported = "sizes that were given at run time";
    if (!p.call.unsupported && !(is_matmul ? read_matmul(problem, &p)
                                           : read_inner_product(problem, fields[PROPAGATION], &p)))
        return gs_log_malformed(
            log, "the problem \"%.60s\" cannot be read, or does not fit its tags", problem);
    const gs_onednn_result result = {p.result.rank, gs_varying_axes(p.result.dims, p.result.rank)};
    read_bias(&p, fields[PROPAGATION], &result);
    gs_read_onednn_post_ops(post_ops, &result, &p.call);
    /* A product that is stored transposed is a column-major one. */
    p.call.row_major = !p.call.c.transposed;
    p.call.a.transposed ^= p.call.c.transposed;
    p.call.b.transposed ^= p.call.c.transposed;
    return gs_log_call(log, GS_SINGLE_LAYER, &p.call, err);
}
