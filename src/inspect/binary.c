#include "inspect/binary.h"

#include "inspect/readers.h"
#include "inspect/tools.h"

#include "core/text.h"

#include <elf.h>

/* Linux refuses an argument of 128 KiB. */
enum { MOST_NAME_BYTES = 100000 };

/* cuobjdump's dump of the ELF ignores -fun, and takes some 75 kB for each function. */
enum { MOST_FUNCTIONS_TO_DUMP = 500 };

static const struct signature {
    const char *start;
    const char *refusal; /* NULL for a container. */
} signatures[] = {
    {ELFMAG, NULL},
    {"\x50\xED\x55\xBA", NULL},
    {"!<arch>\n", NULL},
    {"BC\xC0\xDE", "this is LLVM bitcode: turn it into text with llvm-dis"},
    {"ML\xEFR", "this is MLIR bytecode: print the module as text"},
    {"\x1F\x8B", "this is compressed: unpack it with gunzip"},
};

gs_status gs_binary_kind_of(const void *head, size_t size, gs_binary_kind *kind, gs_error *err) {
    *kind = GS_NO_BINARY;
    for (const struct signature *s = signatures; s < signatures + GS_COUNT(signatures); s++) {
        if (!gs_word_begins((gs_word){head, size}, s->start)) continue;
        if (s->refusal) return gs_fail(err, GS_INVALID, "%s", s->refusal);
        *kind = GS_CUBIN_CONTAINER;
    }
    Elf64_Half machine = EM_NONE;
    if (size >= GS_BINARY_HEAD && memcmp(head, ELFMAG, SELFMAG) == 0)
        memcpy(&machine, (const char *)head + offsetof(Elf64_Ehdr, e_machine), sizeof machine);
    if (machine == EM_CUDA) *kind = GS_CUBIN;
    if (machine != EM_AMDGPU) return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "this is an AMD code object: give its assembly, from hipcc -S or Triton's "
                   ".amdgcn");
}

static gs_status take_listing(gs_lines *listing, void *module) {
    return gs_read_code(listing, module);
}

/* What a container's table of resources says of the kernels that are wanted. */
typedef struct survey {
    const char *wanted; /* Or NULL. */
    bool found, found_exactly, has_stack;
    int64_t functions;           /* Wanted or not. */
    char names[MOST_NAME_BYTES]; /* With commas. Full if they did not all fit. */
} survey;

static bool choose_function(survey *s, gs_word name) {
    s->functions++;
    bool exact = s->wanted && gs_word_is(name, s->wanted);
    if (exact && !s->found_exactly) {
        s->has_stack = false;
        s->names[0] = '\0';
    }
    if (s->wanted && !exact && (s->found_exactly || !gs_word_holds(name, s->wanted))) return false;
    if (s->wanted && !s->found_exactly)
        gs_append(s->names, sizeof s->names, ",", "%.*s", (int)name.length, name.text);
    s->found_exactly |= exact;
    return s->found = true;
}

static gs_status take_resources(gs_lines *table, void *context) {
    survey *s = context;
    bool chosen = false;
    for (const char *line; (line = gs_next_line(table));) {
        const char *name = gs_after_word(line, "Function");
        if (name) chosen = choose_function(s, gs_word_until(name, ":"));
        const char *stack = gs_after(line, "REG:") ? gs_beyond(line, "STACK:") : NULL;
        if (chosen && stack && gs_number_at(stack) != 0) s->has_stack = true;
    }
    return table->status;
}

/* Disassembling is slow, so only the kernels wanted are. The dump of the ELF, which alone tells
 * spills from arrays, is asked for only where a kernel has a stack. */
static gs_status read_container(int file, survey *s, gs_module *module) {
    const char *options[GS_MOST_TOOL_OPTIONS + 1] = {0};
    size_t count = 0;
    if (module->filter.arch) {
        options[count++] = "-arch";
        options[count++] = module->filter.arch;
    }
    options[count++] = "-res-usage";
    GS_TRY(gs_run_tool("cuobjdump", options, file, take_resources, s, module->err));
    if (s->found) {
        options[count++] = "-sass";
        options[count++] = "-symbols";
        if (s->has_stack && (!s->wanted || s->functions <= MOST_FUNCTIONS_TO_DUMP))
            options[count++] = "-elf";
        if (s->wanted && strlen(s->names) + 1 < sizeof s->names) {
            options[count++] = "-fun";
            options[count++] = s->names;
        }
    } else {
        options[count - 1] = "-ptx";
    }
    return gs_run_tool("cuobjdump", options, file, take_listing, module, module->err);
}

gs_status gs_read_binary(int file, gs_binary_kind kind, gs_module *module) {
    if (kind == GS_CUBIN)
        return gs_run_tool("nvdisasm", (const char *[]){NULL}, file, take_listing, module,
                           module->err);
    survey *s = calloc(1, sizeof *s);
    if (!s) return gs_out_of_memory(module->err);
    s->wanted = module->filter.kernel;
    gs_status status = read_container(file, s, module);
    free(s);
    return status;
}
