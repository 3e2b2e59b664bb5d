#include "workload/graphs/onnx/walk.h"

#include "workload/graphs/onnx/products.h"
#include "workload/graphs/onnx/rules.h"

/* Field numbers, from onnx.proto. */
enum { MODEL_GRAPH = 7, MODEL_FUNCTION = 25, TENSOR_NAME = 8, INFO_NAME = 1 };
enum { GRAPH_NODE = 1, GRAPH_WEIGHT = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT, GRAPH_INFO };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OP, NODE_ATTRIBUTE, NODE_DOMAIN = 7 };
enum { NODE_OVERLOAD = 8, NODE_METADATA, ENTRY_KEY = 1, ENTRY_VALUE };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 4, FUNCTION_OUTPUT };
enum { FUNCTION_NODE = 7, FUNCTION_DOMAIN = 10, FUNCTION_OVERLOAD = 13 };

enum { DEEPEST_GRAPH = 32, MOST_STEPS = 2000000, MOST_ARGUMENTS = 100000 };

typedef struct walker {
    gs_dims *dims;
    gs_keys function_names;
    gs_bytes *functions;
    size_t function_capacity;
    int depth, steps;
    bool damaged, has_named_unsized;
    bool is_stale; /* A declared shape was wrong, as after someone changed only the inputs'. */
    gs_recording *out;
    gs_error *err;
} walker;

/* One run of a graph or a function. */
typedef struct frame {
    gs_scope *scope;
    const gs_onnx_node *caller;
    gs_bytes function;
    int64_t runs;
    const char *doubt; /* Why its GEMMs cannot be counted, or NULL. */
} frame;

/* What a subgraph or a function is given, and where its results go. */
typedef struct exchange {
    const gs_onnx_value *const *inputs;
    size_t input_count;
    gs_onnx_value *outputs;
    size_t output_count;
} exchange;

static gs_status run_nodes(walker *w, const frame *f, gs_bytes body, uint32_t number);

static gs_status load_graph(walker *w, gs_scope *scope, gs_bytes graph) {
    GS_EACH_FIELD(weights, graph, GRAPH_WEIGHT, &w->damaged) {
        gs_onnx_value value = gs_read_onnx_tensor(weights.field.bytes, &w->damaged);
        gs_word name = gs_word_of(weights.field.bytes, TENSOR_NAME, &w->damaged);
        GS_TRY(gs_define_tensor(scope, name, &value, w->err));
    }
    for (uint32_t list = scope->outer ? GRAPH_OUTPUT : GRAPH_INPUT; list <= GRAPH_INFO; list++) {
        size_t uses = w->dims->uses;
        GS_EACH_FIELD(infos, graph, list, &w->damaged) {
            GS_TRY(gs_declare(scope, infos.field.bytes, list == GRAPH_INPUT, w->dims, w->err));
        }
        /* Fixed sizes throughout a model with open ones date from before those were opened. */
        if (list == GRAPH_INFO && !scope->outer)
            w->is_stale = w->dims->open[0] && w->dims->uses == uses;
    }
    return GS_OK;
}

/* A function lists its arguments by name, and a graph by ValueInfoProto. */
static gs_word argument_name(walker *w, gs_bytes item, bool is_function) {
    return is_function ? gs_as_word(item) : gs_word_of(item, INFO_NAME, &w->damaged);
}

static gs_status run_in_scope(walker *w, const frame *f, gs_bytes body, const exchange *x) {
    bool is_function = !f->scope->outer;
    if (!is_function) GS_TRY(load_graph(w, f->scope, body));
    size_t i = 0;
    GS_EACH_FIELD(names, body, is_function ? FUNCTION_INPUT : GRAPH_INPUT, &w->damaged) {
        const gs_onnx_value *given = i < x->input_count ? x->inputs[i] : NULL;
        const gs_onnx_value unknown = {.cause = gs_word_until("a subgraph's input", "")};
        gs_word name = argument_name(w, names.field.bytes, is_function);
        if (given || !is_function)
            GS_TRY(gs_define_tensor(f->scope, name, given ? given : &unknown, w->err));
        i++;
    }
    GS_TRY(run_nodes(w, f, body, is_function ? FUNCTION_NODE : GRAPH_NODE));
    i = 0;
    GS_EACH_FIELD(names, body, is_function ? FUNCTION_OUTPUT : GRAPH_OUTPUT, &w->damaged) {
        const gs_onnx_value *result =
            gs_tensor_named(f->scope, argument_name(w, names.field.bytes, is_function));
        if (result && i < x->output_count) x->outputs[i] = *result;
        i++;
    }
    return GS_OK;
}

