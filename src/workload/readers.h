/* Every kind of workload, and which of them a file is. */
#pragma once

#include "workload/reader.h"

extern const gs_workload_reader gs_model_reader, gs_list_reader;

/* The first takes the lines of all the others. */
extern const gs_workload_reader gs_log_reader, gs_cublaslt_reader, gs_hipblaslt_reader,
    gs_rocblas_reader, gs_tunableop_reader, gs_onednn_reader, gs_mkl_reader;

/* *out is NULL for a config of our own. kind is from --from, or NULL to go by the content. */
gs_status gs_choose_reader(const char *path, const char *kind, const gs_workload_reader **out,
                           gs_error *err);

/* For a file that is of no kind. */
extern const char gs_all_that_is_sought[];
