/* Reads objdump's listing of x86-64 or aarch64 code. Each function that multiplies vectors or
 * floating-point numbers is a kernel. */
#include "formats/inspect/readers.h"

#include <inttypes.h>

typedef enum family { MUL, FMA, PMADD, VNNI, BF16, DOT, MMLA, AMX, SME, FAMILIES } family;

static const char *const family_names[FAMILIES] = {"MUL", "FMA",  "PMADD", "VNNI", "BF16",
                                                   "DOT", "MMLA", "AMX",   "SME"};

/* By how an opcode begins. The first match counts. */
static const struct {
    gs_code_level level;
    family is;
    const char *prefixes[10];
} opcodes[] = {
    {GS_X86, AMX, {"tdp", "tcmm"}},
    {GS_X86, BF16, {"vdpbf16"}},
    {GS_X86, VNNI, {"vpdp"}},
    {GS_X86, PMADD, {"vpmaddwd", "vpmaddubsw", "pmaddwd", "pmaddubsw"}},
    {GS_X86, FMA, {"vfmadd", "vfmsub", "vfnmadd", "vfnmsub"}},
    {GS_X86, MUL, {"vmulp", "vmuls", "mulp", "muls", "vpmull", "pmull"}},
    {GS_AARCH64, SME, {"fmopa", "bfmopa", "smopa", "umopa", "sumopa", "usmopa"}},
    {GS_AARCH64, MMLA, {"smmla", "ummla", "usmmla", "bfmmla", "fmmla"}},
    {GS_AARCH64, BF16, {"bfdot", "bfmlal"}},
    {GS_AARCH64, DOT, {"sdot", "udot", "usdot", "sudot"}},
    {GS_AARCH64, FMA, {"fmla", "fmls", "fmad", "fmsub", "fnmadd", "fnmsub"}},
    {GS_AARCH64, MUL, {"fmul"}},
};

typedef struct function {
    gs_string name;
    int64_t count, scalar_count, vector_bits;
    unsigned families;
    bool has_scalable_vectors;
} function;

static int family_of(gs_code_level level, gs_word opcode) {
    for (size_t i = 0; i < GS_COUNT(opcodes); i++)
        for (const char *const *prefix = opcodes[i].prefixes; opcodes[i].level == level && *prefix;
             prefix++)
            if (gs_word_begins(opcode, *prefix)) return (int)opcodes[i].is;
    return -1;
}

/* 0 for a scalar instruction, whose opcode ends in ss, sd or sh. */
static int64_t x86_bits(gs_word opcode, const char *operands, family is) {
    if ((is == FMA || is == MUL) && gs_word_end(opcode)[-2] == 's') return 0;
    return strstr(operands, "%zmm") ? 512 : strstr(operands, "%ymm") ? 256 : 128;
}

/* The first operand is as in "v0.4s", or "s0" for a scalar. */
static int64_t aarch64_bits(const char *operands) {
    if (operands[0] != 'v') return 0;
    const char *lanes = gs_after_marker(operands, ".");
    return lanes && (gs_after(lanes, "2s") || gs_after(lanes, "4h")) ? 64 : 128;
}

static void count_instruction(gs_code_level level, const char *text, function *f) {
    /* objdump marks some encodings, as in "{vex} vpdpbusd". */
    if (text[0] == '{') text = gs_text_or(gs_after_marker(text, "}"), "");
    gs_word opcode = gs_word_until(text, " \t");
    const char *operands = gs_skip_blanks(gs_word_end(opcode));
    int is = family_of(level, opcode);
    if (is < 0) return;
    f->count++;
    f->families |= 1U << is;
    if (is == AMX || is == SME) return;
    bool is_scalable = level == GS_AARCH64 && operands[0] == 'z';
    int64_t bits =
        level == GS_X86 ? x86_bits(opcode, operands, (family)is) : aarch64_bits(operands);
    f->has_scalable_vectors |= is_scalable;
    f->scalar_count += bits == 0 && !is_scalable;
    f->vector_bits = gs_max(f->vector_bits, bits);
}

