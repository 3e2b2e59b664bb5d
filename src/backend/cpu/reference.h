/* A fixed loop that slows down when a GEMM would. Its work must never change: reference_us is
 * compared between versions. */
#pragma once

#include "backend/cpu/cpu.h"

/* Its time on every thread at once: about half a millisecond at 3 GHz. */
double gs_cpu_reference_us(gs_cpu *cpu);
