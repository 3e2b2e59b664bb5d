/* StableHLO and MHLO as MLIR prints them: an op to a line, and a brace at the end of a line for
 * each region. */
#include "workload/graphs/graphs.h"
#include "workload/graphs/stablehlo_ops.h"
#include "workload/graphs/text_file.h"

enum { DEEPEST_REGION = 64, LONGEST_DOT = 4096 };

/* What an op does with its regions. */
typedef enum use { RUNS_ONCE, DEFINES_FUNCTION, LOOPS, BRANCHES, REPEATS } use;

/* An op that has regions. */
typedef struct owner {
    use use;
    int regions;
    uint32_t region; /* The one that is open. */
    gs_loop loop;
} owner;

typedef struct reader {
    gs_calls program;
    gs_values values;
    gs_keys functions;
    owner stack[DEEPEST_REGION]; /* The first stands for the file. */
    int depth;
    owner latest;                 /* Its first region may open on a later line. */
    char unfinished[LONGEST_DOT]; /* A dot that is spread over lines. */
    gs_recording *out;
    gs_error *err;
} reader;

static uint32_t here(const reader *r) {
    return r->stack[r->depth].region;
}

static use use_of(gs_word op) {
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
    uint32_t known = r->functions.count, id = 0;
    GS_TRY(gs_add_key(&r->functions, name.text, name.length, &id, r->err));
    if (id < known)
        return gs_fail(r->err, GS_INVALID, "a second module begins with @%.*s; give one at a time",
                       (int)name.length, name.text);
    GS_TRY(gs_part_named(&r->program, name, &id, r->err));
    return gs_call_part(&r->program, id, region, 1, r->err);
}

static gs_status open_region(reader *r, const owner *of, const char *line) {
    if (r->depth + 1 == DEEPEST_REGION)
        return gs_fail(r->err, GS_INVALID, "the limit is %d nested regions", DEEPEST_REGION);
    uint32_t outer = here(r);
    owner *o = &r->stack[++r->depth];
    *o = *of;
    if (o->use == LOOPS) {
        o->region = o->regions++ == 0 ? o->loop.condition : o->loop.body;
        return GS_OK;
    }
    GS_TRY(gs_unnamed_part(&r->program, &o->region, r->err));
    if (o->use == DEFINES_FUNCTION) {
        const char *symbol = gs_beyond(line, "sym_name =");
        if (o->regions++ > 0) return GS_OK;
        gs_forget_names(&r->values);
        return name_function(r, symbol || *line == '"' ? symbol : gs_beyond(line, "@"), o->region);
    }
    int64_t times = o->use == RUNS_ONCE ? 1 : o->use == BRANCHES ? GS_IF_CHOSEN : GS_UNKNOWN_TRIPS;
    return gs_call_part(&r->program, outer, o->region, times, r->err);
}

static gs_status close_region(reader *r, const char *line, bool opens) {
    if (r->depth == 0) return gs_fail(r->err, GS_INVALID, "a brace that closes nothing");
    owner o = r->stack[r->depth--];
    /* Older generic text has a function's attributes after its body. */
    if (o.use == DEFINES_FUNCTION)
        GS_TRY(name_function(r, gs_beyond(line, "sym_name ="), o.region));
    if (opens) return open_region(r, &o, line);
    if (o.use != LOOPS) return GS_OK;
    if (o.regions == 1) {
        r->latest = o; /* "do {" is on the next line. */
        return GS_OK;
    }
    /* The pretty form names the arguments of both regions at once. */
    gs_loop counted = o.loop;
    counted.body = counted.condition;
    return gs_add_loop(&r->program, here(r), &o.loop, gs_trips(&r->values, &counted), r->err);
}

static gs_status define_carried(reader *r, gs_word name, const gs_loop *loop, size_t slot) {
    gs_value value = {.term = {GS_CARRIED_TERM, loop->condition, (uint32_t)slot, 0}};
    return gs_define(&r->values, name, &value, r->err);
}

