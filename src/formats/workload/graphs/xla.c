/* Reads an XLA profile as a workload. The events say how often each op ran, and the embedded HLO
 * says what the op multiplies. */
#include "formats/trace/readers.h"
#include "formats/workload/graphs/hlo_ops.h"
#include "formats/workload/graphs/xla_times.h"
#include "formats/workload/reader.h"

#include <xplane.pb.h>

/* A finding waits here until its instruction has been timed. */
typedef struct found_gemm {
    gs_finding finding;
    uint32_t instruction;
} found_gemm;

typedef struct reader {
    gs_trace trace;
    uint32_t device;
    gs_level level;
    int64_t *events;     /* For each of the trace's ops; 0 for those of other devices and levels. */
    gs_intern_table ran; /* Pairs of a program_id and an instruction's name. */
    /* One for each of ran, and then one for each of the trace's ops, which stands alone if its
     * program is not in the profile. */
    gs_timed_instruction *instructions;
    found_gemm *found;
    size_t found_count, found_capacity;
    gs_intern_table embedded; /* The program_id of each program that was read. */
    gs_text_id program;
    gs_recording *out;
} reader;

static gs_text_id find_text(const reader *r, gs_word text) {
    return gs_find_key(&r->trace.texts, text.text, text.length);
}

/* Devices mostly run the same program, so only the device with the most events is read. */
static void choose_device(reader *r) {
    const gs_trace *trace = &r->trace;
    int64_t *totals = gs_allocate(trace->device_count + 1, sizeof *totals);
    r->events = gs_allocate((size_t)trace->ops.count + 1, sizeof *r->events);
    r->level = GS_HOST_OP;
    for (uint32_t i = 0; i < trace->ops.count; i++)
        if (gs_level_of(trace, gs_op_at(trace, i)) == GS_DEVICE_OP) r->level = GS_DEVICE_OP;
    for (size_t i = 0; i < trace->event_count; i++) {
        uint32_t op = trace->events[i].op;
        if (gs_level_of(trace, gs_op_at(trace, op)) != r->level) continue;
        r->events[op]++;
        totals[gs_device_of(trace, op)]++;
    }
    size_t busy = 0;
    for (uint32_t i = 0; i < trace->device_count; i++) {
        busy += totals[i] > 0;
        if (totals[i] > totals[r->device]) r->device = i;
    }
    free(totals);
    for (uint32_t i = 0; i < trace->ops.count; i++)
        if (gs_device_of(trace, i) != r->device) r->events[i] = 0;
    if (busy > 1)
        gs_record_note(r->out, "of its %zu devices, only %.100s is read", busy,
                       gs_text_of(trace, trace->devices[r->device].name));
}

/* On a GPU one instruction may launch several kernels. It ran as often as the rarest of them. */
static void count_runs(reader *r) {
    gs_intern_table kernels = {0};
    int64_t *launches = gs_allocate((size_t)r->trace.ops.count + 1, sizeof *launches);
    for (uint32_t i = 0; i < r->trace.ops.count; i++) {
        const gs_trace_op *op = gs_op_at(&r->trace, i);
        const gs_text_id key[] = {op->program_id, op->hlo_op ? op->hlo_op : op->name, op->name};
        if (r->events[i]) launches[gs_add_key(&kernels, key, sizeof key)] += r->events[i];
    }
    r->instructions =
        gs_allocate((size_t)kernels.count + r->trace.ops.count, sizeof *r->instructions);
    for (uint32_t i = 0; i < kernels.count; i++) {
        uint32_t id = gs_add_key(&r->ran, gs_key(&kernels, i), 2 * sizeof(gs_text_id));
        int64_t *runs = &r->instructions[id].runs;
        if (*runs == 0 || launches[i] < *runs) *runs = launches[i];
    }
    gs_intern_table_free(&kernels);
    free(launches);
}

static void keep_finding(reader *r, const gs_finding *finding, uint32_t instruction) {
    if (!gs_is_found(finding)) return;
    r->instructions[instruction].gemms++;
    GS_PUSH(r->found, r->found_capacity, r->found_count, (found_gemm){*finding, instruction});
}

static gs_status take_finding(void *context, gs_word op, const gs_finding *finding, gs_error *err) {
    (void)err;
    reader *r = context;
    const gs_text_id key[] = {r->program, find_text(r, op)};
    uint32_t id = gs_find_key(&r->ran, key, sizeof key);
    if (id != GS_NO_KEY)
        keep_finding(r, finding, id);
    else
        gs_record_unsupported(r->out, 1,
                              "no event of its own, as in a CUDA graph or an untaken branch");
    return GS_OK;
}

