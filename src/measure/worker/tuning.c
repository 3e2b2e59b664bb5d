#include "measure/worker/tuning.h"

#include "core/stats.h"
#include "measure/worker/op_proofs.h"
#include "measure/worker/timing.h"

#include <math.h>
#include <stdlib.h>

/* Everyone has one turn. The best few then take turns with the first, so drift hits all alike. */
enum { MOST_CANDIDATES = 64, FINALISTS = 4, FINAL_ROUNDS = 7 };
enum { WARMUP_US = 20000, TURN_US = 3000, SAMPLE_US = 250 };

/* The library's own choice is also other programs', so it stands unless it clearly loses. */
static const double clear_gain = 0.99;

typedef struct candidate {
    int number;
    double launch_us;            /* Infinite if the library refused it. */
    double rounds[FINAL_ROUNDS]; /* Its times over the first candidate's. */
} candidate;

static gs_status choose(gs_trial *trial, int number, gs_error *err) {
    GS_TRY(trial->provider->choose(trial->plan, number, &trial->findings.plan, err));
    trial->findings.candidate = number;
    return GS_OK;
}

gs_status gs_pin_candidate(gs_trial *trial, int number, gs_error *err) {
    int count = trial->findings.plan.candidates;
    if (number > 0 && number >= count)
        return gs_fail(err, GS_UNSUPPORTED, "its last candidate for this case is %d",
                       count ? count - 1 : 0);
    if (count < 2) return GS_OK;
    trial->findings.candidate = 0;
    return number == GS_AUTOMATIC ? GS_OK : choose(trial, number, err);
}

static gs_status take_turn(gs_trial *trial, candidate *who, double turn_us, gs_error *err) {
    const gs_device_info *device = &trial->station->info;
    GS_TRY(choose(trial, who->number, err));
    gs_block block = {.timer = device->timers[GS_TIMER_EVENT] ? GS_TIMER_EVENT : GS_TIMER_HOST};
    double each_us = fmax(who->launch_us, 0.1);
    block.launches = (int)gs_clamp((int64_t)(SAMPLE_US / each_us), 1,
                                   device->most_batched ? device->most_batched : INT_MAX);
    block.samples =
        (int)gs_clamp((int64_t)(turn_us / each_us / block.launches), 1, GS_MAX_BLOCK_SAMPLES);
    gs_block_times timing;
    GS_TRY(gs_trial_time(trial, &block, &timing, err));
    who->launch_us = gs_estimate_median(timing.samples_us, (size_t)block.samples).median;
    return GS_OK;
}

static gs_status take_first_turn(gs_trial *trial, candidate *who, gs_error *err) {
    gs_status status = choose(trial, who->number, err);
    bool passed_over = status == GS_UNSUPPORTED || status == GS_NO_MEMORY;
    /* A first launch loads code, which waits for the device and says nothing of speed. */
    if (status == GS_OK) status = gs_trial_launch(trial, err);
    who->launch_us = INFINITY;
    if (status != GS_OK && who->number == 0) return status;
    /* A candidate that will not start is dropped, unless it took the device down with it. */
    const gs_station *station = trial->station;
    if (status != GS_OK && !passed_over && trial->findings.dropped_candidates++ == 0)
        GS_FORMAT(trial->findings.drop_reason, "%s", err->text);
    if (status != GS_OK)
        return station->backend->wait ? station->backend->wait(station->device, err) : GS_OK;
    who->launch_us = SAMPLE_US;
    GS_TRY(take_turn(trial, who, 0, err));
    if (who->number == 0) GS_TRY(take_turn(trial, who, WARMUP_US, err));
    return who->launch_us < TURN_US ? take_turn(trial, who, TURN_US, err) : GS_OK;
}

static int faster_first(const void *a, const void *b) {
    double left = ((const candidate *)a)->launch_us;
    double right = ((const candidate *)b)->launch_us;
    return (left > right) - (left < right);
}

static gs_status hold_final(gs_trial *trial, candidate *field, int count, gs_error *err) {
    for (int round = 0; round < FINAL_ROUNDS && count > 1; round++) {
        for (int i = 0; i < count; i++)
            GS_TRY(take_turn(trial, &field[(i + round) % count], TURN_US, err));
        for (int i = 1; i < count; i++)
            field[i].rounds[round] = field[i].launch_us / field[0].launch_us;
    }
    int winner = 0;
    double best = clear_gain;
    for (int i = 1; i < count; i++) {
        double ratio = gs_estimate_median(field[i].rounds, FINAL_ROUNDS).median;
        if (ratio < best) winner = field[i].number;
        best = fmin(best, ratio);
    }
    return choose(trial, winner, err);
}

gs_status gs_tune(gs_trial *trial, gs_error *err) {
    const double hopeless = 1.25;
    int count = (int)gs_min(trial->findings.plan.candidates, MOST_CANDIDATES);
    if (count < 2) return GS_OK;
    gs_view view = gs_view_of(trial, 0);
    GS_TRY(gs_gemm_proof.fill(&view, err));
    GS_TRY(gs_view_fill(&view, GS_C, &(gs_filling){.kind = GS_FILL_POISON}, err));
    GS_TRY(gs_trial_replicate(trial, err));

    candidate field[MOST_CANDIDATES];
    for (int i = 0; i < count; i++) {
        field[i] = (candidate){.number = i};
        GS_TRY(take_first_turn(trial, &field[i], err));
    }
    qsort(field + 1, (size_t)count - 1, sizeof *field, faster_first);
    double slowest_us = hopeless * fmin(field[0].launch_us, field[1].launch_us);
    int finalists = 1;
    while (finalists < gs_min(count, 1 + FINALISTS) && field[finalists].launch_us <= slowest_us)
        finalists++;
    return hold_final(trial, field, finalists, err);
}
