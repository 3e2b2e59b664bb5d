#include "results/step_times.h"

#include "core/keys.h"
#include "results/likeness.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of more than GS_MOST_SHARES, few are worth a line. */
enum { SHARES_OF_MANY = 20 };

/* Steps, contenders and parts are numbered as they first come. A part becomes a share. */
typedef struct entry {
    const gs_result *row;
    uint32_t step, contender, part;
} entry;

typedef struct part {
    const gs_case *first;
    double weight, launches;
    uint32_t number;
} part;

static const char *label_of(const gs_case *c, gs_share_name *room) {
    if (c->label) return c->label;
    GS_FORMAT(room->text, "%s %s", gs_case_types_text(c).text, gs_shape_text(c).text);
    return room->text;
}

static int order_cases(const entry *a, const entry *b) {
    const gs_case *left = &a->row->problem, *right = &b->row->problem;
    int order = GS_ORDER(a->step, b->step);
    if (!order) order = GS_ORDER(a->contender, b->contender);
    if (!order) order = gs_order_cases(left, right);
    if (!order) order = gs_order_texts(left->label, right->label);
    return order ? order : GS_ORDER(left->count, right->count);
}

static int by_case(const void *a, const void *b) {
    return order_cases(a, b);
}

static gs_status list_entries(const gs_result *rows, size_t count, const gs_step_visitor *visitor,
                              entry *entries, size_t *listed, gs_error *err) {
    gs_keys steps = {0}, contenders = {0};
    gs_status status = GS_OK;
    for (const gs_result *r = rows; r < rows + count && status == GS_OK; r++) {
        if (!r->problem.step.workload) continue;
        entry *e = &entries[(*listed)++];
        const char *contender = visitor->contender_of(visitor->context, r);
        e->row = r;
        status = gs_add_key(&steps, &r->problem.step, sizeof(gs_step), &e->step, err);
        if (status == GS_OK)
            status = gs_add_key(&contenders, &contender, sizeof contender, &e->contender, err);
    }
    gs_keys_free(&steps);
    gs_keys_free(&contenders);
    return status;
}

static size_t merge_repeats(entry *entries, size_t count, const gs_result **repeats) {
    size_t kept = 0;
    qsort(entries, count, sizeof *entries, by_case);
    for (size_t first = 0, next = 0; first < count; first = next) {
        for (; next < count && order_cases(&entries[first], &entries[next]) == 0; next++)
            repeats[next - first] = entries[next].row;
        entries[kept] = entries[first];
        entries[kept++].row = gs_typical_of(repeats, next - first);
    }
    return kept;
}

static double step_us(const gs_result *r, double launch_us) {
    return launch_us * (double)r->problem.count;
}

/* A device may choose the layout of a narrow type, so that tells no workload from another. */
static uint64_t hash_of(const gs_case *c) {
    gs_layout layout = gs_dtypes[c->dtype].bits <= 8 ? GS_NN : c->layout;
    const int64_t key[] = {c->op,    c->m,       c->n,         c->k,       c->batch, layout,
                           c->dtype, c->b_dtype, c->out_dtype, c->scaling, c->count};
    return gs_hash(key, sizeof key);
}

static void add_case(gs_step_time *time, const gs_result *r) {
    time->cases++;
    time->work += hash_of(&r->problem);
    if (!(r->time_us > 0)) return;
    time->timed++;
    time->time_us += step_us(r, r->time_us);
    time->low_us += step_us(r, r->ci_low_us);
    time->high_us += step_us(r, r->ci_high_us);
    time->memory_bound_us += !r->bound                         ? NAN
                             : strcmp(r->bound, "memory") == 0 ? step_us(r, r->time_us)
                                                               : 0;
    if (!time->other_math && gs_has_other_math(r)) time->other_math = r;
}

static bool timed_all(const gs_step *step, const gs_step_time *time) {
    return time->timed == step->cases && time->cases == step->cases;
}

/* Files of one name need not hold the same workload. */
static bool have_other_cases(const gs_step_times *s) {
    const gs_step_time *first = NULL;
    for (const gs_step_time *t = s->times; t < s->times + s->count; t++) {
        if (t->cases != s->step.cases) continue;
        if (first && t->work != first->work) return true;
        first = t;
    }
    return false;
}

static void set_ratios(gs_step_times *out) {
    bool unlike = have_other_cases(out);
    double best_us = INFINITY;
    int finishers = 0;
    for (gs_step_time *t = out->times; t < out->times + out->count; t++) {
        if (t->timed == 0) t->time_us = t->low_us = t->high_us = NAN;
        t->is_unlike = unlike;
        if (unlike || !timed_all(&out->step, t)) continue;
        best_us = fmin(best_us, t->time_us);
        finishers++;
    }
    for (gs_step_time *t = out->times; t < out->times + out->count; t++)
        t->over_best = finishers > 1 && timed_all(&out->step, t) ? t->time_us / best_us : NAN;
}

