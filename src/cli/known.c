/* gemmscope devices --known */
#include "cli/cli.h"
#include "cli/columns.h"
#include "hardware/published.h"
#include "results/part_rows.h"

static void add_figure(gs_columns *table, double figure) {
    if (figure > 0)
        gs_add_cell(table, "%.5g", figure);
    else
        gs_add_cell(table, "-");
}

static gs_status print_table(const gs_catalog *catalog, gs_error *err) {
    static const gs_dtype types[] = {GS_FLOAT32, GS_BFLOAT16, GS_FLOAT8_E4M3FN, GS_INT8};
    gs_columns table = gs_start_columns("<target|float32|bfloat16|fp8|int8|GB/s|best bf16|<device");
    for (const gs_part *part = catalog->parts; part < catalog->parts + catalog->count; part++) {
        const gs_published *best = gs_published_best(part, GS_BFLOAT16);
        gs_short_text share = gs_chip_share(part);
        gs_add_cell(&table, "%s", part->short_name);
        for (size_t i = 0; i < GS_COUNT(types); i++)
            add_figure(&table, gs_part_tflops(part, types[i]));
        add_figure(&table, part->gbps);
        add_figure(&table, best ? best->tflops : 0);
        gs_add_cell(&table, "%s%s%s%s", part->name, share.text[0] ? ", " : "", share.text,
                    part->given ? " (from your table)" : "");
    }
    gs_print_columns(stdout, &table);
    puts("\nDense TFLOPS, and the best published rate. --format csv or jsonl gives every figure, "
         "with\n"
         "its source and notes.");
    return gs_end_columns(&table, err);
}

static void print_rows(const gs_catalog *catalog, gs_row_format format) {
    for (size_t i = 0; i < catalog->count; i++) {
        json_t *row = gs_part_row(&catalog->parts[i]);
        json_t *columns = gs_keys_of(row);
        if (i == 0) gs_write_header(stdout, format, columns);
        gs_write_row(stdout, format, columns, row);
        json_decref(columns);
        json_decref(row);
    }
}

int gs_list_known_devices(const gs_options *options) {
    gs_error err;
    gs_catalog catalog;
    gs_status status = gs_load_catalog(options->device_table, gs_warn, &catalog, &err);
    if (status == GS_OK && options->format == GS_TABLE) status = print_table(&catalog, &err);
    if (status == GS_OK && options->format != GS_TABLE) print_rows(&catalog, options->format);
    gs_catalog_free(&catalog);
    return gs_report(status, &err);
}
