/* Reads StableHLO and MHLO, in the pretty or the generic form. It relies on how MLIR prints them:
 * one op per line, and each region opened by a brace at the end of a line. */
#include "formats/workload/graphs/values.h"
#include "formats/workload/reader.h"

/* The next value that text names, without its %. Empty if there is none. */
static gs_word next_value(const char *text) {
    text += strcspn(text, "%");
    return gs_word_until(text + (*text == '%'), " \t,:=()");
}

/* "contracting_dims = [1] x [0]", or else "lhs_contracting_dimensions = [1]" and its rhs_
 * counterpart. */
static bool read_axes(const char *text, const char *role, gs_dimensions *a, gs_dimensions *b) {
    char key[48];
    GS_FORMAT(key, "%s_dims =", role);
    const char *pair = gs_after_marker(text, key);
    if (pair) return gs_parse_axes(pair, a) && gs_parse_axes(gs_after_marker(pair, "x"), b);
    GS_FORMAT(key, "lhs_%s_dimensions =", role);
    if (!gs_parse_axes(gs_after_marker(text, key), a)) return false;
    key[0] = 'r';
    return gs_parse_axes(gs_after_marker(text, key), b);
}

static const char *next_type(const char *text) {
    return text && *text ? strstr(text + 1, "tensor<") : NULL;
}

/* An algorithm names the types that are multiplied, whatever the operands are stored as. */
static void apply_algorithm(const char *text, gs_finding *finding) {
    const char *a = gs_after_marker(text, "lhs_precision_type =");
    const char *b = gs_after_marker(text, "rhs_precision_type =");
    if (!a || !b || finding->unsupported[0]) return;
    char names[2][24];
    GS_FORMAT(names[0], "%.*s", (int)strcspn(a, " ,>"), a);
    GS_FORMAT(names[1], "%.*s", (int)strcspn(b, " ,>"), b);
    gs_set_types(finding, names[0], names[1], NULL);
    finding->gemm.fast_accum = strstr(text, "allow_imprecise_accumulation = true");
    if (gs_number_at(gs_after_marker(text, "num_primitive_operations =")) > 1)
        *finding = gs_unsupported_finding("an algorithm of several passes");
}

static bool is_dot(gs_word op) {
    return gs_word_is(op, "dot") || gs_word_is(op, "dot_general") || gs_word_is(op, "ragged_dot");
}

static gs_finding find_dot(gs_word op, const char *text, const gs_values *values) {
    bool is_ragged = gs_word_is(op, "ragged_dot");
    gs_dimensions ragged = {0}, groups = {0};
    gs_dot_operand a = {0}, b = {0};
    const char *type = next_type(strstr(text, ": ("));
    a.tensor = gs_parse_mlir_type(type);
    b.tensor = gs_parse_mlir_type(type = next_type(type));
    if (is_ragged) type = next_type(type); /* The sizes of the groups. */
    gs_tensor result = gs_parse_mlir_type(next_type(type));
    gs_word first = next_value(text), second = next_value(gs_word_end(first));
    a.tensor.minor_to_major = gs_value_named(values, first).tensor.minor_to_major;
    b.tensor.minor_to_major = gs_value_named(values, second).tensor.minor_to_major;
    if (gs_word_is(op, "dot")) {
        gs_push_axis(&a.contracting, a.tensor.sizes.count - 1);
        gs_push_axis(&b.contracting, 0);
    } else if (!read_axes(text, "contracting", &a.contracting, &b.contracting) ||
               !read_axes(text, "batching", &a.batch, &b.batch) ||
               !gs_parse_axes(gs_after_marker(text, "lhs_ragged_dimensions ="), &ragged) ||
               !gs_parse_axes(gs_after_marker(text, "rhs_group_dimensions ="), &groups)) {
        return gs_unsupported_finding("dimension numbers that cannot be read");
    }
    gs_finding finding = is_ragged ? gs_find_ragged_dot(&a, &b, &ragged, &groups, &result)
                                   : gs_find_dot(&a, &b, &result);
    apply_algorithm(text, &finding);
    return finding;
}

/* op is the name without its dialect, and rest is the text after it. False for an op that is not a
 * matrix product. */
