/* A profile of XLA. Its events say how often each op ran, and its HLO what the op multiplies. */
#include "trace/files.h"
#include "workload/graphs/fusion.h"
#include "workload/graphs/graphs.h"
#include "workload/graphs/hlo_proto.h"

typedef struct reader {
    gs_trace trace;
    uint32_t device;
    gs_level level;
    int64_t *events; /* For each of the trace's ops; 0 for those of other devices and levels. */
    gs_keys ran;     /* Pairs of a program_id and an instruction's name. */
    int64_t *runs;   /* For each of ran. */
    size_t run_capacity;
    gs_keys embedded; /* The program_id of each program that was read. */
    gs_text_id program;
    gs_recording *out;
} reader;

static gs_text_id find_text(const reader *r, gs_word text) {
    return gs_find_key(&r->trace.texts, text.text, text.length);
}

/* Devices mostly run the same program, so a step is one device's share: the busiest one's. */
static gs_status choose_device(reader *r, gs_error *err) {
    const gs_trace *trace = &r->trace;
    int64_t *totals = calloc(trace->device_count + 1, sizeof *totals);
    r->events = calloc((size_t)trace->ops.count + 1, sizeof *r->events);
    if (!totals || !r->events) {
        free(totals);
        return gs_out_of_memory(err);
    }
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
    gs_record_note(r->out, "the counts are of the whole profile, however many steps it holds");
    if (busy > 1)
        gs_record_note(r->out, "of its %zu devices, only %.100s is read", busy,
                       gs_text_of(trace, trace->devices[r->device].name));
    return GS_OK;
}

/* On a GPU one instruction may launch several kernels. It ran as often as the rarest of them. */
static gs_status count_runs(reader *r, gs_error *err) {
    gs_keys kernels = {0};
    int64_t *launches = calloc((size_t)r->trace.ops.count + 1, sizeof *launches);
    gs_status status = launches ? GS_OK : gs_out_of_memory(err);
    for (uint32_t i = 0, id = 0; i < r->trace.ops.count && status == GS_OK; i++) {
        const gs_trace_op *op = gs_op_at(&r->trace, i);
        const gs_text_id key[] = {op->program_id, op->hlo_op ? op->hlo_op : op->name, op->name};
        if (r->events[i] && (status = gs_add_key(&kernels, key, sizeof key, &id, err)) == GS_OK)
            launches[id] += r->events[i];
    }
    for (uint32_t i = 0, id = 0; i < kernels.count && status == GS_OK; i++) {
        uint32_t known = r->ran.count;
        status = GS_RESERVE(r->runs, r->run_capacity, (size_t)known + 1, err);
        if (status == GS_OK)
            status = gs_add_key(&r->ran, gs_key(&kernels, i), 2 * sizeof(gs_text_id), &id, err);
        if (status == GS_OK && (id == known || launches[i] < r->runs[id]))
            r->runs[id] = launches[i];
    }
    gs_keys_free(&kernels);
    free(launches);
    return status;
}

static gs_status take_finding(void *context, gs_word op, const gs_finding *finding, gs_error *err) {
    reader *r = context;
    const gs_text_id key[] = {r->program, find_text(r, op)};
    uint32_t id = gs_find_key(&r->ran, key, sizeof key);
    if (id != GS_NO_KEY) return gs_record_finding(r->out, finding, r->runs[id], err);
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
    uint32_t known = r->embedded.count, id = 0;
    GS_TRY(gs_add_key(&r->embedded, &r->program, sizeof r->program, &id, err));
    if (id < known) return GS_OK;
    gs_status status =
        gs_find_in_hlo_proto((gs_bytes){program->proto, program->size}, take_finding, r, err);
    if (status != GS_OK) gs_add_context(err, "%.100s", name);
    return status;
}

/* For an op whose program is not in the profile. A TPU's has the text of its own instruction. */
static gs_status read_lone_op(reader *r, const gs_trace_op *op, int64_t runs, gs_error *err) {
    gs_instruction instruction;
    gs_finding finding = {0};
    const char *path = gs_text_of(&r->trace, op->tf_op ? op->tf_op : op->path);
    if (!gs_parse_instruction(gs_text_of(&r->trace, op->instruction), &instruction)) {
        if (op->hlo_op)
            gs_record_unsupported(r->out, runs,
                                  "no HLO in the profile, so that any op may be one; "
                                  "JAX's .xplane.pb has it");
        return GS_OK;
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
        if (finding.gemm.layout == GS_UNSAID)
            gs_record_note(r->out, "where equal sizes hide a fusion's layout, it replays as NN");
    }
    gs_set_label(&finding, gs_word_until(path, ""));
    return gs_record_finding(r->out, &finding, runs, err);
}

static gs_status read_profile(reader *r, gs_error *err) {
    if (r->trace.device_count == 0) return GS_OK;
    GS_TRY(choose_device(r, err));
    GS_TRY(count_runs(r, err));
    for (size_t i = 0; i < r->trace.program_count; i++)
        GS_TRY(read_program(r, &r->trace.programs[i], err));
    for (uint32_t i = 0; i < r->trace.ops.count; i++) {
        const gs_trace_op *op = gs_op_at(&r->trace, i);
        if (r->events[i] &&
            gs_find_key(&r->embedded, &op->program_id, sizeof op->program_id) == GS_NO_KEY)
            GS_TRY(read_lone_op(r, op, r->events[i], err));
    }
    if (r->trace.unclosed)
        gs_record_note(r->out, "its list of events has no end, so some may be missing");
    if (r->trace.complaint)
        gs_record_note(r->out, "the profiler said: %.200s",
                       gs_text_of(&r->trace, r->trace.complaint));
    return GS_OK;
}

static gs_status read_xla(const gs_workload_request *request, gs_recording *out, gs_error *err) {
    const gs_query everything = {0};
    reader r = {.out = out};
    gs_status status = gs_trace_init(&r.trace, &everything, err);
    r.trace.keeps_hlo = true;
    if (status == GS_OK) status = gs_read_trace(&r.trace, request->path, request->warn, err);
    /* That reader names the file too. */
    const char *cause = status == GS_OK ? NULL : gs_after(err->text, request->path);
    if (cause && (cause = gs_after(cause, ":"))) memmove(err->text, cause, strlen(cause) + 1);
    if (status == GS_OK) status = read_profile(&r, err);
    const char *file = basename(request->path);
    GS_FORMAT(out->name, "%.150s (whole profile)", *file ? file : request->path);
    gs_trace_free(&r.trace);
    gs_keys_free(&r.ran);
    gs_keys_free(&r.embedded);
    free(r.events);
    free(r.runs);
    return status;
}

static bool recognises(const gs_glimpse *glimpse) {
    if (glimpse->is_folder) return gs_holds_profile(glimpse->path);
    if (glimpse->is_json && strstr(glimpse->head, "\"traceEvents\"")) return true;
    /* An XSpace begins with a plane, which soon gives its name. */
    gs_word start = {glimpse->head, (size_t)gs_min((int64_t)glimpse->size, 32)};
    return glimpse->head[0] == '\n' && gs_word_holds(start, "\x12") &&
           (gs_word_holds(start, "/host:") || gs_word_holds(start, "/device:") ||
            gs_word_holds(start, "#Chip") || gs_word_holds(start, "Task Environment"));
}

const gs_workload_reader gs_xla_reader = {
    .name = "xla",
    .sought = "ops that ran in an XLA profile, and whose HLO is a dot",
    .recognises = recognises,
    .read = read_xla};
