/* Sets a recording's times against a device's roof and against their replay, and says where time is
 * lost. docs/profiles.md gives the rules. What is unknown is NaN or NULL. */
#pragma once

#include "formats/config/sweep.h"
#include "results/collection.h"

/* Whether a device is the one on which a recording was made. */
typedef enum gs_device_match {
    GS_SAME_DEVICE,
    GS_ASSUMED_DEVICE, /* The recording does not say, and nothing speaks against it. */
    GS_OTHER_DEVICE
} gs_device_match;

/* A device to set a recording against. */
typedef struct gs_compared_device {
    const char *name;
    const gs_device_spec *spec;
    gs_device_kind kind;
    const char *host; /* NULL for a target of `roofline`. */
    int precision;    /* A gs_precision. */
} gs_compared_device;

/* The device that a spec describes. The user's own may be of any kind. */
gs_compared_device gs_device_of_spec(const gs_catalog *catalog, const gs_device_spec *spec,
                                     int precision);

gs_device_match gs_match_device(const gs_profile *profile, const gs_catalog *catalog,
                                const gs_compared_device *device);

typedef enum gs_cause {
    GS_CAUSE_LAUNCH,
    GS_CAUSE_ALIGNMENT,
    GS_CAUSE_TILE,
    GS_CAUSE_LIBRARY,
    GS_CAUSE_OVERHEAD,
    GS_CAUSE_SLOW_CALLS,
    GS_CAUSE_MEMORY,
    GS_CAUSE_UNKNOWN,
    /* These two are of the whole profile, and of no case. */
    GS_CAUSE_IDLE,
    GS_CAUSE_OTHER_OPS,
    GS_CAUSES
} gs_cause;

enum { GS_MOST_REPLAYS = 8 };

typedef struct gs_case_loss {
    const gs_case *problem;
    const gs_result *replays[GS_MOST_REPLAYS]; /* For each provider, its row if that has a time. */
    double peak_tflops, peak_gbps, launch_floor_us;
    double floor_us; /* Of one call. */
    const char *bound;
    double lost_us;  /* Of all calls. It is negative where they beat the roof. */
    unsigned causes; /* A bit for each gs_cause. */
} gs_case_loss;

static inline double gs_calls_of(const gs_case_loss *loss) {
    return (double)loss->problem->count;
}

/* A call's recorded median, or else the mean. */
static inline double gs_typical_us(const gs_case_loss *loss) {
    const gs_case *c = loss->problem;
    return c->recorded_us > 0 ? c->recorded_us : c->recorded_total_us / gs_calls_of(loss);
}

typedef struct gs_advice {
    gs_cause cause;
    double saving_us; /* At most, over the whole recording. */
    gs_string evidence, action;
} gs_advice;

typedef struct gs_lost_time {
    const gs_profile *profile;
    gs_compared_device device;
    gs_device_match match;
    gs_case_loss *cases; /* Those that have a recorded time, by the time that they lose. */
    size_t count;
    const char *providers[GS_MOST_REPLAYS];
    int provider_count;
    /* The providers that stand for the recording's library: those that it names, and then those
     * that it may have used, the closest to its times first. */
    int libraries[GS_MOST_REPLAYS], library_count, named_library_count;
    gs_advice advice[GS_CAUSES]; /* The largest saving first. */
    int advice_count;
} gs_lost_time;

/* The name may be followed by a handicap. */
bool gs_is_pytorch(const char *provider);

/* libraries has a bit for each gs_library. The provider "mkl@/opt/old" is MKL too. */
bool gs_is_among_libraries(const char *provider, unsigned libraries);

bool gs_has_recorded_times(const gs_sweep *sweep);

/* replays is NULL without hardware, and the roof is then that of the device's spec. out points into
 * the sweep and the replays. */
void gs_find_lost_time(const gs_sweep *sweep, const gs_catalog *catalog,
                       const gs_compared_device *device, const gs_collection *replays,
                       gs_lost_time *out);
void gs_lost_time_free(gs_lost_time *lost);

/* Fills in each case's causes, and the advice. Part of gs_find_lost_time. */
void gs_find_causes(gs_lost_time *lost);

/* A few words: "memory-bound". */
const char *gs_cause_name(gs_cause cause);

/* Appends the names of a case's causes, and gives the whole text. */
const char *gs_add_causes(gs_string *text, const gs_case_loss *loss);
