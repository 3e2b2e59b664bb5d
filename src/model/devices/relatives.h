/* Chooses the measured device whose constants stand in for a device that has none. */
#pragma once

#include "model/devices/device_fits.h"

/* In the order of growing doubt. */
typedef enum gs_kinship { GS_ITSELF, GS_SAME_ARCHITECTURE, GS_OTHER_ARCHITECTURE } gs_kinship;

typedef struct gs_relative {
    const gs_device_fits *fits;
    gs_kinship kinship;
} gs_relative;

/* Whether a device has the fit that the caller needs. */
typedef bool gs_has_fit_fn(const gs_device_fits *fits, const void *context);

/* The nearest device for which has_fit holds; `fits` is NULL if there is none. A device whose peaks
 * the user changed is no longer the one that was measured. */
gs_relative gs_nearest_relative(const gs_device_spec *spec, gs_has_fit_fn *has_fit,
                                const void *context);

/* Adds the doubt of borrowing to a band. It is a standard deviation of the time's logarithm. */
gs_band gs_widen_band(gs_band band, double doubt);

double gs_doubt_of(gs_kinship kinship);
