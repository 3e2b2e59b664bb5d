#include "trace/build.h"

#include "trace/hlo.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_EVENTS = 100000000, MOST_LINES = 1000000, MOST_SAMPLES = 4096, LONGEST_SAMPLE = 1024 };

typedef enum stat_form { TEXT, AMOUNT, IDENTITY, HLO } stat_form;

typedef struct known_stat {
    const char *name;
    stat_form form;
    size_t offset; /* In a draft. */
} known_stat;

static const known_stat known_stats[] = {
    {"tf_op", TEXT, offsetof(gs_draft, op.tf_op)},
    {"name", TEXT, offsetof(gs_draft, op.path)},
    {"prefix", TEXT, offsetof(gs_draft, op.prefix)},
    {"hlo_op", TEXT, offsetof(gs_draft, op.hlo_op)},
    {"hlo_category", TEXT, offsetof(gs_draft, op.hlo_category)},
    {"hlo_module", TEXT, offsetof(gs_draft, op.hlo_module)},
    {"program_id", TEXT, offsetof(gs_draft, op.program_id)},
    {"flops", AMOUNT, offsetof(gs_draft, op.flops)},
    {"model_flops", AMOUNT, offsetof(gs_draft, model_flops)},
    {"device_offset_ps", AMOUNT, offsetof(gs_draft, device_start_ps)},
    {"device_duration_ps", AMOUNT, offsetof(gs_draft, device_ps)},
    {"run_id", IDENTITY, offsetof(gs_draft, run_id)},
    {"scope_range_id", IDENTITY, offsetof(gs_draft, scope_range_id)},
    {"correlation_id", IDENTITY, offsetof(gs_draft, correlation_id)},
    {"long_name", HLO, offsetof(gs_draft, op.operands)},
};

gs_draft gs_new_draft(void) {
    return (gs_draft){.op.operands = GS_UNKNOWN_OPERANDS, .device_start_ps = NAN, .device_ps = NAN};
}

gs_status gs_add_text(gs_trace *trace, const char *text, gs_text_id *id, gs_error *err) {
    return gs_add_key(&trace->texts, text, strlen(text), id, err);
}

gs_status gs_add_device(gs_trace *trace, uint32_t *device, gs_error *err) {
    if (trace->device_count == MOST_LINES)
        return gs_fail(err, GS_INVALID, "it passes the limit of %d devices", MOST_LINES);
    GS_TRY(GS_RESERVE(trace->devices, trace->device_capacity, trace->device_count + 1, err));
    *device = (uint32_t)trace->device_count++;
    trace->devices[*device] = (gs_trace_device){0};
    return GS_OK;
}