static bool find_in_op(gs_word op, const char *rest, const gs_values *values, gs_finding *out) {
    static const char *const others[] = {"convolution", "dynamic_conv", "scaled_dot", "sparse_dot",
                                         "einsum"};
    if (is_dot(op)) {
        *out = find_dot(op, rest, values);
        return true;
    }
    for (size_t i = 0; i < GS_COUNT(others); i++) {
        if (!gs_word_is(op, others[i])) continue;
        *out = gs_unsupported_finding("%s", others[i]);
        return true;
    }
    if (!gs_word_is(op, "custom_call")) return false;
    const char *target = gs_after_marker(rest, "call_target_name =");
    if (!target && !(target = gs_after(rest, "@"))) return false;
    return gs_find_custom_kernel(gs_symbol_at(target), out);
}

enum { DEEPEST_REGION = 64, LONGEST_DOT = 4096 };

/* What an op does with its regions. */
typedef enum region_use { RUNS_ONCE, DEFINES_FUNCTION, LOOPS, BRANCHES, REPEATS } region_use;

/* An op that has regions. */
typedef struct region_op {
    region_use region_use;
    int regions;
    uint32_t region; /* The region that is open. */
    gs_loop loop;
} region_op;

typedef struct reader {
    gs_call_graph program;
    gs_values values;
    gs_intern_table functions;
    region_op stack[DEEPEST_REGION]; /* stack[0] stands for the file. */
    int depth;
    region_op latest;             /* The last op read. Its first region may open on a later line. */
    char unfinished[LONGEST_DOT]; /* A dot that is spread over lines. */
    gs_recording *out;
    gs_error *err;
} reader;

static uint32_t current_region(const reader *r) {
    return r->stack[r->depth].region;
}

static region_use region_use_of(gs_word op) {
    if (gs_word_is(op, "func")) return DEFINES_FUNCTION;
    if (gs_word_is(op, "while")) return LOOPS;
    if (gs_word_is(op, "case") || gs_word_is(op, "if")) return BRANCHES;
    bool once = gs_word_is(op, "module") || gs_word_is(op, "manual_computation") ||
                gs_word_is(op, "named_computation") || gs_word_is(op, "fusion");
    return once ? RUNS_ONCE : REPEATS;
}

static gs_status name_function(reader *r, const char *symbol, uint32_t region) {
    if (!symbol) return GS_OK;
    gs_word name = gs_symbol_at(symbol);
    uint32_t known = r->functions.count, id = gs_add_key(&r->functions, name.text, name.length);
    if (id < known)
        return gs_fail(r->err, GS_INVALID, "a second module begins with @%.*s; give one at a time",
                       (int)name.length, name.text);
    id = gs_region_named(&r->program, name);
    gs_add_region_call(&r->program, id, region, 1);
    return GS_OK;
}

static gs_status open_region(reader *r, const region_op *of, const char *line) {
    if (r->depth + 1 == DEEPEST_REGION)
        return gs_fail(r->err, GS_INVALID, "the limit is %d nested regions", DEEPEST_REGION);
    uint32_t outer = current_region(r);
    region_op *op = &r->stack[++r->depth];
    *op = *of;
    if (op->region_use == LOOPS) {
        op->region = op->regions++ == 0 ? op->loop.condition : op->loop.body;
        return GS_OK;
    }
    op->region = gs_add_unnamed_region(&r->program);
    if (op->region_use == DEFINES_FUNCTION) {
        const char *symbol = gs_after_marker(line, "sym_name =");
        if (op->regions++ > 0) return GS_OK;
        gs_forget_names(&r->values);
        return name_function(r, symbol || *line == '"' ? symbol : gs_after_marker(line, "@"),
                             op->region);
    }
    int64_t times = op->region_use == RUNS_ONCE  ? 1
                    : op->region_use == BRANCHES ? GS_IF_CHOSEN
                                                 : GS_UNKNOWN_TRIPS;
    gs_add_region_call(&r->program, outer, op->region, times);
    return GS_OK;
}

static gs_status close_region(reader *r, const char *line, bool opens) {
    if (r->depth == 0) return gs_fail(r->err, GS_INVALID, "a brace that closes nothing");
    region_op op = r->stack[r->depth--];
    /* Older generic text has a function's attributes after its body. */
    if (op.region_use == DEFINES_FUNCTION)
        GS_TRY(name_function(r, gs_after_marker(line, "sym_name ="), op.region));
    if (opens) return open_region(r, &op, line);
    if (op.region_use != LOOPS) return GS_OK;
    if (op.regions == 1) {
        r->latest = op; /* "do {" is on the next line. */
        return GS_OK;
    }
    /* The pretty form names the arguments of both regions at once. */
    gs_loop counted = op.loop;
    counted.body = counted.condition;
    gs_add_loop(&r->program, current_region(r), &op.loop, gs_trip_count(&r->values, &counted));
    return GS_OK;
}

