#include "inspect/module.h"

#include "core/text.h"
#include "inspect/facts.h"

bool gs_note_status(gs_module *module, gs_status status) {
    if (module->status == GS_OK) module->status = status;
    return module->status == GS_OK;
}

void gs_set_arch(gs_module *module, gs_word arch) {
    GS_FORMAT(module->arch, "%.*s", (int)gs_min((int64_t)arch.length, GS_ARCH_SIZE), arch.text);
}

static gs_status add_function(gs_module *module, gs_word name, uint32_t *id) {
    GS_TRY(gs_reserve(&module->functions, &module->capacity, module->names.count + 1,
                      sizeof(gs_function *), module->err));
    gs_function *function = malloc(sizeof *function);
    if (!function) return gs_out_of_memory(module->err);
    gs_status status = gs_add_key(&module->names, name.text, name.length, id, module->err);
    if (status != GS_OK) {
        free(function);
        return status;
    }
    *function = (gs_function){.id = *id, .registers = GS_UNTOLD, .shared_static_bytes = GS_UNTOLD};
    module->functions[*id] = function;
    return GS_OK;
}

gs_function *gs_function_named(gs_module *module, gs_word name) {
    if (module->status != GS_OK) return &module->spare;
    uint32_t id = gs_find_key(&module->names, name.text, name.length);
    if (id == GS_NO_KEY && !gs_note_status(module, add_function(module, name, &id)))
        return &module->spare;
    return module->functions[id];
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

bool gs_is_of_runtime(gs_word name) {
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
    if (module->status == GS_OK &&
        gs_note_status(module, GS_RESERVE(caller->callees, caller->callee_capacity,
                                          caller->callee_count + 1, module->err)))
        caller->callees[caller->callee_count++] = id;
}

/* Each function that the kernel reaches counts once. The queue has room for all of them. */
static gs_tally tally_with_callees(gs_module *module, gs_function *kernel, uint32_t *queue) {
    gs_tally tally = {0};
    size_t queued = 0;
    queue[queued++] = kernel->id;
    kernel->counted_for = kernel;
    for (size_t next = 0; next < queued; next++) {
        const gs_function *function = module->functions[queue[next]];
        const char *name = gs_key(&module->names, function->id);
        if (!function->defined && !gs_is_of_runtime((gs_word){name, strlen(name)}))
            tally.traits |= GS_UNFOLLOWED_CALLS;
        gs_add_tally(&tally, &function->own);
        for (size_t i = 0; i < function->callee_count; i++) {
            gs_function *callee = module->functions[function->callees[i]];
            if (callee->counted_for != kernel) queue[queued++] = callee->id;
            callee->counted_for = kernel;
        }
    }
    return tally;
}

static bool admits(gs_kernel_filter filter, const char *kernel, const char *arch) {
    if (filter.kernel && !strstr(kernel, filter.kernel)) return false;
    if (!filter.arch || !arch[0] || strcmp(arch, filter.arch) == 0) return true;
    const char *suffix = gs_after(arch, filter.arch);
    return suffix && gs_sm_number(arch) > 0 && islower((unsigned char)*suffix);
}

static gs_status add_kernel(gs_module *module, gs_function *kernel, uint32_t *queue) {
    const char *name = gs_key(&module->names, kernel->id);
    module->kernels_seen++;
    if (!admits(module->filter, name, module->arch)) return GS_OK;
    gs_kernel_list *list = module->list;
    GS_TRY(GS_RESERVE(list->kernels, list->capacity, list->count + 1, module->err));
    gs_kernel_facts *facts = &list->kernels[list->count++];
    *facts = (gs_kernel_facts){.file = strdup(module->file),
                               .kernel = strdup(name),
                               .level = module->level,
                               .registers = kernel->registers,
                               .shared_static_bytes = kernel->shared_static_bytes,
                               .shared_dynamic_bytes = module->shared_dynamic_bytes};
    GS_FORMAT(facts->arch, "%s", module->arch);
    gs_tally tally = tally_with_callees(module, kernel, queue);
    gs_state_tally(facts, &tally);
    return facts->file && facts->kernel ? GS_OK : gs_out_of_memory(module->err);
}

void gs_end_module(gs_module *module) {
    refuse_if_open(module);
    uint32_t count = module->names.count;
    uint32_t *queue = calloc(count + 1, sizeof *queue);
    if (!queue) gs_note_status(module, gs_out_of_memory(module->err));
    for (uint32_t i = 0; queue && i < count && module->status == GS_OK; i++)
        if (module->functions[i]->defined && module->functions[i]->is_kernel)
            module->status = add_kernel(module, module->functions[i], queue);
    free(queue);
    for (uint32_t i = 0; i < count; i++) {
        free(module->functions[i]->callees);
        free(module->functions[i]);
    }
    free(module->functions);
    gs_keys_free(&module->names);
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
    module->shared_dynamic_bytes = GS_UNTOLD;
}
