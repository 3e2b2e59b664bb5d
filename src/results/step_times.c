#include "results/step_times.h"

#include "base/intern_table.h"
#include "model/devices/roofline.h"
#include "results/result_order.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* How many shares are kept if a step has more than GS_MOST_SHARES labels. */
enum { SHARES_OF_MANY = 20 };

/* Steps, contenders and label groups are numbered in order of appearance. Each group becomes a
 * share. */
typedef struct entry {
    const gs_result *row;
    uint32_t step, contender, group;
} entry;

typedef struct label_group {
    const gs_case *first;
    double weight, launches;
    uint32_t number;
} label_group;

/* A case with no label goes by its types and shape. */
static void add_label(gs_string *text, const gs_case *c) {
    if (c->label)
        gs_add(text, "%s", c->label);
    else
        gs_add(text, "%s %s", gs_case_types_text(c).text, gs_shape_text(c).text);
}

static int by_case(const void *first, const void *second) {
    const entry *a = first, *b = second;
    const gs_case *left = &a->row->problem, *right = &b->row->problem;
    int order = GS_ORDER(a->step, b->step);
    if (!order) order = GS_ORDER(a->contender, b->contender);
    if (!order) order = gs_order_cases(left, right);
    if (!order) order = gs_order_texts(left->label, right->label);
    return order ? order : GS_ORDER(left->count, right->count);
}

static void list_entries(const gs_result *rows, size_t count, const gs_step_visitor *visitor,
                         entry *entries, size_t *listed) {
    gs_intern_table steps = {0}, contenders = {0};
    for (const gs_result *r = rows; r < rows + count; r++) {
        if (!r->problem.step.workload) continue;
        entry *e = &entries[(*listed)++];
        const char *contender = visitor->contender_of(visitor->context, r);
        e->row = r;
        e->step = gs_add_key(&steps, &r->problem.step, sizeof(gs_step));
        e->contender = gs_add_key(&contenders, &contender, sizeof contender);
    }
    gs_intern_table_free(&steps);
    gs_intern_table_free(&contenders);
}

static size_t merge_repeats(entry *entries, size_t count, const gs_result **repeats) {
    size_t kept = 0;
    qsort(entries, count, sizeof *entries, by_case);
    for (size_t first = 0, next = 0; first < count; first = next) {
        for (; next < count && by_case(&entries[first], &entries[next]) == 0; next++)
            repeats[next - first] = entries[next].row;
        entries[kept] = entries[first];
        entries[kept++].row = gs_typical_of(repeats, next - first);
    }
    return kept;
}

static double step_us(const gs_result *r, double launch_us) {
    return launch_us * (double)r->problem.count;
}

/* Leaves out what contenders may differ in: their settings, and the layout of a narrow type, which
 * a device may choose. */
static uint64_t hash_of(const gs_case *c) {
    gs_case_key key = gs_key_of_case(c);
    for (gs_axis axis = 0; axis < GS_AXES; axis++)
        if (gs_case_axes[axis].in_settings) key.values[axis] = 0;
    if (gs_dtypes[c->dtype].bits <= 8) key.values[GS_AXIS_LAYOUT] = GS_NN;
    key.values[GS_AXIS_COUNT] = c->count;
    return gs_hash(&key, sizeof key);
}

static void add_case(gs_step_time *time, const gs_result *r) {
    time->cases++;
    time->recorded_us += r->problem.recorded_total_us > 0 ? r->problem.recorded_total_us : NAN;
    time->cases_hash += hash_of(&r->problem);
    if (r->reason && strncmp(r->reason, GS_DOES_NOT_FIT, strlen(GS_DOES_NOT_FIT)) == 0)
        time->does_not_fit = r->reason;
    if (!(r->time_us > 0)) return;
    time->timed++;
    time->time_us += step_us(r, r->time_us);
    time->low_us += step_us(r, r->ci_low_us);
    time->high_us += step_us(r, r->ci_high_us);
    time->floor_us += step_us(r, r->floor_us);
    time->borrowed_us += step_us(r, r->borrowed_us);
    time->memory_bound_us += !r->bound                         ? NAN
                             : strcmp(r->bound, "memory") == 0 ? step_us(r, r->time_us)
                                                               : 0;
    time->has_loops |= gs_looped_over_groups(r);
    if (!time->other_math && gs_has_other_math(r)) time->other_math = r;
}

bool gs_timed_all(const gs_step *step, const gs_step_time *time) {
    return time->timed == step->cases && time->cases == step->cases;
}

/* Two files with the same name may hold different workloads. */
static bool have_other_cases(const gs_step_times *s) {
    const gs_step_time *first = NULL;
    for (const gs_step_time *t = s->times; t < s->times + s->count; t++) {
        if (t->cases != s->step.cases) continue;
        if (first && t->cases_hash != first->cases_hash) return true;
        first = t;
    }
    return false;
}

