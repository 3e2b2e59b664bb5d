/* A kernel's facts in plain words. */
#include "inspect/words.h"

#include "core/text.h"

#include <inttypes.h>

#define SAY(findings, ...) gs_append((findings)->text, sizeof(findings)->text, "; ", __VA_ARGS__)

static const char *unit_name(const gs_kernel_facts *facts) {
    bool amd = facts->level == GS_AMDGCN || gs_after(facts->arch, "gfx") ||
               strstr(facts->matrix_family, "amdgcn");
    if (amd) return "matrix cores";
    bool nvidia = facts->level != GS_LLVM || facts->arch[0] || facts->uses_matrix_unit == 1;
    return nvidia ? "tensor cores" : "matrix unit";
}

static void describe_products(gs_findings_text *findings, const gs_kernel_facts *facts) {
    if (facts->product_count == 0)
        SAY(findings, "no matrix product that is known by name");
    else
        SAY(findings, "%" PRId64 " matrix product%s (%s), whose unit a lower level chooses",
            facts->product_count, gs_plural(facts->product_count), facts->product_ops);
}

static void describe_unit(gs_findings_text *findings, const gs_kernel_facts *facts) {
    const char *unit = unit_name(facts);
    if (facts->uses_matrix_unit == GS_UNTOLD) return;
    if (!facts->uses_matrix_unit)
        SAY(findings, "%sno %s", facts->traits & GS_SCALAR_PRODUCTS ? "a tt.dot, but " : "", unit);
    else if (facts->traits & GS_TMA_LOADS)
        SAY(findings, "%s, with TMA loads", unit);
    else if (facts->async_copy_count > 0)
        SAY(findings, "%s, with asynchronous loads", unit);
    else
        SAY(findings, "%s%s", unit, facts->async_copy_count == 0 ? ", but synchronous loads" : "");
    if (facts->uses_matrix_unit && facts->traits & GS_SCALAR_PRODUCTS)
        SAY(findings, "a tt.dot does without them");
}

static void describe_arithmetic(gs_findings_text *findings, const gs_kernel_facts *facts) {
    int64_t sm = gs_sm_number(facts->arch);
    const char *faster = sm == 90 ? "wgmma" : sm == 100 || sm == 103 ? "tcgen05.mma" : NULL;
    if (faster && facts->traits & GS_WARP_PRODUCTS && !(facts->traits & GS_GROUP_PRODUCTS))
        SAY(findings, "warp-level products only, where the peak rate needs %s", faster);
    if (facts->traits & GS_WARP_FP8 && (sm == 90 || sm == 100))
        SAY(findings, "FP8 mma.sync becomes float16 HMMA on %s", facts->arch);
    if (facts->traits & GS_TF32_PRODUCTS) SAY(findings, "multiplies in TF32");
}

static void describe_local_memory(gs_findings_text *findings, const gs_kernel_facts *facts) {
    if (facts->spill_load_bytes > 0 || facts->spill_store_bytes > 0)
        SAY(findings, "spills registers");
    else if (facts->local_loads <= 0 && facts->local_stores <= 0)
        return;
    else if (facts->spill_load_bytes == 0)
        SAY(findings, "uses local memory, but not for spills");
    else if (facts->level == GS_PTX)
        SAY(findings, "uses local memory");
    else
        SAY(findings, "uses local memory, and the file does not say whether for spills");
}

gs_findings_text gs_kernel_findings(const gs_kernel_facts *facts) {
    gs_findings_text findings = {""};
    if (facts->level < GS_TTGIR) describe_products(&findings, facts);
    describe_unit(&findings, facts);
    if (facts->traits & GS_UNKNOWN_LAYOUT)
        SAY(&findings, "a tt.dot has a layout that does not tell its unit");
    describe_arithmetic(&findings, facts);
    describe_local_memory(&findings, facts);
    if (facts->traits & GS_UNFOLLOWED_CALLS) SAY(&findings, "calls code that is not counted");
    return findings;
}
