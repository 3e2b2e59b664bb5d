/* Turns a kernel's opcode counts into its facts, its row and its findings in words. */
#include "formats/inspect/readers.h"

#include "base/text.h"
#include "model/row.h"

#include <inttypes.h>

const char *const gs_code_level_names[GS_CODE_LEVELS] = {
    [GS_STABLEHLO] = "stablehlo", [GS_HLO] = "hlo",       [GS_TTIR] = "ttir",
    [GS_TTGIR] = "ttgir",         [GS_LLVM] = "llvm",     [GS_PTX] = "ptx",
    [GS_SASS] = "sass",           [GS_AMDGCN] = "amdgcn", [GS_X86] = "x86-64",
    [GS_AARCH64] = "aarch64"};

/* For each counter, the first level in compilation at which the count is known. */
static const gs_code_level first_known_at[GS_COUNTERS] = {
    [GS_PRODUCTS] = GS_TTGIR,         [GS_ASYNC_COPIES] = GS_TTGIR, [GS_TMA_COPIES] = GS_TTGIR,
    [GS_LOCAL_LOADS] = GS_PTX,        [GS_LOCAL_STORES] = GS_PTX,   [GS_SPILL_LOAD_BYTES] = GS_SASS,
    [GS_SPILL_STORE_BYTES] = GS_SASS, [GS_CODE_BYTES] = GS_SASS};

static int64_t known_count(const gs_kernel_facts *facts, const gs_opcode_counts *opcodes,
                           gs_counter counter) {
    if (facts->level < first_known_at[counter] || opcodes->unknown[counter]) return GS_NOT_GIVEN;
    /* A count of 0 proves nothing if the kernel calls code that was not seen. */
    if (opcodes->counts[counter] == 0 && opcodes->traits & GS_UNFOLLOWED_CALLS) return GS_NOT_GIVEN;
    bool is_local = counter == GS_LOCAL_LOADS || counter == GS_LOCAL_STORES;
    bool may_hide = opcodes->traits & GS_STACK && opcodes->traits & GS_GENERIC_ACCESSES;
    return is_local && may_hide && opcodes->counts[counter] == 0 ? GS_NOT_GIVEN
                                                                 : opcodes->counts[counter];
}

void gs_set_counted_facts(gs_kernel_facts *facts, const gs_opcode_counts *opcodes) {
    facts->traits = opcodes->traits;
    facts->matrix_count = known_count(facts, opcodes, GS_PRODUCTS);
    facts->async_copy_count = known_count(facts, opcodes, GS_ASYNC_COPIES);
    facts->tma_count = known_count(facts, opcodes, GS_TMA_COPIES);
    facts->local_loads = known_count(facts, opcodes, GS_LOCAL_LOADS);
    facts->local_stores = known_count(facts, opcodes, GS_LOCAL_STORES);
    facts->spill_load_bytes = known_count(facts, opcodes, GS_SPILL_LOAD_BYTES);
    facts->spill_store_bytes = known_count(facts, opcodes, GS_SPILL_STORE_BYTES);
    facts->code_bytes = known_count(facts, opcodes, GS_CODE_BYTES);
    if (facts->matrix_count == 0 && opcodes->traits & GS_UNKNOWN_LAYOUT)
        facts->matrix_count = GS_NOT_GIVEN;

    bool decided = facts->matrix_count != GS_NOT_GIVEN;
    facts->uses_matrix_unit = decided ? facts->matrix_count > 0 : GS_NOT_GIVEN;
    if (!decided) facts->product_count = opcodes->counts[GS_PRODUCTS];
    char *families = decided ? facts->matrix_family : facts->product_ops;
    for (int i = 0; i < opcodes->family_count; i++)
        gs_append(families, GS_FAMILY_SIZE, "+", "%s", opcodes->families[i]);
    if (facts->matrix_count == 0) GS_FORMAT(facts->matrix_family, "none");
}

static void set_count(json_t *row, const char *key, int64_t count) {
    json_object_set_new(row, key, count == GS_NOT_GIVEN ? json_null() : json_integer(count));
}

json_t *gs_kernel_row(const gs_kernel_facts *facts) {
    json_t *row = json_object();
    gs_set_text(row, "file", facts->file);
    gs_set_text(row, "kernel", facts->kernel);
    gs_set_text(row, "arch", facts->arch);
    gs_set_text(row, "level", gs_code_level_names[facts->level]);
    json_object_set_new(row, "uses_matrix_unit",
                        facts->uses_matrix_unit == GS_NOT_GIVEN
                            ? json_null()
                            : json_boolean(facts->uses_matrix_unit));
    gs_set_text(row, "matrix_family", facts->matrix_family);
    set_count(row, "matrix_count", facts->matrix_count);
    set_count(row, "async_copy_count", facts->async_copy_count);
    set_count(row, "tma_count", facts->tma_count);
    set_count(row, "registers", facts->registers);
    set_count(row, "shared_static_bytes", facts->shared_static_bytes);
    set_count(row, "shared_dynamic_bytes", facts->shared_dynamic_bytes);
    set_count(row, "spill_load_bytes", facts->spill_load_bytes);
    set_count(row, "spill_store_bytes", facts->spill_store_bytes);
    set_count(row, "local_loads", facts->local_loads);
    set_count(row, "local_stores", facts->local_stores);
    set_count(row, "code_bytes", facts->code_bytes);
    gs_set_text(row, "findings", gs_kernel_findings(facts).text);
    set_count(row, "vector_bits", facts->vector_bits);
    gs_set_text(row, "multiply_family", facts->multiply_family);
    set_count(row, "multiply_count", facts->multiply_count);
    return row;
}

