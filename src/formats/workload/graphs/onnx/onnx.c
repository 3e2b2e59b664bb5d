/* Runs an ONNX model on shapes alone, and records the GEMMs that it meets. */
#include "formats/workload/graphs/onnx/labels.h"
#include "formats/workload/graphs/onnx/rules.h"
#include "formats/workload/graphs/onnx/scope.h"
#include "formats/workload/reader.h"
#include "io/source.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEEPEST_GRAPH = 32, MOST_STEPS = 2000000, MOST_ARGUMENTS = 100000 };

typedef struct walker {
    gs_symbolic_dims *dims;
    gs_intern_table function_names;
    gs_bytes *functions;
    size_t function_capacity;
    int depth, steps;
    bool is_corrupt, has_named_unsized;
    bool is_stale; /* The declared shapes are out of date, as when only the inputs were resized. */
    gs_recording *out;
    gs_error *err;
} walker;

/* One run of a graph or a function. */
typedef struct frame {
    gs_scope *scope;
    const gs_onnx_node *caller;
    gs_bytes function;
    int64_t runs;
    const char *unsupported; /* Why its GEMMs cannot be counted, or NULL. */
} frame;

/* What a subgraph or a function is given, and where its results go. */
typedef struct arguments {
    const gs_onnx_value *const *inputs;
    size_t input_count;
    gs_onnx_value *outputs;
    size_t output_count;
} arguments;

static gs_status run_nodes(walker *w, const frame *f, gs_bytes body, uint32_t number);

static void declare_each(walker *w, gs_scope *scope, gs_bytes graph, uint32_t list) {
    GS_EACH_FIELD(infos, graph, list, &w->is_corrupt) {
        gs_declare_tensor(scope, infos.field.bytes, list == GraphProto_input_tag, w->dims);
    }
}

static void load_graph(walker *w, gs_scope *scope, gs_bytes graph) {
    GS_EACH_FIELD(weights, graph, GraphProto_initializer_tag, &w->is_corrupt) {
        gs_onnx_value value = gs_read_onnx_tensor(weights.field.bytes, &w->is_corrupt);
        gs_word name = gs_word_of(weights.field.bytes, TensorProto_name_tag, &w->is_corrupt);
        gs_define_tensor(scope, name, &value);
    }
    if (!scope->outer) declare_each(w, scope, graph, GraphProto_input_tag);
    declare_each(w, scope, graph, GraphProto_output_tag);
    size_t uses = w->dims->uses;
    declare_each(w, scope, graph, GraphProto_value_info_tag);
    /* If the inputs have symbolic sizes and no inner tensor has, then the inner declarations date
     * from before the inputs were made symbolic. */
    if (!scope->outer) w->is_stale = w->dims->of_inputs.length && w->dims->uses == uses;
}

/* A function lists its arguments by name, and a graph by ValueInfoProto. */
static gs_word argument_name(walker *w, gs_bytes item, bool is_function) {
    return is_function ? gs_as_word(item)
                       : gs_word_of(item, ValueInfoProto_name_tag, &w->is_corrupt);
}

static gs_status run_in_scope(walker *w, const frame *f, gs_bytes body, const arguments *args) {
    bool is_function = !f->scope->outer;
    if (!is_function) load_graph(w, f->scope, body);
    size_t i = 0;
    GS_EACH_FIELD(names, body, is_function ? FunctionProto_input_tag : GraphProto_input_tag,
                  &w->is_corrupt) {
        const gs_onnx_value *given = i < args->input_count ? args->inputs[i] : NULL;
        const gs_onnx_value unknown = {.cause = gs_word_until("a subgraph's input", "")};
        gs_word name = argument_name(w, names.field.bytes, is_function);
        if (given || !is_function) gs_define_tensor(f->scope, name, given ? given : &unknown);
        i++;
    }
    GS_TRY(run_nodes(w, f, body, is_function ? FunctionProto_node_tag : GraphProto_node_tag));
    i = 0;
    GS_EACH_FIELD(names, body, is_function ? FunctionProto_output_tag : GraphProto_output_tag,
                  &w->is_corrupt) {
        const gs_onnx_value *result =
            gs_tensor_named(f->scope, argument_name(w, names.field.bytes, is_function));
        if (result && i < args->output_count) args->outputs[i] = *result;
        i++;
    }
    return GS_OK;
}

