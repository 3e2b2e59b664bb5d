/* The Chrome trace that PyTorch's profiler exports. */
#include "trace/chrome.h"
#include "workload/graphs/graphs.h"
#include "workload/graphs/torch_ops.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

typedef struct span {
    double start_us, end_us;
    uint32_t thread, finding, order;
    bool is_whole, is_in_linear, is_compilation, is_counted;
} span;

typedef struct reader {
    gs_keys threads, findings;
    span *spans;
    size_t count, capacity;
    int64_t steps, shapeless;
    gs_recording *out;
} reader;

static const char *text_at(const json_t *event, const char *key) {
    const char *text = json_string_value(json_object_get(event, key));
    return text ? text : "";
}

static gs_status find_thread(reader *r, const json_t *event, uint32_t *thread, gs_error *err) {
    char key[160];
    GS_FORMAT(key, "%.17g %.17g %.50s %.50s", json_number_value(json_object_get(event, "pid")),
              json_number_value(json_object_get(event, "tid")), text_at(event, "pid"),
              text_at(event, "tid"));
    return gs_add_key(&r->threads, key, strlen(key), thread, err);
}

static void note_what_is_hidden(reader *r, const char *name, const char *category) {
    if (strstr(name, "::") && strstr(name, "attention") && !strstr(name, "math") &&
        !strstr(name, "multi_head") && strcmp(name, "aten::scaled_dot_product_attention") != 0)
        gs_record_note(r->out, "the products inside fused attention kernels are left out");
    if (strstr(name, "GraphLaunch"))
        gs_record_unsupported(r->out, 1, "a CUDA or HIP graph, whose ops have no shapes");
    if (gs_after(name, "triton_tem_") && strcmp(category, "kernel") == 0)
        gs_record_unsupported(r->out, 1, "a Triton template of torch.compile");
}

static gs_status add_span(reader *r, const json_t *event, span found, gs_error *err) {
    found.start_us = json_number_value(json_object_get(event, "ts"));
    found.end_us = found.start_us + json_number_value(json_object_get(event, "dur"));
    found.order = (uint32_t)r->count;
    GS_TRY(find_thread(r, event, &found.thread, err));
    GS_TRY(GS_RESERVE(r->spans, r->capacity, r->count + 1, err));
    r->spans[r->count++] = found;
    return GS_OK;
}

static gs_status take_event(void *context, json_t *event, gs_error *err) {
    reader *r = context;
    const char *name = text_at(event, "name");
    if (strcmp(text_at(event, "ph"), "X") != 0) return GS_OK;
    /* A GPU's timeline repeats the host's annotations. */
    if (strcmp(text_at(event, "cat"), "gpu_user_annotation") == 0) return GS_OK;
    r->steps += gs_after(name, "ProfilerStep#") != NULL;
    note_what_is_hidden(r, name, text_at(event, "cat"));
    if (strstr(name, "(dynamo_timed)") && strstr(name, "compile"))
        return add_span(r, event, (span){.is_compilation = true}, err);
    gs_torch_op op;
    if (!gs_find_torch_op(name, &op)) return GS_OK;
    const json_t *args = json_object_get(event, "args");
    if (!json_object_get(args, "Input Dims")) {
        r->shapeless += op.kind != GS_TORCH_OPAQUE; /* That may be a kernel's name. */
        return GS_OK;
    }
    span found = {.is_whole = op.kind == GS_TORCH_BMM || op.kind == GS_TORCH_SCALED,
                  .is_in_linear = op.kind == GS_TORCH_LINEAR,
                  .is_counted = true};
    /* Padding can only keep equal findings apart, and recording merges them again. */
    gs_finding finding = gs_find_in_torch_op(&op, args);
    GS_TRY(gs_add_key(&r->findings, &finding, sizeof finding, &found.finding, err));
    return add_span(r, event, found, err);
}