static void set_ratios(gs_step_times *out) {
    bool cases_differ = have_other_cases(out);
    double best_us = INFINITY;
    int complete = 0;
    for (gs_step_time *t = out->times; t < out->times + out->count; t++) {
        if (t->does_not_fit) t->timed = 0;
        if (t->timed == 0) t->time_us = t->low_us = t->high_us = t->floor_us = NAN;
        if (t->cases != out->step.cases) t->recorded_us = NAN;
        t->cases_differ = cases_differ;
        if (cases_differ || !gs_timed_all(&out->step, t)) continue;
        best_us = fmin(best_us, t->time_us);
        complete++;
    }
    for (gs_step_time *t = out->times; t < out->times + out->count; t++)
        t->over_best = complete > 1 && gs_timed_all(&out->step, t) ? t->time_us / best_us : NAN;
}

/* Each entry's contender becomes its place in out->times. */
static void add_times(entry *entries, size_t count, const gs_step_visitor *visitor,
                      gs_step_times *out) {
    size_t capacity = 0;
    uint32_t last = GS_NO_KEY;
    for (entry *e = entries; e < entries + count; e++) {
        if (e == entries || e->contender != last) {
            GS_PUSH(out->times, capacity, out->count,
                    (gs_step_time){.contender = visitor->contender_of(visitor->context, e->row),
                                   .first = e->row});
        }
        last = e->contender;
        e->contender = (uint32_t)out->count - 1;
        add_case(&out->times[e->contender], e->row);
    }
    set_ratios(out);
}

static int heaviest_first(const void *a, const void *b) {
    const label_group *left = a, *right = b;
    int order = GS_ORDER(right->weight, left->weight);
    return order ? order : GS_ORDER(left->number, right->number);
}

/* A case that several contenders ran has its launches counted once. */
static void weigh_groups(entry *entries, size_t count, const gs_step_times *step,
                         label_group *groups, uint32_t *group_count) {
    gs_intern_table labels = {0}, cases = {0};
    for (entry *e = entries; e < entries + count; e++) {
        const gs_case *c = &e->row->problem;
        GS_STRING(label);
        add_label(&label, c);
        e->group = gs_add_key(&labels, gs_text(&label), label.length);
        const struct {
            int64_t group;
            gs_case_key problem;
        } key = {e->group, gs_key_of_case(c)};
        uint32_t known = cases.count, id = gs_add_key(&cases, &key, sizeof key);
        label_group *group = &groups[e->group];
        group->first = c;
        group->number = e->group;
        if (id == known) group->launches += (double)c->count;
        /* Shares of an unfinished step are too large, so they only break ties. */
        const gs_step_time *time = &step->times[e->contender];
        double scale = gs_timed_all(&step->step, time) ? 1 : 1e-9;
        if (e->row->time_us > 0 && !time->does_not_fit)
            group->weight += scale * step_us(e->row, e->row->time_us) / time->time_us;
    }
    *group_count = labels.count;
    gs_intern_table_free(&labels);
    gs_intern_table_free(&cases);
}

static void add_share(gs_share *share, const gs_result *r) {
    if (!(r->time_us > 0)) return;
    bool agree = share->time_us == 0 || gs_order_texts(share->bound, r->bound) == 0;
    share->bound = agree ? r->bound : "mixed";
    share->time_us += step_us(r, r->time_us);
    share->floor_us += step_us(r, r->floor_us);
}

static void split_into_shares(entry *entries, size_t count, gs_step_times *out) {
    label_group *groups = gs_allocate(count, sizeof *groups);
    uint32_t *share_of = gs_allocate(count, sizeof *share_of), group_count = 0;
    weigh_groups(entries, count, out, groups, &group_count);
    qsort(groups, group_count, sizeof *groups, heaviest_first);
    out->share_count = group_count > GS_MOST_SHARES ? SHARES_OF_MANY : (int)group_count;
    for (uint32_t i = 0; i < group_count; i++) {
        uint32_t share = share_of[groups[i].number] = (uint32_t)gs_min(i, out->share_count - 1);
        gs_share_name *name = &out->names[share];
        name->launches += groups[i].launches;
        gs_string_clear(&name->text);
        if (share == i)
            add_label(&name->text, groups[i].first);
        else
            gs_add(&name->text, "%u others", i - share + 1);
    }
    for (const entry *e = entries; e < entries + count; e++)
        if (!out->times[e->contender].does_not_fit)
            add_share(&out->times[e->contender].shares[share_of[e->group]], e->row);
    free(groups);
    free(share_of);
}

