/* Finds the GEMMs in the Chrome trace that PyTorch's profiler exports. */
#include "formats/trace/readers.h"
#include "formats/workload/graphs/torch_ops.h"
#include "formats/workload/graphs/torch_times.h"
#include "formats/workload/reader.h"
#include "io/json.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

/* An op that may be a GEMM, or that tells something of the op around it. */
typedef struct span {
    gs_host_interval when;
    enum { PRODUCT, COMPILATION, GELU, ALLOCATION, GRAPH_LAUNCH } role;
    uint32_t name, order;
    uint32_t findings[2];  /* The second is GS_NO_KEY, except in fused experts. */
    int64_t rows, columns; /* Of an allocation, or of the result of a quantized linear. */
    gs_torch_op_kind kind;
    bool is_in_linear, is_counted;
    bool holds_gelu; /* A CPU's _addmm_activation calls gelu_, in the erf form. */
} span;

typedef struct reader {
    gs_intern_table threads, findings;
    span *spans;
    size_t count, capacity;
    gs_torch_timeline timeline;
    json_t *members; /* Those of the trace that say where it ran. */
    int64_t shapeless;
    bool has_launches, has_cpu_products;
    gs_recording *out;
} reader;

static uint32_t find_thread(reader *r, const json_t *event) {
    char key[160];
    GS_FORMAT(key, "%.17g %.17g %.50s %.50s", json_number_value(json_object_get(event, "pid")),
              json_number_value(json_object_get(event, "tid")), gs_get_text(event, "pid"),
              gs_get_text(event, "tid"));
    return gs_add_key(&r->threads, key, strlen(key));
}

static bool is_fused_attention(const char *name) {
    return strstr(name, "::") && strstr(name, "attention") && !strstr(name, "math") &&
           !strstr(name, "multi_head") && strcmp(name, "aten::scaled_dot_product_attention") != 0;
}

static void add_span(reader *r, const char *name, span found) {
    found.name = gs_add_key(&r->timeline.names, name, strlen(name));
    found.order = (uint32_t)r->count;
    GS_PUSH(r->spans, r->capacity, r->count, found);
}

/* Padding bytes may give equal findings different keys. That is harmless: recording merges them. */
static uint32_t keep_finding(reader *r, gs_finding finding) {
    return gs_add_key(&r->findings, &finding, sizeof finding);
}

static const gs_finding *finding_of(const reader *r, const span *s, int which) {
    return gs_key(&r->findings, s->findings[which]);
}

static void take_product(reader *r, const gs_torch_op *op, const json_t *args, span found) {
    if (!json_object_get(args, "Input Dims")) {
        r->shapeless += op->kind != GS_TORCH_OPAQUE; /* An opaque name may be a kernel's. */
        return;
    }
    found.kind = op->kind;
    found.is_in_linear = op->kind == GS_TORCH_LINEAR;
    found.is_counted = true;
    found.findings[0] = keep_finding(r, gs_find_in_torch_op(op, args));
    found.findings[1] = GS_NO_KEY;
    found.rows = finding_of(r, &found, 0)->gemm.m;
    if (op->kind == GS_TORCH_FUSED_EXPERTS && !finding_of(r, &found, 0)->unsupported[0])
        found.findings[1] = keep_finding(r, gs_find_in_fused_experts(op, args, 1));
    add_span(r, op->name, found);
}

