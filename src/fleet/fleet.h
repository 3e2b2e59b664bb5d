/* The results of many devices, merged and judged. docs/fleet.md gives the rules.
 * NULL and NaN are unknown. Equal texts are the same pointer. */
#pragma once

#include "core/keys.h"
#include "results/row.h"

/* From the least grave. */
typedef enum gs_ruling {
    GS_RULED_OK,
    GS_RULED_MISSING,
    GS_RULED_SLOW,
    GS_RULED_FAILED,
    GS_RULED_WRONG,
    GS_RULINGS
} gs_ruling;

extern const char *const gs_ruling_names[GS_RULINGS];

/* From the one that says least about sustained speed. */
typedef enum gs_test { GS_TEST_RUN, GS_TEST_PEAK, GS_TEST_SOAK, GS_TESTS } gs_test;

extern const char *const gs_test_names[GS_TESTS];

enum {
    GS_FEWEST_FOR_MEDIAN = 3,
    GS_NOISE_SIGMAS = 5 /* Chance passes this once in three million cases. */
};

/* What a device was asked to do: a row's identity, for `peak` without the shape. */
typedef struct gs_task {
    gs_test test;
    uint32_t number; /* In the order of reading. */
    gs_op op;
    gs_dtype dtype;
    const char *name;   /* "bfloat16 8192x8192x8192 NN" */
    const char *method; /* "cublaslt, event timer, cold cache" */
    double operations;
} gs_task;

enum { GS_POWER_LIMIT, GS_CLOCK, GS_POWER, GS_TEMPERATURE, GS_THROTTLED, GS_LOADED, GS_GAUGES };
enum { GS_THROTTLING, GS_DRIVER, GS_LIBRARY, GS_KERNEL_NAME, GS_PROGRAM, GS_LABELS };

/* What may explain a rate. */
typedef struct gs_circumstances {
    double gauges[GS_GAUGES];
    const char *labels[GS_LABELS];
} gs_circumstances;

/* Devices of one model that did one task in the same math and for as long. */
typedef struct gs_peers {
    const gs_task *task;
    const char *model, *math;
    double duration_s;
    size_t devices;   /* That have a rate. */
    double reference; /* The median rate, or of two the higher. */
    double low, high; /* Rates. */
    double sigma;     /* From the median deviation, as a share of the reference. */
    double least_checked_percent;
    gs_circumstances usual; /* Medians, and the commonest labels. */
} gs_peers;

/* An interval of a soak. */
typedef struct gs_moment {
    float elapsed_s, tflops;
    bool throttled, wrong;
} gs_moment;

typedef enum gs_standing {
    GS_STANDS,
    GS_REPEAT,   /* It counts, but another's rate speaks for the device. */
    GS_RETESTED, /* A later run took its place. */
    GS_REPLACED  /* It is of a card that another has taken the place of. */
} gs_standing;

/* One task on one device in one run. */
typedef struct gs_attempt {
    const char *host, *device_id, *uuid, *run, *model, *math, *reason, *warnings, *file;
    const gs_task *task; /* NULL for a failure before any task. */
    const gs_peers *peers;
    size_t unit, order;
    gs_outcome status;
    gs_standing standing;
    bool concluded; /* False for a soak that has only intervals. */
    bool called_slow;
    double rank, began, ended; /* Seconds since 1970. */
    double rate;               /* TFLOPS; or launches a second, for an op that is no GEMM. */
    double best_rate;          /* The top of its interval. */
    double duration_s, elapsed_s, min_tflops, checked_percent;
    gs_circumstances seen;
    gs_moment *moments;
    size_t moment_count, moment_capacity;
} gs_attempt;

typedef enum gs_presence { GS_MEASURED, GS_UNREADABLE, GS_NOT_SEEN } gs_presence;

/* A line of the result: a device, a file that could not be read, or what is absent. */
typedef struct gs_unit {
    gs_presence presence;
    const char *host, *device_id, *uuid, *model, *file;
    bool host_is_guess;    /* It is only a file's name. */
    const char *departure; /* How it is known to have left the host, or NULL. */
    bool has_moved;        /* To another host. */
    double rank, began, ended;
    gs_attempt *attempts;
    size_t attempt_count;
    gs_ruling ruling;
    const gs_attempt *shown; /* The one whose rate is given, or NULL. */
    size_t rated, compared;
    double worst_ratio;
    const char *reason, *differences, *note;
} gs_unit;

typedef struct gs_terms {
    double threshold;     /* A share. */
    double min_tflops;    /* Or 0. */
    gs_dtype floor_dtype; /* What that is for. */
    bool has_floor_dtype;
    double soak_s;         /* That each device must have lasted, or 0. */
    int64_t devices;       /* On each host, or 0. */
    const char *host_list; /* A path, or NULL. */
} gs_terms;

/* Starts zeroed, but for the terms. */
typedef struct gs_fleet {
    gs_terms terms;
    json_t *texts;
    json_t *files;     /* The paths that were read, less those of `fleet`'s own rows. */
    json_t *expected;  /* By host's name: whether anything of it was found. */
    json_t *strangers; /* Hosts that are not among those. */
    gs_task **tasks;
    gs_attempt *attempts;
    gs_peers *peers;
    gs_unit *units; /* In the end, by host and device. */
    size_t task_count, attempt_count, peers_count, unit_count;
    size_t task_capacity, attempt_capacity, unit_capacity;
    bool has_accelerators;
    size_t most_devices, fewest_devices; /* On a host that was heard from. */
    const char *fewest_on;
    size_t counts[GS_RULINGS];
} gs_fleet;

/* paths is a list of files and folders. */
gs_status gs_merge_fleet(gs_fleet *fleet, const json_t *paths, gs_error *err);
void gs_fleet_free(gs_fleet *fleet);

/* The index of the first unit after those of the host that first has. */
size_t gs_end_of_host(const gs_fleet *fleet, size_t first);

/* Whether it has a say in its device's verdict. */
static inline bool gs_counts(const gs_attempt *t) {
    return t->standing <= GS_REPEAT;
}

/* Whether its rate is its device's among its peers. */
bool gs_is_rated(const gs_attempt *t);

/* Its rate over its peers'; NaN if it has none, or they none. */
double gs_ratio_of(const gs_attempt *t);

/* NaN unless the task is a GEMM. */
double gs_tflops_of(const gs_task *task, double rate);
