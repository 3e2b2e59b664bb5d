#include "formats/workload/graphs/xla_times.h"

#include "base/words.h"
#include "formats/trace/order.h"

/* A program's events are named "jit_step(42)". */
static gs_short_text without_program_id(const char *name) {
    gs_short_text out;
    GS_FORMAT(out.text, "%.*s", (int)strcspn(name, "("), name);
    return out;
}

/* A TPU has an event for each run of a program. Elsewhere each op names its program. */
static gs_short_text program_of(const gs_trace *trace, const gs_trace_op *op) {
    bool is_program = trace->lines[op->line].kind == GS_MODULE_LINE;
    return without_program_id(gs_text_of(trace, is_program ? op->name : op->hlo_module));
}

static uint32_t list_programs(const gs_trace *trace, gs_string *list) {
    enum { MOST_LISTED = 8 };
    gs_intern_table names = {0};
    for (uint32_t i = 0; i < trace->ops.count; i++) {
        gs_short_text name = program_of(trace, gs_op_at(trace, i));
        uint32_t known = names.count;
        if (name.text[0] && gs_add_key(&names, name.text, strlen(name.text)) == known &&
            known < MOST_LISTED)
            gs_add_item(list, ", ", "%.48s", name.text);
    }
    uint32_t count = names.count;
    if (count > MOST_LISTED) gs_add(list, " and %u more", count - MOST_LISTED);
    gs_intern_table_free(&names);
    return count;
}

void gs_note_xla_programs(const gs_trace *trace, gs_recording *out) {
    GS_STRING(list);
    if (list_programs(trace, &list) > 1)
        gs_record_note(out, "--step reads one of its programs: %s", gs_text(&list));
}

/* Whether the op's events are windows: runs of a program, steps or annotations. */
static bool is_chosen_window(const gs_trace *trace, const gs_trace_op *op, const char *step) {
    const char *name = gs_text_of(trace, op->name);
    return gs_level_of(trace, op) == GS_ANY_EVENT &&
           (gs_is_chosen_step(step, name) ||
            gs_is_chosen_step(step, without_program_id(name).text));
}

gs_status gs_keep_xla_step(gs_trace *trace, const char *step, gs_error *err) {
    enum { OTHER, WINDOW, OF_PROGRAM };
    uint8_t *roles = gs_allocate(trace->ops.count, sizeof *roles);
    gs_periods *windows = gs_allocate(trace->device_count, sizeof *windows);
    for (uint32_t i = 0; i < trace->ops.count; i++) {
        const gs_trace_op *op = gs_op_at(trace, i);
        if (is_chosen_window(trace, op, step))
            roles[i] = WINDOW;
        else if (op->hlo_module && gs_is_chosen_step(step, program_of(trace, op).text))
            roles[i] = OF_PROGRAM;
    }
    const size_t count = trace->event_count;
    for (size_t i = 0; i < count; i++) {
        const gs_event *e = &trace->events[i];
        if (roles[e->op] == WINDOW)
            gs_add_period(&windows[gs_device_of(trace, e->op)], e->start_ps * 1e-6,
                          (e->start_ps + e->duration_ps) * 1e-6);
    }
    for (size_t i = 0; i < trace->device_count; i++)
        gs_join_periods(&windows[i]);
    bool has_ops = false;
    trace->event_count = 0;
    for (size_t i = 0; i < count; i++) {
        const gs_event *e = &trace->events[i];
        double middle_us = (e->start_ps + e->duration_ps / 2) * 1e-6;
        if (roles[e->op] != OF_PROGRAM &&
            gs_find_period(&windows[gs_device_of(trace, e->op)], middle_us) < 0)
            continue;
        has_ops |= gs_level_of(trace, gs_op_at(trace, e->op)) != GS_ANY_EVENT;
        trace->events[trace->event_count++] = *e;
    }
    for (size_t i = 0; i < trace->device_count; i++)
        free(windows[i].list);
    free(windows);
    free(roles);
    if (has_ops) return GS_OK;
    GS_STRING(list);
    list_programs(trace, &list);
    return gs_fail(err, GS_INVALID,
                   "--step: the device ran no program or step \"%.60s\"; its programs are %.350s",
                   step, list.length ? gs_text(&list) : "not named");
}

static void add_event(gs_timed_instruction *to, double time_us) {
    to->run_us += time_us;
    /* Runs with different numbers of kernels cannot be told apart. */
    bool is_even = to->events % to->runs == 0;
    if (++to->run_events < (is_even ? to->events / to->runs : to->events)) return;
    double runs = is_even ? 1 : (double)to->runs;
    gs_add_calls(&to->times, to->run_us / runs, runs);
    to->times.lacks_median = !is_even;
    to->run_us = 0;
    to->run_events = 0;
}

/* "fusion.12" and "fusion.7" add up under their category, or else as "fusion". */
static void add_other_op(const gs_trace *trace, const gs_trace_op *op, double time_us,
                         gs_recording *out) {
    gs_text_id id = op->hlo_category ? op->hlo_category : op->hlo_op ? op->hlo_op : op->name;
    const char *whole = gs_text_of(trace, id);
    gs_short_text name;
    GS_FORMAT(name.text, "%.*s", (int)strcspn(whole, "."), whole);
    gs_record_other_op(out, name.text, 1, time_us);
}

/* A loop's or a call's event encloses those of its ops, and would count their time again. Goes
 * backwards, so that the next event of each line is known. */
static bool *find_enclosing_events(const gs_trace *trace) {
    bool *encloses = gs_allocate(trace->event_count, sizeof *encloses);
    size_t *next_on_line = gs_allocate(trace->line_count, sizeof *next_on_line);
    for (size_t i = trace->event_count; i-- > 0;) {
        size_t *next = &next_on_line[gs_op_at(trace, trace->events[i].op)->line];
        encloses[i] = *next && gs_encloses(trace, &trace->events[i], &trace->events[*next]);
        *next = i;
    }
    free(next_on_line);
    return encloses;
}

void gs_time_instructions(gs_trace *trace, const uint32_t *instruction_of,
                          gs_timed_instruction *instructions, gs_recording *out) {
    bool *is_read = gs_allocate(trace->ops.count, sizeof *is_read);
    for (uint32_t i = 0; i < trace->ops.count; i++)
        is_read[i] = instruction_of[i] != GS_NO_KEY;
    gs_keep_events(trace, is_read);
    free(is_read);
    gs_sort_by_start(trace);
    bool *encloses = find_enclosing_events(trace);
    gs_activity activity = {0};
    for (size_t i = 0; i < trace->event_count; i++)
        instructions[instruction_of[trace->events[i].op]].events++;
    for (size_t i = 0; i < trace->event_count; i++) {
        const gs_event *e = &trace->events[i];
        gs_timed_instruction *instruction = &instructions[instruction_of[e->op]];
        double time_us = gs_time_ps(trace, e) * 1e-6;
        if (instruction->gemms)
            add_event(instruction, time_us);
        else if (!encloses[i])
            add_other_op(trace, gs_op_at(trace, e->op), time_us, out);
        gs_add_activity(&activity, 0, e->start_ps * 1e-6, (e->start_ps + e->duration_ps) * 1e-6);
    }
    free(encloses);
    gs_finish_activity(&activity, &out->profile.elapsed_us, &out->profile.idle_us);
}
