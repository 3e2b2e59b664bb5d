/* gemmscope inspect */
#include "cli/cli.h"
#include "cli/inspect_table.h"

static void print_rows(const gs_kernel_list *list, gs_row_format format) {
    json_t *columns = NULL;
    for (size_t i = 0; i < list->count && !ferror(stdout); i++) {
        json_t *row = gs_kernel_row(&list->kernels[i]);
        if (!columns) gs_write_header(stdout, format, columns = gs_keys_of(row));
        gs_write_row(stdout, format, columns, row);
        json_decref(row);
    }
    json_decref(columns);
}

static gs_status inspect(const gs_options *options, gs_kernel_list *list, gs_error *err) {
    size_t files = json_array_size(options->inputs);
    if (files == 0) return gs_fail(err, GS_INVALID, "inspect: expected files of compiled code");
    gs_kernel_filter filter = {options->kernel, options->arch};
    char wanted[320] = "";
    if (filter.kernel) gs_append(wanted, sizeof wanted, " ", "--kernel %.200s", filter.kernel);
    if (filter.arch) gs_append(wanted, sizeof wanted, " ", "--arch %.50s", filter.arch);

    bool one_each = true;
    for (size_t i = 0; i < files; i++) {
        const char *path = json_string_value(json_array_get(options->inputs, i));
        size_t before = list->count;
        GS_TRY(gs_inspect_file(path, filter, list, err));
        if (list->count == before && files > 1) gs_warn("%s: no kernel fits %s", path, wanted);
        one_each &= list->count <= before + 1;
    }
    if (list->count == 0) return gs_fail(err, GS_INVALID, "no kernel fits %s", wanted);

    if (options->format != GS_TABLE) {
        print_rows(list, options->format);
        return GS_OK;
    }
    return files == 1 && !one_each ? gs_print_kernel_list(list, err)
                                   : gs_print_side_by_side(list, one_each, err);
}

int gs_inspect_command(const gs_options *options) {
    gs_error err;
    gs_kernel_list list = {0};
    gs_status status = inspect(options, &list, &err);
    gs_kernel_list_free(&list);
    return gs_report(status, &err);
}
