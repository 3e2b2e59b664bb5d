#include "cli/debugging.h"

#include "cli/cli.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void add_option(gs_string *command, const char *flag, const char *value) {
    gs_add(command, " %s ", flag);
    gs_add_shell_word(command, value);
}

static void add_axis(gs_string *command, const gs_case *c, gs_axis axis) {
    json_t *value = gs_axis_config_value(c, axis);
    char *dumped = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    char *text = dumped + strspn(dumped, "\"[");
    text[strcspn(text, "\"]")] = '\0';
    if (json_is_boolean(value))
        gs_add(command, " %s=%s", gs_case_axes[axis].flag, text);
    else
        add_option(command, gs_case_axes[axis].flag, text);
    free(dumped);
    json_decref(value);
}

static void add_case(gs_string *command, const gs_case *c) {
    gs_add(command, " --shape %" PRId64 "x%" PRId64 "x%" PRId64, c->m, c->n, c->k);
    for (gs_axis axis = 0; axis < GS_AXES; axis++) {
        const gs_axis_info *about = &gs_case_axes[axis];
        /* The defaults of these depend on the device, or on other flags. */
        bool is_needed = axis == GS_AXIS_DTYPE || axis == GS_AXIS_LAYOUT || axis == GS_AXIS_GROUPS;
        if (about->flag && about->role && about->ops >> c->op & 1 &&
            (is_needed || gs_axis_is_set(c, axis)))
            add_axis(command, c, axis);
    }
}

/* The device's id and its threads stand for the flags that chose them. */
static void add_device(gs_string *command, const gs_io_options *io, const gs_run *run) {
    const gs_device_info *device = &run->workers->device;
    add_option(command, "--device", device->id);
    if (device->threads > 0) gs_add(command, " --threads %d", device->threads);
    for (const gs_option *option = gs_backend_set.options; option->flag; option++) {
        const json_t *values = json_object_get(io->given, option->flag);
        for (size_t i = 0; i < json_array_size(values); i++)
            if (!gs_is_listed(option->flag, "--threads --cores --dump --shards --shard"))
                add_option(command, option->flag, json_string_value(json_array_get(values, i)));
    }
    if (run->method->seed != 1) gs_add(command, " --seed %" PRIu64, run->method->seed);
    if (run->method->pins_candidate) gs_add(command, " --candidate %d", run->method->candidate);
}

void gs_advise_on_crash(const gs_io_options *io, const gs_run *run, int slot,
                        const gs_case *problem, const gs_measurement *result, unsigned *advised) {
    const gs_provider_slot *provider = &run->workers->providers[slot];
    bool is_on_gpu =
        run->workers->device.capability > 0 && !strstr(result->outcome.text, GS_CRASH_REASON);
    if (result->outcome.status != GS_DEVICE || !gs_is_gemm(problem) || *advised >> slot & 1 ||
        run->workers->local || !(is_on_gpu || gs_is_crash_or_hang(&result->outcome)))
        return;
    *advised |= 1U << slot;
    /* An interpreter is a process of its own, which only compute-sanitizer follows unasked. */
    const char *tool = is_on_gpu             ? "compute-sanitizer --target-processes all "
                       : provider->is_python ? ""
                                             : "gdb --args ";
    GS_STRING(command);
    gs_add(&command, "%s", tool);
    gs_add_shell_word(&command, program_invocation_name);
    gs_add(&command, " check%s", provider->is_python ? "" : " --in-process");
    add_option(&command, "--provider", provider->name);
    add_case(&command, problem);
    add_device(&command, io, run);
    fflush(stdout);
    gs_tell("To repeat this case alone%s:", provider->is_python ? "" : ", in one process");
    /* It is not broken into lines, so that it can be pasted. */
    fputs("  ", stderr);
    gs_print_plain(stderr, gs_text(&command));
    fputc('\n', stderr);
}
