#include "inspect/tools.h"

#include "core/text.h"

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

typedef struct path {
    char text[PATH_MAX];
} path;

static bool is_in(const char *folder, size_t length, const char *below, const char *tool,
                  path *found) {
    GS_FORMAT(found->text, "%.*s%s/%s", (int)length, folder, below, tool);
    return length > 0 && access(found->text, X_OK) == 0;
}

static gs_status find_tool(const char *tool, path *found, gs_error *err) {
    for (const char *folder = getenv("PATH"); folder && *folder; folder += *folder == ':') {
        size_t length = strcspn(folder, ":");
        if (is_in(folder, length, "", tool, found)) return GS_OK;
        folder += length;
    }
    const char *const toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    for (size_t i = 0; i < GS_COUNT(toolkits); i++)
        if (toolkits[i] && is_in(toolkits[i], strlen(toolkits[i]), "/bin", tool, found))
            return GS_OK;
    return gs_fail(err, GS_ABSENT,
                   "reading it needs NVIDIA's %s, which is not on PATH or under CUDA_HOME: install "
                   "the CUDA toolkit, or conda-forge's cuda-cuobjdump and cuda-nvdisasm, or `pip "
                   "install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm` and add its "
                   "nvidia/cu13/bin to PATH",
                   tool);
}

/* cuobjdump runs nvdisasm, and is told where ours is. The caller frees the list. */
static char **environment_with(char *setting) {
    size_t count = 0;
    while (environ[count])
        count++;
    char **list = calloc(count + 2, sizeof *list);
    if (!list) return NULL;
    memcpy(list, environ, count * sizeof *list);
    list[count] = setting;
    return list;
}

/* The file is the tool's standard input, so that no name of a user's is taken for an option. */
static gs_status start(const char *tool, const char *const *options, const int streams[3],
                       pid_t *pid, gs_error *err) {
    path program, nvdisasm;
    GS_TRY(find_tool(tool, &program, err));
    GS_TRY(find_tool("nvdisasm", &nvdisasm, err));
    char setting[PATH_MAX + 16];
    GS_FORMAT(setting, "NVDISASM_PATH=%.*s", (int)(strlen(nvdisasm.text) - strlen("/nvdisasm")),
              nvdisasm.text);
    char **environment = environment_with(setting);
    if (!environment) return gs_out_of_memory(err);

    const char *arguments[GS_MOST_TOOL_OPTIONS + 3] = {program.text};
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
    char last[400] = "";
    gs_lines lines = {.file = messages, .err = err};
    lseek(messages, 0, SEEK_SET);
    for (const char *line; (line = gs_next_line(&lines));)
        GS_FORMAT(last, "%s", line);
    gs_lines_free(&lines);
    if (strstr(last, "does not contain device code"))
        return gs_fail(err, GS_INVALID, "this binary holds no CUDA code");
    return gs_fail(err, GS_INVALID, "%s failed with status %d: %s", tool, WEXITSTATUS(outcome),
                   last);
}

gs_status gs_run_tool(const char *tool, const char *const *options, int file, gs_output_fn *take,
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
    gs_lines lines = {.file = output[0], .err = err};
    if (started) status = take(&lines, context);
    gs_lines_free(&lines);
    close(output[0]);
    int outcome = 0;
    if (started && TEMP_FAILURE_RETRY(waitpid(pid, &outcome, 0)) < 0)
        status = gs_fail(err, GS_IO, "cannot wait for %s: %s", tool, strerror(errno));
    /* A tool whose output we gave up on fails for that reason. */
    if (outcome != 0 && (status == GS_OK || lines.ended))
        status = explain_failure(tool, outcome, messages, err);
    close(messages);
    return status;
}
