/* The provider that hands XLA a dot_general. */
#include "backend/pjrt/arithmetic.h"
#include "backend/pjrt/executable.h"
#include "backend/pjrt/stablehlo.h"

#include <stdlib.h>

static gs_status xla_open(const gs_target *target, gs_provider_info *info, void **state,
                          gs_error *err) {
    (void)info, (void)err;
    *state = target->context;
    return GS_OK;
}

static gs_status xla_plan(void *state, const gs_gemm *gemm, gs_plan_info *info, void **plan,
                          gs_error *err) {
    gs_pjrt *pjrt = state;
    gs_precision precision = GS_PRECISION_DEFAULT;
    GS_TRY(gs_choose_arithmetic(pjrt->platform, pjrt->part, gemm, pjrt->options.precision,
                                &precision, info, err));
    GS_FORMAT(info->kernel, "dot_general");
    char *text = gs_write_gemm(gemm, precision);
    gs_executable *compiled = NULL;
    gs_status status =
        text ? gs_compile(pjrt, gemm, text, true, &compiled, err) : gs_out_of_memory(err);
    free(text);
    *plan = compiled;
    return status;
}

const gs_provider gs_xla_provider = {.abi = GS_PROVIDER_ABI,
                                     .struct_size = sizeof(gs_provider),
                                     .open = xla_open,
                                     .plan = xla_plan,
                                     .launch = gs_execute,
                                     .plan_free = gs_executable_free};
