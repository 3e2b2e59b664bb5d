#include "measure/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* By these shares of the budget, the suited shapes and then the leader's neighbours have had a try.
 */
static const double suited_share = 0.3, explored_share = 0.45;

/* A shape with longer launches than this share of the budget would crowd out the others, and
 * one with launches over the second waits until the quick ones have had their try. */
static const double longest_launch_share = 0.01, quick_launch_share = 0.001;

static const double shortest_try_s = 0.01, longest_try_s = 0.25;

typedef struct entrant {
    gs_shape shape;
    double weight, weighted_tflops; /* Later tries count for more: the device has warmed up. */
    double set_up_s;
} entrant;

typedef struct race {
    const gs_search *search;
    entrant field[GS_MOST_SHAPES];
    int count;
    double spent_s, fastest_tflops;
    bool ended;
} race;

static double score_of(const entrant *e) {
    return e->weighted_tflops > 0 ? e->weighted_tflops / e->weight : 0;
}

static int faster_first(const void *a, const void *b) {
    return (score_of(a) < score_of(b)) - (score_of(a) > score_of(b));
}

static void rank(race *r) {
    qsort(r->field, (size_t)r->count, sizeof *r->field, faster_first);
}

static void give_try(race *r, entrant *e, double seconds, double weight) {
    gs_try outcome = r->search->try_shape(r->search->context, e->shape, seconds);
    r->ended = outcome.spent_s < 0;
    r->spent_s += fmax(outcome.spent_s, 1e-6);
    e->set_up_s = fmax(0, outcome.spent_s - seconds);
    e->weight += weight;
    e->weighted_tflops += weight * outcome.tflops; /* One failure puts it last for good. */
    r->fastest_tflops = fmax(r->fastest_tflops, outcome.tflops);
}

static double try_s(const race *r) {
    return fmin(longest_try_s, fmax(shortest_try_s, r->search->budget_s / 1000));
}

static double operations(gs_shape shape) {
    return 2 * (double)shape.m * (double)shape.n * (double)shape.k;
}

static bool is_affordable(const race *r, gs_shape shape, double share) {
    return r->fastest_tflops == 0 ||
           operations(shape) <= 1e12 * r->fastest_tflops * share * r->search->budget_s;
}

static bool enter(race *r, gs_shape shape) {
    if (r->ended || r->count == GS_MOST_SHAPES || !is_affordable(r, shape, longest_launch_share))
        return false;
    for (int i = 0; i < r->count; i++)
        if (memcmp(&r->field[i].shape, &shape, sizeof shape) == 0) return false;
    r->field[r->count] = (entrant){.shape = shape};
    give_try(r, &r->field[r->count++], try_s(r), 1);
    return true;
}

static void try_suited(race *r) {
    const gs_search *search = r->search;
    gs_shape shapes[GS_MOST_SHAPES];
    int count = gs_suited_shapes(search->device, shapes);
    gs_shape smallest = shapes[0];
    for (int i = 0; i < count; i++)
        if (operations(shapes[i]) < operations(smallest)) smallest = shapes[i];
    /* It shows at little cost how fast the provider is. Larger shapes raise that, so that others
     * become affordable in a second pass. */
    enter(r, smallest);
    for (int i = 0; i < 2 * count && r->spent_s < suited_share * search->budget_s; i++) {
        if (search->hint.m > 0) enter(r, search->hint);
        if (i >= count || is_affordable(r, shapes[i], quick_launch_share))
            enter(r, shapes[i % count]);
    }
}

/* Always around the best shape that still has an untried neighbour. */
static void try_neighbours(race *r) {
    for (bool entered = true; entered && r->spent_s < explored_share * r->search->budget_s;) {
        rank(r);
        entered = false;
        for (int i = 0; !entered && i < r->count * GS_NEIGHBOURS; i++) {
            const entrant *centre = &r->field[i / GS_NEIGHBOURS];
            entered = score_of(centre) > 0 &&
                      enter(r, gs_neighbour(r->search->device, centre->shape, i % GS_NEIGHBOURS));
        }
    }
}

/* Keeps the better half, or as many of them as can each have a try in the time. */
static void cut_field(race *r, double seconds) {
    int kept = 0;
    while (kept < gs_max(2, r->count / 2) && kept < r->count && score_of(&r->field[kept]) > 0 &&
           (seconds -= try_s(r) + r->field[kept].set_up_s) >= 0)
        kept++;
    r->count = (int)gs_max(1, kept);
}

/* The survivors take turns, there and back, so that drift hits all alike. */
static void hold_round(race *r, double until_s, double weight) {
    for (int pass = 0; r->count > 1 && !r->ended; pass++) {
        double pass_s = 0;
        for (int i = 0; i < r->count; i++)
            pass_s += try_s(r) + r->field[i].set_up_s;
        if (pass > 0 && r->spent_s + pass_s > until_s) return;
        for (int i = 0; i < r->count && !r->ended; i++)
            give_try(r, &r->field[pass % 2 ? i : r->count - 1 - i], try_s(r), weight);
    }
}

gs_winner gs_find_fastest_shape(const gs_search *search) {
    race r = {.search = search};
    try_suited(&r);
    try_neighbours(&r);
    int tried = r.count;
    rank(&r);
    for (int round = 1, last = 0; r.count > 1 && !r.ended && !last; round++) {
        double left_s = search->budget_s - r.spent_s;
        double round_s = left_s / fmax(1, floor(log2(r.count)));
        cut_field(&r, round_s);
        last = r.count <= 2;
        hold_round(&r, r.spent_s + (last ? left_s : round_s), 1 + round);
        rank(&r);
    }
    return (gs_winner){r.field[0].shape, tried, r.field[0].set_up_s};
}
