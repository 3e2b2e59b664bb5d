/* gemmscope shapes */
#include "cli/cli.h"
#include "cli/columns.h"
#include "cli/outputs.h"
#include "cli/recordings.h"
#include "formats/config/config.h"

#include <inttypes.h>

typedef struct shapes_options {
    gs_io_options io;
    gs_case_options cases;
} shapes_options;

/* The groups and strides, which follow the columns that every case has. */
static gs_short_text details_of(const gs_case *c) {
    gs_case unbatched = *c;
    gs_short_text details = {""};
    unbatched.batch = 1;
    if (gs_is_gemm(c)) gs_append_shape_details(&unbatched, &details);
    if (c->op == GS_OP_GROUPED_GEMM)
        gs_append(details.text, sizeof details.text, ", ", "%" PRId64 " hit",
                  gs_case_groups_hit(c));
    return details;
}

static void add_case(gs_columns *table, const gs_case *c, bool is_timed) {
    gs_add_cell(table, "%s", gs_case_types_text(c).text);
    GS_STRING(notes);
    if (gs_is_gemm(c)) {
        const int64_t sizes[] = {c->m, c->n, c->k, c->batch};
        for (size_t i = 0; i < GS_COUNT(sizes); i++)
            gs_add_cell(table, "%" PRId64, sizes[i]);
        gs_add_cell(table, "%s", gs_layout_name(c->layout));
        gs_add(&notes, "%s", details_of(c).text);
    } else {
        for (int i = 0; i < 5; i++)
            gs_add_cell(table, "-");
        gs_add(&notes, "%s", gs_shape_text(c).text);
    }
    gs_add_cell(table, "%" PRId64, c->count);
    gs_add_cell(table, gs_is_gemm(c) ? "%.4g" : "-", (double)gs_case_operations(c) * 1e-9);
    if (is_timed) {
        gs_add_cell(table, "%s", gs_figure(c->recorded_us).text);
        gs_add_cell(table, "%s", gs_figure(c->recorded_total_us * 1e-3).text);
    }
    if (c->label) gs_add_item(&notes, "; ", "%s", c->label);
    gs_add_cell(table, "%s", gs_text(&notes));
}

/* Each step of a workload has a table of its own. */
static void print_table(const gs_sweep *sweep) {
    const gs_case *end = sweep->cases + sweep->count;
    bool is_timed = gs_has_recorded_times(sweep);
    GS_STRING(headings);
    gs_add(&headings, "<dtype|M|N|K|batch|<layout|count|?GFLOP|%s<notes",
           is_timed ? "recorded us|?total ms|" : "");
    for (const gs_case *c = sweep->cases; c < end;) {
        const gs_step *step = &c->step;
        GS_STRING(name);
        if (step->workload) gs_print_line(stdout, "# %s", gs_add_step_name(&name, step));
        gs_columns table = gs_start_columns(gs_text(&headings));
        do
            add_case(&table, c++, is_timed);
        while (c < end && (step->workload ? gs_is_same_step(&c->step, step) : !c->step.workload));
        gs_print_columns(stdout, &table);
        putchar('\n');
    }
    printf("%zu case%s\n", sweep->count, sweep->count == 1 ? "" : "s");
}

static void print_rows(const gs_sweep *sweep, gs_row_format format) {
    for (size_t i = 0; i < sweep->count && !ferror(stdout); i++) {
        json_t *row = json_object();
        gs_set_case(row, &sweep->cases[i]);
        gs_set_recorded_device(row, &sweep->profile);
        gs_print_row(format, i == 0, row);
    }
}

static gs_status draw_config(gs_page *page, const void *sweep, gs_error *err) {
    gs_write_config(page->out, sweep);
    if (ftell(page->out) <= GS_MAX_CONFIG_BYTES) return GS_OK;
    return gs_fail(err, GS_INVALID, "a config of over %s could not be read again; see --largest",
                   gs_bytes_text(GS_MAX_CONFIG_BYTES).text);
}

static int shapes_main(const void *given) {
    const shapes_options *options = given;
    gs_error err;
    gs_sweep sweep;
    gs_status status = gs_load_sweep(&options->cases, &sweep, &err);
    if (status == GS_OK && sweep.count == 0)
        status = gs_fail(&err, GS_INVALID, "shapes: expected a file, or --shape");
    gs_pages pages = {0};
    if (status == GS_OK) status = gs_open_pages(&options->io, &pages, &err);
    if (status == GS_OK) status = gs_write_pages(&pages, draw_config, &sweep, &err);
    gs_close_pages(&pages);
    if (status == GS_OK && options->io.format == GS_TABLE) print_table(&sweep);
    if (status == GS_OK && options->io.format != GS_TABLE) print_rows(&sweep, options->io.format);
    gs_sweep_free(&sweep);
    return gs_report(status, &err);
}

/* clang-format off */
const gs_command gs_shapes_command = {
    "shapes", "FILE", "the GEMMs of a model, profile, log or config",
    sizeof(shapes_options),
    {GS_USE(gs_case_set, shapes_options, cases),
     GS_USE(gs_workload_set, shapes_options, cases, .except = "--quick"), {.set = &gs_output_set}},
    {{"--output", "a .json config that gives the same cases"}},
    .argument_flag = "--config", .extensions = "json", .run = shapes_main,
    .examples = {"config.json --tokens 64 --tp 8",
                 "profile.json --largest 10 -o cases.json"}};
/* clang-format on */
