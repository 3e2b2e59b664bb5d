/* The devices that `roofline` and `plan` predict for. */
#pragma once

#include "cli/options.h"
#include "results/calibration.h"

typedef struct gs_target_options {
    json_t *names; /* A list, or NULL. */
    const char *device_table, *calibration;
} gs_target_options;

/* clang-format off */
#define GS_CALIBRATION_OPTION(member)                                                              \
    {"--calibration", "FILE", "take a device's expected times from the rows that `run --calibrate` "\
        "measured on it", gs_text_option, member, .traits = GS_NAMES_INPUT, .expected = "one file"}
/* clang-format on */

/* Starts zeroed, and must not move. */
typedef struct gs_targets {
    gs_catalog catalog;
    gs_calibrated_device calibrated;
    const gs_device_spec *specs[GS_MOST_TARGETS];
    size_t count;
} gs_targets;

/* Each device is listed once, and a calibrated one even if it was not named. It says on standard
 * error what a name such as "h100" was taken to be. Call gs_targets_free whatever the status. */
gs_status gs_find_targets(const gs_target_options *options, gs_targets *out, gs_error *err);

void gs_targets_free(gs_targets *targets);
