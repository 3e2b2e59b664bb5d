/* SASS, as cuobjdump or nvdisasm lists it. */
#include "inspect/opcodes.h"
#include "inspect/readers.h"
#include "inspect/sass_info.h"

#include "core/text.h"

#include <inttypes.h>

typedef struct listing {
    gs_module *module;
    gs_sass_info info;
    bool has_code; /* In this module, so that a heading now begins the next. */

    /* Of the open function. */
    bool by_nvdisasm, exits, returns;
    int64_t last_address;
    char end_mark[64]; /* cuobjdump's dots, or the label that nvdisasm measures its size to. */
} listing;

static const gs_word unnamed_callee = {"?", 1};

bool gs_starts_sass(const char *line) {
    return gs_after(line, "code for sm_") || gs_after(line, "Resource usage:") ||
           gs_after(line, "Function :") || gs_after(line, "64-bit ELF:") ||
           gs_after_word(line, ".target") || gs_after_word(line, ".headerflags") ||
           gs_after_word(line, ".elftype");
}

static void open_function(listing *l, gs_word name, bool by_nvdisasm) {
    gs_function *function = gs_function_named(l->module, name);
    gs_open_function(l->module, function);
    if (l->info.has_sections && function->shared_static_bytes == GS_UNTOLD)
        function->shared_static_bytes = 0;
    l->has_code = true;
    l->by_nvdisasm = by_nvdisasm;
    l->exits = l->returns = false;
    l->last_address = GS_UNTOLD;
    GS_FORMAT(l->end_mark, "%s", by_nvdisasm ? "" : "......");
}

static void close_function(listing *l) {
    gs_function *function = l->module->open;
    int64_t sm = gs_sm_number(l->module->arch);
    function->own.counts[GS_CODE_BYTES] = l->last_address + (sm > 0 && sm < 70 ? 8 : 16);
    function->own.untold[GS_CODE_BYTES] = l->last_address == GS_UNTOLD;
    /* cuobjdump lists device functions just as it does kernels. */
    if (!l->by_nvdisasm) function->is_kernel = l->exits || !l->returns;
    const char *name = gs_key(&l->module->names, function->id);
    if (!function->is_kernel) gs_note_device_function(&l->info, gs_word_until(name, ""));
    l->module->open = NULL;
}

static int64_t access_bytes(gs_word opcode) {
    static const struct {
        const char *suffix;
        int bytes;
    } widths[] = {{".256", 32}, {".128", 16}, {".64", 8}, {".U16", 2},
                  {".S16", 2},  {".U8", 1},   {".S8", 1}};
    for (size_t i = 0; i < GS_COUNT(widths); i++)
        if (gs_word_holds(opcode, widths[i].suffix)) return widths[i].bytes;
    return 4;
}

static void take_local_access(listing *l, gs_word opcode, gs_counter spill_bytes) {
    gs_function *function = l->module->open;
    if (!function->spills_listed)
        gs_leave_spills_untold(&function->own);
    else if (gs_is_spill(&l->info, function, l->last_address))
        function->own.counts[spill_bytes] += access_bytes(opcode);
}

/* A relative call stays in the function's own section, and so is counted already. */
static void take_absolute_call(listing *l, const char *operands) {
    const char *callee = gs_after(operands, "`(");
    gs_add_call(l->module, callee ? gs_word_until(callee, ")") : unnamed_callee);
}

/* Where a module has no device function, a call that names none is of printf or its kin. */
static void end_module(listing *l) {
    if (l->info.has_symbols && !l->info.has_device_function)
        gs_function_named(l->module, unnamed_callee)->defined = true;
    gs_sass_info_free(&l->info);
    l->has_code = false;
}

