/* The time that a good library is expected to take, from constants that were fitted to
 * measurements. docs/expected.md gives the model and its errors. */
#pragma once

#include "model/devices/relatives.h"
#include "model/devices/roofline.h"

/* The constants of one type on one device, fitted to the user's own measurements. */
typedef struct gs_calibrated_type {
    gs_case example; /* Has the op and the types that were measured. */
    gs_kernel_fit fit;
    size_t shapes;
    const char *math; /* As its rows give it; may be NULL. */
} gs_calibrated_type;

typedef struct gs_calibration {
    gs_calibrated_type *types;
    size_t count, capacity;
    const char *provider;
} gs_calibration;

/* Where an expected time's constants came from. gs_add_expected_basis puts it in words. */
typedef struct gs_expected_source {
    gs_relative device;
    gs_kernel_family family;
    const gs_calibrated_type *calibrated; /* If not NULL, it replaces the two above. */
    const char *provider;                 /* The one that was calibrated. */
    const char *collective;               /* NULL for a GEMM. */
    bool is_grouped, is_other_type, is_scaled_to_published, is_in_cache, is_past_measured_ring;
} gs_expected_source;

/* The times are NaN if the device lacks a peak that they need. */
typedef struct gs_expected {
    double us, low_us, high_us; /* The band is meant to hold 80% of measurements. */
    double quantise_us;         /* The part of `us` that goes to quantising A. */
    double latency_us;          /* The part of a collective that does not grow with its bytes. */
    gs_expected_source source;
} gs_expected;

/* One call as an engine runs it: its weights come from memory, and a narrow A is quantised first.
 * A grouped case is half of an expert layer, and has half of the work of routing tokens.
 * precision is a gs_precision. It draws no routing, and takes about a microsecond. */
gs_expected gs_expect(const gs_device_spec *spec, const gs_case *c, int precision);

typedef struct gs_call_context {
    int precision;
    double groups_hit;      /* 1 for a plain GEMM. */
    bool may_stay_in_cache; /* It runs again and again, with nothing in between. */
    bool may_pad_rows;      /* It is an engine's, which can round its batch up if that is faster. */
} gs_call_context;

gs_expected gs_expect_under(const gs_device_spec *spec, const gs_case *c,
                            const gs_call_context *context);

/* NCCL's time for a message of that many bytes, within the fast domain or beyond it. */
gs_expected gs_expect_all_reduce(const gs_device_spec *spec, double bytes, int64_t devices,
                                 double network_gbps);
gs_expected gs_expect_collective(const gs_device_spec *spec, const gs_collective *collective);

/* The shares of the peaks that a large kernel reaches. */
double gs_expected_bandwidth_share(const gs_device_spec *spec);
double gs_expected_compute_share(const gs_device_spec *spec, gs_dtype math);

/* Whether this device's own GEMMs were measured, by others or in a calibration. If not, it borrows
 * from a relative. */
bool gs_has_own_fit(const gs_device_spec *spec);

/* Whether the constants were fitted to this very device and type. */
bool gs_is_own_source(const gs_expected_source *source);

/* Like strcmp. Cases that are equal here share one fit of a calibration. */
int gs_order_kernels(const gs_case *a, const gs_case *b);

/* The constants of a plain GEMM that multiplies in that type, own or borrowed. */
gs_kernel_fit gs_plain_fit_for(const gs_device_spec *spec, gs_dtype math);

#define GS_STAYS_IN_CACHE "the operands stay in L2"

/* Appends "fitted to h100-sxm's GEMMs in bfloat16" or the like, and gives the whole text. */
const char *gs_add_expected_basis(gs_string *text, const gs_expected_source *source);

/* Whether such a text is of a source that is not gs_is_own_source. */
bool gs_is_borrowed_basis(const char *basis);
