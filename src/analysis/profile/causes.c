/* Why a recording loses time, what to try, and how much that could save. Each cause is a rule that
 * gives one case's saving, and describes the case that saves most. */
#include "analysis/profile/lost_time.h"

#include "model/devices/roofline.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* No kernel starts, fills a device and drains in much less. */
static const double least_launch_us = 2;
/* A saving under this share of the time that it is part of is not worth a reader's attention. */
static const double least_share = 0.02;
/* Times from different runs count as different beyond this ratio. */
static const double clearly_slower = 1.25;

/* Gives the saving over all of the case's calls, and 0 or NaN for none. If `out` is not NULL, says
 * what is wrong in words that follow the case's name, and what to try. */
typedef double rule_fn(const gs_lost_time *lost, const gs_case_loss *loss, gs_advice *out);

/* What the calls would lose if each took the median time. */
static double typical_loss_us(const gs_case_loss *loss) {
    if (isnan(loss->lost_us)) return NAN;
    return fmin(loss->lost_us, gs_calls_of(loss) * (gs_typical_us(loss) - loss->floor_us));
}

static bool has_cause(const gs_case_loss *loss, gs_cause cause) {
    return loss->causes >> cause & 1;
}

static double launch_bound(const gs_lost_time *lost, const gs_case_loss *loss, gs_advice *out) {
    (void)lost;
    double work_us = gs_roof_of(loss->problem, loss->peak_tflops, loss->peak_gbps, NAN).floor_us;
    if (!(work_us < fmax(least_launch_us, loss->launch_floor_us))) return 0;
    if (out) {
        gs_add(&out->evidence,
               "has only %s of work, too little to outweigh the cost of a call, and takes %s",
               gs_time_text(work_us).text, gs_time_text(gs_typical_us(loss)).text);
        gs_add(&out->action, "fewer and larger GEMMs: join those that share an input, such as Q, K "
                             "and V, or use a larger batch");
    }
    return typical_loss_us(loss);
}

/* A GPU's fastest kernels load rows 16 bytes at a time. */
static double misaligned(const gs_lost_time *lost, const gs_case_loss *loss, gs_advice *out) {
    enum { ALIGNMENT_BITS = 128 };
    const gs_case *c = loss->problem;
    if (lost->device.kind != GS_KIND_GPU || has_cause(loss, GS_CAUSE_LAUNCH)) return 0;
    const gs_dtype types[] = {c->dtype, c->b_dtype, c->out_dtype};
    const char sizes[] = {c->layout & GS_TN ? 'M' : 'K', c->layout & GS_NT ? 'K' : 'N', 'N'};
    const int64_t rows[] = {c->layout & GS_TN ? c->k : c->m, c->layout & GS_NT ? c->n : c->k, c->m};
    for (gs_operand i = GS_A; i <= GS_C; i++) {
        gs_axis axis = (gs_axis)(GS_AXIS_LDA + i);
        int64_t unit = ALIGNMENT_BITS / gs_dtypes[types[i]].bits, ld = gs_axis_stride(c, axis);
        if (rows[i] == 1 || ld == 1 || gs_is_gguf(types[i]) || ld % unit == 0) continue;
        const char *name = c->padding[i] ? gs_case_axes[axis].key : (char[]){sizes[i], '\0'};
        if (out) {
            gs_add(&out->evidence,
                   "has %s = %" PRId64 ", which is not a multiple of %" PRId64
                   ", so the rows of %c "
                   "are not aligned to 16 bytes and the fastest kernels cannot run",
                   name, ld, unit, "ABC"[i]);
            gs_add(&out->action, "padding %s to %" PRId64, name, gs_round_up(ld, unit));
        }
        return typical_loss_us(loss);
    }
    return 0;
}

/* The floor, with the arithmetic that padding and a partial wave leave idle. */
static double tiled_us(const gs_compared_device *device, const gs_case *c, gs_prediction *p) {
    *p = gs_predict(device->spec, c, device->precision);
    double used = (1 - p->padding_loss) * (isnan(p->wave_loss) ? 1 : 1 - p->wave_loss);
    double compute_us = (double)gs_case_operations(c) / p->peak_tflops * 1e-6 / used;
    return isnan(compute_us) ? NAN : fmax(compute_us, p->roof.floor_us);
}

/* Looks for a slightly smaller size that needs fewer tiles or waves, and compares the two for equal
 * work. */