/* f.scope is the scope around a subgraph, or NULL for a function. */
static gs_status run_body(walker *w, frame f, gs_bytes body, const arguments *args) {
    if (w->depth == DEEPEST_GRAPH)
        return gs_fail(w->err, GS_INVALID, "the limit is %d nested graphs and calls",
                       DEEPEST_GRAPH);
    gs_scope scope = {.outer = f.scope, .is_corrupt = &w->is_corrupt};
    f.scope = &scope;
    w->depth++;
    gs_status status = run_in_scope(w, &f, body, args);
    w->depth--;
    gs_scope_free(&scope);
    return status;
}

static gs_status run_unsupported_subgraphs(walker *w, frame f, const gs_onnx_node *node,
                                           const char *unsupported) {
    f.unsupported = unsupported;
    GS_EACH_FIELD(attributes, node->proto, NodeProto_attribute_tag, &w->is_corrupt) {
        gs_bytes graph =
            gs_field_of(attributes.field.bytes, AttributeProto_g_tag, &w->is_corrupt).bytes;
        if (graph.size) GS_TRY(run_body(w, f, graph, &(arguments){0}));
    }
    return GS_OK;
}

static bool is_one_number(const gs_onnx_value *value) {
    return value && value->has_data && value->data.count == 1;
}

static gs_status run_if(walker *w, const frame *f, const gs_onnx_node *node, gs_onnx_value *out) {
    const gs_onnx_value *condition = gs_input(node, 0);
    if (!is_one_number(condition))
        return run_unsupported_subgraphs(w, *f, node, "a branch that may not be taken");
    const char *branch = condition->data.at[0] ? "then_branch" : "else_branch";
    return run_body(w, *f, gs_attribute(node, branch, AttributeProto_g_tag).bytes,
                    &(arguments){.outputs = out, .output_count = node->output_count});
}

/* A Loop takes (trips, condition, carried...). Its body takes (index, condition, carried...) and
 * gives (condition, carried...). values has room for both lists. */
static gs_status run_uniform_loop(walker *w, frame f, const gs_onnx_node *node,
                                  gs_onnx_value *values, const gs_onnx_value **inputs,
                                  gs_onnx_value *out) {
    size_t count = node->input_count;
    gs_onnx_value *results = values + count;
    values[0] = (gs_onnx_value){.type = DataType_INT64, .is_sized = true};
    values[1] = (gs_onnx_value){DataType_BOOL, true, .has_data = true, .data = {1, {1}}};
    for (size_t i = 0; i < count; i++) {
        if (i >= 2 && node->inputs[i]) values[i] = *node->inputs[i];
        values[i].has_data &= i < 2;
        values[i].minor_to_major.count = 0;
        inputs[i] = &values[i];
    }
    /* A trial trip, which records nothing, shows whether all trips are alike. */
    gs_bytes body = gs_attribute(node, "body", AttributeProto_g_tag).bytes;
    const arguments args = {inputs, count, results, count - 1};
    frame trial = f;
    trial.runs = 0;
    GS_TRY(run_body(w, trial, body, &args));
    const gs_onnx_value *trips = node->inputs[0], *condition = node->inputs[1];
    bool is_uniform = is_one_number(trips) &&
                      (!condition || (is_one_number(condition) && condition->data.at[0] &&
                                      is_one_number(&results[0]) && results[0].data.at[0]));
    for (size_t i = 2; i < count; i++)
        is_uniform &=
            !values[i].is_sized ||
            (results[i - 1].is_sized && gs_same_axes(&values[i].sizes, &results[i - 1].sizes));
    if (!is_uniform || __builtin_mul_overflow(f.runs, gs_max(trips->data.at[0], 0), &trial.runs))
        return run_unsupported_subgraphs(w, f, node, "a loop whose trips are unknown or unlike");
    for (size_t i = 2; i < count && i - 2 < node->output_count; i++)
        out[i - 2] = values[i];
    return trial.runs ? run_body(w, trial, body, &args) : GS_OK;
}

static gs_status run_loop(walker *w, const frame *f, const gs_onnx_node *node, gs_onnx_value *out) {
    gs_onnx_value *values = gs_allocate(2 * node->input_count, sizeof *values);
    const gs_onnx_value **inputs = gs_allocate(node->input_count, sizeof(const gs_onnx_value *));
    gs_status status = run_uniform_loop(w, *f, node, values, inputs, out);
    free(values);
    free(inputs);
    return status;
}

typedef struct function_key {
    uint64_t domain, name, overload;
} function_key;

static function_key key_of(walker *w, gs_bytes proto, uint32_t domain, uint32_t name,
                           uint32_t overload) {
    gs_word a = gs_word_of(proto, domain, &w->is_corrupt),
            b = gs_word_of(proto, name, &w->is_corrupt);
    gs_word c = gs_word_of(proto, overload, &w->is_corrupt);
    return (function_key){gs_hash(a.text, a.length), gs_hash(b.text, b.length),
                          gs_hash(c.text, c.length)};
}

