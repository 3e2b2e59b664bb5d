/* The readers of graphs and profiles. See docs/graphs.md. */
#pragma once

#include "workload/reader.h"

extern const gs_workload_reader gs_onnx_reader, gs_stablehlo_reader, gs_hlo_reader, gs_torch_reader,
    gs_xla_reader;