static gs_status take_event(void *context, json_t *event, gs_error *err) {
    reader *r = context;
    const char *name = gs_get_text(event, "name"), *category = gs_get_text(event, "cat");
    const json_t *args = json_object_get(event, "args");
    if (strcmp(gs_get_text(event, "ph"), "X") != 0) return GS_OK;
    /* A GPU's timeline repeats the host's annotations. */
    if (strcmp(category, "gpu_user_annotation") == 0) return GS_OK;
    span found = {.when.thread = find_thread(r, event)};
    GS_TRY(gs_read_chrome_time(event, "ts", &found.when.start_us, err));
    if (json_object_get(event, "dur"))
        GS_TRY(gs_read_chrome_time(event, "dur", &found.when.duration_us, err));
    found.when.end_us = found.when.start_us + found.when.duration_us;
    gs_add_to_timeline(&r->timeline, event, &found.when);
    if (is_fused_attention(name))
        gs_record_note(r->out, "the products inside fused attention kernels are left out");
    r->has_launches |= strstr(name, "LaunchKernel") != NULL;
    r->has_cpu_products |= strcmp(name, "aten::resolve_conj") == 0;
    gs_torch_op op;
    if (strstr(name, "GraphLaunch")) {
        found.role = GRAPH_LAUNCH;
    } else if (strstr(name, "(dynamo_timed)") && strstr(name, "compile")) {
        found.role = COMPILATION;
    } else if (strcmp(name, "aten::gelu_") == 0) {
        found.role = GELU;
    } else if (gs_find_torch_allocation(name, args, &found.rows, &found.columns)) {
        found.role = ALLOCATION;
    } else {
        if (gs_find_torch_op(name, &op)) take_product(r, &op, args, found);
        return GS_OK;
    }
    add_span(r, name, found);
    return GS_OK;
}

static int outer_first(const void *left, const void *right) {
    const span *a = left, *b = right;
    int order = gs_order_intervals(&a->when, &b->when);
    return order ? order : GS_ORDER(a->order, b->order);
}

static bool encloses(const span *outer, const span *inner) {
    return gs_interval_encloses(&outer->when, &inner->when);
}

/* Drops what lies outside --step, and what torch.compile tried: it runs each op several times,
 * mostly on tensors that have no data. */
static void drop_unwanted_spans(reader *r) {
    span compilation = {.when.thread = GS_NO_KEY};
    size_t kept = 0;
    for (const span *s = r->spans; s < r->spans + r->count; s++) {
        if (s->role != COMPILATION && gs_window_of(&r->timeline, &s->when) < 0) continue;
        if (encloses(&compilation, s)) {
            gs_record_note(r->out, "what torch.compile ran while it compiled is not counted");
        } else if (s->role == GRAPH_LAUNCH) {
            gs_record_unsupported(r->out, 1, "a CUDA or HIP graph, whose ops have no shapes");
        } else {
            if (s->role == COMPILATION) compilation = *s;
            r->spans[kept++] = *s;
        }
    }
    r->count = kept;
}

/* A CPU may run a batched or a scaled op by means of plain ones, and fused experts call ops of
 * their own. */
static bool hides_plain_ops(const span *s) {
    return s->kind == GS_TORCH_BMM || s->kind == GS_TORCH_SCALED || s->findings[1] != GS_NO_KEY;
}

/* The innermost op is the one that ran: linear holds addmm, and under autocast an mm in float32
 * holds one in bfloat16. A quantized linear shows its N only when it allocates its result. */
static void choose_among_nested(reader *r) {
    span *last = NULL;
    for (span *s = r->spans; s < r->spans + r->count; s++) {
        bool is_inner = last && encloses(last, s);
        if (is_inner && s->role == GELU) {
            last->holds_gelu = true;
        } else if (is_inner && s->role == ALLOCATION) {
            if (s->rows == last->rows) last->columns = s->columns;
        } else if (is_inner && s->role == PRODUCT) {
            s->is_counted = !hides_plain_ops(last) || (hides_plain_ops(s) && s->kind == last->kind);
            last->is_counted = !s->is_counted;
            s->is_in_linear |= last->is_in_linear;
        }
        if (s->is_counted) last = s;
    }
}

/* Leaves the GEMMs that are counted and the compilations, of which none lies within another. */
static void keep_calls(reader *r) {
    size_t kept = 0;
    for (const span *s = r->spans; s < r->spans + r->count; s++)
        if ((s->is_counted && gs_is_found(finding_of(r, s, 0))) ||
            (s->role == COMPILATION && !(kept && encloses(&r->spans[kept - 1], s))))
            r->spans[kept++] = *s;
    r->count = kept;
}

