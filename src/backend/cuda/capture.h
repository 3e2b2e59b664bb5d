/* Learns which kernels a launch runs, by recording it into a graph that is never run. */
#pragma once

#include "backend/cuda/cuda.h"

gs_status gs_cuda_capture_begin(gs_device *device, gs_error *err);
void gs_cuda_capture_end(gs_device *device, gs_captured *out);