static void take_instruction(listing *l, const char *text) {
    text += strspn(text, "{ \t");
    if (*text == '@') text = gs_skip_blanks(text + strcspn(text, " \t"));
    gs_word opcode = gs_word_until(text, " \t;");
    const char *operands = gs_skip_blanks(gs_word_end(opcode));
    /* ptxas closes a group of wgmma with one that has neither operands nor a result. */
    if (gs_after(operands, "RZ, gdesc[URZ]")) return;
    gs_counter counter = gs_count_opcode(&l->module->open->own, GS_SASS, opcode);
    if (counter == GS_LOCAL_LOADS) take_local_access(l, opcode, GS_SPILL_LOAD_BYTES);
    if (counter == GS_LOCAL_STORES) take_local_access(l, opcode, GS_SPILL_STORE_BYTES);
    /* R1 is the stack pointer, and moves only to make a frame or to give it back. */
    if (gs_after(operands, "R1, R1,") || gs_after(operands, "R1, PT, PT, R1,"))
        l->module->open->own.traits |= GS_STACK;
    if (gs_word_begins(opcode, "CALL.ABS") || gs_word_is(opcode, "JCAL"))
        take_absolute_call(l, operands);
    l->exits |= gs_word_begins(opcode, "EXIT");
    l->returns |= gs_word_begins(opcode, "RET");
}

/* Takes the line if it is an address in a comment and then an instruction. */
static bool take_code(listing *l, const char *line) {
    if (line[0] != '/' || line[1] != '*') return false;
    size_t digits = strspn(line + 2, "0123456789abcdef");
    const char *text = gs_after(line + 2 + digits, "*/");
    if (text && digits > 0 && digits <= 8) {
        l->last_address = strtoll(line + 2, NULL, 16);
        take_instruction(l, text);
    }
    return true;
}

/* Older disassemblers name the arch nowhere else. */
static void take_header_flags(gs_module *module, const char *flags) {
    int64_t sm = gs_number_at(gs_beyond(flags, "EF_CUDA_SM"));
    if (module->arch[0] || sm == GS_UNTOLD) return;
    GS_FORMAT(module->arch, "sm_%" PRId64 "%s", sm, strstr(flags, "ACCELERATORS") ? "a" : "");
}

static void take_function_line(listing *l, const char *line) {
    gs_function *function = l->module->open;
    const char *rest = NULL;
    if (l->end_mark[0] && gs_after(line, l->end_mark)) {
        close_function(l);
    } else if ((rest = gs_after_word(line, ".size")) && !l->end_mark[0]) {
        if ((rest = gs_beyond(rest, ",(")))
            GS_FORMAT(l->end_mark, "%.*s:", (int)gs_min((int64_t)strcspn(rest, " -"), 60), rest);
    } else if ((rest = gs_after_word(line, ".other"))) {
        function->is_kernel |= strstr(rest, "STO_CUDA_ENTRY") != NULL;
    } else if ((rest = gs_after_word(line, ".sectioninfo"))) {
        if ((rest = gs_beyond(rest, "SHI_REGISTERS="))) function->registers = gs_number_at(rest);
    }
}

static void take_outer_line(listing *l, const char *line) {
    gs_module *module = l->module;
    bool ends_module = gs_after(line, "Fatbin") || (l->has_code && gs_starts_sass(line));
    if (ends_module) {
        end_module(l);
        gs_begin_module(module, GS_SASS);
    }
    const char *arch = gs_after(line, "code for");
    if (arch || (arch = gs_after_word(line, ".target")))
        gs_set_arch(module, gs_word_until(arch, " \t,"));
    else
        gs_take_sass_info(&l->info, module, line);
}

static void take_line(listing *l, const char *line) {
    gs_module *module = l->module;
    if (module->open && take_code(l, line)) return;
    const char *name = gs_after_word(line, ".section");
    if (name && (name = gs_after(name, ".text.")))
        open_function(l, gs_word_until(name, ","), true);
    else if ((name = gs_after(line, "Function :")))
        open_function(l, gs_word_until(name, ""), false);
    else if (module->open)
        take_function_line(l, line);
    else
        take_outer_line(l, line);
    if (gs_after_word(line, ".headerflags")) take_header_flags(module, line);
}

void gs_read_sass(gs_lines *lines, gs_module *module) {
    listing l = {.module = module};
    gs_begin_module(module, GS_SASS);
    for (const char *line; (line = gs_next_code_line(lines, module));)
        take_line(&l, line);
    end_module(&l);
}
