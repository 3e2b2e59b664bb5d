/* What a SASS listing says of its functions outside their code: registers, shared memory, and which
 * accesses are spills. It may be nvdisasm's data sections, or cuobjdump's -res-usage, -elf
 * and -symbols. */
#pragma once

#include "inspect/module.h"

/* Of one module. Starts zeroed. */
typedef struct gs_sass_info {
    bool has_sections; /* Then a function without a section of shared memory has none. */
    bool has_symbols, has_device_function;
    int section, attribute;
    gs_function *subject;
    uint32_t word; /* Of a list of annotations, as its bytes come. */
    size_t bytes_read;
    bool foreign_annotations;
    gs_keys spills;
} gs_sass_info;

void gs_take_sass_info(gs_sass_info *info, gs_module *module, const char *line);

void gs_note_device_function(gs_sass_info *info, gs_word name);

bool gs_is_spill(const gs_sass_info *info, const gs_function *function, int64_t address);

/* Leaves it zeroed. */
void gs_sass_info_free(gs_sass_info *info);