/* f.scope is the scope around a subgraph, or NULL for a function. */
static gs_status run_body(walker *w, frame f, gs_bytes body, const exchange *x) {
    if (w->depth == DEEPEST_GRAPH)
        return gs_fail(w->err, GS_INVALID, "the limit is %d nested graphs and calls",
                       DEEPEST_GRAPH);
    gs_scope scope = {.outer = f.scope, .damaged = &w->damaged};
    f.scope = &scope;
    w->depth++;
    gs_status status = run_in_scope(w, &f, body, x);
    w->depth--;
    gs_scope_free(&scope);
    return status;
}

static gs_status run_doubtfully(walker *w, frame f, const gs_onnx_node *node, const char *doubt) {
    f.doubt = doubt;
    GS_EACH_FIELD(attributes, node->proto, NODE_ATTRIBUTE, &w->damaged) {
        gs_bytes graph = gs_field_of(attributes.field.bytes, GS_ONNX_G, &w->damaged).bytes;
        if (graph.size) GS_TRY(run_body(w, f, graph, &(exchange){0}));
    }
    return GS_OK;
}

static bool is_one_number(const gs_onnx_value *value) {
    return value && value->has_data && value->data.count == 1;
}

static gs_status run_if(walker *w, const frame *f, const gs_onnx_node *node, gs_onnx_value *out) {
    const gs_onnx_value *condition = gs_input(node, 0);
    if (!is_one_number(condition))
        return run_doubtfully(w, *f, node, "a branch that may not be taken");
    const char *branch = condition->data.at[0] ? "then_branch" : "else_branch";
    return run_body(w, *f, gs_attribute(node, branch, GS_ONNX_G).bytes,
                    &(exchange){.outputs = out, .output_count = node->output_count});
}

/* A Loop takes (trips, condition, carried...). Its body takes (index, condition, carried...) and
 * gives (condition, carried...). values has room for both lists. */
static gs_status run_steady_loop(walker *w, frame f, const gs_onnx_node *node,
                                 gs_onnx_value *values, const gs_onnx_value **inputs,
                                 gs_onnx_value *out) {
    size_t count = node->input_count;
    gs_onnx_value *results = values + count;
    values[0] = (gs_onnx_value){.type = GS_ONNX_INT64, .is_sized = true};
    values[1] = (gs_onnx_value){GS_ONNX_BOOL, true, .has_data = true, .data = {1, {1}}};
    for (size_t i = 0; i < count; i++) {
        if (i >= 2 && node->inputs[i]) values[i] = *node->inputs[i];
        values[i].has_data &= i < 2;
        values[i].minor_to_major.count = 0;
        inputs[i] = &values[i];
    }
    /* A first trip, which counts for nothing, shows whether all trips are alike. */
    gs_bytes body = gs_attribute(node, "body", GS_ONNX_G).bytes;
    const exchange x = {inputs, count, results, count - 1};
    frame trial = f;
    trial.runs = 0;
    GS_TRY(run_body(w, trial, body, &x));
    const gs_onnx_value *trips = node->inputs[0], *condition = node->inputs[1];
    bool is_steady = is_one_number(trips) &&
                     (!condition || (is_one_number(condition) && condition->data.at[0] &&
                                     is_one_number(&results[0]) && results[0].data.at[0]));
    for (size_t i = 2; i < count; i++)
        is_steady &= !values[i].is_sized || (results[i - 1].is_sized &&
                                             gs_same_axes(&values[i].sizes, &results[i - 1].sizes));
    if (!is_steady || __builtin_mul_overflow(f.runs, gs_max(trips->data.at[0], 0), &trial.runs))
        return run_doubtfully(w, f, node, "a loop whose trips are unknown or unlike");
    for (size_t i = 2; i < count && i - 2 < node->output_count; i++)
        out[i - 2] = values[i];
    return trial.runs ? run_body(w, trial, body, &x) : GS_OK;
}

static gs_status run_loop(walker *w, const frame *f, const gs_onnx_node *node, gs_onnx_value *out) {
    gs_onnx_value *values = calloc(2 * node->input_count, sizeof *values);
    const gs_onnx_value **inputs = calloc(node->input_count, sizeof(const gs_onnx_value *));
    gs_status status = values && inputs ? run_steady_loop(w, *f, node, values, inputs, out)
                                        : gs_out_of_memory(w->err);
    free(values);
    free(inputs);
    return status;
}

typedef struct function_key {
    uint64_t domain, name, overload;
} function_key;