gs_status gs_add_line(gs_trace *trace, uint32_t device, uint32_t *line, gs_error *err) {
    if (trace->line_count == MOST_LINES)
        return gs_fail(err, GS_INVALID, "it passes the limit of %d lines", MOST_LINES);
    GS_TRY(GS_RESERVE(trace->lines, trace->line_capacity, trace->line_count + 1, err));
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

gs_status gs_name_line(gs_trace *trace, uint32_t line, const char *name, gs_error *err) {
    gs_trace_line *named = &trace->lines[line];
    named->kind = kind_of_line(name);
    trace->devices[named->device].has_streams |= named->kind == GS_STREAM_LINE;
    return gs_add_text(trace, name, &named->name, err);
}

static const known_stat *find_stat(const char *name) {
    for (size_t i = 0; i < GS_COUNT(known_stats); i++)
        if (strcmp(name, known_stats[i].name) == 0) return &known_stats[i];
    return NULL;
}

static bool asks_about(const gs_condition *condition, const char *stat) {
    return condition->subject == GS_ON_STAT && strcmp(condition->key, stat) == 0;
}

static gs_status keep_sample(gs_keys *samples, const char *text, gs_error *err) {
    uint32_t id = 0;
    if (samples->count == MOST_SAMPLES) return GS_OK;
    return gs_add_key(samples, text, strnlen(text, LONGEST_SAMPLE), &id, err);
}

gs_status gs_offer_stat(gs_trace *trace, const char *name, bool *wanted, gs_error *err) {
    *wanted = find_stat(name) != NULL;
    for (int i = 0; i < trace->query->count; i++)
        *wanted |= asks_about(&trace->query->conditions[i], name);
    return trace->query->count ? keep_sample(&trace->stat_names, name, err) : GS_OK;
}

static gs_status read_amount(const char *name, const char *value, double *out, gs_error *err) {
    char *end = NULL;
    double amount = strtod(value, &end);
    if (end == value || *end || !(fabs(amount) <= 0x1p64))
        return gs_fail(err, GS_INVALID, "`%s`: expected a number, not \"%.60s\"", name, value);
    *out = amount;
    return GS_OK;
}

gs_status gs_take_stat(gs_trace *trace, gs_draft *draft, const char *name, const char *value,
                       gs_error *err) {
    for (int i = 0; i < trace->query->count; i++) {
        if (!asks_about(&trace->query->conditions[i], name)) continue;
        draft->op.stats_met &= ~(1U << i);
        draft->op.stats_met |= (uint32_t)gs_accepts(&trace->query->conditions[i], value) << i;
        GS_TRY(keep_sample(&trace->stat_values[i], value, err));
    }
    const known_stat *stat = find_stat(name);
    if (!stat) return GS_OK;
    void *field = (char *)draft + stat->offset;
    if (stat->form == TEXT) return gs_add_text(trace, value, field, err);
    if (stat->form == AMOUNT) return read_amount(name, value, field, err);
    if (stat->form == HLO && trace->keeps_hlo)
        GS_TRY(gs_add_text(trace, value, &draft->op.instruction, err));
    gs_dtype type = GS_FLOAT32;
    if (stat->form == IDENTITY)
        *(uint64_t *)field = strcmp(value, "0") == 0 ? 0 : gs_hash(value, strlen(value));
    else if (gs_matrix_operand_type(value, &type))
        *(int32_t *)field = (int32_t)type;
    return GS_OK;
}

static uint64_t launch_of(const gs_draft *draft) {
    if (!draft->op.hlo_module) return 0;
    if (draft->run_id) return draft->run_id;
    return draft->scope_range_id ? draft->scope_range_id : draft->correlation_id;
}

gs_status gs_add_event(gs_trace *trace, const gs_draft *draft, double start_ps, double duration_ps,
                       gs_error *err) {
    if (trace->event_count == MOST_EVENTS)
        return gs_fail(err, GS_INVALID, "it passes the limit of %d events", MOST_EVENTS);
    if (duration_ps < 0 || draft->device_ps < 0 || draft->device_ps >= 0x1p63)
        return gs_fail(err, GS_INVALID, "an event has a negative duration");
    gs_trace_op op = draft->op;
    /* XLA may scale `flops` by the type's speed, and writes -1 where it cannot count. */
    op.flops = draft->model_flops > 0 ? draft->model_flops : op.flops > 0 ? op.flops : 0;
    op.has_run_id = op.hlo_module && draft->run_id;
    gs_event event = {.start_ps = start_ps, .duration_ps = duration_ps};
    GS_TRY(gs_add_key(&trace->ops, &op, sizeof op, &event.op, err));
    gs_event_detail detail = {draft->device_start_ps, draft->device_ps, launch_of(draft)};
    if (!isnan(detail.device_ps) || detail.launch) {
        GS_TRY(GS_RESERVE(trace->details, trace->detail_capacity, trace->detail_count + 1, err));
        event.detail = (uint32_t)trace->detail_count;
        trace->details[trace->detail_count++] = detail;
    }
    GS_TRY(GS_RESERVE(trace->events, trace->event_capacity, trace->event_count + 1, err));
    trace->events[trace->event_count++] = event;
    return GS_OK;
}
