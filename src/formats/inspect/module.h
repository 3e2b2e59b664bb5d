/* The functions of one compiled module. A reader fills them in, and each kernel's facts are then
 * summed over the functions that it calls. */
#pragma once

#include "base/intern_table.h"
#include "formats/inspect/opcodes.h"

typedef struct gs_function {
    uint32_t id;
    bool defined, is_kernel;
    gs_opcode_counts own;
    int64_t registers, shared_static_bytes; /* Or GS_NOT_GIVEN. */
    bool spills_listed;                     /* The compiler says which accesses are spills. */
    uint32_t *callees;
    size_t callee_count, callee_capacity;
    const struct gs_function *counted_for; /* The last kernel whose calls reached it. */
} gs_function;

/* The caller sets the first four fields and zeroes the rest. A file may hold many modules, one
 * after another. */
typedef struct gs_module {
    const char *file;
    gs_kernel_filter filter;
    gs_kernel_list *list;
    gs_error *err;

    gs_status status;    /* The first failure. The functions below are safe to call after one. */
    size_t kernels_seen; /* In the whole file, including those that are filtered out. */

    gs_code_level level;
    char arch[GS_ARCH_SIZE];
    int64_t shared_dynamic_bytes;
    gs_function *open; /* The function whose code is being read, or NULL. */

    gs_intern_table names;
    gs_function **functions;
    size_t capacity;
} gs_module;

/* First ends the previous module, if any. */
void gs_begin_module(gs_module *module, gs_code_level level);

/* Adds the kernels to the list, and forgets the functions. Fails if a function is still open. */
void gs_end_module(gs_module *module);

/* Adds a kernel of the module to the list, with its counts unknown. NULL if it is filtered out. */
gs_kernel_facts *gs_new_kernel(gs_module *module, const char *name);

void gs_set_arch(gs_module *module, gs_word arch);

/* Finds or adds a function, which is valid until the module ends. */
gs_function *gs_function_named(gs_module *module, gs_word name);

/* Fails if another function is still open. */
void gs_open_function(gs_module *module, gs_function *function);

/* Records a call from the open function. */
void gs_add_call(gs_module *module, gs_word callee);

/* Whether the driver or a math library supplies the function. None of those multiplies matrices. */
bool gs_is_runtime_function(gs_word name);
