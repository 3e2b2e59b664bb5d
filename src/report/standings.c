#include "report/standings.h"

#include "results/step_times.h"

#include <math.h>
#include <stdlib.h>

/* Without intervals, a smaller difference than this decides nothing. */
static const double notable_ratio = 1.05;

/* One set-up's time in one contest. The entries of a contest follow each other. */
typedef struct entry {
    size_t contest;
    uint32_t setup;
    const gs_result *row; /* NULL for a step. */
    const char *math;     /* Only if it is not the case's own type. */
    gs_estimate time;
} entry;

typedef struct contests {
    const gs_report_model *model;
    entry *entries;
    size_t count, capacity, last_contest;
} contests;

/* Keeps the contest's entries only if they are several. */
static void end_contest(contests *all, size_t first) {
    if (all->count - first < 2) all->count = first;
    all->last_contest++;
}

static void add_entry(contests *all, const gs_result *of_setup, entry e) {
    e.contest = all->last_contest;
    e.setup = gs_setup_number(all->model, of_setup);
    if (all->model->setups[e.setup].wrong_rows == 0)
        GS_PUSH(all->entries, all->capacity, all->count, e);
}

static const char *setup_name_of(void *context, const gs_result *r) {
    return gs_setup_name(((const contests *)context)->model, r);
}

static void add_step(void *context, const gs_step_times *s) {
    contests *all = context;
    size_t first = all->count;
    for (const gs_step_time *t = s->times; t < s->times + s->count; t++)
        if (!isnan(t->over_best))
            add_entry(all, t->first,
                      (entry){.math = t->other_math ? t->other_math->math : NULL,
                              .time = {t->time_us, t->low_us, t->high_us}});
    end_contest(all, first);
}

static void add_cases(contests *all) {
    const gs_report_model *model = all->model;
    for (gs_result_list group = {0}; gs_next_group(model, model->by_case, GS_BY_CASE, &group);) {
        size_t first = all->count;
        for (size_t i = 0; i < group.count; i++) {
            const gs_result *r = group.rows[i];
            if (gs_has_operands(&r->problem))
                add_entry(all, r, (entry){.row = r, .math = gs_has_other_math(r) ? r->math : NULL});
        }
        end_contest(all, first);
    }
}

static gs_estimate divide(gs_estimate a, gs_estimate b) {
    double ratio = a.median / b.median;
    double down = gs_in_quadrature(log(a.median / a.low), log(b.high / b.median));
    double up = gs_in_quadrature(log(a.high / a.median), log(b.median / b.low));
    return (gs_estimate){ratio, ratio / exp(down), ratio * exp(up)};
}

static gs_estimate speedup_of(const gs_result *r) {
    return r->baseline ? (gs_estimate){r->speedup, r->speedup_low, r->speedup_high}
                       : (gs_estimate){1, 1, 1};
}

gs_estimate gs_time_ratio(const gs_result *a, const gs_result *b) {
    bool took_turns = a->run_id && a->run_id == b->run_id && a->device_id == b->device_id &&
                      a->provider != b->provider && (a->baseline || b->baseline) &&
                      gs_text_or(a->baseline, a->provider) == gs_text_or(b->baseline, b->provider);
    if (took_turns && speedup_of(a).median > 0 && speedup_of(b).median > 0)
        return divide(speedup_of(a), speedup_of(b));
    return divide((gs_estimate){b->time_us, b->ci_low_us, b->ci_high_us},
                  (gs_estimate){a->time_us, a->ci_low_us, a->ci_high_us});
}

static bool is_clearly_above_one(gs_estimate ratio) {
    return isnan(ratio.low) ? ratio.median > notable_ratio : ratio.low > 1;
}

/* Until finish_standing, the ratio holds the sum of the logarithms, and the sums of the squares of
 * their distances to the ends of their intervals. */
static void add_contest(gs_standing *standing, const entry *winner, const entry *other) {
    gs_estimate ratio =
        other->row ? gs_time_ratio(winner->row, other->row) : divide(other->time, winner->time);
    standing->contests++;
    standing->won += 1 / ratio.median > notable_ratio && !(ratio.high >= 1);
    standing->has_other_math |= winner->math != other->math;
    standing->ratio.median += log(ratio.median);
    standing->ratio.low += pow(log(ratio.median / ratio.low), 2);
    standing->ratio.high += pow(log(ratio.high / ratio.median), 2);
}

static void finish_standing(gs_standing *standing) {
    double count = (double)standing->contests, mean = standing->ratio.median / count;
    standing->ratio = (gs_estimate){exp(mean), exp(mean - sqrt(standing->ratio.low) / count),
                                    exp(mean + sqrt(standing->ratio.high) / count)};
}

static int closest_first(const void *left, const void *right) {
    const gs_standing *a = left, *b = right;
    int order = GS_ORDER(a->ratio.median, b->ratio.median);
    return order ? order : GS_ORDER(a->setup, b->setup);
}

