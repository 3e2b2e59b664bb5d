#pragma once

#include "kernel.hpp"

namespace contender {

// Every way to run the case, the likeliest first; or GS_UNSUPPORTED, with the rule that it breaks.
gs_status find_candidates(const Gpu &gpu, const gs_gemm &gemm, std::vector<Candidate> *found,
                          gs_error *err);

} // namespace contender