static void define_carried(reader *r, gs_word name, const gs_loop *loop, size_t slot) {
    gs_value value = {.term = {GS_CARRIED_TERM, loop->condition, (uint32_t)slot, 0}};
    gs_define_value(&r->values, name, &value);
}

static void take_block(reader *r, const char *line) {
    const region_op *op = &r->stack[r->depth];
    size_t slot = 0;
    for (gs_word name = next_value(line); name.length; name = next_value(gs_word_end(name)))
        if (op->region_use == LOOPS)
            define_carried(r, name, &op->loop, slot++);
        else
            gs_define_value(&r->values, name, &(gs_value){0});
}

/* Takes "%a, %b", and "%x = %a, %y = %b" if loop is not NULL. */
static void read_tuple(reader *r, const char *text, const gs_loop *loop, gs_tuple *tuple) {
    *tuple = (gs_tuple){0};
    for (gs_word name = next_value(text); name.length; name = next_value(gs_word_end(name))) {
        if (loop && *gs_skip_blanks(gs_word_end(name)) == '=')
            define_carried(r, name, loop, tuple->count);
        else
            gs_extend_tuple(&r->values, tuple, gs_value_named(&r->values, name).term);
    }
}

static void begin_loop(reader *r, const char *rest) {
    gs_loop *loop = &r->latest.loop;
    loop->condition = gs_add_unnamed_region(&r->program);
    loop->body = gs_add_unnamed_region(&r->program);
    read_tuple(r, rest, loop, &loop->first);
}

static void take_return(reader *r, const char *rest) {
    region_op *op = &r->stack[r->depth];
    if (op->region_use != LOOPS) return;
    if (op->regions > 1) {
        read_tuple(r, rest, NULL, &op->loop.next);
        return;
    }
    gs_value test = gs_value_named(&r->values, next_value(rest));
    op->loop.lesser = test.lesser;
    op->loop.greater = test.greater;
}

/* A compiler folds a transpose into the dot that reads it, so it only changes the layout. */
static gs_dimensions transposed_order(const char *rest, const gs_dimensions *order) {
    char list[128] = "";
    const char *text = gs_after_marker(rest, "array<i64:");
    if (text) GS_FORMAT(list, "[%.*s]", (int)strcspn(text, ">"), text);
    gs_dimensions from = {0};
    if (!gs_parse_axes(text ? list : strchr(rest, '['), &from)) return (gs_dimensions){0};
    return gs_transposed_order(&from, order);
}

static gs_value evaluate(const reader *r, gs_word op, const char *rest) {
    gs_value value = {0};
    if (gs_word_is(op, "constant")) {
        value.term = gs_constant_term(gs_after_marker(rest, "dense<"), '>');
        return value;
    }
    gs_word name = next_value(rest);
    gs_value a = gs_value_named(&r->values, name);
    gs_term b = gs_value_named(&r->values, next_value(gs_word_end(name))).term;
    if (gs_word_is(op, "add")) value.term = gs_sum_of_terms(a.term, b);
    if (gs_word_is(op, "convert")) value.tensor = a.tensor;
    if (gs_word_is(op, "transpose"))
        value.tensor.minor_to_major = transposed_order(rest, &a.tensor.minor_to_major);
    if (gs_word_is(op, "compare") && (gs_after(rest, "LT") || strstr(rest, "direction LT"))) {
        value.lesser = a.term;
        value.greater = b;
    }
    return value;
}

static void take_call(reader *r, gs_word op, const char *rest) {
    const char *symbol = gs_word_is(op, "call")        ? gs_after_marker(rest, "@")
                         : gs_word_is(op, "composite") ? gs_after_marker(rest, "decomposition = @")
                                                       : NULL;
    if (!symbol) return;
    gs_word name = *symbol == '"' ? gs_symbol_at(symbol) : gs_word_until(symbol, " (,}");
    uint32_t callee = gs_region_named(&r->program, name);
    gs_add_region_call(&r->program, current_region(r), callee, 1);
}

