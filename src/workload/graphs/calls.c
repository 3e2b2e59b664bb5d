#include "workload/graphs/calls.h"

enum { DEEPEST_CALL = 1000 };

typedef struct gs_part_of_program {
    uint32_t last_call; /* Of those to it. */
    int64_t runs;
    int64_t possible_runs; /* In branches, which may not be taken. */
    bool is_reached, is_guessed, is_counted;
} part;

typedef struct gs_call {
    uint32_t caller, previous;
    int64_t times;
} call;

typedef struct gs_placed_finding {
    uint32_t part;
    gs_finding finding;
} placed_finding;

gs_status gs_part_named(gs_calls *program, gs_word name, uint32_t *id, gs_error *err) {
    uint32_t known = program->names.count;
    GS_TRY(GS_RESERVE(program->parts, program->part_capacity, (size_t)known + 1, err));
    GS_TRY(gs_add_key(&program->names, name.text, name.length, id, err));
    if (*id == known) program->parts[known] = (part){.last_call = GS_NO_KEY};
    return GS_OK;
}

gs_status gs_unnamed_part(gs_calls *program, uint32_t *id, gs_error *err) {
    char name[16];
    GS_FORMAT(name, "\n%u", program->names.count);
    return gs_part_named(program, gs_word_until(name, ""), id, err);
}

gs_status gs_call_part(gs_calls *program, uint32_t caller, uint32_t callee, int64_t times,
                       gs_error *err) {
    GS_TRY(GS_RESERVE(program->calls, program->call_capacity, program->call_count + 1, err));
    program->calls[program->call_count] = (call){caller, program->parts[callee].last_call, times};
    program->parts[callee].last_call = (uint32_t)program->call_count++;
    return GS_OK;
}

gs_status gs_add_finding(gs_calls *program, uint32_t id, const gs_finding *finding, gs_error *err) {
    if (!gs_is_found(finding)) return GS_OK;
    GS_TRY(
        GS_RESERVE(program->findings, program->finding_capacity, program->finding_count + 1, err));
    program->findings[program->finding_count++] = (placed_finding){id, *finding};
    return GS_OK;
}

void gs_enter_part(gs_calls *program, uint32_t id, int64_t times) {
    program->parts[id].runs += times;
    program->parts[id].is_reached = true;
}

static bool add_product(int64_t *total, int64_t a, int64_t b) {
    return !__builtin_mul_overflow(a, b, &a) && !__builtin_add_overflow(*total, a, total);
}

static gs_status count_runs(gs_calls *program, part *callee, int depth, gs_error *err) {
    if (callee->is_counted) return GS_OK;
    if (depth == DEEPEST_CALL) return gs_fail(err, GS_INVALID, "a function in it calls itself");
    for (uint32_t i = callee->last_call; i != GS_NO_KEY; i = program->calls[i].previous) {
        const call *c = &program->calls[i];
        part *caller = &program->parts[c->caller];
        GS_TRY(count_runs(program, caller, depth + 1, err));
        int64_t times = c->times < 0 ? 1 : c->times;
        int64_t *runs = c->times == GS_IF_CHOSEN ? &callee->possible_runs : &callee->runs;
        if (!add_product(runs, caller->runs, times) ||
            !add_product(&callee->possible_runs, caller->possible_runs, times))
            return gs_fail(err, GS_INVALID, "its loops run more often than can be counted");
        callee->is_reached |= caller->is_reached;
        callee->is_guessed |= caller->runs && (caller->is_guessed || c->times == GS_UNKNOWN_TRIPS);
    }
    callee->is_counted = true;
    return GS_OK;
}

gs_status gs_record_calls(gs_calls *program, gs_recording *out, gs_error *err) {
    for (size_t i = 0; i < program->finding_count; i++) {
        part *owner = &program->parts[program->findings[i].part];
        GS_TRY(count_runs(program, owner, 0, err));
        GS_TRY(gs_record_finding(out, &program->findings[i].finding, owner->runs, err));
        if (!owner->is_reached) gs_record_unsupported(out, 1, "no call from the main function");
        if (owner->possible_runs)
            gs_record_unsupported(out, owner->possible_runs, "a branch that may not be taken");
        if (owner->is_guessed)
            gs_record_unsupported(out, 1, "a loop of unknown length, of which one trip is read");
    }
    return GS_OK;
}

void gs_note_unpartitioned(gs_recording *out) {
    gs_record_note(out, "it is not yet partitioned, so outside shard_map its shapes are those of "
                        "all devices together; compiled HLO has one device's");
}

void gs_calls_free(gs_calls *program) {
    gs_keys_free(&program->names);
    free(program->parts);
    free(program->calls);
    free(program->findings);
}