static int outer_first(const void *left, const void *right) {
    const span *a = left, *b = right;
    if (a->thread != b->thread) return a->thread < b->thread ? -1 : 1;
    if (a->start_us != b->start_us) return a->start_us < b->start_us ? -1 : 1;
    if (a->end_us != b->end_us) return a->end_us > b->end_us ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static bool encloses(const span *outer, const span *inner) {
    return outer->thread == inner->thread && (inner->start_us + inner->end_us) / 2 < outer->end_us;
}

/* torch.compile tries each op several times, mostly on tensors that have no data. */
static void drop_compilations(reader *r) {
    span compilation = {.thread = GS_NO_KEY};
    size_t kept = 0;
    for (const span *s = r->spans; s < r->spans + r->count; s++) {
        if (encloses(&compilation, s))
            gs_record_note(r->out, "what torch.compile ran while it compiled is not counted");
        else if (s->is_compilation)
            compilation = *s;
        else
            r->spans[kept++] = *s;
    }
    r->count = kept;
}

/* The innermost op is the one that ran: linear holds addmm, and under autocast an mm in float32
 * holds one in bfloat16. But a CPU may run a batched or a scaled op by means of plain ones. */
static void choose_among_nested(reader *r) {
    span *last = NULL;
    for (span *s = r->spans; s < r->spans + r->count; s++) {
        if (last && encloses(last, s)) {
            s->is_counted = !last->is_whole || s->is_whole;
            last->is_counted = !s->is_counted;
            s->is_in_linear |= last->is_in_linear;
        }
        if (s->is_counted) last = s;
    }
}

static gs_status read_trace(reader *r, gs_source *source, gs_error *err) {
    gs_pass_bom(source);
    bool unclosed = false;
    GS_TRY(gs_walk_chrome(source, take_event, r, &unclosed, err));
    if (r->shapeless)
        return gs_fail(err, GS_INVALID,
                       "its ops have no shapes; profile again with record_shapes=True");
    if (r->count == 0) return GS_OK;
    qsort(r->spans, r->count, sizeof *r->spans, outer_first);
    drop_compilations(r);
    choose_among_nested(r);
    for (const span *s = r->spans; s < r->spans + r->count; s++) {
        gs_finding finding = *(const gs_finding *)gs_key(&r->findings, s->finding);
        if (!s->is_counted) continue;
        if (finding.gemm.layout == GS_UNSAID && s->is_in_linear) finding.gemm.layout = GS_NT;
        if (finding.gemm.layout == GS_UNSAID)
            gs_record_note(r->out, "it has no strides, so outside aten::linear the layout is "
                                   "unknown and replays as NN (see --layout)");
        GS_TRY(gs_record_finding(r->out, &finding, 1, err));
    }
    if (unclosed) gs_record_note(r->out, "its list of events has no end, so some may be missing");
    return GS_OK;
}

static int is_trace(const struct dirent *entry) {
    return fnmatch("*.pt.trace.json", entry->d_name, 0) == 0 ||
           fnmatch("*.pt.trace.json.gz", entry->d_name, 0) == 0;
}

/* How many traces tensorboard_trace_handler left in a folder. first receives a path, if any. */
static int find_traces(const char *folder, char first[PATH_MAX]) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_trace, alphasort);
    if (count > 0) gs_format(first, PATH_MAX, "%s/%s", folder, entries[0]->d_name);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count;
}

static gs_status read_torch(const gs_workload_request *request, gs_recording *out, gs_error *err) {
    char path[PATH_MAX];
    GS_FORMAT(path, "%s", request->path);
    int traces = find_traces(request->path, path);
    if (traces > 1)
        return gs_fail(err, GS_INVALID, "it holds %d of PyTorch's traces; give one, such as %.300s",
                       traces, path);
    GS_FORMAT(out->name, "%.150s", basename(path));
    reader r = {.out = out};
    gs_source *source = NULL;
    gs_status status = gs_open_source(path, &source, err);
    if (status == GS_OK) status = read_trace(&r, source, err);
    gs_close_source(source);
    if (r.steps > 1) {
        gs_record_note(out, "the counts are of all %" PRId64 " profiled steps together", r.steps);
        GS_FORMAT(out->name, "%.150s (%" PRId64 " steps)", basename(path), r.steps);
    }
    gs_keys_free(&r.threads);
    gs_keys_free(&r.findings);
    free(r.spans);
    return status;
}

static bool recognises(const gs_glimpse *glimpse) {
    if (glimpse->is_folder) {
        char path[PATH_MAX];
        GS_FORMAT(path, "%s/config.json", glimpse->path);
        return access(path, F_OK) != 0 && find_traces(glimpse->path, path) > 0;
    }
    if (!glimpse->is_json) return false;
    const char *head = glimpse->head;
    return strstr(head, "\"aten::") || strstr(head, "\"cpu_op\"") ||
           strstr(head, "\"python_function\"") ||
           (strstr(head, "\"schemaVersion\"") && strstr(head, "\"traceEvents\""));
}

const gs_workload_reader gs_torch_reader = {
    .name = "torch",
    .sought = "aten::mm, addmm, bmm and their kin in a PyTorch profile of the CPU's activity",
    .recognises = recognises,
    .read = read_torch};
