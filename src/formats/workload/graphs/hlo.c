/* Reads a module of HLO text, from before or after optimisation. One pass is enough, because XLA
 * prints each computation before its callers. */
#include "formats/workload/graphs/hlo_ops.h"
#include "formats/workload/reader.h"

/* What a computation returns, in case it is a loop's condition or body. */
typedef struct result {
    gs_term lesser, greater;
    gs_tuple tuple;
} result;

typedef struct reader {
    gs_call_graph program;
    gs_values values;
    gs_intern_table computations;
    result *results; /* For each of computations. */
    size_t result_capacity;
    uint32_t region, computation; /* The open computation's ids in program and in computations. */
    bool is_open, has_root, has_entry, is_compiled;
    gs_recording *out;
    gs_error *err;
} reader;

static gs_status open_computation(reader *r, const char *line) {
    const char *entry = gs_after_word(line, "ENTRY");
    gs_word name = gs_hlo_name(entry ? entry : line);
    uint32_t known = r->computations.count;
    GS_RESERVE(r->results, r->result_capacity, (size_t)known + 1);
    r->computation = gs_add_key(&r->computations, name.text, name.length);
    if (r->computation < known || (entry && r->has_entry))
        return gs_fail(r->err, GS_INVALID, "a second module begins; give one at a time");
    r->results[known] = (result){0};
    r->region = gs_region_named(&r->program, name);
    if (entry) gs_mark_entry(&r->program, r->region, 1);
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
    if (!condition || !body)
        return gs_fail(r->err, GS_INVALID, "a `while` instruction lacks its condition or its body");
    gs_value first = {0};
    const char *cursor = in->operands;
    gs_next_operand(&cursor, &r->values, &first);
    result test = result_of(r, gs_hlo_name(condition));
    gs_loop loop = {.lesser = test.lesser,
                    .greater = test.greater,
                    .first = first.tuple,
                    .next = result_of(r, gs_hlo_name(body)).tuple};
    loop.condition = gs_region_named(&r->program, gs_hlo_name(condition));
    loop.body = gs_region_named(&r->program, gs_hlo_name(body));
    const char *known = gs_config_member(in, "known_trip_count");
    int64_t trips = known ? gs_number_at(known + strspn(known, "{\\\"n: ")) : GS_UNKNOWN_TRIPS;
    gs_add_loop(&r->program, r->region, &loop,
                trips < 0 ? gs_trip_count(&r->values, &loop) : trips);
    return GS_OK;
}

/* names is one name, a list in braces, or NULL. */
static void call_each(reader *r, const char *names, int64_t times) {
    bool is_list = names && *names == '{';
    for (const char *at = is_list ? names + 1 : names; at;) {
        gs_word name = gs_hlo_name(gs_skip_blanks(at));
        uint32_t callee = gs_region_named(&r->program, name);
        gs_add_region_call(&r->program, r->region, callee, times);
        at = is_list ? gs_after(gs_word_end(name), ",") : NULL;
    }
}

static gs_status take_calls(reader *r, const gs_instruction *in) {
    if (gs_word_is(in->opcode, "while")) return take_loop(r, in);
    if (gs_word_is(in->opcode, "call") || gs_word_is(in->opcode, "call-start")) {
        call_each(r, gs_hlo_attribute(in, "to_apply"), 1);
    } else if (gs_word_is(in->opcode, "conditional")) {
        call_each(r, gs_hlo_attribute(in, "true_computation"), GS_IF_CHOSEN);
        call_each(r, gs_hlo_attribute(in, "false_computation"), GS_IF_CHOSEN);
        call_each(r, gs_hlo_attribute(in, "branch_computations"), GS_IF_CHOSEN);
    } else if (!gs_word_contains(in->opcode, "-done") && !gs_word_contains(in->opcode, "-update")) {
        /* An async op may name its computation again when it is done. */
        call_each(r, gs_hlo_attribute(in, "calls"), 1);
    }
    return GS_OK;
}

static void evaluate(reader *r, const gs_instruction *in, gs_value *value) {
    const char *cursor = in->operands;
    gs_value a = {0}, b = {0};
    if (gs_word_is(in->opcode, "constant")) {
        value->term = gs_constant_term(cursor, ')');
    } else if (gs_word_is(in->opcode, "parameter")) {
        /* The parameter is the loop's whole tuple. get-tuple-element chooses the slot later. */
        value->term = (gs_term){GS_CARRIED_TERM, r->region, GS_NO_KEY, 0};
    } else if (gs_word_is(in->opcode, "tuple")) {
        while (gs_next_operand(&cursor, &r->values, &a))
            gs_extend_tuple(&r->values, &value->tuple, a.term);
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
}

static gs_status take_instruction(reader *r, const gs_instruction *in) {
    gs_finding finding;
    if (gs_find_in_instruction(in, &r->values, &finding))
        gs_add_finding(&r->program, r->region, &finding);
    GS_TRY(take_calls(r, in));
    gs_value value = {.tensor = gs_parse_hlo_shape(in->shape)};
    evaluate(r, in, &value);
    /* Without a ROOT, the last instruction is the result. */
    if (!r->has_root)
        r->results[r->computation] = (result){value.lesser, value.greater, value.tuple};
    r->has_root |= in->is_root;
    if (!r->is_compiled && strstr(in->attributes, "sharding={devices="))
        gs_note_unpartitioned(r->out);
    gs_define_value(&r->values, in->name, &value);
    return GS_OK;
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
    gs_call_graph_free(&r.program);
    gs_values_free(&r.values);
    gs_intern_table_free(&r.computations);
    free(r.results);
    return status;
}

static bool recognises(const gs_file_header *file_header) {
    if (file_header->is_folder || file_header->is_json) return false;
    return gs_after(gs_skip_blanks(file_header->head), "HloModule ") ||
           strstr(file_header->head, "\nHloModule ");
}

const gs_workload_reader gs_hlo_reader = {
    .name = "hlo",
    .looks_for = "dots in HLO text, also as convolutions and cuBLAS calls",
    .recognises = recognises,
    .read = read_hlo};