static gs_status take_block(reader *r, const char *line) {
    const owner *o = &r->stack[r->depth];
    size_t slot = 0;
    for (gs_word name = gs_next_mlir_value(line); name.length;
         name = gs_next_mlir_value(gs_word_end(name)))
        GS_TRY(o->use == LOOPS ? define_carried(r, name, &o->loop, slot++)
                               : gs_define(&r->values, name, &(gs_value){0}, r->err));
    return GS_OK;
}

/* Takes "%a, %b", and "%x = %a, %y = %b" if loop is not NULL. */
static gs_status read_tuple(reader *r, const char *text, const gs_loop *loop, gs_tuple *tuple) {
    *tuple = (gs_tuple){0};
    for (gs_word name = gs_next_mlir_value(text); name.length;
         name = gs_next_mlir_value(gs_word_end(name))) {
        if (loop && *gs_skip_blanks(gs_word_end(name)) == '=')
            GS_TRY(define_carried(r, name, loop, tuple->count));
        else
            GS_TRY(
                gs_extend_tuple(&r->values, tuple, gs_value_named(&r->values, name).term, r->err));
    }
    return GS_OK;
}

static gs_status begin_loop(reader *r, const char *rest) {
    gs_loop *loop = &r->latest.loop;
    GS_TRY(gs_unnamed_part(&r->program, &loop->condition, r->err));
    GS_TRY(gs_unnamed_part(&r->program, &loop->body, r->err));
    return read_tuple(r, rest, loop, &loop->first);
}

static gs_status take_return(reader *r, const char *rest) {
    owner *o = &r->stack[r->depth];
    if (o->use != LOOPS) return GS_OK;
    if (o->regions > 1) return read_tuple(r, rest, NULL, &o->loop.next);
    gs_value test = gs_value_named(&r->values, gs_next_mlir_value(rest));
    o->loop.lesser = test.lesser;
    o->loop.greater = test.greater;
    return GS_OK;
}

/* A compiler folds a transpose into the dot that reads it, so it only changes the layout. */
static gs_axes transposed_order(const char *rest, const gs_axes *order) {
    char list[128] = "";
    const char *text = gs_beyond(rest, "array<i64:");
    if (text) GS_FORMAT(list, "[%.*s]", (int)strcspn(text, ">"), text);
    gs_axes from = {0};
    if (!gs_parse_axes(text ? list : strchr(rest, '['), &from)) return (gs_axes){0};
    return gs_transposed_order(&from, order);
}

