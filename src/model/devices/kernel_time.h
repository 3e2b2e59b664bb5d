/* The formula for the time that a library's kernel takes, and its constants. docs/expected.md
 * explains each term. */
#pragma once

#include "model/devices/device_spec.h"

/* What a case asks of a device. Times are at the device's peaks. */
typedef struct gs_kernel_work {
    double compute_us, memory_us;
    double a_pass_us, c_pass_us; /* Moving A once, in at least 16 bits; and C once. */
    double bytes, k, groups;
    double column_tiles_per_core; /* The more there are, the more loads are in flight. */
    double padding, idle_waves;   /* Arithmetic that is lost, as a multiple of the useful. */
    bool is_unaligned;            /* M is no multiple of 4. */
    bool may_stay_in_cache;
} gs_kernel_work;

/* M rounded up to the tile that a library would choose. */
int64_t gs_whole_tile_rows(int64_t m);

/* groups_hit is 1 for a plain GEMM. The times are NaN where the device lacks a peak. */
gs_kernel_work gs_kernel_work_of(const gs_device_spec *spec, const gs_case *c, int precision,
                                 double groups_hit);

typedef enum gs_constant {
    GS_LAUNCH_US,
    GS_GROUP_US,        /* For each group of a grouped case, whether or not it has rows. */
    GS_COMPUTE_SHARE,   /* Of the peak, in a short kernel. */
    GS_LONG_SLOWDOWN,   /* How much longer a long kernel takes, as power limits the clock. */
    GS_BANDWIDTH_SHARE, /* Of the peak. */
    GS_OVERLAP,         /* 1 if arithmetic and traffic take turns, and higher as they overlap. */
    GS_PADDING_WEIGHT,  /* How much of `padding` the library's choice of tiles leaves. */
    GS_WAVE_WEIGHT,     /* The same for `idle_waves`. */
    GS_TILE_START_K,    /* Starting and ending a tile costs as much as this much more K. */
    GS_LATENCY_US,      /* The most that waiting for loads along K costs. */
    GS_LATENCY_HALF_K,  /* The K at which it costs half of that. */
    GS_A_PASSES,        /* Passes over A outside the product, to quantise or to gather it. */
    GS_C_PASSES,        /* Passes over C that nothing overlaps. */
    GS_UNALIGNED_SLOWDOWN,
    GS_CACHE_SPEEDUP, /* How much faster than memory the L2 cache is. */
    GS_CONSTANTS
} gs_constant;

/* The range that holds 80% of the ratios of measured to expected time. */
typedef struct gs_band {
    double low, high;
} gs_band;

/* Times vary more below this than above it, so each side has its own band. */
enum { GS_SHORT_KERNEL_US = 50 };

typedef struct gs_kernel_fit {
    double constants[GS_CONSTANTS];
    gs_band short_band, long_band;
    double quantise_launch_us; /* 0 if no kernel quantises A. */
    double cached_mb;          /* The size of the operands that stay in L2; 0 if unknown. */
} gs_kernel_fit;

typedef struct gs_kernel_time {
    double us;
    double a_us;   /* The part that goes to preparing A. */
    double cached; /* The share of the traffic that L2 serves. */
} gs_kernel_time;

gs_kernel_time gs_kernel_time_of(const gs_kernel_fit *fit, const gs_kernel_work *work);

gs_band gs_band_at(const gs_kernel_fit *fit, double time_us);

/* The share of the peak that a kernel of a millisecond or two reaches. */
static inline double gs_sustained_share(const gs_kernel_fit *fit) {
    return fit->constants[GS_COMPUTE_SHARE] / (1 + fit->constants[GS_LONG_SLOWDOWN] / 2);
}
