#include "measure/sampling.h"

#include <math.h>

enum {
    WARMUP_US = 50000,
    TURN_US = 10000,
    TRACED_TURN_US = 250000,  /* Starting and stopping a profiler can take seconds. */
    SHORTEST_SAMPLE_US = 250, /* Shorter launches are batched, so that the clock does not count. */
    FEWEST_TURNS = 10,        /* Samples within a turn are too alike to show the spread alone. */
    MOST_AUTOMATIC_SAMPLES = 20000,
    PATIENCE_S = 30, /* How long slow cases may go on for the sake of an interval. */
};

static const double tight_interval = 0.01;

static int how_many_fit(double span_us, double each_us, int64_t most) {
    return (int)gs_clamp((int64_t)(span_us / fmax(each_us, 0.01)), 1, most);
}

static int launches_to_batch(const gs_sampling *rules, const gs_sampler *sampler) {
    if (rules->timer == GS_TIMER_NAIVE) return 1;
    return how_many_fit(SHORTEST_SAMPLE_US, sampler->launch_us,
                        rules->most_batched ? rules->most_batched : INT_MAX);
}

gs_block gs_next_warmup(const gs_sampling *rules, const gs_sampler *sampler) {
    gs_timer timer = rules->timer == GS_TIMER_TRACE ? GS_TIMER_HOST : rules->timer;
    gs_block block = {.timer = timer, .launches = launches_to_batch(rules, sampler)};
    int64_t most = GS_MAX_BLOCK_SAMPLES;
    if (rules->warmup != GS_AUTOMATIC) {
        int64_t left = rules->warmup - sampler->warmup_launches;
        if (left == 0) return block;
        block.launches = (int)gs_min(block.launches, left);
        most = gs_min(most, left / block.launches);
    } else if (sampler->warmup_us >= fmin(WARMUP_US, rules->max_time_s * 1e6) ||
               sampler->warmup_launches >= GS_MAX_ITERATIONS) {
        return block;
    }
    block.samples = how_many_fit(fmin(TURN_US, rules->max_time_s * 1e6),
                                 block.launches * sampler->launch_us, most);
    return block;
}

void gs_record_warmup(gs_sampler *sampler, const gs_block *block, const double *samples_us) {
    sampler->warmup_launches += (int64_t)block->samples * block->launches;
    for (int i = 0; i < block->samples; i++)
        sampler->warmup_us += samples_us[i] * block->launches;
    sampler->launch_us = gs_estimate_median(samples_us, (size_t)block->samples).median;
}

gs_block gs_filler_block(const gs_sampler *sampler) {
    return (gs_block){GS_TIMER_HOST, 1, how_many_fit(TURN_US, sampler->launch_us, INT_MAX), false};
}

gs_turn gs_next_turn(const gs_sampling *rules, const gs_sampler *sampler, int contenders,
                     double fastest_us) {
    gs_turn turn = {.block = {.timer = rules->timer, .launches = 1}};
    gs_block *block = &turn.block;
    bool traced = rules->timer == GS_TIMER_TRACE;
    double turn_us = traced ? TRACED_TURN_US : TURN_US;
    if (rules->samples != GS_AUTOMATIC) {
        /* Everyone takes as many samples a turn, so that all finish together. The first of
         * a turn finds another's data in the cache, so the fastest provider must get several. */
        int64_t most =
            gs_min(GS_MAX_BLOCK_SAMPLES, rules->samples - (int64_t)sampler->samples_us.count);
        if (contenders > 1) most = gs_min(most, gs_max(3, rules->samples / FEWEST_TURNS));
        block->samples = how_many_fit(turn_us, fastest_us, most);
        return turn;
    }
    /* A trace gives every launch its own time, however short. */
    if (!traced)
        block->launches = sampler->launches_per_sample ? sampler->launches_per_sample
                                                       : launches_to_batch(rules, sampler);
    turn_us =
        fmin(turn_us, rules->max_time_s * 1e6 / (traced && contenders == 1 ? 1 : FEWEST_TURNS));
    turn.discarded = contenders > 1 && sampler->launch_us < TURN_US;
    block->samples = turn.discarded + how_many_fit(turn_us, block->launches * sampler->launch_us,
                                                   GS_MAX_BLOCK_SAMPLES - 1);
    return turn;
}

bool gs_record_turn(gs_sampler *sampler, const gs_turn *turn, const gs_block_times *timing) {
    const double *samples_us = timing->samples_us;
    gs_series *all = &sampler->samples_us;
    size_t first = all->count;
    /* Rounded here, so that a row's statistics follow from the samples that it prints. */
    for (int i = turn->discarded; i < turn->block.samples; i++)
        if (!gs_series_add(all, round(samples_us[i] * 1e4) / 1e4) ||
            (timing->module_us[i] > 0 &&
             !gs_series_add(&sampler->module_us, timing->module_us[i])) ||
            (timing->host_us[i] > 0 && !gs_series_add(&sampler->host_us, timing->host_us[i])))
            return false;
    sampler->basis = timing->basis;
    for (int i = 0; i < turn->block.samples; i++)
        sampler->sampled_us += samples_us[i] * turn->block.launches;
    sampler->turn_launches += (int64_t)turn->block.samples * turn->block.launches;
    sampler->launches_per_sample = turn->block.launches;
    sampler->launch_us = gs_estimate_median(all->values + first, all->count - first).median;
    /* Providers' marked ops need not cover the same work, but their whole programs do. */
    const double *paired_us =
        timing->module_us[0] > 0 ? timing->module_us + turn->discarded : all->values + first;
    return gs_series_add(&sampler->turns_us,
                         gs_estimate_median(paired_us, all->count - first).median);
}

static bool is_tight(const gs_sampler *sampler, size_t fewest_turns) {
    if (sampler->turns_us.count < fewest_turns) return false;
    gs_estimate time = gs_estimate_median(sampler->samples_us.values, sampler->samples_us.count);
    return time.high - time.low <= 2 * tight_interval * time.median;
}

const char *gs_stop_reason(const gs_sampling *rules, const gs_sampler *const *samplers, int count,
                           double elapsed_s) {
    if (rules->samples != GS_AUTOMATIC)
        return (int64_t)samplers[0]->samples_us.count >= rules->samples ? "count" : NULL;
    /* One long turn is enough, unless turns are to be paired. */
    bool long_turns = rules->timer == GS_TIMER_TRACE && count == 1;
    bool tight = elapsed_s >= rules->min_time_s * count;
    bool full = false;
    for (int i = 0; i < count; i++) {
        tight = tight && !samplers[i]->must_go_on &&
                is_tight(samplers[i], long_turns ? 1 : FEWEST_TURNS);
        full = full || samplers[i]->samples_us.count >= MOST_AUTOMATIC_SAMPLES;
    }
    if (tight) return "converged";
    if (full) return "max_samples";
    double limit_s = fmax(rules->max_time_s, rules->min_time_s);
    const gs_series *for_interval = long_turns ? &samplers[0]->samples_us : &samplers[0]->turns_us;
    if (!rules->strict_time && for_interval->count < GS_FEWEST_FOR_INTERVAL)
        limit_s = fmax(limit_s, PATIENCE_S);
    return elapsed_s >= limit_s * count ? "max_time" : NULL;
}

void gs_sampler_free(gs_sampler *sampler) {
    gs_series_free(&sampler->samples_us);
    gs_series_free(&sampler->module_us);
    gs_series_free(&sampler->host_us);
    gs_series_free(&sampler->turns_us);
}
