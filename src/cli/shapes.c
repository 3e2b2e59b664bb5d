/* gemmscope shapes */
#include "cli/cli.h"
#include "cli/outputs.h"
#include "cli/recordings.h"
#include "formats/config/config.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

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

static void print_case(const gs_case *c, int type_width, int details_width, bool is_timed) {
    printf("%-*s ", type_width, gs_case_types_text(c).text);
    if (gs_is_gemm(c))
        printf("%8" PRId64 " %8" PRId64 " %8" PRId64 " %6" PRId64 " %-6s %6" PRId64 " %10.4g", c->m,
               c->n, c->k, c->batch, gs_layout_name(c->layout), c->count,
               (double)gs_case_operations(c) * 1e-9);
    else
        printf("%-40s %6" PRId64 " %10s", gs_shape_text(c).text, c->count, "-");
    if (is_timed)
        printf(" %12s %10s", gs_figure(c->recorded_us > 0 ? c->recorded_us : NAN).text,
               gs_figure(c->recorded_total_us > 0 ? c->recorded_total_us * 1e-3 : NAN).text);
    gs_short_text details = details_of(c);
    if (details.text[0] || (details_width && c->label))
        printf("  %-*s", c->label ? details_width : 0, details.text);
    if (c->label) fputs("  ", stdout);
    gs_print_plain(stdout, c->label ? c->label : "");
    putchar('\n');
}

static void print_table(const gs_sweep *sweep) {
    static const char details_heading[] = "groups and strides";
    const gs_case *first = sweep->cases, *end = first + sweep->count;
    int type_width = 13, details_width = 0;
    for (const gs_case *c = first; c < end; c++) {
        type_width = (int)gs_max(type_width, (int64_t)strlen(gs_case_types_text(c).text));
        details_width = (int)gs_max(details_width, (int64_t)strlen(details_of(c).text));
    }
    if (details_width) details_width = (int)gs_max(details_width, sizeof details_heading - 1);
    printf("%-*s %8s %8s %8s %6s %-6s %6s %10s", type_width, "dtype", "M", "N", "K", "batch",
           "layout", "count", "GFLOP");
    bool is_timed = gs_has_recorded_times(sweep);
    if (is_timed) printf(" %12s %10s", "recorded us", "total ms");
    fputs("  ", stdout);
    if (details_width) printf("%-*s  ", details_width, details_heading);
    puts("label");
    for (const gs_case *c = first; c < end; c++) {
        if (c->step.workload && (c == first || !gs_is_same_step(&c->step, &c[-1].step))) {
            GS_STRING(name);
            gs_print_line(stdout, "# %s", gs_add_step_name(&name, &c->step));
        }
        print_case(c, type_width, details_width, is_timed);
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
    "shapes", "FILE", "print the cases of a config, model, graph, profile, log or list",
    sizeof(shapes_options),
    {GS_USE(gs_case_set, shapes_options, cases),
     GS_USE(gs_workload_set, shapes_options, cases, .except = "--quick"), {.set = &gs_output_set}},
    {{"--output", "a .json config that gives the same cases"}},
    .argument_flag = "--config", .extensions = "json", .run = shapes_main};
/* clang-format on */
