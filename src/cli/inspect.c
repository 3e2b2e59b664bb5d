/* gemmscope inspect: prints the facts of compiled kernels as rows or as a table. */
#include "formats/inspect/inspect.h"
#include "base/intern_table.h"
#include "cli/cli.h"
#include "cli/columns.h"

#include <inttypes.h>

enum { LONGEST_NAME = 56, MOST_SIDE_BY_SIDE = 5 };

/* Mangled names differ at their ends as well as at their starts. */
static gs_short_text shortened(const char *name) {
    gs_short_text shown;
    size_t length = strlen(name), head = length, tail = length;
    if (length > LONGEST_NAME) {
        for (head = LONGEST_NAME / 2; head > 0 && gs_continues_character(name[head]);)
            head--;
        for (tail = length - (LONGEST_NAME / 2 - 3); gs_continues_character(name[tail]);)
            tail++;
    }
    GS_FORMAT(shown.text, "%.*s%s%s", (int)head, name, head < tail ? "..." : "", name + tail);
    return shown;
}

static void add_value(gs_columns *table, const json_t *value) {
    if (json_is_integer(value))
        gs_add_cell(table, "%" PRId64, (int64_t)json_integer_value(value));
    else if (json_is_string(value))
        gs_add_cell(table, "%s", shortened(json_string_value(value)).text);
    else
        gs_add_cell(table, "%s", json_is_true(value) ? "yes" : json_is_false(value) ? "no" : "-");
}

/* Prints a line for each kernel. */
static void print_kernel_list(const gs_kernel_list *list) {
    static const char *const keys[] = {
        "kernel",           "arch",      "level",     "matrix_family",       "matrix_count",
        "async_copy_count", "tma_count", "registers", "shared_static_bytes", "spill_store_bytes",
        "code_bytes"};
    gs_columns table = gs_start_columns("<kernel|<arch|<?level|<matrix|count|?async|?TMA|registers|"
                                        "?shared|?spilled|?code|<findings");
    for (size_t i = 0; i < list->count; i++) {
        json_t *row = gs_kernel_row(&list->kernels[i]);
        for (size_t k = 0; k < GS_COUNT(keys); k++)
            add_value(&table, json_object_get(row, keys[k]));
        gs_add_cell(&table, "%s", gs_get_text(row, "findings"));
        json_decref(row);
    }
    gs_print_columns(stdout, &table);
}

static int most_multiplies_first(const void *left, const void *right) {
    const gs_kernel_facts *a = left, *b = right;
    int order = GS_ORDER(b->multiply_count, a->multiply_count);
    return order ? order : strcmp(a->kernel, b->kernel);
}

static void print_cpu_conclusion(const gs_kernel_facts *kernels, size_t count) {
    gs_kernel_facts all = {.level = kernels->level, .vector_bits = GS_NOT_GIVEN};
    for (const gs_kernel_facts *k = kernels; k < kernels + count; k++) {
        all.vector_bits = gs_max(all.vector_bits, k->vector_bits);
        all.traits |= k->traits & GS_SCALABLE_VECTORS;
        for (const char *name = k->multiply_family; *name; name += *name == '+') {
            GS_STRING(one);
            gs_add(&one, "%.*s", (int)strcspn(name, "+"), name);
            if (!strstr(all.multiply_family, gs_text(&one)))
                gs_append(all.multiply_family, GS_FAMILY_SIZE, "+", "%s", gs_text(&one));
            name += one.length;
        }
    }
    gs_print_conclusion(stdout, GS_NEUTRAL, "%s%s: %s.", kernels->file,
                        count > 1 ? ", at best" : "", gs_kernel_findings(&all).text);
}

