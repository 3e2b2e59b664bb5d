/* A B that is packed once, before the launches.
 *
 * It holds one matrix for each batch item or group, or two under swiglu: the gate's columns and
 * then the others. A matrix is its blocks of kc steps in order, and a block is its panels in order,
 * so a task reads long streams. The layout does not depend on M, or on how rows are shared among
 * groups. The panels are weight panels for a quantised B, and otherwise packed panels whose
 * elements keep their stored type. */
#pragma once

#include "backend/cpu/native/plan.h"

/* The bytes that k values of one column take in the panels that hold B as narrow as it is stored.
 */
int64_t gs_column_bytes(const gs_native_plan *plan, int64_t k);

int64_t gs_prepacked_bytes(const gs_native_plan *plan);

/* Where the panel that begins at `col` lies, in the block that begins at k. */
int64_t gs_prepacked_offset(const gs_native_plan *plan, int64_t matrix, int64_t k, int64_t col);

void gs_prepack(const gs_native_plan *plan, const gs_operands *operands, void *packed);