/* Each entry's contender becomes its place in out->times. */
static gs_status add_times(entry *entries, size_t count, const gs_step_visitor *visitor,
                           gs_step_times *out, gs_error *err) {
    size_t capacity = 0;
    uint32_t last = GS_NO_KEY;
    for (entry *e = entries; e < entries + count; e++) {
        if (e == entries || e->contender != last) {
            GS_TRY(GS_RESERVE(out->times, capacity, out->count + 1, err));
            out->times[out->count++] = (gs_step_time){
                .contender = visitor->contender_of(visitor->context, e->row), .first = e->row};
        }
        last = e->contender;
        e->contender = (uint32_t)out->count - 1;
        add_case(&out->times[e->contender], e->row);
    }
    set_ratios(out);
    return GS_OK;
}

static int heaviest_first(const void *a, const void *b) {
    const part *left = a, *right = b;
    int order = GS_ORDER(right->weight, left->weight);
    return order ? order : GS_ORDER(left->number, right->number);
}

/* A case that several contenders ran has its launches counted once. */
static gs_status weigh_parts(entry *entries, size_t count, const gs_step_times *step, part *parts,
                             uint32_t *part_count, gs_error *err) {
    gs_keys labels = {0}, cases = {0};
    gs_status status = GS_OK;
    for (entry *e = entries; e < entries + count && status == GS_OK; e++) {
        const gs_case *c = &e->row->problem;
        gs_share_name room;
        const char *label = label_of(c, &room);
        status = gs_add_key(&labels, label, strlen(label), &e->part, err);
        const int64_t key[] = {e->part,      c->m,       c->n,         c->k,
                               c->batch,     c->layout,  c->dtype,     c->b_dtype,
                               c->out_dtype, c->scaling, c->fast_accum};
        uint32_t known = cases.count, id = 0;
        if (status == GS_OK) status = gs_add_key(&cases, key, sizeof key, &id, err);
        part *p = &parts[e->part];
        p->first = c;
        p->number = e->part;
        if (id == known) p->launches += (double)c->count;
        /* Shares of an unfinished step are too large, so they only break ties. */
        const gs_step_time *time = &step->times[e->contender];
        double say = timed_all(&step->step, time) ? 1 : 1e-9;
        if (e->row->time_us > 0)
            p->weight += say * step_us(e->row, e->row->time_us) / time->time_us;
    }
    *part_count = labels.count;
    gs_keys_free(&labels);
    gs_keys_free(&cases);
    return status;
}

static void add_share(gs_share *share, const gs_result *r) {
    if (!(r->time_us > 0)) return;
    bool agree = share->time_us == 0 || gs_order_texts(share->bound, r->bound) == 0;
    share->bound = agree ? r->bound : "mixed";
    share->time_us += step_us(r, r->time_us);
}

static gs_status share_out(entry *entries, size_t count, gs_step_times *out, gs_error *err) {
    part *parts = calloc(count, sizeof *parts);
    uint32_t *share_of = calloc(count, sizeof *share_of), part_count = 0;
    gs_status status = parts && share_of ? weigh_parts(entries, count, out, parts, &part_count, err)
                                         : gs_out_of_memory(err);
    if (status == GS_OK) {
        qsort(parts, part_count, sizeof *parts, heaviest_first);
        out->share_count = part_count > GS_MOST_SHARES ? SHARES_OF_MANY : (int)part_count;
        for (uint32_t i = 0; i < part_count; i++) {
            uint32_t share = share_of[parts[i].number] = (uint32_t)gs_min(i, out->share_count - 1);
            gs_share_name *name = &out->names[share], room;
            name->launches += parts[i].launches;
            if (share == i) GS_FORMAT(name->text, "%s", label_of(parts[i].first, &room));
            if (share < i) GS_FORMAT(name->text, "%u others", i - share + 1);
        }
        for (const entry *e = entries; e < entries + count; e++)
            add_share(&out->times[e->contender].shares[share_of[e->part]], e->row);
    }
    free(parts);
    free(share_of);
    return status;
}

static gs_status visit_step(entry *entries, size_t count, const gs_step_visitor *visitor,
                            gs_error *err) {
    gs_step_times out = {.step = entries->row->problem.step};
    gs_status status = add_times(entries, count, visitor, &out, err);
    if (status == GS_OK) status = share_out(entries, count, &out, err);
    if (status == GS_OK) status = visitor->visit(visitor->context, &out, err);
    free(out.times);
    return status;
}

gs_status gs_add_up_steps(const gs_result *rows, size_t count, const gs_step_visitor *visitor,
                          gs_error *err) {
    entry *entries = calloc(count + 1, sizeof *entries);
    const gs_result **repeats = calloc(count + 1, sizeof(gs_result *));
    size_t listed = 0;
    gs_status status = entries && repeats
                           ? list_entries(rows, count, visitor, entries, &listed, err)
                           : gs_out_of_memory(err);
    if (status == GS_OK) listed = merge_repeats(entries, listed, repeats);
    for (size_t first = 0, next = 0; first < listed && status == GS_OK; first = next) {
        while (next < listed && entries[next].step == entries[first].step)
            next++;
        status = visit_step(&entries[first], next - first, visitor, err);
    }
    free(entries);
    free(repeats);
    return status;
}