static function_key key_of(walker *w, gs_bytes proto, uint32_t domain, uint32_t name,
                           uint32_t overload) {
    gs_word a = gs_word_of(proto, domain, &w->damaged), b = gs_word_of(proto, name, &w->damaged);
    gs_word c = gs_word_of(proto, overload, &w->damaged);
    return (function_key){gs_hash(a.text, a.length), gs_hash(b.text, b.length),
                          gs_hash(c.text, c.length)};
}

/* PyTorch's exporter numbers its nodes, and lists their modules apart, outermost first:
 * "['', 'layers.0', 'layers.0.q_proj', 'linear']". The last is the op. */
static void label_by_module(walker *w, const gs_onnx_node *node, gs_finding *finding) {
    GS_EACH_FIELD(entries, node->proto, NODE_METADATA, &w->damaged) {
        gs_bytes entry = entries.field.bytes;
        if (!gs_word_is(gs_word_of(entry, ENTRY_KEY, &w->damaged), "pkg.torch.onnx.name_scopes"))
            continue;
        gs_word scopes = gs_word_of(entry, ENTRY_VALUE, &w->damaged);
        const char *op = memrchr(scopes.text, ',', scopes.length);
        char path[256];
        size_t length = op ? (size_t)gs_min(op - scopes.text, (int64_t)sizeof path) : 0;
        for (size_t i = 0; i < length; i++)
            path[i] = (char)(strchr(".'", (op - length)[i]) ? '/' : (op - length)[i]);
        gs_set_label(finding, (gs_word){path, length});
    }
}

static gs_status record_product(walker *w, const frame *f, const gs_onnx_node *node) {
    const gs_onnx_value *unsized = NULL;
    gs_finding finding = gs_find_in_node(node, &unsized);
    if (!gs_is_found(&finding) || f->runs == 0) return GS_OK;
    if (f->doubt) {
        gs_record_unsupported(w->out, f->runs, "%s", f->doubt);
        return GS_OK;
    }
    gs_word name = gs_word_of(node->proto, NODE_NAME, &w->damaged);
    if (unsized && unsized->lacks_dim)
        return gs_fail(w->err, GS_INVALID, "its inputs leave sizes open; give %s",
                       w->dims->missing);
    if (unsized && unsized->is_misfit)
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
    gs_set_label(&finding, name);
    label_by_module(w, node, &finding);
    return gs_record_finding(w->out, &finding, f->runs, w->err);
}

static gs_status apply(walker *w, const frame *f, const gs_onnx_node *node, gs_onnx_value *out) {
    function_key key = key_of(w, node->proto, NODE_DOMAIN, NODE_OP, NODE_OVERLOAD);
    uint32_t id = gs_find_key(&w->function_names, &key, sizeof key);
    if (id != GS_NO_KEY)
        return run_body(w, (frame){NULL, node, w->functions[id], f->runs, f->doubt},
                        w->functions[id],
                        &(exchange){node->inputs, node->input_count, out, node->output_count});
    if (gs_is_standard(node) && gs_op_is(node, "If")) return run_if(w, f, node, out);
    if (gs_is_standard(node) && gs_op_is(node, "Loop") && node->input_count >= 2)
        return run_loop(w, f, node, out);
    gs_infer_outputs(node, out);
    GS_TRY(record_product(w, f, node));
    return run_doubtfully(w, *f, node, "a subgraph that runs an unknown number of times");
}

/* Where inference failed, takes what the file declares, or else notes what is to blame. */
static void settle(walker *w, const gs_onnx_node *node, const gs_onnx_value *declared,
                   gs_onnx_value *value) {
    if (declared && !value->type) value->type = declared->type;
    if (declared && declared->is_sized && value->is_sized)
        w->is_stale |= !gs_same_axes(&declared->sizes, &value->sizes);
    if (value->is_sized) return;
    for (size_t i = 0; i < node->input_count && !value->is_misfit && !value->lacks_dim; i++) {
        const gs_onnx_value *in = node->inputs[i];
        if (!in || in->is_sized) continue;
        if (!value->cause.length || in->is_misfit) value->cause = in->cause;
        value->lacks_dim = in->lacks_dim;
        value->is_misfit = in->is_misfit;
    }
    if (!value->cause.length) value->cause = node->op;
    if (declared && declared->is_sized && !w->is_stale && !value->is_misfit && !value->lacks_dim)
        gs_set_sizes(value, &declared->sizes);
}

