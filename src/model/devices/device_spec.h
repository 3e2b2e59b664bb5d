/* The published figures of accelerators. To add a device, add a row to device_specs.c. */
#pragma once

#include "model/case.h"
#include "model/dtype.h"

/* Dense TFLOPS (TOPS for int8), for the fastest unit that takes the type. */
typedef struct gs_spec_peaks {
    double float64, float32, tfloat32, bfloat16, float16, float8, int8, mxfp8, mxfp4, nvfp4;
    /* Peaks without the matrix unit, and with sums in float16. 0 unless they differ from above. */
    double float64_vector, float32_vector, float16_sum16;
} gs_spec_peaks;

enum { GS_MOST_DRIVER_NAMES = 4 };

/* 0 and NULL are unknown or none. Figures are for one device, as a driver shows it. */
typedef struct gs_device_spec {
    const char *name; /* As rows give it. */
    const char *short_name;
    const char *driver_names[GS_MOST_DRIVER_NAMES]; /* What drivers and traces call it. */
    const char *arch, *tpu_gen;
    int devices_per_chip;
    bool whole_chip; /* The figures are for all of a chip's devices together. */
    bool derived, int8_disputed;
    gs_spec_peaks tflops;
    double gbps, memory_gb;
    int cores;       /* SMs, CUs or matrix cores. */
    int matrix_unit; /* The side of its systolic array. A GPU has none. */
    const char *matrix_tile;
    double matrix_clock_mhz, boost_clock_mhz, tdp_w;
    double link_gbps; /* Of a whole chip, both directions together. */
    int domain_chips; /* How many chips the links can join. */
    const char *fabric;
    const char *confidence, *computed, *unchecked, *notes, *source;
    const struct gs_calibration *calibration; /* From the user's own measurements, or NULL. */
    /* Not NULL for a device that is known only from a calibration: how its peaks were found. */
    const char *calibrated_peak_source;
    const struct gs_device_spec *given; /* The fields that a user's table gave, or NULL. */
} gs_device_spec;

/* Ends with a NULL name. */
extern const gs_device_spec gs_device_specs[];

/* Matches the whole name in any letter case, since some names are prefixes of others. NULL if
 * unknown. */
const gs_device_spec *gs_find_device_spec(const char *driver_name);

/* NaN where the table has no figure for multiplying in that type. */
double gs_spec_tflops(const gs_device_spec *spec, gs_dtype math);

/* Sets the peak for that type, unless it is higher already. */
void gs_raise_spec_tflops(gs_device_spec *spec, gs_dtype math, double tflops);

/* A row's `peak_source`. */
const char *gs_spec_peak_source(const gs_device_spec *spec, gs_dtype math);

/* The type that a device multiplies in, and how many passes that takes. */
typedef struct gs_spec_math {
    gs_dtype math;
    int passes; /* 0 for a type that is not split. */
} gs_spec_math;

/* precision is a gs_precision. */
gs_spec_math gs_tpu_math(const gs_device_spec *spec, gs_dtype type, int precision);

/* "1/2 of a chip", or "" for a device that is a whole chip. */
gs_short_text gs_chip_share(const gs_device_spec *spec);

/* Dense operations, summed in 32 bits, that one SM of an NVIDIA GPU does in a clock cycle.
 * capability is 90 for 9.0. 0 is unknown or none. Some GPUs are built slower than this, so the
 * figure is an estimate and a ceiling. */
int gs_operations_per_sm_cycle(int capability, bool geforce, gs_dtype math);

/* The highest rate that others have published, which shows how much of a peak is within reach. */
typedef struct gs_published {
    const char *short_name;
    gs_dtype type;
    double tflops;
    const char *shape; /* NULL if its source does not say. */
    const char *software, *method, *source;
} gs_published;

/* NULL if none is published, or if spec is NULL. */
const gs_published *gs_published_best(const gs_device_spec *spec, gs_dtype type);

/* The published best for a case. NULL unless it is a plain product, with no groups, packing,
 * epilogue or padding, and math is the type of both its operands. */
const gs_published *gs_published_for(const gs_device_spec *spec, const gs_case *c, gs_dtype math);