static bool has_run(const reader *r, gs_text_id program) {
    for (uint32_t i = 0; i < r->ran.count; i++)
        if (*(const gs_text_id *)gs_key(&r->ran, i) == program) return true;
    return false;
}

static gs_status read_program(reader *r, const gs_trace_program *program, gs_error *err) {
    const char *name = gs_text_of(&r->trace, program->name), *number = strrchr(name, '(');
    if (!number || r->trace.devices[program->device].host != r->trace.devices[r->device].host)
        return GS_OK;
    r->program = find_text(r, gs_word_until(number + 1, ")"));
    if (!r->program || !has_run(r, r->program)) return GS_OK;
    uint32_t known = r->embedded.count,
             id = gs_add_key(&r->embedded, &r->program, sizeof r->program);
    if (id < known) return GS_OK;
    gs_status status =
        gs_find_in_hlo_proto((gs_bytes){program->proto, program->size}, take_finding, r, err);
    if (status != GS_OK) gs_add_context(err, "%.100s", name);
    return status;
}

/* For an op whose program is not in the profile. On a TPU the op still has its own HLO text. */
static void read_op_without_program(reader *r, uint32_t index) {
    const gs_trace_op *op = gs_op_at(&r->trace, index);
    int64_t runs = r->instructions[r->ran.count + index].runs = r->events[index];
    gs_instruction instruction;
    gs_finding finding = {0};
    const char *path = gs_text_of(&r->trace, op->tf_op ? op->tf_op : op->path);
    if (!gs_parse_instruction(gs_text_of(&r->trace, op->instruction), &instruction)) {
        if (op->hlo_op)
            gs_record_unsupported(r->out, runs,
                                  "no HLO in the profile, so that any op may be one; "
                                  "JAX's .xplane.pb has it");
        return;
    }
    if (!gs_find_in_instruction(&instruction, &(gs_values){0}, &finding) &&
        (strstr(gs_text_of(&r->trace, op->hlo_category), "convolution") ||
         strstr(instruction.attributes, "kind=kOutput"))) {
        finding = gs_names_convolution(gs_word_until(path, ""))
                      ? gs_unsupported_finding("convolution")
                      : gs_infer_fused_gemm(&instruction, op->flops);
        if (!finding.unsupported[0])
            gs_record_note(r->out, "the sizes in fusions are inferred from their operands and "
                                   "FLOPs; a .xplane.pb with its HLO states them");
        if (finding.gemm.layout == GS_UNSPECIFIED)
            gs_record_note(r->out, "where equal sizes hide a fusion's layout, it replays as NN");
    }
    gs_set_label(&finding, gs_word_until(path, ""));
    keep_finding(r, &finding, r->ran.count + index);
}

/* Reads the ops whose programs are missing. Gives each op's instruction, which the caller frees. */
static uint32_t *find_instructions(reader *r) {
    uint32_t *instruction_of = gs_allocate(r->trace.ops.count, sizeof *instruction_of);
    for (uint32_t i = 0; i < r->trace.ops.count; i++) {
        const gs_trace_op *op = gs_op_at(&r->trace, i);
        const gs_text_id key[] = {op->program_id, op->hlo_op ? op->hlo_op : op->name};
        if (!r->events[i]) {
            instruction_of[i] = GS_NO_KEY;
        } else if (gs_find_key(&r->embedded, key, sizeof *key) != GS_NO_KEY) {
            instruction_of[i] = gs_find_key(&r->ran, key, sizeof key);
        } else {
            instruction_of[i] = r->ran.count + i;
            read_op_without_program(r, i);
        }
    }
    return instruction_of;
}

/* A fusion's time is a case's only if the fusion holds no other GEMM. */
static gs_status record_findings(reader *r, gs_error *err) {
    for (size_t i = 0; i < r->found_count; i++) {
        found_gemm *f = &r->found[i];
        gs_timed_instruction *instruction = &r->instructions[f->instruction];
        if (instruction->gemms == 1 && !f->finding.unsupported[0]) {
            f->finding.gemm.times = &instruction->times;
        } else {
            gs_record_other_gemm(r->out,
                                 instruction->gemms > 1 ? "fusions of several GEMMs"
                                                        : f->finding.unsupported,
                                 instruction->runs, instruction->times.total_us);
            gs_call_times_free(&instruction->times);
        }
        GS_TRY(gs_record_finding(r->out, &f->finding, instruction->runs, err));
    }
    return GS_OK;
}

