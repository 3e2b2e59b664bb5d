/* The rows of result files, ours or the Python tool's, in structs small enough to keep a million.
 */
#pragma once

#include "model/devices/catalog.h"
#include "model/row.h"

enum { GS_MOST_RESULTS = 1000000 };

/* What the Python tool's `timing_mode` says of a timer that is not `trace`. */
#define GS_LEGACY_TIMER "legacy"

/* The fields of docs/rows.md. NULL and NaN are unknown. Within a collection, equal texts, settings
 * and code are the same pointer. */
typedef struct gs_result {
    gs_case problem;
    gs_outcome status;
    bool legacy;      /* It has only the Python tool's columns. */
    size_t order;     /* Its index in the collection. */
    char date[11];    /* From its timestamp, or "". */
    const char *file; /* NULL for a row of this run. */
    const gs_device_spec *spec;
    const char *reason, *warnings, *host, *device, *device_id, *driver, *library, *version;
    const char *provider, *kernel, *math, *timer, *cache, *bound, *throttle_reasons;
    const char *peak_source, *peak_basis, *device_uuid, *packing, *grouping, *run_id, *baseline,
        *loss_reason;
    const char *handicap, *contender; /* The second is the provider's name with its handicap. */
    json_t *settings;                 /* Without those that are axes of the case. */
    const json_t *code;
    double time_us, ci_low_us, ci_high_us, samples, fastest_share, reference_us, launch_floor_us;
    double peak_tflops, peak_gbps, sm_clock_mhz, error, math_bits;
    double speedup, speedup_low, speedup_high;
    /* Only in a prediction, whose time is the expected one and whose interval is its band. */
    int64_t shards;
    double borrowed_us; /* The part of the time whose constants are another device's or type's. */
    /* Derived from the fields above. */
    double tflops, gbps, mfu_percent, intensity, floor_us;
} gs_result;

/* Starts zeroed, except for the catalog. */
typedef struct gs_collection {
    const gs_catalog *catalog;
    gs_result *rows;
    size_t count, capacity;
    json_t *texts, *objects;
    json_t *shared_ids; /* Device ids that one file uses for several cards. Rows append the UUID. */
} gs_collection;

/* A row's `settings` without those that are axes of the case, as a new object. */
json_t *gs_method_settings(const json_t *row);

/* Adds a row that this run made. */
gs_status gs_collect_row(gs_collection *all, json_t *row, gs_error *err);

/* path must outlive the collection. A file with no rows is an error. */
gs_status gs_collect_file(gs_collection *all, const char *path, gs_warn_fn *warn, gs_error *err);

void gs_collection_free(gs_collection *all);