static void visit_step(entry *entries, size_t count, const gs_step_visitor *visitor) {
    gs_step_times out = {.step = entries->row->problem.step};
    add_times(entries, count, visitor, &out);
    split_into_shares(entries, count, &out);
    visitor->visit(visitor->context, &out);
    for (int i = 0; i < out.share_count; i++)
        gs_string_free(&out.names[i].text);
    free(out.times);
}

void gs_add_up_steps(const gs_result *rows, size_t count, const gs_step_visitor *visitor) {
    entry *entries = gs_allocate(count + 1, sizeof *entries);
    const gs_result **repeats = gs_allocate(count + 1, sizeof(gs_result *));
    size_t listed = 0;
    list_entries(rows, count, visitor, entries, &listed);
    listed = merge_repeats(entries, listed, repeats);
    for (size_t first = 0, next = 0; first < listed; first = next) {
        while (next < listed && entries[next].step == entries[first].step)
            next++;
        visit_step(&entries[first], next - first, visitor);
    }
    free(entries);
    free(repeats);
}

bool gs_is_whole_step(const gs_step *step, const gs_step_time *time) {
    return gs_timed_all(step, time) && step->unread == 0 && step->flop_share == 1;
}

void gs_add_step_remarks(gs_string *remarks, const gs_step *step, const gs_step_time *time) {
    if (time->does_not_fit) {
        gs_add(remarks, "%s", time->does_not_fit);
        return;
    }
    GS_STRING(gaps);
    if (time->cases > step->cases)
        gs_add_item(&gaps, "; ",
                    "its rows have %" PRId64 " cases, not %" PRId64
                    ", so they are of several workloads",
                    time->cases, step->cases);
    else if (time->timed < step->cases)
        gs_add_item(&gaps, "; ", "no time for %" PRId64 " of %" PRId64 " case%s",
                    step->cases - time->timed, step->cases, gs_plural(step->cases));
    if (step->flop_share < 1)
        gs_add_item(&gaps, "; ", "--largest kept %s of the FLOPs",
                    gs_share_text(step->flop_share, false).text);
    if (step->unread)
        gs_add_item(&gaps, "; ", "%" PRId64 " unsupported or malformed GEMM%s left out",
                    step->unread, gs_plural(step->unread));
    if (gaps.length > 0) gs_add(remarks, "INCOMPLETE: %s", gs_text(&gaps));
    if (time->cases_differ)
        gs_add_item(remarks, "; ",
                    "NOT COMPARABLE: the set-ups ran different cases or counts under this name");
    if (time->other_math)
        gs_add_item(remarks, "; ", "%s multiplied as %s",
                    gs_dtype_name(time->other_math->problem.dtype), time->other_math->math);
    if (time->has_loops) gs_add_item(remarks, "; ", "grouped GEMMs ran as loops");
}

/* An incomplete total is marked in the figure itself, in case the reader misses the remarks. */
static gs_short_text total_text(const gs_step *step, const gs_step_time *time, double figure,
                                const char *if_incomplete) {
    gs_short_text out;
    bool is_part = !isnan(figure) && !gs_is_whole_step(step, time);
    GS_FORMAT(out.text, "%s%s",
              !is_part                    ? ""
              : time->cases > step->cases ? "mixed "
                                          : if_incomplete,
              gs_figure(figure).text);
    return out;
}

gs_short_text gs_ms_per_step(const gs_step *step, const gs_step_time *time) {
    return total_text(step, time, time->time_us * 1e-3, "at least ");
}

gs_short_text gs_tokens_per_s(const gs_step *step, const gs_step_time *time) {
    double rate = step->tokens ? (double)step->tokens / time->time_us * 1e6 : NAN;
    return total_text(step, time, rate, "at most ");
}

gs_short_text gs_band_ms(const gs_step *step, const gs_step_time *time) {
    double scale = gs_is_whole_step(step, time) ? 1e-3 : NAN;
    return gs_band_text(time->low_us * scale, time->high_us * scale);
}

gs_short_text gs_floor_ms(const gs_step *step, const gs_step_time *time) {
    return total_text(step, time, time->floor_us * 1e-3, "at least ");
}

gs_short_text gs_step_basis(const gs_step_time *time) {
    gs_short_text out = {"-"};
    double share = time->borrowed_us / time->time_us;
    if (share > 0 && share < 1)
        GS_FORMAT(out.text, "%s borrowed", gs_share_text(share, false).text);
    else if (!isnan(share))
        GS_FORMAT(out.text, "%s", share > 0 ? "borrowed" : "own");
    return out;
}

gs_short_text gs_over_best_text(const gs_step_time *time) {
    gs_short_text out = {"-"};
    if (!isnan(time->over_best)) GS_FORMAT(out.text, "%.2fx", time->over_best);
    return out;
}

gs_short_text gs_memory_bound_text(const gs_step_time *time) {
    return gs_percent(100 * time->memory_bound_us / time->time_us);
}
