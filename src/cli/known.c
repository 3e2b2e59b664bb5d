/* gemmscope devices --known */
#include "cli/cli.h"
#include "cli/columns.h"
#include "model/devices/device_spec.h"
#include "results/device_spec_rows.h"

static void add_figure(gs_columns *table, double figure) {
    if (figure > 0)
        gs_add_cell(table, "%.5g", figure);
    else
        gs_add_cell(table, "-");
}

static void print_table(const gs_catalog *catalog) {
    static const gs_dtype types[] = {GS_FLOAT32, GS_BFLOAT16, GS_FLOAT8_E4M3FN, GS_INT8};
    gs_columns table = gs_start_columns("<target|float32|bfloat16|fp8|int8|GB/s|best bf16|<device");
    for (const gs_device_spec *part = catalog->parts; part < catalog->parts + catalog->count;
         part++) {
        const gs_published *best = gs_published_best(part, GS_BFLOAT16);
        gs_short_text share = gs_chip_share(part);
        gs_add_cell(&table, "%s", part->short_name);
        for (size_t i = 0; i < GS_COUNT(types); i++)
            add_figure(&table, gs_spec_tflops(part, types[i]));
        add_figure(&table, part->gbps);
        add_figure(&table, best ? best->tflops : 0);
        gs_add_cell(&table, "%s%s%s%s", part->name, share.text[0] ? ", " : "", share.text,
                    part->given ? " (from your table)" : "");
    }
    gs_print_columns(stdout, &table);
    putchar('\n');
    gs_print_wrapped(
        stdout, 0,
        "Peaks are dense TFLOPS, and \"best bf16\" is the best rate that others have "
        "published. --format csv or jsonl gives every figure, with its source and notes.");
}

int gs_list_known_devices(const char *device_table, gs_row_format format) {
    gs_error err;
    gs_catalog catalog;
    gs_status status = gs_load_catalog(device_table, gs_warn, &catalog, &err);
    if (status == GS_OK && format == GS_TABLE) print_table(&catalog);
    for (size_t i = 0; i < catalog.count && status == GS_OK && format != GS_TABLE; i++)
        gs_print_row(format, i == 0, gs_spec_row(&catalog.parts[i]));
    gs_catalog_free(&catalog);
    return gs_report(status, &err);
}