/* PyTorch's exporter numbers its nodes, and lists their modules apart, outermost first:
 * "['', 'layers.0', 'layers.0.q_proj', 'linear']". The last is the op. */
static void label_by_module(walker *w, const gs_onnx_node *node, gs_finding *finding) {
    GS_EACH_FIELD(entries, node->proto, NodeProto_metadata_props_tag, &w->is_corrupt) {
        gs_bytes entry = entries.field.bytes;
        if (!gs_word_is(gs_word_of(entry, StringStringEntryProto_key_tag, &w->is_corrupt),
                        "pkg.torch.onnx.name_scopes"))
            continue;
        gs_word scopes = gs_word_of(entry, StringStringEntryProto_value_tag, &w->is_corrupt);
        const char *op = memrchr(scopes.text, ',', scopes.length);
        const char *end = op ? memrchr(scopes.text, '\'', (size_t)(op - scopes.text)) : NULL;
        const char *quote = end ? memrchr(scopes.text, '\'', (size_t)(end - scopes.text)) : NULL;
        if (quote) gs_set_path_label(finding, (gs_word){quote + 1, (size_t)(end - quote - 1)});
    }
}

static gs_status record_product(walker *w, const frame *f, const gs_onnx_node *node) {
    const gs_onnx_value *unsized = NULL;
    gs_finding finding = gs_find_in_node(node, &unsized);
    if (!gs_is_found(&finding) || f->runs == 0) return GS_OK;
    if (f->unsupported) {
        gs_record_unsupported(w->out, f->runs, "%s", f->unsupported);
        return GS_OK;
    }
    gs_word name = gs_word_of(node->proto, NodeProto_name_tag, &w->is_corrupt);
    if (unsized && unsized->lacks_dim)
        return gs_fail(w->err, GS_INVALID, "its inputs leave sizes open; give %s",
                       gs_text(&w->dims->missing));
    if (unsized && unsized->has_shape_mismatch)
        return gs_fail(w->err, GS_INVALID, "the shapes that reach a %.*s do not fit together%s",
                       (int)unsized->cause.length, unsized->cause.text,
                       w->dims->given ? "; check --dim, as an export may fix a size that it names"
                                      : "");
    if (unsized && !w->has_named_unsized)
        gs_record_note(w->out,
                       "the first GEMM that cannot be sized is \"%.*s\"; shapes that the "
                       "file declares would be used (see docs/graphs.md)",
                       (int)gs_min((int64_t)name.length, 150), name.text);
    w->has_named_unsized |= unsized != NULL;
    if (!finding.unsupported[0] && gs_input(node, 1)->is_dequantized)
        gs_record_note(w->out, "GEMMs on dequantized operands replay as written, though a runtime "
                               "may run them in the narrow type (see --dtype)");
    const char *op = name.length ? memrchr(name.text, '/', name.length) : NULL;
    if (op) gs_set_path_label(&finding, (gs_word){name.text, (size_t)(op - name.text)});
    label_by_module(w, node, &finding);
    return gs_record_finding(w->out, &finding, f->runs, w->err);
}

static gs_status apply(walker *w, const frame *f, const gs_onnx_node *node, gs_onnx_value *out) {
    function_key key =
        key_of(w, node->proto, NodeProto_domain_tag, NodeProto_op_type_tag, NodeProto_overload_tag);
    uint32_t id = gs_find_key(&w->function_names, &key, sizeof key);
    if (id != GS_NO_KEY)
        return run_body(w, (frame){NULL, node, w->functions[id], f->runs, f->unsupported},
                        w->functions[id],
                        &(arguments){node->inputs, node->input_count, out, node->output_count});
    if (gs_is_standard(node) && gs_op_is(node, "If")) return run_if(w, f, node, out);
    if (gs_is_standard(node) && gs_op_is(node, "Loop") && node->input_count >= 2)
        return run_loop(w, f, node, out);
    gs_infer_outputs(node, out);
    GS_TRY(record_product(w, f, node));
    return run_unsupported_subgraphs(w, *f, node,
                                     "a subgraph that runs an unknown number of times");
}

