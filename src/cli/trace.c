/* The `trace` command. docs/trace.md describes the fields that it prints. */
#include "cli/cli.h"
#include "cli/columns.h"

#include "formats/trace/readers.h"
#include "formats/trace/select.h"
#include "formats/trace/timing.h"
#include "formats/trace/totals.h"
#include "io/row_writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TABLE_OPS = 30 };

/* A numeric column of the table. These lie between the device column and the text column. */
typedef struct table_column {
    const char *key;
    int decimals;
} table_column;

typedef struct layout {
    table_column numbers[8]; /* Ends with a NULL key. */
    const char *text_key, *remark_key;
} layout;

static const layout total_layout = {
    {{"count", 0}, {"total_us", 3}, {"median_us", 3}, {"tflops", 2}, {"mfu_percent", 1}},
    "op",
    "path"};

static const layout timing_layout = {
    {{"events", 0}, {"event_median_us", 3}, {"executions", 0}, {"time_us", 3}, {"module_us", 3}},
    "grouped_by",
    "clock"};

typedef struct printer {
    gs_row_format format;
    const layout *layout;
    gs_columns table;
    size_t rows;
} printer;

static const char *name_device(const gs_trace *trace, uint32_t index, gs_string *name) {
    const gs_trace_device *device = &trace->devices[index];
    gs_add(name, "%s", gs_text_of(trace, device->host));
    gs_add_item(name, " ", "%s", gs_text_of(trace, device->name));
    return gs_text(name);
}

static void start_table(printer *p) {
    GS_STRING(headings);
    gs_add(&headings, "<device");
    for (const table_column *column = p->layout->numbers; column->key; column++)
        gs_add(&headings, "|%s", column->key);
    gs_add(&headings, "|<%s (%s)", p->layout->text_key, p->layout->remark_key);
    p->table = gs_start_columns(gs_text(&headings));
}

static void add_shortened(gs_string *shown, const char *text) {
    enum { LONGEST = 100 };
    size_t length = strnlen(text, LONGEST);
    while (length > 0 && gs_continues_character(text[length]))
        length--;
    gs_add(shown, "%.*s%s", (int)length, text, text[length] ? "..." : "");
}

static void add_table_row(printer *p, const json_t *row) {
    gs_add_cell(&p->table, "%s", gs_get_text(row, "device"));
    for (const table_column *column = p->layout->numbers; column->key; column++) {
        double number = gs_get_number(row, column->key);
        gs_add_cell(&p->table, isnan(number) ? "-" : "%.*f", column->decimals, number);
    }
    GS_STRING(text);
    add_shortened(&text, gs_get_text(row, p->layout->text_key));
    if (gs_get_text(row, p->layout->remark_key)[0]) {
        gs_add(&text, " (");
        add_shortened(&text, gs_get_text(row, p->layout->remark_key));
        gs_add(&text, ")");
    }
    if (gs_get_text(row, "peak_type")[0])
        gs_add(&text, " [%s peak %g]", gs_get_text(row, "peak_type"),
               gs_get_number(row, "peak_tflops"));
    gs_add_cell(&p->table, "%s", gs_text(&text));
}

/* Frees the row. A table is printed by finish_printing. */
static void print_row(printer *p, json_t *row) {
    bool is_first = p->rows++ == 0;
    if (p->format == GS_TABLE && is_first) start_table(p);
    if (p->format == GS_TABLE) add_table_row(p, row);
    gs_print_row(p->format, is_first, row);
}

static void finish_printing(printer *p) {
    if (p->table.count > 0) gs_print_columns(stdout, &p->table);
}

