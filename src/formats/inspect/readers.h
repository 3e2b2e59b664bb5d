/* The readers of each kind of compiled code. gs_starts_X recognises a kind by one line. gs_read_X
 * reads from that line to the end of the text or the module's first failure, and the caller ends
 * the last module. */
#pragma once

#include "formats/inspect/module.h"
#include "io/lines.h"

/* Lines of code, without blank lines or colours. The caller sets the first two fields and zeroes
 * the rest. */
typedef struct gs_code_lines {
    int file;
    gs_error *err;
    gs_status status; /* After a failure there are no more lines. */
    gs_line_reader reader;
    bool ended;
    const char *put_back; /* A line to return again. */
} gs_code_lines;

/* Fills the source's buffer with the file's first bytes, without consuming any. */
gs_status gs_open_code_lines(gs_code_lines *lines);

/* The next line that is not blank, without the blanks around it; NULL at the end. It is valid
 * until the next call. */
const char *gs_next_plain_line(gs_code_lines *lines);

/* Leaves the file open. */
void gs_code_lines_free(gs_code_lines *lines);

bool gs_starts_amdgcn(const char *line);
bool gs_starts_hlo(const char *line);
bool gs_starts_llvm(const char *line);
bool gs_starts_mlir(const char *line);
bool gs_starts_ptx(const char *line);
bool gs_starts_sass(const char *line);

void gs_read_amdgcn(gs_code_lines *lines, gs_module *module);
void gs_read_hlo(gs_code_lines *lines, gs_module *module);
void gs_read_llvm(gs_code_lines *lines, gs_module *module);
void gs_read_mlir(gs_code_lines *lines, gs_module *module);
void gs_read_ptx(gs_code_lines *lines, gs_module *module);
void gs_read_sass(gs_code_lines *lines, gs_module *module);

/* For inline assembly in LLVM IR. The first counts a whole block into the open function, and the
 * second counts one line. */
void gs_count_inline_ptx(gs_module *module, const char *text);
gs_counter gs_count_amdgcn(gs_opcode_counts *opcodes, const char *line);

/* Reads text of any of the kinds above. Other text yields no kernels. */
gs_status gs_read_code(gs_code_lines *lines, gs_module *module);

/* Reads what `objdump --disassemble --no-show-raw-insn` prints. */
gs_status gs_read_cpu_code(gs_code_lines *lines, gs_module *module);
void gs_describe_cpu_code(gs_findings_text *findings, const gs_kernel_facts *facts);

typedef enum gs_binary_kind {
    GS_NO_BINARY,
    GS_CUBIN,
    GS_FATBIN,
    GS_HOST_BINARY, /* A program, library or object, which may hold CUDA code. */
} gs_binary_kind;

/* Classifies a file by its first bytes. Fails for a binary of a known kind that cannot be read. */
gs_status gs_binary_kind_of(const void *head, size_t size, gs_binary_kind *kind, gs_error *err);

gs_status gs_read_binary(int file, gs_binary_kind kind, gs_module *module);

static inline const char *gs_next_code_line(gs_code_lines *lines, const gs_module *module) {
    return module->status == GS_OK ? gs_next_plain_line(lines) : NULL;
}
