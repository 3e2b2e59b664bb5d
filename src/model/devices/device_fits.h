/* The constants that were fitted to each device's measurements. scripts/prediction/fit.py writes
 * the tables, which are in device_fits.c. */
#pragma once

#include "model/devices/kernel_time.h"

/* Types that libraries run with different kernels. */
typedef enum gs_kernel_family {
    GS_FAMILY_BFLOAT16,
    GS_FAMILY_FP8,
    GS_FAMILY_FP8_BLOCK,
    GS_FAMILY_NVFP4,
    GS_FAMILY_MXFP4_WEIGHTS, /* Beside bfloat16. */
    GS_FAMILY_MXFP8_MXFP4,
    GS_FAMILIES
} gs_kernel_family;

typedef struct gs_collective_fit {
    double launch_us, hop_us; /* A ring of n devices has n - 1 hops in each round. */
    double link_share;
    double switch_share; /* Replaces link_share where a switch does the sums. */
    double protocol_us;  /* What NCCL's protocol for large messages adds to the latency. */
    double protocol_mb;  /* The size of message that pays half of that. */
    gs_band band;
} gs_collective_fit;

/* A fit that is NULL was not measured. */
typedef struct gs_device_fits {
    const char *short_name;
    const gs_kernel_fit *plain[GS_FAMILIES], *grouped[GS_FAMILIES];
    const gs_collective_fit *all_reduce, *all_gather;
} gs_device_fits;

/* Ends with a NULL short_name. Each has a plain fit for bfloat16. */
extern const gs_device_fits gs_fitted_devices[];

/* Whose measurements they are. */
extern const char gs_fits_credit[];