static void take_op(reader *r, const char *line) {
    const char *start = *line == '%' ? gs_after_marker(line, "=") : line;
    if (!start) return;
    gs_word op = gs_symbol_at(start);
    const char *rest = gs_skip_blanks(gs_word_end(op) + (*gs_word_end(op) == '"'));
    for (const char *dot = NULL; (dot = gs_word_contains(op, "."));)
        op = (gs_word){dot + 1, (size_t)(gs_word_end(op) - dot - 1)};
    if (gs_word_is(op, "cond") || gs_word_is(op, "do")) return;
    if (is_dot(op) && !strstr(rest, "->")) {
        GS_FORMAT(r->unfinished, "%s", line);
        return;
    }
    r->latest = (region_op){.region_use = region_use_of(op)};
    if (gs_word_is(op, "module") && gs_number_at(gs_after_marker(rest, "num_partitions =")) > 1)
        gs_note_unpartitioned(r->out);
    if (r->latest.region_use == LOOPS) begin_loop(r, rest);
    if (gs_word_is(op, "return")) {
        take_return(r, rest);
        return;
    }
    take_call(r, op, rest);
    gs_finding finding;
    if (find_in_op(op, rest, &r->values, &finding))
        gs_add_finding(&r->program, current_region(r), &finding);
    gs_value value = evaluate(r, op, rest);
    if (*line == '%') gs_define_value(&r->values, next_value(line), &value);
}

static gs_status continue_dot(reader *r, const char *line) {
    char whole[LONGEST_DOT];
    if (*line == '%' || strlen(r->unfinished) + strlen(line) + 2 > sizeof whole)
        return gs_fail(r->err, GS_INVALID, "the dot operation before this line has no types");
    GS_FORMAT(whole, "%s %s", r->unfinished, line);
    r->unfinished[0] = '\0';
    take_op(r, whole);
    return GS_OK;
}

static gs_status take_line(void *context, char *line) {
    reader *r = context;
    char *comment = strstr(line, "//");
    if (comment && !memchr(line, '"', (size_t)(comment - line))) *comment = '\0';
    line = gs_trim(line);
    if (!*line || *line == '#') return GS_OK;
    if (r->unfinished[0]) return continue_dot(r, line);
    if (*line == '^') {
        take_block(r, line);
        return GS_OK;
    }
    bool opens = line[strlen(line) - 1] == '{';
    if (*line == '}') return close_region(r, line, opens);
    take_op(r, line);
    return opens && !r->unfinished[0] ? open_region(r, &r->latest, line) : GS_OK;
}

static gs_status read_module(reader *r, const char *path) {
    r->stack[0].region = gs_add_unnamed_region(&r->program);
    gs_mark_entry(&r->program, current_region(r), 1);
    GS_TRY(gs_visit_lines(path, take_line, r, r->err));
    if (r->depth > 0 || r->unfinished[0])
        return gs_fail(r->err, GS_INVALID, "it is cut short: a brace is never closed");
    bool has_main = gs_find_key(&r->functions, "main", strlen("main")) != GS_NO_KEY;
    if (r->functions.count > 0) {
        const char *name = has_main ? "main" : gs_key(&r->functions, 0);
        uint32_t entry = gs_region_named(&r->program, gs_word_until(name, ""));
        gs_mark_entry(&r->program, entry, 1);
    }
    return gs_record_calls(&r->program, r->out, r->err);
}

static gs_status read_stablehlo(const gs_workload_request *request, gs_recording *out,
                                gs_error *err) {
    reader r = {.out = out, .err = err};
    gs_status status = read_module(&r, request->path);
    gs_call_graph_free(&r.program);
    gs_values_free(&r.values);
    gs_intern_table_free(&r.functions);
    return status;
}

static bool recognises(const gs_file_header *file_header) {
    const char *head = file_header->head;
    if (file_header->is_folder || file_header->is_json) return false;
    /* Locations or a large constant may fill the file's header before any op appears. */
    return gs_after(head, "ML\xEFR") || gs_after(head, "#loc") || gs_after(head, "module @") ||
           ((strstr(head, "func.func") || strstr(head, "func @")) &&
            (strstr(head, "stablehlo.") || strstr(head, "mhlo.")));
}

const gs_workload_reader gs_stablehlo_reader = {.name = "stablehlo",
                                                .looks_for =
                                                    "dot_general and dot in StableHLO text",
                                                .recognises = recognises,
                                                .read = read_stablehlo};
