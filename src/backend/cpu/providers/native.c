/* The provider that needs no library. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/native/gemm.h"
#include "backend/cpu/native/prepack.h"
#include "model/case.h"

#include <stdlib.h>

static gs_status native_open(const gs_target *target, gs_provider_info *info, void **state,
                             gs_error *err) {
    (void)err;
    const gs_cpu *cpu = target->context;
    GS_FORMAT(info->isa, "%s", cpu->isa->name);
    *state = target->context;
    return GS_OK;
}

static bool can_write(const gs_kernel *kernel, gs_dtype output) {
    return output == kernel->sum ||
           (kernel->sum == GS_FLOAT32 && (output == GS_BFLOAT16 || output == GS_FLOAT16));
}

static void describe(const gs_native_plan *plan, gs_plan_info *info) {
    static const char *const endings[GS_UKERNEL_KINDS] = {
        [GS_SKINNY] = "skinny",       [GS_AXPY] = "axpy",         [GS_DOT] = "dot",
        [GS_STREAMING] = "streaming", [GS_WIDENING] = "widening", [GS_DEQUANT] = "dequant",
        [GS_INTEGER_DOT] = "integer"};
    const gs_kernel *kernel = plan->kernel;
    gs_ukernel_kind kind = gs_main_kind(plan);
    if (kind == GS_PACKED_GEMM)
        GS_FORMAT(info->kernel, "%s%s_%dx%d", kernel->name, kernel->tile->suffix, kernel->tile->mr,
                  kernel->format->nr);
    else
        GS_FORMAT(info->kernel, "%s_%s", plan->weights ? plan->weights->name : kernel->name,
                  endings[kind]);
    info->math = kind == GS_INTEGER_DOT ? GS_INT8 : kernel->math;
    info->workspace_bytes = (uint64_t)(plan->threads * plan->thread_bytes);
    if (plan->gemm.packed) info->packed_bytes = (uint64_t)gs_prepacked_bytes(plan);
}

static gs_status native_plan(void *state, const gs_gemm *gemm, gs_plan_info *info, void **out,
                             gs_error *err) {
    const gs_cpu *cpu = state;
    unsigned features = cpu->features & cpu->isa->allows;
    const gs_kernel *kernel = gs_kernel_for(gemm, features);
    if (!kernel || !can_write(kernel, gemm->c_type))
        return gs_fail(err, GS_UNSUPPORTED, "no kernel for %s", gs_types_text(gemm).text);
    if (gemm->fast_accum)
        return gs_fail(err, GS_UNSUPPORTED,
                       "no fast accumulation: native always sums FP8 products in float32");
    gs_native_problem problem = {kernel, gs_weight_kernel_for(gemm, kernel, features), gemm,
                                 .topology = &cpu->topology};
    gs_native_plan *plan = gs_plan_native(&problem, gs_choose_blocking, cpu->pool);
    if (!plan) return gs_fail(err, GS_UNSUPPORTED, "too many threads for native's workspace");
    describe(plan, info);
    *out = plan;
    return GS_OK;
}

static gs_status native_pack(void *plan, const gs_operands *operands, void *packed, gs_error *err) {
    (void)err;
    gs_prepack(plan, operands, packed);
    return GS_OK;
}

static gs_status native_launch(void *plan, const gs_operands *operands, gs_error *err) {
    (void)err;
    gs_native_gemm(plan, operands);
    return GS_OK;
}

const gs_provider gs_native_provider = {
    GS_PROVIDER_SLOTS(native_open, native_plan, native_launch, free),
    .features = GS_FEATURES_FIRST_RELEASE | GS_FEATURE_PADDING | GS_FEATURE_WEIGHT_ONLY |
                GS_FEATURE_ALPHA_BETA | GS_FEATURE_BIAS | GS_FEATURE_ACTIVATION | GS_FEATURE_GROUPS,
    .pack = native_pack};