static void describe_device(const reader *r, gs_profile *profile) {
    const gs_trace_device *device = &r->trace.devices[r->device];
    const char *name = gs_text_of(&r->trace, device->name);
    profile->libraries = 1U << GS_LIBRARY_XLA;
    profile->kind = r->level == GS_HOST_OP ? GS_KIND_CPU
                    : strstr(name, "TPU")  ? GS_KIND_TPU
                    : strstr(name, "GPU")  ? GS_KIND_GPU
                                           : GS_UNKNOWN_KIND;
    if (device->spec) GS_FORMAT(profile->device, "%s", device->spec->name);
}

static gs_status read_profile(reader *r, const char *step, gs_error *err) {
    if (r->trace.device_count == 0) return GS_OK;
    if (step) {
        GS_TRY(gs_keep_xla_step(&r->trace, step, err));
    } else {
        gs_record_note(r->out, "the counts are of the whole profile, however many steps it holds");
        gs_note_xla_programs(&r->trace, r->out);
    }
    choose_device(r);
    describe_device(r, &r->out->profile);
    count_runs(r);
    for (size_t i = 0; i < r->trace.program_count; i++)
        GS_TRY(read_program(r, &r->trace.programs[i], err));
    uint32_t *instruction_of = find_instructions(r);
    gs_time_instructions(&r->trace, instruction_of, r->instructions, r->out);
    free(instruction_of);
    /* Other programs ran between the runs of the chosen one, so the gaps were not idle. */
    if (step) r->out->profile.elapsed_us = r->out->profile.idle_us = 0;
    GS_TRY(record_findings(r, err));
    if (r->trace.unclosed)
        gs_record_note(r->out, "its list of events has no end, so some may be missing");
    if (r->trace.profiler_warning)
        gs_record_note(r->out, "the profiler said: %.200s",
                       gs_text_of(&r->trace, r->trace.profiler_warning));
    return GS_OK;
}

static gs_status read_xla(const gs_workload_request *request, gs_recording *out, gs_error *err) {
    const gs_query everything = {0};
    reader r = {.out = out};
    gs_trace_init(&r.trace, &everything);
    r.trace.keeps_hlo = true;
    gs_status status = gs_read_trace(&r.trace, request->path, request->warn, err);
    /* Both gs_read_trace and our caller add the path to the message, so drop it here. */
    const char *cause = status == GS_OK ? NULL : gs_after(err->text, request->path);
    if (cause && (cause = gs_after(cause, ":"))) memmove(err->text, cause, strlen(cause) + 1);
    if (status == GS_OK) status = read_profile(&r, request->step, err);
    const char *file = basename(request->path);
    GS_FORMAT(out->name, "%.150s (whole profile)", *file ? file : request->path);
    if (request->step) gs_name_after_step(out, *file ? file : request->path, request->step, 1);
    for (size_t i = 0; i < r.found_count; i++)
        gs_call_times_free(&r.instructions[r.found[i].instruction].times);
    gs_trace_free(&r.trace);
    gs_intern_table_free(&r.ran);
    gs_intern_table_free(&r.embedded);
    free(r.events);
    free(r.instructions);
    free(r.found);
    return status;
}

static bool recognises(const gs_file_header *file_header) {
    if (file_header->is_folder) return gs_holds_profile(file_header->path);
    if (file_header->is_json && strstr(file_header->head, "\"traceEvents\"")) return true;
    /* An XSpace begins with a plane, whose name comes within its first bytes. */
    gs_word start = {file_header->head, (size_t)gs_min((int64_t)file_header->size, 32)};
    return gs_field_begun_by(XSpace_fields, (uint8_t)start.text[0]) == XSpace_planes_tag &&
           memchr(start.text, XPlane_name_tag << 3 | PB_WT_STRING, start.length) &&
           (gs_word_contains(start, "/host:") || gs_word_contains(start, "/device:") ||
            gs_word_contains(start, "#Chip") || gs_word_contains(start, "Task Environment"));
}

const gs_workload_reader gs_xla_reader = {
    .name = "xla",
    .looks_for = "ops that ran in an XLA profile, and whose HLO is a dot",
    .takes = GS_TAKES_STEP,
    .recognises = recognises,
    .read = read_xla};