static double past_a_tile(const gs_lost_time *lost, const gs_case_loss *loss, gs_advice *out) {
    enum { GPU_TILE = 128, MOST_STEPS = 16 };
    const double nearest_share = 0.85, least_gain = 0.05;
    const gs_compared_device *device = &lost->device;
    const gs_case *c = loss->problem;
    if (!device->spec || c->op != GS_OP_GEMM || has_cause(loss, GS_CAUSE_LAUNCH)) return 0;
    int64_t unit = device->spec->matrix_unit ? device->spec->matrix_unit : GPU_TILE;
    gs_prediction p, unused;
    double now_us = tiled_us(device, c, &p), best_us = now_us * (1 - least_gain);
    gs_axis best_axis = GS_AXES;
    int64_t best_size = 0;
    for (gs_axis axis = GS_AXIS_M; axis <= GS_AXIS_K; axis++) {
        int64_t size = gs_axis_value(c, axis), smaller = (size - 1) / unit * unit;
        for (int i = 0; i < MOST_STEPS && (double)smaller >= nearest_share * (double)size;
             i++, smaller -= unit) {
            gs_case probe = *c;
            gs_set_axis_value(&probe, axis, smaller);
            double time_us = tiled_us(device, &probe, &unused) * (double)size / (double)smaller;
            if (time_us < best_us) best_us = time_us, best_axis = axis, best_size = smaller;
        }
    }
    if (best_axis == GS_AXES || !(typical_loss_us(loss) > 0)) return 0;
    if (out) {
        char name = "MNK"[best_axis - GS_AXIS_M];
        int64_t size = gs_axis_value(c, best_axis);
        if (p.wave_loss > p.padding_loss)
            gs_add(&out->evidence,
                   "needs %.2f waves of %" PRId64 "x%" PRId64 " tiles, so most of "
                   "the GPU is idle in the last",
                   p.waves, p.tile_m, p.tile_n);
        else
            gs_add(&out->evidence,
                   "has %c = %" PRId64 ", just past a multiple of %" PRId64
                   ", so %s of its arithmetic is padding",
                   name, size, unit, gs_percent(100 * p.padding_loss).text);
        gs_add(&out->action, "%c = %" PRId64 " in place of %" PRId64, name, best_size, size);
    }
    return fmin(typical_loss_us(loss), gs_calls_of(loss) * (now_us - best_us));
}

/* The case's replay on the recording's library, or NULL. */
static const gs_result *replay_on_library(const gs_lost_time *lost, const gs_case_loss *loss) {
    for (int i = 0; i < lost->library_count; i++) {
        const gs_result *r = loss->replays[lost->libraries[i]];
        /* The provider `torch` calls the ordinary ops, and not those for packed weights. */
        if (r && !(r->problem.packed && gs_is_pytorch(r->provider))) return r;
    }
    return NULL;
}

static bool is_native(const gs_result *r) {
    return strcmp(r->provider, "native") == 0;
}

static const gs_result *fastest_replay(const gs_case_loss *loss, bool may_be_native) {
    const gs_result *best = NULL;
    for (const gs_result *const *r = loss->replays; r < loss->replays + GS_MOST_REPLAYS; r++)
        if (*r && (may_be_native || !is_native(*r)) && (!best || (*r)->time_us < best->time_us))
            best = *r;
    return best;
}

/* own is the replay on the recording's library, or NULL if own_us is the recorded time. */
static bool is_faster(const gs_result *r, const gs_result *own, double own_us) {
    const double slower_in_turns = 1.05;
    if (!r || own_us < r->time_us * (own ? slower_in_turns : clearly_slower)) return false;
    return !(own && own->ci_low_us <= r->ci_high_us);
}

/* Without the recording's library, the fastest provider is set against the recorded time. */
static double slower_library(const gs_lost_time *lost, const gs_case_loss *loss, gs_advice *out) {
    const gs_result *own = replay_on_library(lost, loss);
    if (!own && lost->match == GS_OTHER_DEVICE) return 0;
    double own_us = own ? own->time_us : gs_typical_us(loss);
    /* No program can call `native`, which only shows what the device can do. */
    const gs_result *best = fastest_replay(loss, false);
    if (!is_faster(best, own, own_us)) best = fastest_replay(loss, true);
    if (!is_faster(best, own, own_us)) return 0;
    if (out) {
        gs_add(&out->evidence, "takes %s %s%s, and %s on %s here", gs_time_text(own_us).text,
               own ? "on " : "as recorded", own ? own->contender : "",
               gs_time_text(best->time_us).text, best->contender);
        gs_add(&out->action, "%s",
               is_native(best) ? "another library or a newer version, which --provider compares"
                               : best->contender);
    }
    /* A replay that is slower than the recording must not promise time that was never spent. */
    if (lost->match != GS_OTHER_DEVICE) own_us = fmin(own_us, gs_typical_us(loss));
    return gs_calls_of(loss) * (own_us - best->time_us);
}

