/* oneDNN's verbose lines. After "exec" come the engine, kind, implementation, propagation, tensors,
 * attributes, auxiliary, problem and time. Sizes are logical, and tags give the layout. */
#include "workload/logs/onednn_tensor.h"

enum { KIND = 1, PROPAGATION = 3, TENSORS, ATTRIBUTES, LEAST_FIELDS = 9, MOST_FIELDS = 16 };

typedef struct primitive {
    gs_logged_call call;
    gs_onednn_tensor source, weights, result;
} primitive;

static bool multiply(int64_t *product, int64_t factor) {
    return !__builtin_mul_overflow(*product, factor, product);
}

/* "mb24ic56oc80". Each of names, which ends with NULL, multiplies its size. */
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

static bool read_dims(char **text, gs_onednn_tensor *t) {
    t->rank = 0;
    do {
        if (t->rank == GS_ONEDNN_MOST_DIMS || !gs_skip_number(text, &t->dims[t->rank++]))
            return false;
    } while (gs_skip_word(text, "x"));
    return t->rank >= 2;
}

static void set_dims(gs_onednn_tensor *t, int64_t batch, int64_t rows, int64_t cols) {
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
    gs_onednn_tensor *a = &p->source, *b = &p->weights, *c = &p->result;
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
    if (!gs_onednn_as_batch(a, &call->a, &call->omissions) ||
        !gs_onednn_as_batch(b, &call->b, &call->omissions) ||
        !gs_onednn_as_batch(c, &call->c, &call->omissions))
        return false;
    /* The rows of all the items are then one tall matrix. */
    if (has_one_b && !call->a.transposed && !call->c.transposed) {
        bool fits = multiply(&call->m, call->batch);
        call->batch = 1;
        return fits;
    }
    if (shares) call->omissions |= GS_OMITS_SHARING;
    return true;
}

/* Forward, result[mb, oc] = source[mb, ic] weights[oc, ic]'. Each gradient solves for another. */
static bool read_inner_product(char *problem, const char *propagation, primitive *p) {
    static const char *const names[] = {"mb", "oc", "ic", "id", "ih", "iw", NULL};
    gs_logged_call *call = &p->call;
    gs_logged_matrix source = call->a, weights = call->b, result = call->c;
    int64_t mb = 1, oc = 1, ic = 1;
    if (!strstr(problem, "mb") || !strstr(problem, "ic") || !strstr(problem, "oc") ||
        !read_named_sizes(problem, names, (int64_t *const[]){&mb, &oc, &ic, &ic, &ic, &ic}) ||
        !gs_onednn_as_rows(&p->source, &source, &call->omissions) ||
        !gs_onednn_as_rows(&p->weights, &weights, &call->omissions) ||
        !gs_onednn_as_rows(&p->result, &result, &call->omissions))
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

static void read_attributes(char *text, primitive *p) {
    gs_logged_call *call = &p->call;
    while (text) {
        char *at = gs_cut_at(&text, ' ');
        if (gs_skip_word(&at, "lda:") || gs_skip_word(&at, "ldb:"))
            call->omissions |= GS_OMITS_STRIDES;
        else if (gs_skip_word(&at, "attr-fpmath:") && !gs_skip_word(&at, "strict"))
            call->math = gs_skip_word(&at, "tf32") ? GS_TF32_MATH : GS_NARROWED_MATH;
        else if (gs_skip_word(&at, "attr-acc-mode:f16"))
            call->math = GS_HALF_SUMS;
        else if (gs_skip_word(&at, "attr-scales:"))
            call->omissions |= gs_onednn_read_scales(at, &p->source, &p->weights);
        else if (strstr(at, "scale:") || strstr(at, "zero-points:") || strstr(at, "zero_points:"))
            call->omissions |= GS_OMITS_SCALES;
        if (!(at = strstr(at, "ops:"))) continue;
        for (char *op = NULL, *ops = at + strlen("ops:"); (op = strsep(&ops, "+;'"));)
            if (*op)
                call->omissions |= gs_skip_word(&op, "sum") ? GS_OMITS_BETA : GS_OMITS_EPILOGUE;
    }
}

static bool read_tensors(char *text, primitive *p) {
    static const char *const names[] = {"src", "wei", "dst", "bia"};
    gs_onednn_tensor bias = {0};
    gs_onednn_tensor *const tensors[] = {&p->source, &p->weights, &p->result, &bias};
    while (text) {
        char *at = gs_cut_at(&text, ' ');
        gs_skip_word(&at, "diff_");
        for (size_t i = 0; i < GS_COUNT(names); i++) {
            if (!gs_skip_word(&at, names[i])) continue;
            if ((*at == ':' || *at == '_') && !gs_onednn_read_tensor(at + 1, tensors[i]))
                return false;
            break;
        }
    }
    if (p->source.is_sparse || p->weights.is_sparse || p->result.is_sparse)
        p->call.unsupported = "a sparse or grouped tensor";
    if (bias.type && !gs_is_word(bias.type, "undef")) p->call.omissions |= GS_OMITS_EPILOGUE;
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
    if (gs_is_word(fields[KIND], "brgemm")) gs_log_unsupported(log, 1, "a microkernel's tiles");
    bool is_matmul = gs_is_word(fields[KIND], "matmul") || gs_is_word(fields[KIND], "gemm_api");
    if (!is_matmul && !gs_is_word(fields[KIND], "inner_product")) return GS_OK;
    if (count < LEAST_FIELDS || !isdigit((unsigned char)*fields[count - 1]))
        return gs_log_malformed(log, "expected it to end with a problem and a time");
    char *problem = fields[count - 2];
    primitive p = {.call = gs_blank_call(), .weights.is_weights = true};
    if (!read_tensors(fields[TENSORS], &p))
        return gs_log_malformed(log, "expected the tensors src, wei and dst");
    read_attributes(fields[ATTRIBUTES], &p);
    if (strpbrk(problem, "*-")) p.call.unsupported = "sizes that were given at run time";
    if (!p.call.unsupported && !(is_matmul ? read_matmul(problem, &p)
                                           : read_inner_product(problem, fields[PROPAGATION], &p)))
        return gs_log_malformed(
            log, "the problem \"%.60s\" cannot be read, or does not fit its tags", problem);
    /* A product that is stored transposed is a column-major one. */
    p.call.row_major = !p.call.c.transposed;
    p.call.a.transposed ^= p.call.c.transposed;
    p.call.b.transposed ^= p.call.c.transposed;
    return gs_log_call(log, GS_ONLY_LEVEL, &p.call, err);
}
