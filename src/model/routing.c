#include "model/routing.h"

#include "base/intern_table.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Draws ranks, from 0 for the likeliest group. */
typedef struct router {
    const gs_routing *routing;
    uint64_t stream;
    int64_t draws;
    uint64_t cumulative[GS_MAX_GROUPS]; /* Whole numbers, which no compiler rounds differently. */
    int64_t last_token[GS_MAX_GROUPS];  /* Counted from 1. */
} router;

static void start_router(router *r, const gs_routing *routing) {
    r->routing = routing;
    for (int64_t rank = 0, total = 0; rank < routing->groups; rank++) {
        total += ((int64_t)1 << 32) / (routing->kind == GS_ROUTING_SKEWED ? rank + 1 : 1);
        r->cumulative[rank] = (uint64_t)total;
    }
}

static void start_attempt(router *r, int64_t number) {
    r->stream = gs_random((uint64_t)r->routing->seed, (uint64_t)number);
    r->draws = 0;
    memset(r->last_token, 0, (size_t)r->routing->groups * sizeof *r->last_token);
}

static int64_t draw_rank(router *r) {
    int64_t high = r->routing->groups - 1;
    uint64_t point = gs_random(r->stream, (uint64_t)r->draws++) % r->cumulative[high];
    if (r->routing->kind == GS_ROUTING_RANDOM) return (int64_t)(point >> 32);
    for (int64_t low = 0; low < high;) {
        int64_t middle = (low + high) / 2;
        if (r->cumulative[middle] > point)
            high = middle;
        else
            low = middle + 1;
    }
    return high;
}

/* A token that has the group already draws again, and after a few tries takes the next free one. */
static int64_t rank_for_row(router *r, int64_t row) {
    enum { MOST_TRIES = 8 };
    int64_t token = 1 + row / r->routing->experts_per_token;
    int64_t rank = draw_rank(r);
    for (int tries = 1; r->last_token[rank] == token; tries++)
        rank = tries < MOST_TRIES ? draw_rank(r) : (rank + 1) % r->routing->groups;
    r->last_token[rank] = token;
    return rank;
}

typedef struct attempt {
    int64_t number, groups_hit;
} attempt;

static attempt try_routing(router *r, int64_t number, int64_t m) {
    attempt out = {number, 0};
    bool is_hit[GS_MAX_GROUPS] = {false};
    start_attempt(r, number);
    for (int64_t row = 0; row < m && out.groups_hit < r->routing->groups; row++) {
        bool *known = &is_hit[rank_for_row(r, row)];
        out.groups_hit += !*known;
        *known = true;
    }
    return out;
}

static int fewest_hit_first(const void *a, const void *b) {
    const attempt *left = a, *right = b;
    int order = GS_ORDER(left->groups_hit, right->groups_hit);
    return order ? order : GS_ORDER(left->number, right->number);
}

enum { ATTEMPTS = 15 };

/* One routing stands for many layers and steps, so it must not be a lucky or an unlucky one: of
 * DeepSeek-V3's 256 experts, 32 tokens hit 163 on average, but anything from 150 to 178. */
static attempt typical_attempt(router *r, int64_t m) {
    attempt all[ATTEMPTS] = {try_routing(r, 0, m)};
    if (all[0].groups_hit == r->routing->groups) return all[0];
    for (int i = 1; i < ATTEMPTS; i++)
        all[i] = try_routing(r, i, m);
    qsort(all, ATTEMPTS, sizeof *all, fewest_hit_first);
    return all[ATTEMPTS / 2];
}

/* Without this, the busiest groups would be neighbours. */
static void shuffle(const gs_routing *routing, int64_t *rows) {
    uint64_t stream = gs_random((uint64_t)routing->seed, ATTEMPTS);
    for (int64_t i = routing->groups - 1; i > 0; i--) {
        int64_t other = gs_random_below(stream, i, i + 1);
        int64_t own = rows[i];
        rows[i] = rows[other];
        rows[other] = own;
    }
}

