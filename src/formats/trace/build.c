#include "formats/trace/build.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_EVENTS = 100000000, MOST_LINES = 1000000, MOST_SAMPLES = 4096, LONGEST_SAMPLE = 1024 };

typedef enum stat_form { TEXT, AMOUNT, IDENTITY, HLO } stat_form;

typedef struct known_stat {
    const char *name;
    stat_form form;
    size_t offset; /* In a gs_partial_event. */
} known_stat;

static const known_stat known_stats[] = {
    {"tf_op", TEXT, offsetof(gs_partial_event, op.tf_op)},
    {"name", TEXT, offsetof(gs_partial_event, op.path)},
    {"prefix", TEXT, offsetof(gs_partial_event, op.prefix)},
    {"hlo_op", TEXT, offsetof(gs_partial_event, op.hlo_op)},
    {"hlo_category", TEXT, offsetof(gs_partial_event, op.hlo_category)},
    {"hlo_module", TEXT, offsetof(gs_partial_event, op.hlo_module)},
    {"program_id", TEXT, offsetof(gs_partial_event, op.program_id)},
    {"flops", AMOUNT, offsetof(gs_partial_event, op.flops)},
    {"model_flops", AMOUNT, offsetof(gs_partial_event, model_flops)},
    {"device_offset_ps", AMOUNT, offsetof(gs_partial_event, device_start_ps)},
    {"device_duration_ps", AMOUNT, offsetof(gs_partial_event, device_ps)},
    {"run_id", IDENTITY, offsetof(gs_partial_event, run_id)},
    {"scope_range_id", IDENTITY, offsetof(gs_partial_event, scope_range_id)},
    {"correlation_id", IDENTITY, offsetof(gs_partial_event, correlation_id)},
    {"long_name", HLO, offsetof(gs_partial_event, op.operands)},
};

gs_partial_event gs_new_partial_event(void) {
    return (gs_partial_event){
        .op.operands = GS_UNKNOWN_OPERANDS, .device_start_ps = NAN, .device_ps = NAN};
}

gs_text_id gs_add_text(gs_trace *trace, const char *text) {
    return gs_add_key(&trace->texts, text, strlen(text));
}

gs_status gs_add_device(gs_trace *trace, uint32_t *device, gs_error *err) {
    if (trace->device_count == MOST_LINES)
        return gs_fail(err, GS_INVALID, "it exceeds the limit of %d devices", MOST_LINES);
    GS_RESERVE(trace->devices, trace->device_capacity, trace->device_count + 1);
    *device = (uint32_t)trace->device_count++;
    trace->devices[*device] = (gs_trace_device){0};
    return GS_OK;
}

gs_status gs_add_line(gs_trace *trace, uint32_t device, uint32_t *line, gs_error *err) {
    if (trace->line_count == MOST_LINES)
        return gs_fail(err, GS_INVALID, "it exceeds the limit of %d lines", MOST_LINES);
    GS_RESERVE(trace->lines, trace->line_capacity, trace->line_count + 1);
    *line = (uint32_t)trace->line_count++;
    trace->lines[*line] = (gs_trace_line){.device = device};
    return GS_OK;
}

static gs_line_kind kind_of_line(const char *name) {
    if (strcmp(name, "XLA Ops") == 0) return GS_OP_LINE;
    if (strcmp(name, "Async XLA Ops") == 0) return GS_ASYNC_LINE;
    if (strcmp(name, "XLA Modules") == 0) return GS_MODULE_LINE;
    return strncmp(name, "Stream #", strlen("Stream #")) == 0 ? GS_STREAM_LINE : GS_OTHER_LINE;
}

void gs_name_line(gs_trace *trace, uint32_t line, const char *name) {
    gs_trace_line *named = &trace->lines[line];
    named->kind = kind_of_line(name);
    trace->devices[named->device].has_streams |= named->kind == GS_STREAM_LINE;
    named->name = gs_add_text(trace, name);
}

static const known_stat *find_stat(const char *name) {
    for (size_t i = 0; i < GS_COUNT(known_stats); i++)
        if (strcmp(name, known_stats[i].name) == 0) return &known_stats[i];
    return NULL;
}

static bool asks_about(const gs_condition *condition, const char *stat) {
    return condition->subject == GS_ON_STAT && strcmp(condition->key, stat) == 0;
}

static void keep_sample(gs_intern_table *samples, const char *text) {
    if (samples->count < MOST_SAMPLES) gs_add_key(samples, text, strnlen(text, LONGEST_SAMPLE));
}

bool gs_note_stat_name(gs_trace *trace, const char *name) {
    bool wanted = find_stat(name) != NULL;
    for (int i = 0; i < trace->query->count; i++)
        wanted |= asks_about(&trace->query->conditions[i], name);
    if (trace->query->count) keep_sample(&trace->stat_names, name);
    return wanted;
}

