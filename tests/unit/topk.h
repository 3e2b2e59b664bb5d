/* Puts a top-k kernel through the worker's whole proof, in the CPU's memory. */
#pragma once

#include "unit.h"

#include "backend/cpu/cpu.h"
#include "measure/worker/proof.h"
#include "measure/worker/timing.h"

static const gs_dtype logit_types[] = {GS_FLOAT32, GS_BFLOAT16, GS_FLOAT16};

/* Has no device if this CPU cannot run isa. */
static inline gs_station open_cpu(const char *isa, int threads) {
    static gs_pulse pulse;
    gs_station station = {.backend = &gs_cpu_backend, .pulse = &pulse};
    gs_device_options options = {.threads = threads};
    GS_FORMAT(options.isa, "%s", isa);
    gs_error err;
    gs_status status = gs_cpu_backend.open(&options, false, &station.device, &station.info, &err);
    assert_true(status == GS_OK || status == GS_ABSENT);
    return station;
}

static inline gs_case topk_case(gs_dtype type, int64_t tokens, int64_t experts, int64_t topk,
                                bool renormalize) {
    gs_case c = make_case(type, tokens, experts, topk);
    c.op = GS_OP_TOPK_SOFTMAX;
    c.renormalize = renormalize;
    return c;
}

typedef struct outcome {
    gs_error err;
    gs_findings findings;
} outcome;

static inline outcome prove(const gs_station *station, const gs_operator *kernel, gs_case c) {
    const gs_trial_request request = {.problem = c, .cache = GS_CACHE_WARM, .seed = 7, .shards = 1};
    outcome out = {0};
    gs_trial trial;
    gs_status status = gs_trial_start(&trial, station, &(gs_provider_entry){.topk = kernel},
                                      station->device, &request, &out.err);
    if (status == GS_OK) status = gs_prove_before_timing(&trial, false, &out.err);
    if (status == GS_OK) status = gs_trial_launch(&trial, &out.err);
    if (status == GS_OK) status = gs_prove_after_timing(&trial, &out.err);
    out.err.status = status;
    out.findings = trial.findings;
    gs_trial_release(&trial);
    return out;
}

static inline gs_findings assert_proved(const gs_station *station, const gs_operator *kernel,
                                        gs_case c) {
    outcome out = prove(station, kernel, c);
    if (out.err.status != GS_OK)
        fail_msg("%s, %s %s: %s", out.findings.plan.kernel, gs_dtype_name(c.dtype),
                 gs_shape_text(&c).text, out.err.text);
    return out.findings;
}

/* For a kernel that needs no more of a plan than the case. */
static inline gs_status plan_as_case(void *state, const gs_case *problem, gs_plan_info *info,
                                     void **plan, gs_error *err) {
    (void)state, (void)info, (void)err;
    gs_case *copy = malloc(sizeof *copy);
    *copy = *problem;
    *plan = copy;
    return GS_OK;
}