/* The span's finding, with what the ops around and within it have shown. */
static gs_finding completed_finding(const reader *r, const span *s, int which) {
    gs_finding finding = *finding_of(r, s, which);
    gs_recorded *gemm = &finding.gemm;
    if (s->holds_gelu && gemm->activation == GS_GELU) {
        gemm->activation = GS_ACTIVATION_NONE;
        gemm->omissions |= GS_OMITS_ERF_GELU;
    }
    if (gemm->layout == GS_UNSPECIFIED && s->is_in_linear) gemm->layout = GS_NT;
    if (s->kind != GS_TORCH_QUANTIZED_LINEAR || finding.unsupported[0]) return finding;
    gemm->n = s->columns;
    return s->columns ? finding
                      : gs_unsupported_finding("a quantized linear whose N is not recorded");
}

static gs_torch_call call_of(const reader *r, const span *s) {
    gs_torch_call call = {.when = s->when, .times_us = {NAN, NAN}};
    if (s->role == COMPILATION) return call;
    call.name = gs_key(&r->timeline.names, s->name);
    if (!completed_finding(r, s, 0).unsupported[0]) call.cases = 1 + (s->findings[1] != GS_NO_KEY);
    return call;
}

/* Names the device only if all that ran kernels have one name. */
static void name_gpu(const reader *r, gs_profile *profile) {
    const json_t *devices = json_object_get(r->members, "deviceProperties");
    const char *name = NULL;
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        double id = gs_get_number(device, "id");
        bool is_used = false;
        for (size_t j = 0; j < r->timeline.gpu_count && !is_used; j++)
            is_used = !(fabs(r->timeline.gpu[j].device - id) > 0);
        if (!is_used) continue;
        if (name && strcmp(name, gs_get_text(device, "name")) != 0) return;
        name = gs_get_text(device, "name");
    }
    GS_FORMAT(profile->device, "%s", gs_text_or(name, ""));
}

/* An op that only launches a kernel returns long before the product is done. So on a machine with
 * a GPU, an op's time is a GEMM's only if the profile shows the CPU multiplying: the CPU's products
 * call resolve_conj, and a GPU's do not. */
static void time_calls(reader *r, gs_torch_call *calls) {
    gs_profile *profile = &r->out->profile;
    bool has_gpu = json_array_size(json_object_get(r->members, "deviceProperties")) > 0;
    GS_FORMAT(profile->host, "%s", gs_get_text(r->members, "host_name"));
    if (r->timeline.gpu_count > 0) {
        profile->kind = GS_KIND_GPU;
        name_gpu(r, profile);
        gs_time_gpu_calls(&r->timeline, calls, r->count, r->out);
    } else if (r->has_launches || (has_gpu && !r->has_cpu_products)) {
        gs_record_note(r->out, "it has no kernels of its GPU, and so no times; profile with "
                               "ProfilerActivity.CUDA too");
    } else {
        profile->kind = GS_KIND_CPU;
        gs_time_cpu_calls(&r->timeline, calls, r->count, r->out);
    }
}

/* Only the ops of oneDNN and MKL name their library. The others call the BLAS that PyTorch was
 * built with, or oneDNN for types that a BLAS lacks. */
static void note_cpu_library(const span *s, const gs_recorded *gemm, gs_profile *profile) {
    if (s->kind == GS_TORCH_MKLDNN_LINEAR || s->kind == GS_TORCH_ONEDNN_QLINEAR)
        profile->libraries |= 1U << GS_LIBRARY_ONEDNN;
    else if (s->kind == GS_TORCH_MKL_LINEAR)
        profile->libraries |= 1U << GS_LIBRARY_MKL;
    else if (s->kind == GS_TORCH_MM || s->kind == GS_TORCH_BMM || s->kind == GS_TORCH_LINEAR)
        profile->possible_libraries |= gemm->dtype == GS_FLOAT32 || gemm->dtype == GS_FLOAT64
                                           ? 1U << GS_LIBRARY_MKL | 1U << GS_LIBRARY_OPENBLAS
                                           : 1U << GS_LIBRARY_ONEDNN;
}