static json_t *total_row(const gs_trace *trace, const gs_op_total *total) {
    const gs_trace_op *op = gs_op_at(trace, total->op);
    uint32_t device = gs_device_of(trace, total->op);
    gs_op_rate rate = gs_rate_of_op(trace, total);
    json_t *row = json_object();
    GS_STRING(name);
    gs_set_text(row, "device", name_device(trace, device, &name));
    gs_set_text(row, "op", gs_text_of(trace, op->name));
    gs_set_integer(row, "count", total->count);
    gs_set_number(row, "total_us", total->own_ps / 1e6);
    gs_set_number(row, "nested_us", total->nested_ps / 1e6);
    gs_set_number(row, "median_us", total->median_us);
    gs_set_number(row, "flops", op->flops > 0 ? op->flops : NAN);
    gs_set_number(row, "tflops", rate.tflops);
    gs_set_number(row, "mfu_percent", 100 * rate.tflops / rate.peak_tflops);
    gs_set_number(row, "peak_tflops", rate.peak_tflops);
    gs_set_text(row, "peak_type", rate.peak_type);
    gs_set_text(row, "part",
                trace->devices[device].spec ? trace->devices[device].spec->name : NULL);
    gs_set_text(row, "category", gs_text_of(trace, op->hlo_category ? op->hlo_category : op->cat));
    gs_text_id path = op->path ? op->path : op->prefix;
    gs_set_text(row, "path", gs_text_of(trace, path ? path : op->tf_op));
    gs_set_text(row, "module", gs_text_of(trace, op->hlo_module));
    gs_set_text(row, "program_id", gs_text_of(trace, op->program_id));
    if (rate.tflops > rate.peak_tflops)
        gs_warn("%.100s is above the %s peak, so its FLOPs, time or type are not as the trace says",
                gs_get_text(row, "op"), rate.peak_type);
    return row;
}

static void print_totals(const gs_trace *trace, const gs_totals *totals, gs_row_format format) {
    printer p = {.format = format, .layout = &total_layout};
    size_t shown = format == GS_TABLE && totals->count > TABLE_OPS ? TABLE_OPS : totals->count;
    for (size_t i = 0; i < shown && !ferror(stdout); i++)
        print_row(&p, total_row(trace, &totals->ops[i]));
    finish_printing(&p);
    if (shown < totals->count)
        printf("%zu more; --format csv gives them all\n", totals->count - shown);
}

static const char *clock_of(const gs_event_times *events) {
    if (events->on_device_clock == 0) return "duration";
    return events->on_device_clock == events->count ? "device_duration_ps" : "mixed";
}

static json_t *timing_row(const gs_trace *trace, const gs_device_timing *device,
                          const gs_event_times *all) {
    static const char *const groupings[] = {[GS_BY_EVENT] = "event",
                                            [GS_BY_STEP] = "step",
                                            [GS_BY_OP_ORDER] = "op_order",
                                            [GS_BY_RUN_ID] = "run_id",
                                            [GS_BY_MODULE] = "module"};
    GS_STRING(name);
    json_t *row = json_object();
    gs_set_text(row, "device", name_device(trace, device->device, &name));
    gs_set_integer(row, "events", (int64_t)device->events.count);
    gs_set_number(row, "event_median_us", device->events.median_us);
    gs_set_integer(row, "executions", (int64_t)device->executions);
    if (device->executions == 0) json_object_set_new(row, "executions", json_null());
    gs_set_number(row, "time_us", device->time_us);
    gs_set_number(row, "module_us", device->module_us);
    gs_set_text(row, "grouped_by", groupings[device->grouping]);
    gs_set_text(row, "clock", clock_of(&device->events));
    gs_set_number(row, "duration_median_us", device->events.duration_median_us);
    gs_set_integer(row, "all_events", (int64_t)all->count);
    gs_set_number(row, "all_event_median_us", all->median_us);
    gs_set_number(row, "all_duration_median_us", all->duration_median_us);
    if (device->ungrouped > 0)
        gs_warn("%s: %zu of the events are in no execution, and time_us leaves them out",
                gs_text(&name), device->ungrouped);
    if (device->executions == 0 && device->ungrouped < device->events.count)
        gs_warn("%s: the ops do not repeat evenly, so executions cannot be told apart",
                gs_text(&name));
    return row;
}

static void print_timing(const gs_trace *trace, const gs_timing *timing, gs_row_format format) {
    printer p = {.format = format, .layout = &timing_layout};
    for (size_t i = 0; i < timing->count && !ferror(stdout); i++)
        print_row(&p, timing_row(trace, &timing->devices[i], &timing->all));
    finish_printing(&p);
    if (format == GS_TABLE && timing->count > 1)
        printf("all devices: %zu events, median %.3f us\n", timing->all.count,
               timing->all.median_us);
}