static gs_value evaluate(const reader *r, gs_word op, const char *rest) {
    gs_value value = {0};
    if (gs_word_is(op, "constant")) {
        value.term = gs_constant_term(gs_beyond(rest, "dense<"), '>');
        return value;
    }
    gs_word name = gs_next_mlir_value(rest);
    gs_value a = gs_value_named(&r->values, name);
    gs_term b = gs_value_named(&r->values, gs_next_mlir_value(gs_word_end(name))).term;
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

static gs_status take_call(reader *r, gs_word op, const char *rest) {
    const char *symbol = gs_word_is(op, "call")        ? gs_beyond(rest, "@")
                         : gs_word_is(op, "composite") ? gs_beyond(rest, "decomposition = @")
                                                       : NULL;
    uint32_t callee = 0;
    if (!symbol) return GS_OK;
    gs_word name = *symbol == '"' ? gs_symbol_at(symbol) : gs_word_until(symbol, " (,}");
    GS_TRY(gs_part_named(&r->program, name, &callee, r->err));
    return gs_call_part(&r->program, here(r), callee, 1, r->err);
}

static gs_status take_op(reader *r, const char *line) {
    const char *start = *line == '%' ? gs_beyond(line, "=") : line;
    if (!start) return GS_OK;
    gs_word op = gs_symbol_at(start);
    const char *rest = gs_skip_blanks(gs_word_end(op) + (*gs_word_end(op) == '"'));
    for (const char *dot = NULL; (dot = gs_word_holds(op, "."));)
        op = (gs_word){dot + 1, (size_t)(gs_word_end(op) - dot - 1)};
    if (gs_word_is(op, "cond") || gs_word_is(op, "do")) return GS_OK;
    if ((gs_word_is(op, "dot") || gs_word_is(op, "dot_general")) && !strstr(rest, "->")) {
        GS_FORMAT(r->unfinished, "%s", line);
        return GS_OK;
    }
    r->latest = (owner){.use = use_of(op)};
    if (gs_word_is(op, "module") && gs_number_at(gs_beyond(rest, "num_partitions =")) > 1)
        gs_note_unpartitioned(r->out);
    if (r->latest.use == LOOPS) GS_TRY(begin_loop(r, rest));
    if (gs_word_is(op, "return")) return take_return(r, rest);
    GS_TRY(take_call(r, op, rest));
    gs_finding finding;
    if (gs_find_in_mlir_op(op, rest, &r->values, &finding))
        GS_TRY(gs_add_finding(&r->program, here(r), &finding, r->err));
    gs_value value = evaluate(r, op, rest);
    return *line == '%' ? gs_define(&r->values, gs_next_mlir_value(line), &value, r->err) : GS_OK;
}

static gs_status continue_dot(reader *r, const char *line) {
    char whole[LONGEST_DOT];
    if (*line == '%' || strlen(r->unfinished) + strlen(line) + 2 > sizeof whole)
        return gs_fail(r->err, GS_INVALID, "the dot before it has no types");
    GS_FORMAT(whole, "%s %s", r->unfinished, line);
    r->unfinished[0] = '\0';
    return take_op(r, whole);
}

static gs_status take_line(void *context, char *line) {
    reader *r = context;
    char *comment = strstr(line, "//");
    if (comment && !memchr(line, '"', (size_t)(comment - line))) *comment = '\0';
    line = gs_trim(line);
    if (!*line || *line == '#') return GS_OK;
    if (r->unfinished[0]) return continue_dot(r, line);
    if (*line == '^') return take_block(r, line);
    bool opens = line[strlen(line) - 1] == '{';
    if (*line == '}') return close_region(r, line, opens);
    GS_TRY(take_op(r, line));
    return opens && !r->unfinished[0] ? open_region(r, &r->latest, line) : GS_OK;
}

static gs_status read_module(reader *r, const char *path) {
    GS_TRY(gs_unnamed_part(&r->program, &r->stack[0].region, r->err));
    gs_enter_part(&r->program, here(r), 1);
    GS_TRY(gs_visit_lines(path, take_line, r, r->err));
    if (r->depth > 0 || r->unfinished[0])
        return gs_fail(r->err, GS_INVALID, "it is cut short: a brace is never closed");
    bool has_main = gs_find_key(&r->functions, "main", strlen("main")) != GS_NO_KEY;
    if (r->functions.count > 0) {
        const char *name = has_main ? "main" : gs_key(&r->functions, 0);
        uint32_t entry = 0;
        GS_TRY(gs_part_named(&r->program, gs_word_until(name, ""), &entry, r->err));
        gs_enter_part(&r->program, entry, 1);
    }
    return gs_record_calls(&r->program, r->out, r->err);
}

static gs_status read_stablehlo(const gs_workload_request *request, gs_recording *out,
                                gs_error *err) {
    reader r = {.out = out, .err = err};
    gs_status status = read_module(&r, request->path);
    gs_calls_free(&r.program);
    gs_values_free(&r.values);
    gs_keys_free(&r.functions);
    return status;
}

static bool recognises(const gs_glimpse *glimpse) {
    const char *head = glimpse->head;
    if (glimpse->is_folder || glimpse->is_json) return false;
    /* Locations or a large constant may fill the glimpse before any op. */
    return gs_after(head, "ML\xEFR") || gs_after(head, "#loc") || gs_after(head, "module @") ||
           ((strstr(head, "func.func") || strstr(head, "func @")) &&
            (strstr(head, "stablehlo.") || strstr(head, "mhlo.")));
}

const gs_workload_reader gs_stablehlo_reader = {.name = "stablehlo",
                                                .sought = "dot_general and dot in StableHLO text",
                                                .recognises = recognises,
                                                .read = read_stablehlo};