static gs_status record_call(reader *r, const span *s, const gs_torch_call *call, gs_error *err) {
    gs_profile *profile = &r->out->profile;
    profile->is_pytorch = true;
    for (int which = 0; call->name && which < gs_max(call->cases, 1); which++) {
        gs_finding finding = completed_finding(r, s, which);
        gs_recorded *gemm = &finding.gemm;
        gemm->time_us = call->times_us[which];
        if (call->is_tfloat32 && gemm->dtype == GS_FLOAT32 && gemm->b_dtype == GS_FLOAT32)
            gemm->dtype = gemm->b_dtype = GS_TFLOAT32;
        if (gemm->layout == GS_UNSPECIFIED)
            gs_record_note(r->out, "it has no strides, so outside aten::linear the layout is "
                                   "unknown and replays as NN (see --layout)");
        /* The label keeps these calls from those of the same case that have a time. */
        if (profile->kind == GS_KIND_GPU && !call->has_kernels && call->cases) {
            gs_append(finding.label, sizeof finding.label, ", ", "no kernel recorded");
            gs_record_note(r->out, "some GEMMs have no kernel in it, and so no time: they ran on "
                                   "the CPU, or after the profiler had stopped");
        }
        if (profile->kind == GS_KIND_CPU && call->cases) note_cpu_library(s, gemm, profile);
        GS_TRY(gs_record_finding(r->out, &finding, 1, err));
    }
    return GS_OK;
}

static gs_status read_trace(reader *r, gs_source *source, const char *file, const char *step,
                            gs_error *err) {
    gs_pass_bom(source);
    bool unclosed = false;
    GS_TRY(gs_walk_chrome(source, take_event, r, r->members, &unclosed, err));
    if (r->shapeless)
        return gs_fail(err, GS_INVALID,
                       "its ops have no shapes; profile again with record_shapes=True");
    GS_TRY(gs_choose_windows(&r->timeline, step, file, r->out, err));
    if (unclosed) gs_record_note(r->out, "its list of events has no end, so some may be missing");
    if (r->count > 0) {
        qsort(r->spans, r->count, sizeof *r->spans, outer_first);
        drop_unwanted_spans(r);
        choose_among_nested(r);
        keep_calls(r);
    }
    gs_torch_call *calls = gs_allocate(r->count, sizeof *calls);
    for (size_t i = 0; i < r->count; i++)
        calls[i] = call_of(r, &r->spans[i]);
    time_calls(r, calls);
    gs_status status = GS_OK;
    for (size_t i = 0; i < r->count && status == GS_OK; i++)
        status = record_call(r, &r->spans[i], &calls[i], err);
    free(calls);
    return status;
}

static int is_trace(const struct dirent *entry) {
    return fnmatch("*.pt.trace.json", entry->d_name, 0) == 0 ||
           fnmatch("*.pt.trace.json.gz", entry->d_name, 0) == 0;
}

/* Counts the traces that tensorboard_trace_handler left in a folder, and gives the first's path. */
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
    reader r = {.out = out, .members = json_pack("{snsn}", "deviceProperties", "host_name")};
    gs_source *source = NULL;
    gs_status status = gs_open_source(path, &source, err);
    if (status == GS_OK) status = read_trace(&r, source, basename(path), request->step, err);
    gs_close_source(source);
    json_decref(r.members);
    gs_intern_table_free(&r.threads);
    gs_intern_table_free(&r.findings);
    gs_torch_timeline_free(&r.timeline);
    free(r.spans);
    return status;
}

static bool recognises(const gs_file_header *file_header) {
    if (file_header->is_folder) {
        char path[PATH_MAX];
        GS_FORMAT(path, "%s/config.json", file_header->path);
        return access(path, F_OK) != 0 && find_traces(file_header->path, path) > 0;
    }
    if (!file_header->is_json) return false;
    const char *head = file_header->head;
    return strstr(head, "\"aten::") || strstr(head, "\"cpu_op\"") ||
           strstr(head, "\"python_function\"") ||
           (strstr(head, "\"schemaVersion\"") && strstr(head, "\"traceEvents\""));
}

const gs_workload_reader gs_torch_reader = {
    .name = "torch",
    .looks_for = "aten::mm, addmm, bmm and their kin in a PyTorch profile of the CPU's activity",
    .takes = GS_TAKES_STEP,
    .recognises = recognises,
    .read = read_torch};