/* A vendor's library has thousands of functions, and the unrolled kernels multiply most. */
static void print_cpu_file(gs_kernel_facts *kernels, size_t count) {
    enum { MOST_LINES = 20 };
    qsort(kernels, count, sizeof *kernels, most_multiplies_first);
    gs_columns table = gs_start_columns("<function|multiplies|<findings");
    for (size_t i = 0; i < count && i < MOST_LINES; i++) {
        gs_add_cell(&table, "%s", shortened(kernels[i].kernel).text);
        gs_add_cell(&table, "%" PRId64, kernels[i].multiply_count);
        gs_add_cell(&table, "%s", gs_kernel_findings(&kernels[i]).text);
    }
    gs_print_columns(stdout, &table);
    if (count > MOST_LINES)
        gs_print_line(stdout, "%zu more functions multiply; --kernel NAME chooses among them.",
                      count - MOST_LINES);
    putchar('\n');
    print_cpu_conclusion(kernels, count);
}

static void print_cpu_files(gs_kernel_list *list) {
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        while (end < list->count && strcmp(list->kernels[end].file, list->kernels[first].file) == 0)
            end++;
        if (first > 0) putchar('\n');
        print_cpu_file(list->kernels + first, end - first);
    }
}

/* The length of the folders that all the files' paths begin with. */
static size_t common_folder(const gs_kernel_list *list) {
    const char *first = list->kernels[0].file;
    size_t length = strlen(first);
    for (size_t i = 0; i < list->count; i++)
        while (length > 0 &&
               (first[length - 1] != '/' || strncmp(first, list->kernels[i].file, length) != 0))
            length--;
    return length;
}

/* Kernels that are waiting to be printed side by side. */
typedef struct block {
    json_t *rows[MOST_SIDE_BY_SIDE];
    int count;
    bool follows_another;
} block;

static void print_block(block *b) {
    if (b->follows_another) putchar('\n');
    gs_columns table = {.count = b->count + 1, .has_no_notes = true};
    for (int i = 0; i < table.count; i++)
        table.columns[i].left = true;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(b->rows[0], key, value) {
        if (strcmp(key, "findings") == 0) break; /* They say what the later fields do. */
        gs_add_cell(&table, "%s", key);
        for (int i = 0; i < b->count; i++)
            add_value(&table, json_object_get(b->rows[i], key));
    }
    gs_print_columns(stdout, &table);
    putchar('\n');
    for (int i = 0; i < b->count; i++) {
        const char *arch = gs_get_text(b->rows[i], "arch");
        gs_print_line(stdout, "%s%s%s: %s", gs_get_text(b->rows[i], "file"), arch[0] ? ", " : "",
                      arch, gs_get_text(b->rows[i], "findings"));
        json_decref(b->rows[i]);
    }
    *b = (block){.follows_another = true};
}

typedef struct grouped_kernel {
    uint32_t group;
    size_t kernel;
} grouped_kernel;

static int by_group(const void *a, const void *b) {
    const grouped_kernel *x = a, *y = b;
    return x->group != y->group ? GS_ORDER(x->group, y->group) : GS_ORDER(x->kernel, y->kernel);
}

static void group_by_name(const gs_kernel_list *list, bool is_one_group, grouped_kernel *order) {
    gs_intern_table names = {0};
    for (size_t i = 0; i < list->count; i++) {
        const char *name = list->kernels[i].kernel;
        order[i].kernel = i;
        if (!is_one_group) order[i].group = gs_add_key(&names, name, strlen(name));
    }
    gs_intern_table_free(&names);
    qsort(order, list->count, sizeof *order, by_group);
}

/* Prints a column for each kernel. Kernels are grouped by name, unless is_one_group. */
static void print_side_by_side(const gs_kernel_list *list, bool is_one_group) {
    grouped_kernel *order = gs_allocate(list->count, sizeof *order);
    group_by_name(list, is_one_group, order);
    size_t folder = common_folder(list);
    block b = {0};
    for (size_t i = 0; i < list->count; i++) {
        const gs_kernel_facts *facts = &list->kernels[order[i].kernel];
        b.rows[b.count] = gs_kernel_row(facts);
        gs_set_text(b.rows[b.count++], "file", facts->file + folder);
        bool ends_group = i + 1 == list->count || order[i + 1].group != order[i].group;
        if (ends_group || b.count == MOST_SIDE_BY_SIDE) print_block(&b);
    }
    free(order);
}