static double overhead(const gs_lost_time *lost, const gs_case_loss *loss, gs_advice *out) {
    const gs_result *own = replay_on_library(lost, loss);
    if (!own || lost->match == GS_OTHER_DEVICE ||
        gs_typical_us(loss) < clearly_slower * own->time_us)
        return 0;
    if (out) {
        gs_add(&out->evidence, "took %s as recorded, but the GEMM alone takes %s on %s",
               gs_time_text(gs_typical_us(loss)).text, gs_time_text(own->time_us).text,
               own->contender);
        gs_add(
            &out->action, "%s%s",
            lost->device.kind == GS_KIND_CPU
                ? "the same threads as here, pinned and with the cores to themselves; weights in "
                  "huge pages; and looking for copies inside the op"
                : "looking for copies and other kernels inside the op, and at the device's clock",
            lost->named_library_count ? "" : "; or the program may use another library");
    }
    return gs_calls_of(loss) * (gs_typical_us(loss) - own->time_us);
}

static double slow_calls(const gs_lost_time *lost, const gs_case_loss *loss, gs_advice *out) {
    (void)lost;
    double total_us = loss->problem->recorded_total_us,
           usual_us = gs_calls_of(loss) * gs_typical_us(loss);
    if (total_us < clearly_slower * usual_us) return 0;
    if (out) {
        gs_add(&out->evidence, "has a median of %s but a mean of %s",
               gs_time_text(gs_typical_us(loss)).text,
               gs_time_text(total_us / gs_calls_of(loss)).text);
        gs_add(&out->action, "warming up before recording, and keeping other work off the device");
    }
    return total_us - usual_us;
}

/* The saving is that of the floor, with weights in 8 bits, or in 4 if they have 8 already. For
 * narrower ones it is that of twice the batch, which also halves the weights read for each row. */
static double memory_bound(const gs_lost_time *lost, const gs_case_loss *loss, gs_advice *out) {
    (void)lost;
    const gs_case *c = loss->problem;
    if (isnan(loss->lost_us) || gs_order_texts(loss->bound, "memory") != 0 || c->batch > 1 ||
        has_cause(loss, GS_CAUSE_LAUNCH))
        return 0;
    double bytes = (double)gs_case_bytes(c), weights = (double)gs_operand_bytes(c, GS_B);
    int bits = gs_dtypes[c->b_dtype].bits, narrower_bits = bits > 8 ? 8 : bits == 8 ? 4 : 0;
    if (2 * weights < bytes) return 0;
    double compute_us = (double)gs_case_operations(c) / loss->peak_tflops * 1e-6;
    double left = 1 - weights / bytes * (narrower_bits ? 1 - (double)narrower_bits / bits : 0.5);
    double saved_share = 1 - fmax(left, compute_us / loss->floor_us);
    if (out) {
        gs_add(&out->evidence, "reads %s of weights for only %" PRId64 " row%s",
               gs_bytes_text(weights).text, c->m, gs_plural(c->m));
        if (narrower_bits)
            gs_add(&out->action,
                   "weights in %d bits to save that much, or a larger batch, whose rows share them",
                   narrower_bits);
        else
            gs_add(&out->action, "twice the batch, to save that much for the same rows");
    }
    return saved_share * fmin(c->recorded_total_us, gs_calls_of(loss) * loss->floor_us);
}

static double unexplained(const gs_lost_time *lost, const gs_case_loss *loss, gs_advice *out) {
    const double good_share = 0.6;
    double share = loss->floor_us / gs_typical_us(loss);
    if (loss->causes & ~(1U << GS_CAUSE_MEMORY | 1U << GS_CAUSE_SLOW_CALLS) ||
        !(share < good_share))
        return 0;
    if (out) {
        gs_add(&out->evidence, "reaches %s of the roof, and its shape does not explain that",
               gs_percent(100 * share).text);
        gs_add(
            &out->action, "%s",
            lost->provider_count
                ? "other providers, and other layouts with --layout"
                : "`gemmscope run` on that device, which shows whether another kernel is faster");
    }
    return typical_loss_us(loss);
}

/* Rules run in this order, and a later one may ask whether an earlier one applied. */
static const struct {
    const char *name;
    rule_fn *saving;
} causes[GS_CAUSES] = {
    [GS_CAUSE_LAUNCH] = {"launch-bound", launch_bound},
    [GS_CAUSE_ALIGNMENT] = {"misaligned", misaligned},
    [GS_CAUSE_TILE] = {"just past a tile or wave", past_a_tile},
    [GS_CAUSE_LIBRARY] = {"slower library", slower_library},
    [GS_CAUSE_OVERHEAD] = {"time around the GEMM", overhead},
    [GS_CAUSE_SLOW_CALLS] = {"a few slow calls", slow_calls},
    [GS_CAUSE_MEMORY] = {"memory-bound", memory_bound},
    [GS_CAUSE_UNKNOWN] = {"unexplained", unexplained},
    [GS_CAUSE_IDLE] = {"time between ops", NULL},
    [GS_CAUSE_OTHER_OPS] = {"time in other ops", NULL},
};