static gs_status read_amount(const char *name, const char *value, double *out, gs_error *err) {
    char *end = NULL;
    double amount = strtod(value, &end);
    if (end == value || *end || !(fabs(amount) <= 0x1p64))
        return gs_fail(err, GS_INVALID, "`%s`: expected a number, not \"%.60s\"", name, value);
    *out = amount;
    return GS_OK;
}

/* Skips to the first character of stops that is outside all brackets, or to the end. */
static const char *skip_to(const char *text, const char *stops) {
    for (size_t depth = 0; *text && (depth > 0 || !strchr(stops, *text)); text++) {
        if (strchr("([{", *text)) depth++;
        if (strchr(")]}", *text) && depth > 0) depth--;
    }
    return text;
}

/* XLA puts a comment with the index before every fifth operand. */
static const char *skip_spaces_and_comment(const char *text) {
    text += strspn(text, " ");
    const char *end = strncmp(text, "/*", 2) == 0 ? strstr(text, "*/") : NULL;
    return end ? end + 2 : text;
}

/* The type of the operands that have two or more dimensions, if there are at least two and they
 * agree: bfloat16 for "%f = f32[8,8] fusion(bf16[8,4] %a, bf16[4,8] %b, f32[8] %bias)". */
static bool matrix_operand_type(const char *instruction, gs_dtype *out) {
    const char *at = strstr(instruction, " = ");
    if (!at) return false;
    at = strchr(skip_to(at + strlen(" = "), " "), '(');
    if (!at) return false;
    size_t matrices = 0;
    for (; *at && *at != ')'; at = skip_to(at, ",)")) {
        at = skip_spaces_and_comment(at + 1);
        int length = 0;
        while (length < 16 && isalnum((unsigned char)at[length]))
            length++;
        if (at[length] != '[') return false;
        if (at[length + strcspn(at + length, ",]")] != ',') continue;
        char name[32];
        GS_FORMAT(name, "%.*s", length, at);
        gs_dtype type = GS_FLOAT32;
        if (!gs_parse_dtype(name, &type) || (matrices++ > 0 && type != *out)) return false;
        *out = type;
    }
    return *at == ')' && matrices >= 2;
}

gs_status gs_add_stat(gs_trace *trace, gs_partial_event *partial, const char *name,
                      const char *value, gs_error *err) {
    for (int i = 0; i < trace->query->count; i++) {
        if (!asks_about(&trace->query->conditions[i], name)) continue;
        partial->op.stats_met &= ~(1U << i);
        partial->op.stats_met |= (uint32_t)gs_accepts(&trace->query->conditions[i], value) << i;
        keep_sample(&trace->stat_values[i], value);
    }
    const known_stat *stat = find_stat(name);
    if (!stat) return GS_OK;
    void *field = (char *)partial + stat->offset;
    if (stat->form == AMOUNT) return read_amount(name, value, field, err);
    if (stat->form == HLO && trace->keeps_hlo) partial->op.instruction = gs_add_text(trace, value);
    gs_dtype type = GS_FLOAT32;
    if (stat->form == TEXT)
        *(gs_text_id *)field = gs_add_text(trace, value);
    else if (stat->form == IDENTITY)
        *(uint64_t *)field = strcmp(value, "0") == 0 ? 0 : gs_hash(value, strlen(value));
    else if (matrix_operand_type(value, &type))
        *(int32_t *)field = (int32_t)type;
    return GS_OK;
}

static uint64_t launch_of(const gs_partial_event *partial) {
    if (!partial->op.hlo_module) return 0;
    if (partial->run_id) return partial->run_id;
    return partial->scope_range_id ? partial->scope_range_id : partial->correlation_id;
}

gs_status gs_add_event(gs_trace *trace, const gs_partial_event *partial, double start_ps,
                       double duration_ps, gs_error *err) {
    if (trace->event_count == MOST_EVENTS)
        return gs_fail(err, GS_INVALID, "it exceeds the limit of %d events", MOST_EVENTS);
    if (duration_ps < 0 || partial->device_ps < 0 || partial->device_ps >= 0x1p63)
        return gs_fail(err, GS_INVALID, "an event has a negative duration");
    gs_trace_op op = partial->op;
    /* XLA may scale `flops` by the type's speed, and writes -1 where it cannot count. */
    op.flops = partial->model_flops > 0 ? partial->model_flops : op.flops > 0 ? op.flops : 0;
    op.has_run_id = op.hlo_module && partial->run_id;
    gs_event event = {.start_ps = start_ps, .duration_ps = duration_ps};
    event.op = gs_add_key(&trace->ops, &op, sizeof op);
    gs_event_detail detail = {partial->device_start_ps, partial->device_ps, launch_of(partial)};
    if (!isnan(detail.device_ps) || detail.launch) {
        GS_RESERVE(trace->details, trace->detail_capacity, trace->detail_count + 1);
        event.detail = (uint32_t)trace->detail_count;
        trace->details[trace->detail_count++] = detail;
    }
    GS_PUSH(trace->events, trace->event_capacity, trace->event_count, event);
    return GS_OK;
}
