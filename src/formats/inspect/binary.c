/* Reads cubins, fatbins and host binaries through the listings of NVIDIA's disassemblers, or of
 * objdump for a CPU's code. */
#include "formats/inspect/readers.h"

#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef gs_status output_fn(gs_code_lines *output, void *context);

enum { MOST_TOOL_OPTIONS = 8 };

typedef struct path {
    char text[PATH_MAX];
} path;

static bool is_tool_in(const char *folder, size_t length, const char *below, const char *tool,
                       path *found) {
    GS_FORMAT(found->text, "%.*s%s/%s", (int)length, folder, below, tool);
    return length > 0 && access(found->text, X_OK) == 0;
}

static gs_status find_tool(const char *tool, path *found, gs_error *err) {
    for (const char *folder = getenv("PATH"); folder && *folder; folder += *folder == ':') {
        size_t length = strcspn(folder, ":");
        if (is_tool_in(folder, length, "", tool, found)) return GS_OK;
        folder += length;
    }
    if (strcmp(tool, "objdump") == 0)
        return gs_fail(
            err, GS_ABSENT,
            "reading a CPU's code needs objdump, which is not on PATH: install binutils");
    const char *const toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    for (size_t i = 0; i < GS_COUNT(toolkits); i++)
        if (toolkits[i] && is_tool_in(toolkits[i], strlen(toolkits[i]), "/bin", tool, found))
            return GS_OK;
    return gs_fail(err, GS_ABSENT,
                   "reading it needs NVIDIA's %s, which is not on PATH or under CUDA_HOME: install "
                   "the CUDA toolkit, or conda-forge's cuda-cuobjdump and cuda-nvdisasm, or `pip "
                   "install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm` and add its "
                   "nvidia/cu13/bin to PATH",
                   tool);
}

/* The environment with one more setting, which overrides any other. The caller frees the list. */
static char **environment_with(char *setting) {
    size_t count = 0;
    while (environ[count])
        count++;
    char **list = gs_allocate(count + 2, sizeof *list);
    list[0] = setting;
    memcpy(list + 1, environ, count * sizeof *list);
    return list;
}

/* The file is the tool's standard input, so that a user's file name is never taken for an option.
 */
static gs_status start(const char *tool, const char *const *options, const int streams[3],
                       pid_t *pid, gs_error *err) {
    path program, nvdisasm;
    GS_TRY(find_tool(tool, &program, err));
    char setting[PATH_MAX + 16] = "LC_ALL=C"; /* objdump translates its headings. */
    if (strcmp(tool, "objdump") != 0) {
        GS_TRY(find_tool("nvdisasm", &nvdisasm, err));
        GS_FORMAT(setting, "NVDISASM_PATH=%.*s", (int)(strlen(nvdisasm.text) - strlen("/nvdisasm")),
                  nvdisasm.text);
    }
    char **environment = environment_with(setting);

    const char *arguments[MOST_TOOL_OPTIONS + 3] = {program.text};
    size_t count = 1;
    while (*options)
        arguments[count++] = *options++;
    arguments[count] = "/proc/self/fd/0";
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&files, streams[i], i);
    int failure =
        posix_spawn(pid, program.text, &files, NULL, (char *const *)arguments, environment);
    posix_spawn_file_actions_destroy(&files);
    free(environment);
    if (!failure) return GS_OK;
    return gs_fail(err, GS_ABSENT, "cannot start %s: %s", program.text, strerror(failure));
}

static gs_status explain_failure(const char *tool, int outcome, int messages, gs_error *err) {
    if (WIFSIGNALED(outcome)) {
        int cause = WTERMSIG(outcome);
        return gs_fail(err, cause == SIGINT ? GS_INTERRUPTED : GS_INVALID, "%s was ended: %s", tool,
                       strsignal(cause));
    }
    GS_STRING(last);
    gs_code_lines lines = {.file = messages, .err = err};
    lseek(messages, 0, SEEK_SET);
    for (const char *line; (line = gs_next_plain_line(&lines));) {
        gs_string_clear(&last);
        gs_add(&last, "%s", line);
    }
    gs_code_lines_free(&lines);
    if (strstr(gs_text(&last), "does not contain device code"))
        return gs_fail(err, GS_INVALID, "this binary holds no CUDA code");
    return gs_fail(err, GS_INVALID, "%s failed with status %d: %s", tool, WEXITSTATUS(outcome),
                   gs_text(&last));
}

