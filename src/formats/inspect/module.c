#include "formats/inspect/module.h"

#include "base/text.h"

void gs_set_arch(gs_module *module, gs_word arch) {
    GS_FORMAT(module->arch, "%.*s", (int)gs_min((int64_t)arch.length, GS_ARCH_SIZE), arch.text);
}

gs_function *gs_function_named(gs_module *module, gs_word name) {
    uint32_t known = module->names.count, id = gs_add_key(&module->names, name.text, name.length);
    if (id < known) return module->functions[id];
    gs_reserve(&module->functions, &module->capacity, module->names.count, sizeof(gs_function *));
    gs_function function = {
        .id = id, .registers = GS_NOT_GIVEN, .shared_static_bytes = GS_NOT_GIVEN};
    return module->functions[id] = gs_copy_of(&function, sizeof function);
}

static void refuse(gs_module *module, const gs_function *function, const char *fault) {
    if (module->status != GS_OK) return;
    module->status = gs_fail(module->err, GS_INVALID, "the code of %.200s %s",
                             (const char *)gs_key(&module->names, function->id), fault);
}

static void refuse_if_open(gs_module *module) {
    if (module->open) refuse(module, module->open, "has no end: the file is truncated or damaged");
}

void gs_open_function(gs_module *module, gs_function *function) {
    refuse_if_open(module);
    if (function->defined) refuse(module, function, "comes twice in one module");
    function->defined = true;
    module->open = function;
}

bool gs_is_runtime_function(gs_word name) {
    static const char *const names[] = {"vprintf", "__assertfail", "malloc", "free"};
    static const char *const prefixes[] = {"__nv_", "__cuda_sm", "__ocml_", "__ockl_"};
    for (size_t i = 0; i < GS_COUNT(names); i++)
        if (gs_word_is(name, names[i])) return true;
    for (size_t i = 0; i < GS_COUNT(prefixes); i++)
        if (gs_word_begins(name, prefixes[i])) return true;
    return false;
}

void gs_add_call(gs_module *module, gs_word callee) {
    gs_function *caller = module->open;
    uint32_t id = gs_function_named(module, callee)->id;
    GS_PUSH(caller->callees, caller->callee_capacity, caller->callee_count, id);
}

/* Each function that the kernel reaches counts once. The queue has room for every function. */
static gs_opcode_counts count_with_callees(gs_module *module, gs_function *kernel,
                                           uint32_t *queue) {
    gs_opcode_counts opcodes = {0};
    size_t queued = 0;
    queue[queued++] = kernel->id;
    kernel->counted_for = kernel;
    for (size_t next = 0; next < queued; next++) {
        const gs_function *function = module->functions[queue[next]];
        const char *name = gs_key(&module->names, function->id);
        if (!function->defined && !gs_is_runtime_function((gs_word){name, strlen(name)}))
            opcodes.traits |= GS_UNFOLLOWED_CALLS;
        gs_add_opcode_counts(&opcodes, &function->own);
        for (size_t i = 0; i < function->callee_count; i++) {
            gs_function *callee = module->functions[function->callees[i]];
            if (callee->counted_for != kernel) queue[queued++] = callee->id;
            callee->counted_for = kernel;
        }
    }
    return opcodes;
}

static bool passes_filter(gs_kernel_filter filter, const char *kernel, const char *arch) {
    if (filter.kernel && !strstr(kernel, filter.kernel)) return false;
    if (!filter.arch || !arch[0] || strcmp(arch, filter.arch) == 0) return true;
    const char *suffix = gs_after(arch, filter.arch);
    return suffix && gs_sm_number(arch) > 0 && islower((unsigned char)*suffix);
}

gs_kernel_facts *gs_new_kernel(gs_module *module, const char *name) {
    module->kernels_seen++;
    if (!passes_filter(module->filter, name, module->arch)) return NULL;
    gs_kernel_list *list = module->list;
    GS_RESERVE(list->kernels, list->capacity, list->count + 1);
    gs_kernel_facts *facts = &list->kernels[list->count++];
    *facts = (gs_kernel_facts){.file = gs_allocated(strdup(module->file)),
                               .kernel = gs_allocated(strdup(name)),
                               .level = module->level,
                               .shared_dynamic_bytes = module->shared_dynamic_bytes};
    int64_t *const counts[] = {
        &facts->matrix_count,      &facts->async_copy_count,    &facts->tma_count,
        &facts->registers,         &facts->shared_static_bytes, &facts->spill_load_bytes,
        &facts->spill_store_bytes, &facts->local_loads,         &facts->local_stores,
        &facts->code_bytes,        &facts->multiply_count,      &facts->vector_bits};
    for (size_t i = 0; i < GS_COUNT(counts); i++)
        *counts[i] = GS_NOT_GIVEN;
    GS_FORMAT(facts->arch, "%s", module->arch);
    return facts;
}

static void add_kernel(gs_module *module, gs_function *kernel, uint32_t *queue) {
    gs_kernel_facts *facts = gs_new_kernel(module, gs_key(&module->names, kernel->id));
    if (!facts) return;
    facts->registers = kernel->registers;
    facts->shared_static_bytes = kernel->shared_static_bytes;
    gs_opcode_counts opcodes = count_with_callees(module, kernel, queue);
    gs_set_counted_facts(facts, &opcodes);
}

void gs_end_module(gs_module *module) {
    refuse_if_open(module);
    uint32_t count = module->names.count;
    uint32_t *queue = gs_allocate(count + 1, sizeof *queue);
    for (uint32_t i = 0; i < count && module->status == GS_OK; i++)
        if (module->functions[i]->defined && module->functions[i]->is_kernel)
            add_kernel(module, module->functions[i], queue);
    free(queue);
    for (uint32_t i = 0; i < count; i++) {
        free(module->functions[i]->callees);
        free(module->functions[i]);
    }
    free(module->functions);
    gs_intern_table_free(&module->names);
    *module = (gs_module){.file = module->file,
                          .filter = module->filter,
                          .list = module->list,
                          .err = module->err,
                          .status = module->status,
                          .kernels_seen = module->kernels_seen};
}

void gs_begin_module(gs_module *module, gs_code_level level) {
    gs_end_module(module);
    module->level = level;
    module->shared_dynamic_bytes = GS_NOT_GIVEN;
}