/* Where inference failed, takes the shape that the file declares, or else records the cause. */
static void complete_output(walker *w, const gs_onnx_node *node, const gs_onnx_value *declared,
                            gs_onnx_value *value) {
    if (declared && !value->type) value->type = declared->type;
    if (declared && declared->is_sized && value->is_sized)
        w->is_stale |= !gs_same_axes(&declared->sizes, &value->sizes);
    if (value->is_sized) return;
    for (size_t i = 0; i < node->input_count && !value->has_shape_mismatch && !value->lacks_dim;
         i++) {
        const gs_onnx_value *in = node->inputs[i];
        if (!in || in->is_sized) continue;
        if (!value->cause.length || in->has_shape_mismatch) value->cause = in->cause;
        value->lacks_dim = in->lacks_dim;
        value->has_shape_mismatch = in->has_shape_mismatch;
    }
    if (!value->cause.length) value->cause = node->op;
    if (declared && declared->is_sized && !w->is_stale && !value->has_shape_mismatch &&
        !value->lacks_dim)
        gs_set_sizes(value, &declared->sizes);
}

static gs_status run_node(walker *w, const frame *f, gs_onnx_node *node, gs_onnx_value *outputs) {
    static const gs_onnx_value undefined = {.cause = {"an undefined tensor", 19}};
    size_t i = 0;
    GS_EACH_FIELD(names, node->proto, NodeProto_input_tag, &w->is_corrupt) {
        const gs_onnx_value *found = gs_tensor_named(f->scope, gs_as_word(names.field.bytes));
        /* A function's optional input may not have been passed. */
        bool is_left_out = names.field.bytes.size == 0 || (!found && f->caller);
        node->inputs[i++] = is_left_out ? NULL : found ? found : &undefined;
    }
    GS_TRY(apply(w, f, node, outputs));
    /* Defining a tensor can invalidate node->inputs, so complete all outputs first. */
    for (int defines = 0; defines < 2; defines++) {
        i = 0;
        GS_EACH_FIELD(names, node->proto, NodeProto_output_tag, &w->is_corrupt) {
            gs_word name = gs_as_word(names.field.bytes);
            if (defines) gs_define_tensor(f->scope, name, &outputs[i]);
            if (!defines) complete_output(w, node, gs_declaration_of(f->scope, name), &outputs[i]);
            i++;
        }
    }
    return GS_OK;
}

static size_t count_fields(walker *w, gs_bytes message, uint32_t number) {
    size_t count = 0;
    GS_EACH_FIELD(items, message, number, &w->is_corrupt) {
        count++;
    }
    return count;
}

static gs_status run_nodes(walker *w, const frame *f, gs_bytes body, uint32_t number) {
    GS_EACH_FIELD(nodes, body, number, &w->is_corrupt) {
        gs_bytes proto = nodes.field.bytes;
        gs_onnx_node node = {.proto = proto,
                             .op = gs_word_of(proto, NodeProto_op_type_tag, &w->is_corrupt),
                             .domain = gs_word_of(proto, NodeProto_domain_tag, &w->is_corrupt),
                             .caller = f->caller,
                             .function = f->function,
                             .input_count = count_fields(w, proto, NodeProto_input_tag),
                             .output_count = count_fields(w, proto, NodeProto_output_tag),
                             .is_corrupt = &w->is_corrupt};
        if (w->steps++ == MOST_STEPS || node.input_count + node.output_count > MOST_ARGUMENTS)
            return gs_fail(w->err, GS_INVALID, "the limit is %d nodes, of %d arguments each",
                           MOST_STEPS, MOST_ARGUMENTS);
        node.inputs = gs_allocate(node.input_count + 1, sizeof(const gs_onnx_value *));
        gs_onnx_value *outputs = gs_allocate(node.output_count + 1, sizeof *outputs);
        gs_status status = run_node(w, f, &node, outputs);
        free(node.inputs);
        free(outputs);
        GS_TRY(status);
    }
    return GS_OK;
}

static gs_status check_dims(const gs_symbolic_dims *dims, gs_error *err) {
    const char *name = NULL;
    json_t *size = NULL;
    json_object_foreach((json_t *)dims->given, name, size) {
        if (gs_find_key(&dims->seen, name, strlen(name)) != GS_NO_KEY) continue;
        return gs_fail(err, GS_INVALID,
                       "--dim: it has no size called \"%.100s\"; its inputs have %s", name,
                       dims->of_inputs.length ? gs_text(&dims->of_inputs) : "fixed sizes");
    }
    return GS_OK;
}

