/* How the rows of a grouped GEMM are shared among its groups, as a router shares tokens among
 * experts. The same routing always gives the same rows, on any machine. */
#pragma once

#include "base/text.h"

enum { GS_MAX_GROUPS = 2048 };

typedef enum gs_routing_kind {
    GS_ROUTING_RANDOM, /* Every group is equally likely. */
    GS_ROUTING_EVEN,   /* The first groups take what does not divide. */
    GS_ROUTING_SKEWED  /* Zipf's law: the group of rank r is 1/r as likely as the first. */
} gs_routing_kind;

typedef struct gs_routing {
    int64_t groups;
    int64_t listed_rows; /* From gs_keep_group_rows. If it is not 0, the rest does not apply. */
    gs_routing_kind kind;
    int64_t experts_per_token; /* This many rows in a row go to different groups. */
    int64_t seed;
} gs_routing;

/* Gives each group's share of m rows. */
void gs_route(const gs_routing *routing, int64_t m, int64_t *rows);

/* How many groups get rows. It is quick however large m is. */
int64_t gs_count_groups_hit(const gs_routing *routing, int64_t m);

/* The mean of that over all seeds, by a formula and with no drawing. */
double gs_mean_groups_hit(const gs_routing *routing, int64_t m);

typedef struct gs_group_rows {
    const int64_t *rows;
    int64_t count;
} gs_group_rows;

/* A case stays small and comparable by holding a hash in place of its list. This keeps a copy of
 * the list until the process ends, and gives its hash, which is above 0. */
int64_t gs_keep_group_rows(gs_group_rows list);

gs_group_rows gs_find_group_rows(int64_t listed_rows);

/* "5,0,3". A long list is cut short, and ends in its hash. */
gs_short_text gs_group_rows_text(int64_t listed_rows);