#define ADD_FINDING(findings, ...)                                                                 \
    gs_append((findings)->text, sizeof(findings)->text, "; ", __VA_ARGS__)

static const char *unit_name(const gs_kernel_facts *facts) {
    bool amd = facts->level == GS_AMDGCN || gs_after(facts->arch, "gfx") ||
               strstr(facts->matrix_family, "amdgcn");
    if (amd) return "matrix cores";
    bool nvidia = facts->level != GS_LLVM || facts->arch[0] || facts->uses_matrix_unit == 1;
    return nvidia ? "tensor cores" : "matrix unit";
}

static void describe_products(gs_findings_text *findings, const gs_kernel_facts *facts) {
    if (facts->product_count == 0)
        ADD_FINDING(findings, "no matrix product that is known by name");
    else
        ADD_FINDING(findings, "%" PRId64 " matrix product%s (%s), whose unit a lower level chooses",
                    facts->product_count, gs_plural(facts->product_count), facts->product_ops);
}

static void describe_unit(gs_findings_text *findings, const gs_kernel_facts *facts) {
    const char *unit = unit_name(facts);
    if (facts->uses_matrix_unit == GS_NOT_GIVEN) return;
    if (!facts->uses_matrix_unit)
        ADD_FINDING(findings, "%sno %s", facts->traits & GS_SCALAR_PRODUCTS ? "a tt.dot, but " : "",
                    unit);
    else if (facts->traits & GS_TMA_LOADS)
        ADD_FINDING(findings, "%s, with TMA loads", unit);
    else if (facts->async_copy_count > 0)
        ADD_FINDING(findings, "%s, with asynchronous loads", unit);
    else
        ADD_FINDING(findings, "%s%s", unit,
                    facts->async_copy_count == 0 ? ", but synchronous loads" : "");
    if (facts->uses_matrix_unit && facts->traits & GS_SCALAR_PRODUCTS)
        ADD_FINDING(findings, "a tt.dot does without them");
}

static void describe_arithmetic(gs_findings_text *findings, const gs_kernel_facts *facts) {
    int64_t sm = gs_sm_number(facts->arch);
    const char *faster = sm == 90 ? "wgmma" : sm == 100 || sm == 103 ? "tcgen05.mma" : NULL;
    if (faster && facts->traits & GS_WARP_PRODUCTS && !(facts->traits & GS_GROUP_PRODUCTS))
        ADD_FINDING(findings, "warp-level products only, where the peak rate needs %s", faster);
    if (facts->traits & GS_WARP_FP8 && (sm == 90 || sm == 100))
        ADD_FINDING(findings, "FP8 mma.sync becomes float16 HMMA on %s", facts->arch);
    if (facts->traits & GS_TF32_PRODUCTS) ADD_FINDING(findings, "multiplies in TF32");
}

static void describe_local_memory(gs_findings_text *findings, const gs_kernel_facts *facts) {
    if (facts->spill_load_bytes > 0 || facts->spill_store_bytes > 0)
        ADD_FINDING(findings, "spills registers");
    else if (facts->local_loads <= 0 && facts->local_stores <= 0)
        return;
    else if (facts->spill_load_bytes == 0)
        ADD_FINDING(findings, "uses local memory, but not for spills");
    else if (facts->level == GS_PTX)
        ADD_FINDING(findings, "uses local memory");
    else
        ADD_FINDING(findings, "uses local memory, and the file does not say whether for spills");
}

gs_findings_text gs_kernel_findings(const gs_kernel_facts *facts) {
    gs_findings_text findings = {""};
    if (gs_is_cpu_code(facts)) {
        gs_describe_cpu_code(&findings, facts);
        return findings;
    }
    if (facts->level < GS_TTGIR) describe_products(&findings, facts);
    describe_unit(&findings, facts);
    if (facts->traits & GS_UNKNOWN_LAYOUT)
        ADD_FINDING(&findings, "a tt.dot has a layout that does not tell its unit");
    describe_arithmetic(&findings, facts);
    describe_local_memory(&findings, facts);
    if (facts->traits & GS_UNFOLLOWED_CALLS)
        ADD_FINDING(&findings, "calls code that is not counted");
    return findings;
}
