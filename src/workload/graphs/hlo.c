/* A module of HLO text, before or after optimisation. XLA prints what is called before its caller.
 */
#include "workload/graphs/graphs.h"
#include "workload/graphs/hlo_ops.h"
#include "workload/graphs/text_file.h"

/* What a computation returns, in case it is a loop's condition or body. */
typedef struct result {
    gs_term lesser, greater;
    gs_tuple tuple;
} result;

typedef struct reader {
    gs_calls program;
    gs_values values;
    gs_keys computations;
    result *results; /* For each of computations. */
    size_t result_capacity;
    uint32_t part, computation; /* The one that is open, in program and in computations. */
    bool is_open, has_root, has_entry, is_compiled;
    gs_recording *out;
    gs_error *err;
} reader;

static gs_status open_computation(reader *r, const char *line) {
    const char *entry = gs_after_word(line, "ENTRY");
    gs_word name = gs_hlo_name(entry ? entry : line);
    uint32_t known = r->computations.count;
    GS_TRY(GS_RESERVE(r->results, r->result_capacity, (size_t)known + 1, r->err));
    GS_TRY(gs_add_key(&r->computations, name.text, name.length, &r->computation, r->err));
    if (r->computation < known || (entry && r->has_entry))
        return gs_fail(r->err, GS_INVALID, "a second module begins; give one at a time");
    r->results[known] = (result){0};
    GS_TRY(gs_part_named(&r->program, name, &r->part, r->err));
    if (entry) gs_enter_part(&r->program, r->part, 1);
    r->has_entry |= entry != NULL;
    r->is_open = true;
    r->has_root = false;
    gs_forget_names(&r->values);
    return GS_OK;
}

static result result_of(const reader *r, gs_word name) {
    uint32_t id = gs_find_key(&r->computations, name.text, name.length);
    return id == GS_NO_KEY ? (result){0} : r->results[id];
}

static gs_status take_loop(reader *r, const gs_instruction *in) {
    const char *condition = gs_hlo_attribute(in, "condition"), *body = gs_hlo_attribute(in, "body");
    if (!condition || !body) return gs_fail(r->err, GS_INVALID, "a while without its computations");
    gs_value first = {0};
    const char *cursor = in->operands;
    gs_next_operand(&cursor, &r->values, &first);
    result test = result_of(r, gs_hlo_name(condition));
    gs_loop loop = {.lesser = test.lesser,
                    .greater = test.greater,
                    .first = first.tuple,
                    .next = result_of(r, gs_hlo_name(body)).tuple};
    GS_TRY(gs_part_named(&r->program, gs_hlo_name(condition), &loop.condition, r->err));
    GS_TRY(gs_part_named(&r->program, gs_hlo_name(body), &loop.body, r->err));
    const char *known = gs_config_member(in, "known_trip_count");
    int64_t trips = known ? gs_number_at(known + strspn(known, "{\\\"n: ")) : GS_UNKNOWN_TRIPS;
    return gs_add_loop(&r->program, r->part, &loop, trips < 0 ? gs_trips(&r->values, &loop) : trips,
                       r->err);
}

/* names is one name, a list in braces, or NULL. */
static gs_status call_each(reader *r, const char *names, int64_t times) {
    bool is_list = names && *names == '{';
    for (const char *at = is_list ? names + 1 : names; at;) {
        gs_word name = gs_hlo_name(gs_skip_blanks(at));
        uint32_t callee = 0;
        GS_TRY(gs_part_named(&r->program, name, &callee, r->err));
        GS_TRY(gs_call_part(&r->program, r->part, callee, times, r->err));
        at = is_list ? gs_after(gs_word_end(name), ",") : NULL;
    }
    return GS_OK;
}

static gs_status take_calls(reader *r, const gs_instruction *in) {
    if (gs_word_is(in->opcode, "while")) return take_loop(r, in);
    if (gs_word_is(in->opcode, "call")) return call_each(r, gs_hlo_attribute(in, "to_apply"), 1);
    if (gs_word_is(in->opcode, "conditional")) {
        GS_TRY(call_each(r, gs_hlo_attribute(in, "true_computation"), GS_IF_CHOSEN));
        GS_TRY(call_each(r, gs_hlo_attribute(in, "false_computation"), GS_IF_CHOSEN));
        return call_each(r, gs_hlo_attribute(in, "branch_computations"), GS_IF_CHOSEN);
    }
    /* An async op may name its computation again when it is done. */
    if (gs_word_holds(in->opcode, "-done") || gs_word_holds(in->opcode, "-update")) return GS_OK;
    if (gs_word_is(in->opcode, "call-start"))
        return call_each(r, gs_hlo_attribute(in, "to_apply"), 1);
    return call_each(r, gs_hlo_attribute(in, "calls"), 1);
}