void gs_route(const gs_routing *routing, int64_t m, int64_t *rows) {
    if (routing->listed_rows) {
        gs_group_rows list = gs_find_group_rows(routing->listed_rows);
        for (int64_t group = 0; group < list.count; group++)
            rows[group] = list.rows[group];
    } else if (routing->kind == GS_ROUTING_EVEN) {
        for (int64_t group = 0; group < routing->groups; group++)
            rows[group] = m / routing->groups + (group < m % routing->groups);
    } else {
        router r;
        start_router(&r, routing);
        start_attempt(&r, typical_attempt(&r, m).number);
        memset(rows, 0, (size_t)routing->groups * sizeof *rows);
        for (int64_t row = 0; row < m; row++)
            rows[rank_for_row(&r, row)]++;
        shuffle(routing, rows);
    }
}

int64_t gs_count_groups_hit(const gs_routing *routing, int64_t m) {
    int64_t hit = 0;
    if (routing->listed_rows) {
        gs_group_rows list = gs_find_group_rows(routing->listed_rows);
        for (int64_t i = 0; i < list.count; i++)
            hit += list.rows[i] > 0;
        return hit;
    }
    if (routing->kind == GS_ROUTING_EVEN) return gs_min(m, routing->groups);
    router r;
    start_router(&r, routing);
    return typical_attempt(&r, m).groups_hit;
}

/* The groups that get a row if the one of rank r is drawn rate / r times on average. Neighbouring
 * ranks are much alike, so later ones are taken in ever larger runs. */
static double skewed_groups_hit(int64_t groups, double rate) {
    double hit = 0;
    for (int64_t first = 1, run; first <= groups; first += run) {
        run = gs_min(1 + first / 3, groups - first + 1);
        hit += (double)run * (1 - exp(-rate / ((double)first + (double)(run - 1) / 2)));
    }
    return hit;
}

double gs_mean_groups_hit(const gs_routing *routing, int64_t m) {
    enum { REFINEMENTS = 8 };
    if (routing->listed_rows || routing->kind == GS_ROUTING_EVEN)
        return (double)gs_count_groups_hit(routing, m);
    double groups = (double)routing->groups, chosen = (double)routing->experts_per_token;
    double tokens = (double)m / chosen;
    if (tokens <= 1) return (double)m;
    if (routing->kind == GS_ROUTING_RANDOM) return groups * (1 - pow(1 - chosen / groups, tokens));
    /* A token draws until it has its number of different groups. */
    double rate = chosen / log(groups + 1);
    for (int i = 0; i < REFINEMENTS; i++)
        rate *= chosen / skewed_groups_hit(routing->groups, rate);
    return fmax(chosen, skewed_groups_hit(routing->groups, rate * tokens));
}

static gs_map kept_lists;
static pthread_mutex_t kept_lists_lock = PTHREAD_MUTEX_INITIALIZER;

int64_t gs_keep_group_rows(gs_group_rows list) {
    uint64_t mixed = 0;
    for (int64_t i = 0; i < list.count; i++)
        mixed = gs_random(mixed, (uint64_t)list.rows[i]);
    int64_t hash = (int64_t)(mixed >> 1 | 1);
    pthread_mutex_lock(&kept_lists_lock);
    gs_group_rows *kept = gs_map_value(&kept_lists, &hash, sizeof hash, sizeof *kept);
    if (!kept->rows)
        *kept = (gs_group_rows){gs_copy_of(list.rows, (size_t)list.count * sizeof *list.rows),
                                list.count};
    pthread_mutex_unlock(&kept_lists_lock);
    return hash;
}

gs_group_rows gs_find_group_rows(int64_t listed_rows) {
    pthread_mutex_lock(&kept_lists_lock);
    const gs_group_rows *kept =
        gs_map_find(&kept_lists, &listed_rows, sizeof listed_rows, sizeof *kept);
    gs_group_rows list = kept ? *kept : (gs_group_rows){0};
    pthread_mutex_unlock(&kept_lists_lock);
    return list;
}

gs_short_text gs_group_rows_text(int64_t listed_rows) {
    enum { MOST_SHOWN = 6, SHOWN_OF_MORE = 3 };
    gs_group_rows list = gs_find_group_rows(listed_rows);
    gs_short_text out = {""};
    bool is_long = list.count > MOST_SHOWN;
    for (int64_t i = 0; i < (is_long ? SHOWN_OF_MORE : list.count); i++)
        gs_append(out.text, sizeof out.text, ",", "%" PRId64, list.rows[i]);
    if (is_long) gs_append(out.text, sizeof out.text, ",", "...#%06" PRIx64, listed_rows >> 39);
    return out;
}
