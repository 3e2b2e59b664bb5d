/* The GEMM in one node of an ONNX graph. */
#pragma once

#include "workload/graphs/finding.h"
#include "workload/graphs/onnx/node.h"

/* Zeroed for a node that multiplies no matrices. *unsized is an operand that lacks sizes, or NULL.
 */
gs_finding gs_find_in_node(const gs_onnx_node *node, const gs_onnx_value **unsized);
