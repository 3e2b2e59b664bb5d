#include "inspect/facts.h"

#include "core/text.h"
#include "results/row.h"

const char *const gs_code_level_names[GS_CODE_LEVELS] = {
    [GS_STABLEHLO] = "stablehlo", [GS_HLO] = "hlo", [GS_TTIR] = "ttir", [GS_TTGIR] = "ttgir",
    [GS_LLVM] = "llvm",           [GS_PTX] = "ptx", [GS_SASS] = "sass", [GS_AMDGCN] = "amdgcn"};

/* The highest level that decides each count. */
static const gs_code_level first_told_at[GS_COUNTERS] = {
    [GS_PRODUCTS] = GS_TTGIR,         [GS_ASYNC_COPIES] = GS_TTGIR, [GS_TMA_COPIES] = GS_TTGIR,
    [GS_LOCAL_LOADS] = GS_PTX,        [GS_LOCAL_STORES] = GS_PTX,   [GS_SPILL_LOAD_BYTES] = GS_SASS,
    [GS_SPILL_STORE_BYTES] = GS_SASS, [GS_CODE_BYTES] = GS_SASS};

static int64_t told(const gs_kernel_facts *facts, const gs_tally *tally, gs_counter counter) {
    if (facts->level < first_told_at[counter] || tally->untold[counter]) return GS_UNTOLD;
    /* Finding none proves nothing where some of the code was not seen. */
    if (tally->counts[counter] == 0 && tally->traits & GS_UNFOLLOWED_CALLS) return GS_UNTOLD;
    bool is_local = counter == GS_LOCAL_LOADS || counter == GS_LOCAL_STORES;
    bool may_hide = tally->traits & GS_STACK && tally->traits & GS_GENERIC_ACCESSES;
    return is_local && may_hide && tally->counts[counter] == 0 ? GS_UNTOLD : tally->counts[counter];
}

void gs_state_tally(gs_kernel_facts *facts, const gs_tally *tally) {
    facts->traits = tally->traits;
    facts->matrix_count = told(facts, tally, GS_PRODUCTS);
    facts->async_copy_count = told(facts, tally, GS_ASYNC_COPIES);
    facts->tma_count = told(facts, tally, GS_TMA_COPIES);
    facts->local_loads = told(facts, tally, GS_LOCAL_LOADS);
    facts->local_stores = told(facts, tally, GS_LOCAL_STORES);
    facts->spill_load_bytes = told(facts, tally, GS_SPILL_LOAD_BYTES);
    facts->spill_store_bytes = told(facts, tally, GS_SPILL_STORE_BYTES);
    facts->code_bytes = told(facts, tally, GS_CODE_BYTES);
    if (facts->matrix_count == 0 && tally->traits & GS_UNKNOWN_LAYOUT)
        facts->matrix_count = GS_UNTOLD;

    bool decided = facts->matrix_count != GS_UNTOLD;
    facts->uses_matrix_unit = decided ? facts->matrix_count > 0 : GS_UNTOLD;
    if (!decided) facts->product_count = tally->counts[GS_PRODUCTS];
    char *families = decided ? facts->matrix_family : facts->product_ops;
    for (int i = 0; i < tally->family_count; i++)
        gs_append(families, GS_FAMILY_SIZE, "+", "%s", tally->families[i]);
    if (facts->matrix_count == 0) GS_FORMAT(facts->matrix_family, "none");
}

static void set_count(json_t *row, const char *key, int64_t count) {
    json_object_set_new(row, key, count == GS_UNTOLD ? json_null() : json_integer(count));
}

json_t *gs_kernel_row(const gs_kernel_facts *facts) {
    json_t *row = json_object();
    gs_set_text(row, "file", facts->file);
    gs_set_text(row, "kernel", facts->kernel);
    gs_set_text(row, "arch", facts->arch);
    gs_set_text(row, "level", gs_code_level_names[facts->level]);
    json_object_set_new(
        row, "uses_matrix_unit",
        facts->uses_matrix_unit == GS_UNTOLD ? json_null() : json_boolean(facts->uses_matrix_unit));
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
    return row;
}