static gs_status evaluate(reader *r, const gs_instruction *in, gs_value *value) {
    const char *cursor = in->operands;
    gs_value a = {0}, b = {0};
    if (gs_word_is(in->opcode, "constant")) {
        value->term = gs_constant_term(cursor, ')');
    } else if (gs_word_is(in->opcode, "parameter")) {
        /* A slot that no tuple has: only its elements are carried. */
        value->term = (gs_term){GS_CARRIED_TERM, r->part, GS_NO_KEY, 0};
    } else if (gs_word_is(in->opcode, "tuple")) {
        while (gs_next_operand(&cursor, &r->values, &a))
            GS_TRY(gs_extend_tuple(&r->values, &value->tuple, a.term, r->err));
    } else if (gs_next_operand(&cursor, &r->values, &a)) {
        gs_next_operand(&cursor, &r->values, &b);
    }
    if (gs_word_is(in->opcode, "copy")) value->term = a.term;
    if (gs_word_is(in->opcode, "add")) value->term = gs_sum_of_terms(a.term, b.term);
    if (gs_word_is(in->opcode, "get-tuple-element") && a.term.slot == GS_NO_KEY) {
        value->term = a.term;
        value->term.slot = (uint32_t)gs_number_at(gs_hlo_attribute(in, "index"));
    }
    if (gs_word_is(in->opcode, "compare") && strstr(in->attributes, "direction=LT")) {
        value->lesser = a.term;
        value->greater = b.term;
    }
    return GS_OK;
}

static gs_status take_instruction(reader *r, const gs_instruction *in) {
    gs_finding finding;
    if (gs_find_in_instruction(in, &r->values, &finding))
        GS_TRY(gs_add_finding(&r->program, r->part, &finding, r->err));
    GS_TRY(take_calls(r, in));
    gs_value value = {.tensor = gs_parse_hlo_shape(in->shape)};
    GS_TRY(evaluate(r, in, &value));
    /* Without a ROOT, the last is the result. */
    if (!r->has_root)
        r->results[r->computation] = (result){value.lesser, value.greater, value.tuple};
    r->has_root |= in->is_root;
    if (!r->is_compiled && strstr(in->attributes, "sharding={devices="))
        gs_note_unpartitioned(r->out);
    return gs_define(&r->values, in->name, &value, r->err);
}

static gs_status take_line(void *context, char *line) {
    reader *r = context;
    gs_instruction instruction;
    if (gs_after(line, "//")) return GS_OK;
    if (!r->is_open) {
        if (gs_after_word(line, "HloModule")) r->is_compiled = strstr(line, "is_scheduled=true");
        return line[strlen(line) - 1] == '{' ? open_computation(r, line) : GS_OK;
    }
    if (gs_parse_instruction(line, &instruction)) return take_instruction(r, &instruction);
    /* A large constant or a kernel's metadata may go on for lines, and end in a brace. */
    if (strcmp(line, "}") == 0 || gs_after(line, "}, execution_thread=")) r->is_open = false;
    if (strstr(line, " dot(") || gs_after(line, "lhs_contracting_dims"))
        return gs_fail(r->err, GS_INVALID, "expected a whole instruction on one line");
    return GS_OK;
}

static gs_status read_module(reader *r, const char *path) {
    GS_TRY(gs_visit_lines(path, take_line, r, r->err));
    if (r->is_open || !r->has_entry)
        return gs_fail(r->err, GS_INVALID, "it is cut short, or is not HLO: %s",
                       r->is_open ? "a brace is never closed" : "it has no ENTRY computation");
    return gs_record_calls(&r->program, r->out, r->err);
}

static gs_status read_hlo(const gs_workload_request *request, gs_recording *out, gs_error *err) {
    reader r = {.out = out, .err = err};
    gs_status status = read_module(&r, request->path);
    gs_calls_free(&r.program);
    gs_values_free(&r.values);
    gs_keys_free(&r.computations);
    free(r.results);
    return status;
}

static bool recognises(const gs_glimpse *glimpse) {
    if (glimpse->is_folder || glimpse->is_json) return false;
    return gs_after(gs_skip_blanks(glimpse->head), "HloModule ") ||
           strstr(glimpse->head, "\nHloModule ");
}

const gs_workload_reader gs_hlo_reader = {
    .name = "hlo",
    .sought = "dots in HLO text, also as convolutions and cuBLAS calls",
    .recognises = recognises,
    .read = read_hlo};
