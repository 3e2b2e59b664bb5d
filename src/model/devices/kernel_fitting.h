/* Finds the constants of kernel_time.h that match measured times. */
#pragma once

#include "model/devices/kernel_time.h"

/* One measurement. That of an expert layer covers two kernels. */
typedef struct gs_timed_work {
    gs_kernel_work kernels[2];
    int kernel_count;
    double time_us;
} gs_timed_work;

#define GS_CONSTANT_BIT(constant) (1U << (constant))

/* Constants that are typical of a GPU, from which a fit can start. Optional terms are off. */
gs_kernel_fit gs_typical_fit(void);

/* Changes the constants whose bits are set in `fitted`, to make the sum of |log(expected /
 * measured)| least. That sum is hardly moved by a few wild measurements. A constant that the
 * samples say little about stays near its start. */
void gs_fit_constants(const gs_timed_work *samples, size_t count, unsigned fitted,
                      gs_kernel_fit *fit);

double gs_fitted_us(const gs_kernel_fit *fit, const gs_timed_work *sample);

/* The band that holds 80% of further ratios like these. It sorts them, and needs at least one. */
gs_band gs_band_of_ratios(double *ratios, size_t count);