static void compare_with(const contests *all, uint32_t winner, gs_standings *out) {
    const gs_report_model *model = all->model;
    for (size_t i = 0; i < model->setup_count; i++)
        out->others[i] = (gs_standing){.setup = &model->setups[i]};
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        const entry *own = NULL;
        for (; end < all->count && all->entries[end].contest == all->entries[first].contest; end++)
            if (all->entries[end].setup == winner) own = &all->entries[end];
        for (const entry *e = all->entries + first; own && e < all->entries + end; e++)
            if (e->setup != winner) add_contest(&out->others[e->setup], own, e);
    }
    out->winner = &model->setups[winner];
    out->count = 0;
    for (size_t i = 0; i < model->setup_count; i++) {
        if (out->others[i].contests == 0) continue;
        finish_standing(&out->others[i]);
        out->others[out->count++] = out->others[i];
    }
    qsort(out->others, out->count, sizeof *out->others, closest_first);
}

gs_standings gs_rank_setups(const gs_report_model *model) {
    enum { MOST_CHALLENGERS = 8 };
    contests all = {.model = model};
    gs_standings out = {.others = gs_allocate(model->setup_count, sizeof *out.others)};
    for (const gs_setup *s = model->setups; s < model->setups + model->setup_count; s++)
        if (s->wrong_rows > 0 && model->setup_count > 1 && out.wrong_count++ == 0) out.wrong = s;
    gs_add_up_steps(model->all->rows, model->all->count,
                    &(gs_step_visitor){setup_name_of, add_step, &all});
    out.is_of_steps = all.count > 0;
    if (!out.is_of_steps) add_cases(&all);
    /* Set-ups may share different cases, so whichever beats the leader takes its place. */
    for (int round = 0; all.count > 0 && round < MOST_CHALLENGERS; round++) {
        compare_with(
            &all, round ? (uint32_t)(out.others->setup - model->setups) : all.entries->setup, &out);
        if (out.count == 0 || out.others->ratio.median >= 1) break;
    }
    /* Each may beat the next in a circle. */
    if (out.count == 0 || out.others->ratio.median < 1) out.winner = NULL, out.count = 0;
    free(all.entries);
    return out;
}

void gs_standings_free(gs_standings *standings) {
    free(standings->others);
    *standings = (gs_standings){0};
}

bool gs_has_clear_winner(const gs_standings *standings) {
    return standings->winner && is_clearly_above_one(standings->others->ratio);
}

static void add_margins(gs_string *text, const gs_standings *s) {
    enum { MOST_NAMED = 4 };
    size_t named = (size_t)gs_min((int64_t)s->count, MOST_NAMED);
    for (size_t i = 0; i < named; i++) {
        /* Of many set-ups, the last that is named is the slowest. */
        const gs_standing *other = &s->others[i + 1 == named ? s->count - 1 : i];
        gs_add(text, "%s%s as fast as %s",
               i == 0          ? ""
               : i + 1 < named ? ", "
                               : " and ",
               gs_times_text(other->ratio.median).text, gs_text(&other->setup->name));
        if (other->has_other_math) gs_add(text, ", which multiplies in another type");
        if (i == 0 && !gs_has_clear_winner(s)) gs_add(text, " (within the noise)");
    }
    if (named < s->count) gs_add(text, ", the slowest of %zu", s->count + 1);
}

static void add_basis(gs_string *text, const gs_standings *s) {
    const gs_standing *closest = s->others;
    bool share_all = true;
    for (size_t i = 1; i < s->count; i++)
        share_all &= s->others[i].contests == closest->contests;
    const char *contest = s->is_of_steps ? "step" : "case";
    if (!share_all)
        gs_add(text, ", in the geometric mean of the %ss that each pair ran", contest);
    else if (closest->contests > 1)
        gs_add(text, ", in the geometric mean of %zu %ss", closest->contests, contest);
    else if (s->is_of_steps)
        gs_add(text, ", over the GEMMs of the whole step");
    if (closest->won > 0)
        gs_add(text, "; %s is faster in %zu of %zu", gs_text(&closest->setup->name), closest->won,
               closest->contests);
}

void gs_add_standings(gs_string *text, const gs_standings *s) {
    if (!s->winner && !s->wrong) return;
    if (s->winner) {
        size_t failed = s->winner->failed_rows;
        gs_add(text,
               !gs_has_clear_winner(s) ? "No clear winner: %s is "
               : failed                ? "%s is fastest where it ran: "
                                       : "%s is fastest: ",
               gs_text(&s->winner->name));
        add_margins(text, s);
        add_basis(text, s);
        if (failed) gs_add(text, "; it failed in %zu case%s", failed, gs_plural((int64_t)failed));
    }
    if (s->wrong) {
        gs_add(text, "%s%s", s->winner ? "; " : "No winner: ", gs_text(&s->wrong->name));
        if (s->wrong_count > 1) gs_add(text, " and %zu more", s->wrong_count - 1);
        gs_add(text, " gave a wrong result, and cannot be ranked");
    }
    gs_add(text, ".");
}
