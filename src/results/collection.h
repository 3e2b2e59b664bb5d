/* The rows of result files, ours or the Python tool's, held small enough to have a million. */
#pragma once

#include "hardware/catalog.h"
#include "results/row.h"

enum { GS_MOST_RESULTS = 1000000 };

/* What the Python tool's `timing_mode` says of a timer that is not `trace`. */
#define GS_LEGACY_TIMER "legacy"

/* The fields of docs/rows.md. NULL and NaN are unknown. Within a collection, equal texts, settings
 * and code are the same pointer. */
typedef struct gs_result {
    gs_case problem;
    gs_outcome status;
    bool legacy;      /* It has only the Python tool's columns. */
    size_t order;     /* Among the collection's rows. */
    char date[11];    /* Of its timestamp, or "". */
    const char *file; /* NULL for a row of this run. */
    const gs_part *part;
    const char *reason, *warnings, *host, *device, *device_id, *driver, *library, *version;
    const char *provider, *kernel, *math, *timer, *cache, *bound, *throttle_reasons;
    const char *peak_source, *peak_basis, *device_uuid;
    json_t *settings; /* Less those that belong to the case. */
    const json_t *code;
    double time_us, ci_low_us, ci_high_us, samples, reference_us, launch_floor_us;
    double peak_tflops, peak_gbps, sm_clock_mhz, error, math_bits;
    /* Worked out from those. */
    double tflops, gbps, mfu_percent, intensity, floor_us;
} gs_result;

/* Starts zeroed, but for the catalog. */
typedef struct gs_collection {
    const gs_catalog *catalog;
    gs_result *rows;
    size_t count, capacity;
    json_t *texts, *objects;
    json_t *shared_ids; /* Those that one file gives to several cards. Rows add the UUID to them. */
} gs_collection;

/* The case that a row is of. Its texts are kept in the object texts. */
gs_status gs_read_case(json_t *texts, const json_t *row, gs_case *out, gs_error *err);

/* A row's `settings` less those that belong to the case, as a new object. */
json_t *gs_method_settings(const json_t *row);

/* NULL for a field that results do not keep. */
const gs_column *gs_collected_column(const char *name);

/* For a row of this run. */
gs_status gs_collect_row(gs_collection *all, json_t *row, gs_error *err);

/* path must outlive the collection. A file with no rows is an error. */
gs_status gs_collect_file(gs_collection *all, const char *path, gs_warn_fn *warn, gs_error *err);

void gs_collection_free(gs_collection *all);
