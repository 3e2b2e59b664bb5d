/* The roofline model: a case's rates, the least time that a device's peaks allow, and whether the
 * case fits in its memory. docs/roofline.md gives the formulas. A value that depends on an unknown
 * figure is NaN, or NULL. */
#pragma once

#include "model/case.h"
#include "model/devices/device_spec.h"
#include "model/weights.h"

typedef struct gs_rates {
    double tflops, gbps;
} gs_rates;

gs_rates gs_rates_of(const gs_case *problem, double time_us);

typedef struct gs_roof {
    double intensity; /* Operations per byte. */
    double floor_us;  /* The least time that the peaks and the launch floor allow. */
    const char *bound;
} gs_roof;

/* An unknown launch floor is left out. */
gs_roof gs_roof_of(const gs_case *problem, double peak_tflops, double peak_gbps,
                   double launch_floor_us);

enum { GS_NEVER_COMPUTE_BOUND = -1 };

typedef struct gs_prediction {
    gs_spec_math arithmetic;
    double peak_tflops, peak_gbps, ridge;
    gs_roof roof;
    int64_t compute_bound_from_m; /* 0 if unknown, or GS_NEVER_COMPUTE_BOUND. */
    int64_t tile_m, tile_n;       /* On a GPU. */
    double waves;
    double padding_loss, wave_loss; /* Shares of the arithmetic, from 0 to 1. */
} gs_prediction;

/* The type that the device really multiplies in. precision is a gs_precision, and matters on a TPU
 * alone. */
gs_spec_math gs_arithmetic_of(const gs_device_spec *spec, const gs_case *c, int precision);

/* The device's peak in that type, divided among its passes. */
double gs_peak_tflops_of(const gs_device_spec *spec, gs_spec_math arithmetic);

gs_prediction gs_predict(const gs_device_spec *spec, const gs_case *problem, int precision);

/* The least time alone, which is quicker to find than all of gs_predict. */
double gs_predict_floor_us(const gs_device_spec *spec, const gs_case *problem, int precision);

/* Into how many shards the axis can be split at most. A shard has whole tokens, whole pairs of
 * swiglu's columns, and whole groups or blocks of weights. */
int64_t gs_most_shards(const gs_case *problem, gs_shard_axis axis);

/* The largest of the shards into which the case is split. */
gs_case gs_shard_of(const gs_case *problem, gs_shard_axis axis, int64_t shards);

/* How many devices the device's own links join; 0 if unknown. */
int64_t gs_domain_devices(const gs_device_spec *spec);

/* The all-gather or all-reduce that gives every device the whole of C. */
typedef struct gs_collective {
    const char *name;
    bool is_all_reduce, over_network;
    int64_t ring;         /* The devices that take part. */
    double message_bytes; /* What each device holds at the end. */
    double bytes, gbps;   /* What each device sends, and at what rate. */
    double time_us;
} gs_collective;

/* The least time of a ring, which runs over the network unless the domain holds all `devices`. */
gs_collective gs_collective_of(const gs_device_spec *spec, bool is_all_reduce, double message_bytes,
                               int64_t ring, int64_t devices, double network_gbps);

/* Each of a model's tp devices is split into shards, and all of them must share the domain. */
gs_collective gs_predict_collective(const gs_device_spec *spec, const gs_case *problem,
                                    gs_shard_axis axis, int64_t shards, int64_t tp,
                                    double network_gbps);

/* Every gs_fit_warning begins with these words. */
#define GS_DOES_NOT_FIT "does not fit"

typedef struct gs_fit_warning {
    char text[256]; /* "" if it fits, or if the device's memory is unknown. */
} gs_fit_warning;

/* Checks a model's weights, in the step whose gs_main_weights_case is c. Each of the model's
 * tensor-parallel shares is divided again among weight_shards devices. The text gives the least
 * --tp at which the weights fit. */
gs_fit_warning gs_check_weights_fit(const gs_device_spec *spec, const gs_weights *weights,
                                    const gs_case *c, int64_t weight_shards);

/* Checks one case's operands, with their padding and the Bs of empty groups. */
gs_fit_warning gs_check_operands_fit(const gs_device_spec *spec, const gs_case *c);
