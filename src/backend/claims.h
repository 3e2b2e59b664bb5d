/* What a provider from outside says of itself. Its arithmetic selects the error bound and the peak,
 * so a claim that does not suit the case is refused. */
#pragma once

#include "core/error.h"

/* Ends its texts too, should they fill their arrays. */
gs_status gs_check_claims(const gs_gemm *gemm, gs_plan_info *info, gs_error *err);

void gs_end_provider_texts(gs_provider_info *info);
