/* The functions of one compiled unit, which a reader fills in, and the kernels that they make. */
#pragma once

#include "core/keys.h"
#include "inspect/tally.h"

typedef struct gs_function {
    uint32_t id;
    bool defined, is_kernel;
    gs_tally own;
    int64_t registers, shared_static_bytes; /* Or GS_UNTOLD. */
    bool spills_listed;                     /* The compiler says which accesses are spills. */
    uint32_t *callees;
    size_t callee_count, callee_capacity;
    const struct gs_function *counted_for; /* The last kernel whose calls reached it. */
} gs_function;

/* Starts zeroed, but for the first four. A file may hold many modules, one after another. */
typedef struct gs_module {
    const char *file;
    gs_kernel_filter filter;
    gs_kernel_list *list;
    gs_error *err;

    gs_status status;    /* The first failure. The functions below are safe to call after one. */
    size_t kernels_seen; /* In the file, whatever the filter. */

    gs_code_level level;
    char arch[GS_ARCH_SIZE];
    int64_t shared_dynamic_bytes;
    gs_function *open; /* The one whose code is being read, or NULL. */

    gs_keys names;
    gs_function **functions, spare;
    size_t capacity;
} gs_module;

/* Ends the module before, if any. */
void gs_begin_module(gs_module *module, gs_code_level level);

/* Adds the kernels to the list, and forgets the functions. Fails if one is still open. */
void gs_end_module(gs_module *module);

void gs_set_arch(gs_module *module, gs_word arch);

/* Made on first mention, and valid until the module ends. Never NULL. */
gs_function *gs_function_named(gs_module *module, gs_word name);

/* Fails if another is still open. */
void gs_open_function(gs_module *module, gs_function *function);

/* From the open function. */
void gs_add_call(gs_module *module, gs_word callee);

/* What the driver and the math libraries supply. None of it multiplies matrices. */
bool gs_is_of_runtime(gs_word name);

/* Keeps a failure, and says whether there was none. */
bool gs_note_status(gs_module *module, gs_status status);