static gs_status run_node(walker *w, const frame *f, gs_onnx_node *node, gs_onnx_value *outputs) {
    static const gs_onnx_value undefined = {.cause = {"an undefined tensor", 19}};
    size_t i = 0;
    GS_EACH_FIELD(names, node->proto, NODE_INPUT, &w->damaged) {
        const gs_onnx_value *found = gs_tensor_named(f->scope, gs_as_word(names.field.bytes));
        /* A function's optional input may not have been passed. */
        bool is_left_out = names.field.bytes.size == 0 || (!found && f->caller);
        node->inputs[i++] = is_left_out ? NULL : found ? found : &undefined;
    }
    GS_TRY(apply(w, f, node, outputs));
    /* Defining a tensor moves the inputs, so all are settled first. */
    for (int defines = 0; defines < 2; defines++) {
        i = 0;
        GS_EACH_FIELD(names, node->proto, NODE_OUTPUT, &w->damaged) {
            gs_word name = gs_as_word(names.field.bytes);
            if (defines) GS_TRY(gs_define_tensor(f->scope, name, &outputs[i], w->err));
            if (!defines) settle(w, node, gs_declaration_of(f->scope, name), &outputs[i]);
            i++;
        }
    }
    return GS_OK;
}

static size_t count_fields(walker *w, gs_bytes message, uint32_t number) {
    size_t count = 0;
    GS_EACH_FIELD(items, message, number, &w->damaged) {
        count++;
    }
    return count;
}

static gs_status run_nodes(walker *w, const frame *f, gs_bytes body, uint32_t number) {
    GS_EACH_FIELD(nodes, body, number, &w->damaged) {
        gs_bytes proto = nodes.field.bytes;
        gs_onnx_node node = {.proto = proto,
                             .op = gs_word_of(proto, NODE_OP, &w->damaged),
                             .domain = gs_word_of(proto, NODE_DOMAIN, &w->damaged),
                             .caller = f->caller,
                             .function = f->function,
                             .input_count = count_fields(w, proto, NODE_INPUT),
                             .output_count = count_fields(w, proto, NODE_OUTPUT),
                             .damaged = &w->damaged};
        if (w->steps++ == MOST_STEPS || node.input_count + node.output_count > MOST_ARGUMENTS)
            return gs_fail(w->err, GS_INVALID, "the limit is %d nodes, of %d arguments each",
                           MOST_STEPS, MOST_ARGUMENTS);
        node.inputs = calloc(node.input_count + 1, sizeof(const gs_onnx_value *));
        gs_onnx_value *outputs = calloc(node.output_count + 1, sizeof *outputs);
        gs_status status =
            node.inputs && outputs ? run_node(w, f, &node, outputs) : gs_out_of_memory(w->err);
        free(node.inputs);
        free(outputs);
        GS_TRY(status);
    }
    return GS_OK;
}

static gs_status check_dims(const gs_dims *dims, gs_error *err) {
    const char *name = NULL;
    json_t *size = NULL;
    json_object_foreach((json_t *)dims->given, name, size) {
        if (gs_find_key(&dims->seen, name, strlen(name)) != GS_NO_KEY) continue;
        return gs_fail(err, GS_INVALID,
                       "--dim: it has no size called \"%.100s\"; its inputs have %s", name,
                       dims->open[0] ? dims->open : "fixed sizes");
    }
    return GS_OK;
}

static gs_status run_model(walker *w, gs_scope *scope, gs_bytes model) {
    gs_wire_field graph = gs_field_of(model, MODEL_GRAPH, &w->damaged);
    w->damaged |= !graph.number;
    GS_EACH_FIELD(functions, model, MODEL_FUNCTION, &w->damaged) {
        gs_bytes proto = functions.field.bytes;
        function_key key = key_of(w, proto, FUNCTION_DOMAIN, FUNCTION_NAME, FUNCTION_OVERLOAD);
        uint32_t id = 0;
        GS_TRY(gs_add_key(&w->function_names, &key, sizeof key, &id, w->err));
        GS_TRY(GS_RESERVE(w->functions, w->function_capacity, (size_t)id + 1, w->err));
        w->functions[id] = proto;
    }
    GS_TRY(load_graph(w, scope, graph.bytes));
    GS_TRY(check_dims(w->dims, w->err));
    return run_nodes(w, &(frame){.scope = scope, .runs = 1}, graph.bytes, GRAPH_NODE);
}

gs_status gs_walk_onnx(gs_bytes model, gs_dims *dims, gs_recording *out, gs_error *err) {
    walker w = {.dims = dims, .out = out, .err = err};
    gs_scope scope = {.damaged = &w.damaged};
    gs_status status = run_model(&w, &scope, model);
    gs_scope_free(&scope);
    gs_keys_free(&w.function_names);
    free(w.functions);
    return w.damaged ? gs_fail(err, GS_INVALID, "it is cut short or corrupt, or is not ONNX")
                     : status;
}