static gs_status run_model(walker *w, gs_scope *scope, gs_bytes model) {
    gs_wire_field graph = gs_field_of(model, ModelProto_graph_tag, &w->is_corrupt);
    w->is_corrupt |= !graph.number;
    GS_EACH_FIELD(functions, model, ModelProto_functions_tag, &w->is_corrupt) {
        gs_bytes proto = functions.field.bytes;
        function_key key = key_of(w, proto, FunctionProto_domain_tag, FunctionProto_name_tag,
                                  FunctionProto_overload_tag);
        uint32_t id = gs_add_key(&w->function_names, &key, sizeof key);
        GS_RESERVE(w->functions, w->function_capacity, (size_t)id + 1);
        w->functions[id] = proto;
    }
    load_graph(w, scope, graph.bytes);
    GS_TRY(check_dims(w->dims, w->err));
    return run_nodes(w, &(frame){.scope = scope, .runs = 1}, graph.bytes, GraphProto_node_tag);
}

static gs_status walk_model(gs_bytes model, gs_symbolic_dims *dims, gs_recording *out,
                            gs_error *err) {
    walker w = {.dims = dims, .out = out, .err = err};
    gs_scope scope = {.is_corrupt = &w.is_corrupt};
    gs_status status = run_model(&w, &scope, model);
    gs_scope_free(&scope);
    gs_intern_table_free(&w.function_names);
    free(w.functions);
    return w.is_corrupt ? gs_fail(err, GS_INVALID, "it is cut short or corrupt, or is not ONNX")
                        : status;
}

/* Maps the file, so that its weights are never read. Zeroed if the file cannot be mapped. */
static gs_bytes map_file(const char *path) {
    struct stat about;
    int file =
        stat(path, &about) == 0 && S_ISREG(about.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return (gs_bytes){0};
    void *data = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    return data == MAP_FAILED ? (gs_bytes){0} : (gs_bytes){data, (size_t)about.st_size};
}

/* Different --dim values make a different workload, so they are part of its name. They are listed
 * in the file's order, whatever the order of the flags. */
static void name_graph(const char *path, const gs_symbolic_dims *dims, gs_recording *out) {
    if (!dims->given) return;
    GS_FORMAT(out->name, "%.100s", basename(path));
    for (uint32_t i = 0; i < dims->seen.count; i++) {
        const char *name = gs_key(&dims->seen, i);
        const json_t *size = json_object_get(dims->given, name);
        if (size)
            gs_append(out->name, sizeof out->name, ", ", "%s=%lld", name, json_integer_value(size));
    }
}

static const char lfs_pointer[] = "version https://git-lfs";

static gs_status read_source(const gs_workload_request *request, gs_source *source,
                             gs_recording *out, gs_error *err) {
    if (memcmp(source->buffer, lfs_pointer, strlen(lfs_pointer)) == 0)
        return gs_fail(err, GS_INVALID, "this is only Git LFS's pointer to it; run `git lfs pull`");
    gs_bytes mapped = gs_is_gzipped(source) ? (gs_bytes){0} : map_file(request->path);
    if (!mapped.data) GS_TRY(gs_cut_rest(source, err));
    gs_symbolic_dims dims = {.given = request->dims};
    gs_status status = walk_model(
        mapped.data ? mapped : (gs_bytes){(const uint8_t *)source->value, source->value_size},
        &dims, out, err);
    name_graph(request->path, &dims, out);
    gs_intern_table_free(&dims.seen);
    gs_string_free(&dims.of_inputs);
    gs_string_free(&dims.missing);
    if (mapped.data) munmap((void *)mapped.data, mapped.size);
    return status;
}

static gs_status read_onnx(const gs_workload_request *request, gs_recording *out, gs_error *err) {
    gs_source *source = NULL;
    gs_status status = gs_open_source(request->path, &source, err);
    if (status == GS_OK) status = read_source(request, source, out, err);
    gs_close_source(source);
    gs_shorten_labels(out);
    return status;
}

/* A ModelProto begins with its small ir_version, and goes on with another of its fields. */
static bool recognises(const gs_file_header *file_header) {
    const char *head = file_header->head;
    if (gs_after(head, lfs_pointer)) return gs_has_extension(file_header->path, "onnx");
    return file_header->size > 3 &&
           gs_field_begun_by(ModelProto_fields, (uint8_t)head[0]) == ModelProto_ir_version_tag &&
           head[1] > 0 && head[1] < 64 &&
           gs_field_begun_by(ModelProto_fields, (uint8_t)head[2]) > ModelProto_ir_version_tag;
}

const gs_workload_reader gs_onnx_reader = {
    .name = "onnx",
    .looks_for = "MatMul, Gemm, MatMulInteger, QLinearMatMul and Einsum in an ONNX model",
    .takes = GS_TAKES_DIMS,
    .recognises = recognises,
    .read = read_onnx};