/* Runs "cuobjdump", "nvdisasm" or "objdump" on an open file, and lets `take` read what it prints.
 * The options end with NULL. GS_ABSENT if the tool is not installed. */
static gs_status run_tool(const char *tool, const char *const *options, int file, output_fn *take,
                          void *context, gs_error *err) {
    int output[2];
    int messages = memfd_create("messages", MFD_CLOEXEC);
    if (messages < 0 || pipe2(output, O_CLOEXEC) != 0) {
        gs_set_error(err, GS_IO, "cannot start %s: %s", tool, strerror(errno));
        if (messages >= 0) close(messages);
        return GS_IO;
    }
    pid_t pid = 0;
    gs_status status = start(tool, options, (int[]){file, output[1], messages}, &pid, err);
    close(output[1]);
    bool started = status == GS_OK;
    gs_code_lines lines = {.file = output[0], .err = err};
    if (started) status = take(&lines, context);
    gs_code_lines_free(&lines);
    close(output[0]);
    int outcome = 0;
    if (started && TEMP_FAILURE_RETRY(waitpid(pid, &outcome, 0)) < 0)
        status = gs_fail(err, GS_IO, "cannot wait for %s: %s", tool, strerror(errno));
    /* If we stopped reading early, the tool failed only because its pipe closed: keep our error. */
    if (outcome != 0 && (status == GS_OK || lines.ended))
        status = explain_failure(tool, outcome, messages, err);
    close(messages);
    return status;
}

/* Linux refuses an argument of 128 KiB, so with more names than this all kernels are listed. */
enum { MOST_NAME_BYTES = 100000 };

/* cuobjdump's dump of the ELF ignores -fun, and takes some 75 kB for each function. */
enum { MOST_FUNCTIONS_TO_DUMP = 500 };

static const struct signature {
    const char *start;
    gs_binary_kind kind;
    const char *refusal;
} signatures[] = {
    {ELFMAG, GS_HOST_BINARY, NULL},
    {"\x50\xED\x55\xBA", GS_FATBIN, NULL},
    {"!<arch>\n", GS_HOST_BINARY, NULL},
    {"BC\xC0\xDE", GS_NO_BINARY, "this is LLVM bitcode: turn it into text with llvm-dis"},
    {"ML\xEFR", GS_NO_BINARY, "this is MLIR bytecode: print the module as text"},
};

gs_status gs_binary_kind_of(const void *head, size_t size, gs_binary_kind *kind, gs_error *err) {
    *kind = GS_NO_BINARY;
    for (const struct signature *s = signatures; s < signatures + GS_COUNT(signatures); s++) {
        if (!gs_word_begins((gs_word){head, size}, s->start)) continue;
        if (s->refusal) return gs_fail(err, GS_INVALID, "%s", s->refusal);
        *kind = s->kind;
    }
    Elf64_Half machine = EM_NONE;
    if (size >= offsetof(Elf64_Ehdr, e_machine) + sizeof machine &&
        memcmp(head, ELFMAG, SELFMAG) == 0)
        memcpy(&machine, (const char *)head + offsetof(Elf64_Ehdr, e_machine), sizeof machine);
    if (machine == EM_CUDA) *kind = GS_CUBIN;
    if (machine != EM_AMDGPU) return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "this is an AMD code object: give its assembly, from hipcc -S or Triton's "
                   ".amdgcn");
}

static gs_status take_listing(gs_code_lines *listing, void *module) {
    return gs_read_code(listing, module);
}

/* What a container's table of resources says of the kernels that are wanted. */
typedef struct kernel_selection {
    const char *wanted; /* From --kernel, or NULL. */
    bool found, found_exactly, has_stack;
    int64_t functions; /* How many there are, wanted or not. */
    gs_string names;   /* Of the wanted kernels, separated by commas. */
} kernel_selection;

