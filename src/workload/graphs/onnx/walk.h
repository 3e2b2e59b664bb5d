/* Runs an ONNX model on shapes alone, and records the GEMMs that it meets. */
#pragma once

#include "workload/graphs/onnx/scope.h"
#include "workload/recording.h"

gs_status gs_walk_onnx(gs_bytes model, gs_dims *dims, gs_recording *out, gs_error *err);
