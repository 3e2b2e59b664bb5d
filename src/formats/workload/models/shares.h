/* The matrices that one tensor-parallel device has, and the memory that they take. */
#pragma once

#include "formats/workload/models/model.h"

const char *gs_label_of(const gs_linear *l);

/* Refuses a split that cuts a head, or a group or block of quantised weights. */
gs_status gs_check_tp(const gs_workload_request *request, const gs_model *model, int64_t tp,
                      gs_error *err);

/* One device's matrices, fused as engines fuse them, in the order of the cases. The caller frees
 * them. */
gs_linear *gs_share_model(const gs_model *model, int64_t tp, size_t *count);

/* The matrix as the B of one call with m rows. */
gs_recorded gs_gemm_of(const gs_linear *l, int64_t m);

/* The quantised type that most weights have, or GS_UNSPECIFIED. */
int gs_main_quantised_type(const gs_model *model);

/* One device's weights at each --tp that the model can have. */
void gs_list_splits(const gs_workload_request *request, const gs_model *model, gs_weights *out);
