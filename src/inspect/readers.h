/* A reader for each kind of text. Each tells its kind by one line, and reads from that line to the
 * end of the text or the module's first failure. The caller ends the last module. */
#pragma once

#include "inspect/lines.h"
#include "inspect/module.h"

bool gs_starts_amdgcn(const char *line);
bool gs_starts_hlo(const char *line);
bool gs_starts_llvm(const char *line);
bool gs_starts_mlir(const char *line);
bool gs_starts_ptx(const char *line);
bool gs_starts_sass(const char *line);

void gs_read_amdgcn(gs_lines *lines, gs_module *module);
void gs_read_hlo(gs_lines *lines, gs_module *module);
void gs_read_llvm(gs_lines *lines, gs_module *module);
void gs_read_mlir(gs_lines *lines, gs_module *module);
void gs_read_ptx(gs_lines *lines, gs_module *module);
void gs_read_sass(gs_lines *lines, gs_module *module);

/* For the inline assembly in LLVM IR: all of it into the open function, or one line of it. */
void gs_count_inline_ptx(gs_module *module, const char *text);
gs_counter gs_count_amdgcn(gs_tally *tally, const char *line);

/* Reads text of any of those kinds. Text of none has no kernels. */
gs_status gs_read_code(gs_lines *lines, gs_module *module);

static inline const char *gs_next_code_line(gs_lines *lines, const gs_module *module) {
    return module->status == GS_OK ? gs_next_line(lines) : NULL;
}
