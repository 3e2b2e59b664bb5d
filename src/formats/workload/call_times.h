/* The recorded times of one GEMM's calls, in memory that does not grow with the length of a log. */
#pragma once

#include "base/base.h"

/* Starts zeroed. The count and the sum are always exact. So is the median, of up to 4,096 calls;
 * beyond that, close times are pooled, and it is one of the middle percent. */
typedef struct gs_call_times {
    double calls, total_us;
    bool lacks_median; /* Of some calls only the sum is known. */
    struct gs_time_bin {
        double time_us, calls;
    } * bins;
    size_t count, capacity;
} gs_call_times;

/* Adds calls that each took time_us. A time that is NaN or cannot be one adds nothing. */
void gs_add_calls(gs_call_times *times, double time_us, double calls);

void gs_add_call_times(gs_call_times *to, const gs_call_times *from);

/* 0 if unknown. */
double gs_median_call_us(const gs_call_times *times);

void gs_call_times_free(gs_call_times *times);