typedef struct trace_options {
    gs_io_options io;
    const char *match; /* Or NULL. */
    json_t *where;
} trace_options;

static gs_status make_query(const trace_options *options, gs_query *query, gs_error *err) {
    if (!options->io.inputs)
        return gs_fail(err, GS_INVALID, "trace: expected a profiler's file, or a profile folder");
    if (options->match) GS_TRY(gs_add_match(query, options->match, err));
    for (size_t i = 0; i < json_array_size(options->where); i++)
        GS_TRY(gs_add_where(query, json_string_value(json_array_get(options->where, i)), err));
    return GS_OK;
}

gs_status gs_load_trace(const char *path, const gs_query *query, gs_trace *trace, gs_error *err) {
    gs_trace_init(trace, query);
    GS_TRY(gs_read_trace(trace, path, gs_tell, err));
    if (trace->profiler_warning)
        gs_warn("the profiler noted: %s", gs_text_of(trace, trace->profiler_warning));
    if (trace->unclosed) gs_warn("the list of events is not closed, so the file may be truncated");
    if (trace->untimed)
        gs_warn("events left out because they lack a beginning or an end: %zu", trace->untimed);
    if (trace->event_count > 0) return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "%s: no timed events: expected an XSpace, a JSON trace or nsys's CSV with some",
                   path);
}

static void list_ops(gs_trace *trace, const bool *selected, gs_row_format format) {
    gs_totals totals;
    gs_total_ops(trace, selected, &totals);
    print_totals(trace, &totals, format);
    free(totals.ops);
}

static void time_ops(gs_trace *trace, const bool *selected, gs_row_format format) {
    gs_timing timing;
    gs_time_selection(trace, selected, &timing);
    print_timing(trace, &timing, format);
    free(timing.devices);
}

static gs_status list_or_time_ops(gs_trace *trace, gs_row_format format,
                                  gs_suggestions *suggestions, gs_error *err) {
    bool *selected = gs_allocate(trace->ops.count, sizeof *selected);
    gs_level level = gs_level_in_view(trace);
    gs_status status = gs_select_ops(trace, level, selected) ? GS_OK : GS_INVALID;
    if (status != GS_OK) {
        gs_explain_no_match(trace, suggestions, err);
    } else if (trace->query->count > 0) {
        time_ops(trace, selected, format);
    } else {
        if (level == GS_ANY_EVENT)
            gs_warn("nothing is marked as a device's op or kernel, so every event is listed");
        list_ops(trace, selected, format);
    }
    free(selected);
    return status;
}

static int trace_main(const void *given) {
    const trace_options *options = given;
    gs_error err;
    gs_query query = {0};
    gs_trace trace = {0};
    gs_suggestions suggestions = {0};
    gs_status status = make_query(options, &query, &err);
    if (status == GS_OK)
        status = gs_load_trace(json_string_value(json_array_get(options->io.inputs, 0)), &query,
                               &trace, &err);
    if (status == GS_OK) status = list_or_time_ops(&trace, options->io.format, &suggestions, &err);
    int code = gs_report(status, &err);
    if (suggestions.count > 0) gs_tell("The closest names:");
    for (size_t i = 0; i < suggestions.count; i++)
        gs_tell("  %.300s", suggestions.names[i]);
    gs_trace_free(&trace);
    return code;
}

/* clang-format off */
static const gs_option query_options[] = {
    {"--match", "TEXT", "time the ops with TEXT in their name, tf_op or op path",
        gs_text_option, GS_MEMBER(trace_options, match), .expected = "one text to look for"},
    {"--where", "KEY=TEXT", "time the ops with TEXT in that stat, or in device, line, cat or name; "
        "with ==, as its whole value; repeatable",
        gs_where_option, GS_MEMBER(trace_options, where), .traits = GS_HOLDS_JSON},
    {0},
};

static const gs_option_set query_set = {.heading = "Ops", .options = query_options};

const gs_command gs_trace_command = {
    "trace", "FILE", "read device times out of a profiler's file", sizeof(trace_options),
    {{.set = &query_set}, {.set = &gs_output_set, .except = "--output --overwrite"}},
    .most_inputs = 1, .run = trace_main,
    .examples = {"profile.json",
                 "profile.json --match gemm"}};
/* clang-format on */
