/* A CPU's limits, measured on the threads in use: datasheets do not give the clock under load. */
#pragma once

#include "backend/cpu/cpu.h"

void gs_cpu_peak_tflops(gs_cpu *cpu, gs_dtype math, double seconds, gs_peak *out);
void gs_cpu_peak_gbps(gs_cpu *cpu, gs_peak *out);
