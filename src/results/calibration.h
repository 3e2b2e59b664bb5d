/* Fits the constants of the expected times to a device's own rows, as `run --calibrate` gives. */
#pragma once

#include "model/devices/expected.h"
#include "results/collection.h"

/* Fewer shapes of a type cannot pin its constants down. */
enum { GS_FEWEST_CALIBRATION_SHAPES = 12 };

/* Starts zeroed. */
typedef struct gs_calibrated_device {
    const gs_device_spec *spec;
    gs_calibration calibration;
    gs_collection rows; /* Owns the texts. */
    gs_string providers;
} gs_calibrated_device;

/* Sets the `calibration` of the catalog's device, so `out` must not move. A device that the catalog
 * lacks, such as a CPU, is added to it with the peaks of its rows. Call gs_calibrated_device_free
 * afterwards, whatever the status. */
gs_status gs_read_calibration(const char *path, gs_catalog *catalog, gs_warn_fn *warn,
                              gs_calibrated_device *out, gs_error *err);

void gs_calibrated_device_free(gs_calibrated_device *device);
