/* A CPU's limits, measured on the threads in use: datasheets do not give the clock under load. */
#pragma once

#include "backend/cpu/memory.h"
#include "backend/cpu/peak_loops.h"

void gs_cpu_peak_tflops(gs_cpu *cpu, gs_dtype math, double seconds, gs_peak *out);
void gs_cpu_peak_gbps(gs_cpu *cpu, gs_peak *out);

/* The peaks are the best of several such tries, each on all threads. */
double gs_cpu_loop_tflops(gs_cpu *cpu, const gs_peak_loop *loop, int64_t ns);
double gs_cpu_stream_gbps(gs_cpu *cpu, gs_buffer *stream);

/* NULL if memory is short. */
gs_buffer *gs_cpu_make_stream(gs_cpu *cpu);