static void print_rows(const gs_kernel_list *list, gs_row_format format) {
    for (size_t i = 0; i < list->count && !ferror(stdout); i++)
        gs_print_row(format, i == 0, gs_kernel_row(&list->kernels[i]));
}

typedef struct inspect_options {
    gs_io_options io;
    const char *kernel, *arch; /* Or NULL. */
} inspect_options;

static gs_status inspect(const inspect_options *options, gs_kernel_list *list, gs_error *err) {
    size_t files = json_array_size(options->io.inputs);
    if (files == 0) return gs_fail(err, GS_INVALID, "inspect: expected files of compiled code");
    gs_kernel_filter filter = {options->kernel, options->arch};
    GS_STRING(wanted);
    if (filter.kernel) gs_add_item(&wanted, " ", "--kernel %s", filter.kernel);
    if (filter.arch) gs_add_item(&wanted, " ", "--arch %s", filter.arch);

    bool one_each = true;
    for (size_t i = 0; i < files; i++) {
        const char *path = json_string_value(json_array_get(options->io.inputs, i));
        size_t before = list->count;
        GS_TRY(gs_inspect_file(path, filter, list, err));
        if (list->count == before && files > 1)
            gs_warn("%s: no kernel fits %s", path, gs_text(&wanted));
        one_each &= list->count <= before + 1;
    }
    if (list->count == 0) return gs_fail(err, GS_INVALID, "no kernel fits %s", gs_text(&wanted));

    bool is_all_cpu_code = true;
    for (size_t i = 0; i < list->count; i++)
        is_all_cpu_code &= gs_is_cpu_code(&list->kernels[i]);
    if (options->io.format != GS_TABLE)
        print_rows(list, options->io.format);
    else if (is_all_cpu_code)
        print_cpu_files(list);
    else if (files == 1 && !one_each)
        print_kernel_list(list);
    else
        print_side_by_side(list, one_each);
    return GS_OK;
}

static int inspect_main(const void *given) {
    const inspect_options *options = given;
    gs_error err;
    gs_kernel_list list = {0};
    gs_status status = inspect(options, &list, &err);
    gs_kernel_list_free(&list);
    return gs_report(status, &err);
}

static gs_status parse_arch(const gs_option *option, const char *text, void *arch, gs_error *err) {
    bool is_known = strncmp(text, "sm_", 3) == 0 || strncmp(text, "gfx", 3) == 0;
    return is_known ? gs_text_option(option, text, arch, err)
                    : gs_refuse_text(text, option->expected, err);
}

/* clang-format off */
static const gs_option filter_options[] = {
    {"--kernel", "NAME", "only the kernel of that name, or else those with NAME in their name",
        gs_text_option, GS_MEMBER(inspect_options, kernel), .expected = "one kernel's name"},
    {"--arch", "NAME", "only code for that architecture, such as sm_90 (with sm_90a) or gfx942",
        parse_arch, GS_MEMBER(inspect_options, arch),
        .expected = "one architecture, such as sm_90 or gfx942"},
    {0},
};

static const gs_option_set filter_set = {.heading = "Kernels", .options = filter_options};

const gs_command gs_inspect_command = {
    "inspect", "FILE...", "say which instructions compiled kernels use", sizeof(inspect_options),
    {{.set = &filter_set}, {.set = &gs_output_set, .except = "--output --overwrite"}},
    .most_inputs = SIZE_MAX, .run = inspect_main,
    .examples = {"libmine.so",
                 "kernel.ptx kernel.cubin"}};
/* clang-format on */
