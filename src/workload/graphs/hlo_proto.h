/* The GEMMs of a compiled program, from the HloProto that a profile embeds. */
#pragma once

#include "trace/protobuf.h"
#include "workload/graphs/finding.h"

/* op is the instruction that a profile times: the product itself, or the fusion that holds it. */
typedef gs_status gs_op_finding_fn(void *context, gs_word op, const gs_finding *finding,
                                   gs_error *err);

gs_status gs_find_in_hlo_proto(gs_bytes proto, gs_op_finding_fn *take, void *context,
                               gs_error *err);
