/* How long to warm up, how to group launches, and when to stop. These rules see only numbers. */
#pragma once

#include "core/stats.h"
#include "measure/protocol.h"

typedef struct gs_sampling {
    gs_timer timer;
    int64_t warmup, samples; /* Counts of launches to obey, or GS_AUTOMATIC. */
    double max_time_s;       /* For each provider. */
    bool strict_time;        /* Stop then even with too few samples for an interval. */
    int most_batched;        /* Launches in a sample; 0 for any number. */
    double min_time_s;       /* For each provider, however tight its interval is. */
} gs_sampling;

/* One provider's launches so far. */
typedef struct gs_sampler {
    double launch_us; /* The latest estimate. */
    int64_t warmup_launches;
    int64_t turn_launches; /* Those of discarded samples too. */
    double warmup_us, sampled_us, filler_us;
    int launches_per_sample; /* 0 until sampling starts. */
    gs_series samples_us;
    gs_series module_us, host_us; /* Beside them, from a trace. */
    gs_basis basis;
    gs_series turns_us; /* The median of each turn, for pairing with other providers. */
    bool must_go_on;    /* However tight its interval is. */
} gs_sampler;

/* A block of no samples means that warm-up is over. */
gs_block gs_next_warmup(const gs_sampling *rules, const gs_sampler *sampler);
void gs_record_warmup(gs_sampler *sampler, const gs_block *block, const double *samples_us);

/* Launches that only keep the device busy, for about a turn. */
gs_block gs_filler_block(const gs_sampler *sampler);

typedef struct gs_turn {
    gs_block block;
    int discarded; /* Leading samples that only bring back what the other providers displaced. */
} gs_turn;

/* contenders take turns, and fastest_us is the shortest launch among them. */
gs_turn gs_next_turn(const gs_sampling *rules, const gs_sampler *sampler, int contenders,
                     double fastest_us);
bool gs_record_turn(gs_sampler *sampler, const gs_turn *turn, const gs_block_times *timing);

/* After a round of turns: why sampling stops, or NULL to go on. */
const char *gs_stop_reason(const gs_sampling *rules, const gs_sampler *const *samplers, int count,
                           double elapsed_s);

void gs_sampler_free(gs_sampler *sampler);