static bool choose_function(kernel_selection *s, gs_word name) {
    s->functions++;
    bool exact = s->wanted && gs_word_is(name, s->wanted);
    if (exact && !s->found_exactly) {
        s->has_stack = false;
        gs_string_clear(&s->names);
    }
    if (s->wanted && !exact && (s->found_exactly || !gs_word_contains(name, s->wanted)))
        return false;
    if (s->wanted && !s->found_exactly)
        gs_add_item(&s->names, ",", "%.*s", (int)name.length, name.text);
    s->found_exactly |= exact;
    return s->found = true;
}

static gs_status take_resources(gs_code_lines *table, void *context) {
    kernel_selection *s = context;
    bool chosen = false;
    for (const char *line; (line = gs_next_plain_line(table));) {
        const char *name = gs_after_word(line, "Function");
        if (name) chosen = choose_function(s, gs_word_until(name, ":"));
        const char *stack = gs_after(line, "REG:") ? gs_after_marker(line, "STACK:") : NULL;
        if (chosen && stack && gs_number_at(stack) != 0) s->has_stack = true;
    }
    return table->status;
}

/* Disassembling is slow, so only the wanted kernels are disassembled. Only the dump of the ELF
 * tells spills from local arrays, and it is requested only if a kernel has a stack. */
static gs_status read_container(int file, kernel_selection *s, gs_module *module) {
    const char *options[MOST_TOOL_OPTIONS + 1] = {0};
    size_t count = 0;
    if (module->filter.arch) {
        options[count++] = "-arch";
        options[count++] = module->filter.arch;
    }
    options[count++] = "-res-usage";
    GS_TRY(run_tool("cuobjdump", options, file, take_resources, s, module->err));
    if (s->found) {
        options[count++] = "-sass";
        options[count++] = "-symbols";
        if (s->has_stack && (!s->wanted || s->functions <= MOST_FUNCTIONS_TO_DUMP))
            options[count++] = "-elf";
        if (s->wanted && s->names.length < MOST_NAME_BYTES) {
            options[count++] = "-fun";
            options[count++] = gs_text(&s->names);
        }
    } else {
        options[count - 1] = "-ptx";
    }
    return run_tool("cuobjdump", options, file, take_listing, module, module->err);
}

static gs_status find_fatbin_section(gs_code_lines *sections, void *has_cuda) {
    for (const char *line; (line = gs_next_plain_line(sections));)
        *(bool *)has_cuda |= strstr(line, "nv_fatbin") || strstr(line, "nv_relfatbin");
    return sections->status;
}

static gs_status take_cpu_listing(gs_code_lines *listing, void *module) {
    return gs_read_cpu_code(listing, module);
}

/* Without objdump, a machine that has NVIDIA's tools can still read CUDA code. */
static gs_status holds_cuda_code(int file, bool *has_cuda, gs_error *err) {
    path found;
    *has_cuda =
        find_tool("objdump", &found, err) != GS_OK && find_tool("cuobjdump", &found, err) == GS_OK;
    if (*has_cuda) return GS_OK;
    return run_tool("objdump", (const char *[]){"--section-headers", NULL}, file,
                    find_fatbin_section, has_cuda, err);
}

gs_status gs_read_binary(int file, gs_binary_kind kind, gs_module *module) {
    if (kind == GS_CUBIN)
        return run_tool("nvdisasm", (const char *[]){NULL}, file, take_listing, module,
                        module->err);
    bool has_cuda = true;
    if (kind == GS_HOST_BINARY) GS_TRY(holds_cuda_code(file, &has_cuda, module->err));
    if (!has_cuda)
        return run_tool("objdump", (const char *[]){"--disassemble", "--no-show-raw-insn", NULL},
                        file, take_cpu_listing, module, module->err);
    kernel_selection selection = {.wanted = module->filter.kernel};
    gs_status status = read_container(file, &selection, module);
    gs_string_free(&selection.names);
    return status;
}