static void end_function(gs_module *module, function *f) {
    gs_kernel_facts *facts = f->count > 0 ? gs_new_kernel(module, gs_text(&f->name)) : NULL;
    if (facts) {
        unsigned units = 1U << AMX | 1U << SME;
        facts->uses_matrix_unit = (f->families & units) != 0;
        GS_FORMAT(facts->matrix_family, "%s",
                  !facts->uses_matrix_unit ? "none"
                  : f->families >> AMX & 1 ? "AMX"
                                           : "SME");
        for (family is = 0; is < FAMILIES; is++)
            if (f->families >> is & 1)
                gs_append(facts->multiply_family, GS_FAMILY_SIZE, "+", "%s", family_names[is]);
        facts->multiply_count = f->count;
        facts->vector_bits = f->has_scalable_vectors || (!f->vector_bits && !f->scalar_count)
                                 ? GS_NOT_GIVEN
                                 : f->vector_bits;
        facts->traits = (f->has_scalable_vectors ? GS_SCALABLE_VECTORS : 0) |
                        (2 * f->scalar_count > f->count ? GS_MOSTLY_SCALAR : 0);
    }
    gs_string_free(&f->name);
    *f = (function){0};
}

static void take_format(gs_module *module, const char *format) {
    bool is_x86 = strstr(format, "x86-64");
    gs_begin_module(module, is_x86 ? GS_X86 : GS_AARCH64);
    GS_FORMAT(module->arch, "%s", gs_code_level_names[module->level]);
    if (!is_x86 && !strstr(format, "aarch64"))
        module->status = gs_fail(module->err, GS_INVALID,
                                 "expected code for x86-64 or aarch64, not %.60s", format);
}

gs_status gs_read_cpu_code(gs_code_lines *lines, gs_module *module) {
    function f = {0};
    for (const char *line; (line = gs_next_code_line(lines, module));) {
        /* "11c9: vfmadd231ps ..." is an instruction, and "00000000000011c0 <gemm>:" a function. */
        const char *rest = line + strspn(line, "0123456789abcdef"), *format = NULL;
        if (rest > line && gs_after(rest, ":\t")) {
            count_instruction(module->level, gs_after(rest, ":"), &f);
        } else if (rest > line && gs_after(rest, " <")) {
            const char *name = gs_after(rest, " <");
            /* Hand-written assembly leaves its local labels in the table of symbols. */
            if (name[0] == '.') continue;
            end_function(module, &f);
            /* In a stripped file, the code that has no symbol follows the linker's last stub. */
            if (strstr(name, "@plt")) name = "(code without a name)";
            gs_add(&f.name, "%.*s", (int)strcspn(name, "@>"), name);
        } else if ((format = gs_after_marker(line, " file format "))) {
            end_function(module, &f);
            take_format(module, format);
        }
    }
    end_function(module, &f);
    return module->status == GS_OK ? lines->status : module->status;
}

void gs_describe_cpu_code(gs_findings_text *findings, const gs_kernel_facts *facts) {
    static const char *const meanings[FAMILIES] = {[FMA] = "FMA",
                                                   [PMADD] = "integer multiply-add without VNNI",
                                                   [VNNI] = "VNNI",
                                                   [BF16] = "bfloat16 dot products",
                                                   [DOT] = "int8 dot products",
                                                   [MMLA] = "matrix multiply-accumulate (MMLA)",
                                                   [AMX] = "AMX tiles",
                                                   [SME] = "SME tiles"};
    GS_STRING(text);
    if (facts->traits & GS_SCALABLE_VECTORS)
        gs_add(&text, "SVE vectors");
    else if (facts->vector_bits > 0)
        gs_add(&text, "%" PRId64 "-bit vectors", facts->vector_bits);
    else if (facts->vector_bits == 0)
        gs_add(&text, "scalar code only, with no vectors");
    if (facts->vector_bits != 0 && facts->traits & GS_MOSTLY_SCALAR)
        gs_add_item(&text, "; ", "most of its multiply instructions are scalar");
    for (family is = FMA; is < FAMILIES; is++)
        if (strstr(facts->multiply_family, family_names[is]))
            gs_add_item(&text, "; ", "%s", meanings[is]);
    if (strcmp(facts->multiply_family, family_names[MUL]) == 0) gs_add_item(&text, "; ", "no FMA");
    GS_FORMAT(findings->text, "%s", gs_text(&text));
}
