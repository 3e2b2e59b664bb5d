/* The table of accelerators and their published peaks. A new part is a row. */
#pragma once

#include "core/case.h"

/* Dense TFLOPS (TOPS for int8), for the fastest unit that takes the type. */
typedef struct gs_part_peaks {
    double float64, float32, tfloat32, bfloat16, float16, float8, int8, mxfp8, mxfp4, nvfp4;
    /* Only where they differ from those: without the matrix unit, and with sums in float16. */
    double float64_vector, float32_vector, float16_sum16;
} gs_part_peaks;

enum { GS_MOST_DRIVER_NAMES = 4 };

/* 0 and NULL are unknown or none. Figures are for one device, as a driver shows it. */
typedef struct gs_part {
    const char *name; /* As rows give it. */
    const char *short_name;
    const char *driver_names[GS_MOST_DRIVER_NAMES]; /* What drivers and traces call it. */
    const char *arch, *tpu_gen;
    int devices_per_chip;
    bool whole_chip; /* The figures are for all of those devices together. */
    bool derived, int8_disputed;
    gs_part_peaks tflops;
    double gbps, memory_gb;
    int cores;       /* SMs, CUs or matrix cores. */
    int matrix_unit; /* The side of its systolic array. A GPU has none. */
    const char *matrix_tile;
    double matrix_clock_mhz, boost_clock_mhz, tdp_w;
    double link_gbps; /* Of a whole chip, both directions together. */
    int domain_chips; /* How many those links can join. */
    const char *fabric;
    const char *confidence, *computed, *unchecked, *notes, *source;
    const struct gs_part *given; /* What a user's table says of it, or NULL. */
} gs_part;

/* Ends with a NULL name. */
extern const gs_part gs_parts[];

/* By the whole name in any letter case, since some are prefixes of others. NULL if unknown. */
const gs_part *gs_find_part(const char *driver_name);

/* NaN where the table has no figure for multiplying in that type. */
double gs_part_tflops(const gs_part *part, gs_dtype math);

/* A row's `peak_source`. */
const char *gs_part_peak_source(const gs_part *part, gs_dtype math);

/* What it multiplies that type in, and in how many passes. precision is a gs_precision. */
typedef struct gs_part_math {
    gs_dtype math;
    int passes; /* 0 for a type that is not split. */
} gs_part_math;

gs_part_math gs_tpu_math(const gs_part *part, gs_dtype type, int precision);

/* "1/2 of a chip", or "" for a part that is all of one. */
gs_short_text gs_chip_share(const gs_part *part);
