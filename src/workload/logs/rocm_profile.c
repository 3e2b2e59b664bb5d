/* The profiles of hipBLASLt and rocBLAS: a line of YAML, - { key: value, ... }, for each distinct
 * call. */
#include "workload/logs/rocm_fields.h"

gs_status gs_read_rocm_profile(gs_log *log, char *text, gs_error *err) {
    gs_rocm_fields fields = {0};
    char *rest = gs_cut_at(&text, '}');
    bool is_closed = text != NULL;
    while (rest) {
        char *value = gs_cut_at(&rest, ',');
        char *key = gs_cut_at(&value, ':');
        if (value) fields.values[gs_rocm_field_named(gs_unquote(key))] = gs_unquote(value);
    }
    bool is_lt = gs_is_word(fields.values[GS_ROCM_FUNCTION], "matmul");
    if (!gs_rocm_apply_function(&fields) ||
        !(log->libraries & (is_lt ? GS_LOG_HIPBLASLT : GS_LOG_ROCBLAS)))
        return GS_OK;
    if (!is_closed) return gs_log_malformed(log, "its { is not closed");
    gs_logged_call call;
    if (!gs_rocm_call(log, &fields, &call)) return GS_OK;
    return gs_log_call(log, is_lt ? GS_HIPBLASLT_PROFILE : GS_ROCBLAS_PROFILE, &call, err);
}