const char *gs_cause_name(gs_cause cause) {
    return causes[cause].name;
}

const char *gs_add_causes(gs_string *text, const gs_case_loss *loss) {
    for (gs_cause cause = 0; cause < GS_CAUSES; cause++)
        if (has_cause(loss, cause)) gs_add_item(text, ", ", "%s", causes[cause].name);
    if (loss->lost_us < 0) gs_add_item(text, ", ", "faster than the roof");
    return gs_text(text);
}

static gs_advice *add_advice(gs_lost_time *lost, gs_cause cause, double saving_us) {
    gs_advice *advice = &lost->advice[lost->advice_count++];
    *advice = (gs_advice){.cause = cause, .saving_us = saving_us};
    return advice;
}

static void apply_rule(gs_lost_time *lost, gs_cause cause, double gemms_us) {
    const gs_case_loss *largest = NULL;
    double total_us = 0, largest_us = 0;
    int64_t count = 0;
    for (gs_case_loss *loss = lost->cases; loss < lost->cases + lost->count; loss++) {
        double saving_us = causes[cause].saving(lost, loss, NULL);
        if (!(saving_us > least_share * loss->problem->recorded_total_us)) continue;
        loss->causes |= 1U << cause;
        total_us += saving_us;
        count++;
        if (saving_us > largest_us) largest = loss, largest_us = saving_us;
    }
    if (!largest || total_us < least_share * gemms_us) return;
    gs_advice *advice = add_advice(lost, cause, total_us);
    gs_case_loss example = *largest;
    example.causes &= ~(1U << cause);
    gs_add(&advice->evidence, "%s", gs_shape_text(example.problem).text);
    if (example.problem->label) gs_add(&advice->evidence, " (%s)", example.problem->label);
    gs_add(&advice->evidence, " ");
    causes[cause].saving(lost, &example, advice);
    if (count > 1)
        gs_add(&advice->evidence,
               ". It accounts for %s of the saving, and %" PRId64 " other case%s for the rest",
               gs_time_text(largest_us).text, count - 1, gs_plural(count - 1));
}

static void advise_on_idle_time(gs_lost_time *lost) {
    const double least_idle_share = 0.1;
    const gs_profile *profile = lost->profile;
    if (!(profile->idle_us > least_idle_share * profile->elapsed_us)) return;
    gs_advice *advice = add_advice(lost, GS_CAUSE_IDLE, profile->idle_us);
    bool is_cpu = profile->kind == GS_KIND_CPU;
    gs_add(&advice->evidence, "The %s ran no %s for %s of the profile%s",
           gs_device_kind_names[profile->kind], profile->kind == GS_KIND_GPU ? "kernel" : "op",
           gs_percent(100 * profile->idle_us / profile->elapsed_us).text,
           is_cpu ? ". That time went to Python, the framework and the profiler"
                  : ", and waited for the host to launch one. The profiler slows the host too");
    gs_add(&advice->action, "%scompiling more of the step into one program, or a larger batch",
           profile->kind == GS_KIND_GPU ? "CUDA or HIP graphs, " : "");
}

static void advise_on_other_ops(gs_lost_time *lost, double gemms_us) {
    enum { MOST_NAMED = 3 };
    const double least_other_share = 0.1;
    const gs_op_times *ops = &lost->profile->other_ops;
    double share = ops->total_us / (ops->total_us + gemms_us);
    if (!(share > least_other_share) || ops->count == 0) return;
    gs_advice *advice = add_advice(lost, GS_CAUSE_OTHER_OPS, ops->total_us);
    gs_add(&advice->evidence,
           "Other ops take %s of the time of all ops. The longest, without the ops within them: ",
           gs_percent(100 * share).text);
    for (int i = 0; i < ops->count && i < MOST_NAMED; i++)
        gs_add(&advice->evidence, "%s%s (%s)", i ? ", " : "", ops->longest[i].name,
               gs_time_text(ops->longest[i].total_us).text);
    gs_add(&advice->action, "fusing them with each other or into the GEMMs");
}

static int largest_saving_first(const void *left, const void *right) {
    const gs_advice *a = left, *b = right;
    int order = GS_ORDER(b->saving_us, a->saving_us);
    return order ? order : GS_ORDER(a->cause, b->cause);
}

void gs_find_causes(gs_lost_time *lost) {
    double cases_us = 0;
    for (size_t i = 0; i < lost->count; i++)
        cases_us += lost->cases[i].problem->recorded_total_us;
    for (gs_cause cause = 0; causes[cause].saving; cause++)
        apply_rule(lost, cause, cases_us);
    advise_on_idle_time(lost);
    advise_on_other_ops(lost, lost->profile->cases_us + lost->profile->other_gemms.total_us);
    qsort(lost->advice, (size_t)lost->advice_count, sizeof *lost->advice, largest_saving_first);
}
