#include "cli/inspect_table.h"

#include "cli/cli.h"
#include "cli/columns.h"
#include "core/keys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 56, MOST_ABREAST = 5 };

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

gs_status gs_print_kernel_list(const gs_kernel_list *list, gs_error *err) {
    static const char *const keys[] = {
        "kernel",           "arch",      "level",     "matrix_family",       "matrix_count",
        "async_copy_count", "tma_count", "registers", "shared_static_bytes", "spill_store_bytes",
        "code_bytes"};
    gs_columns table = gs_start_columns(
        "<kernel|<arch|<level|<matrix|count|async|TMA|registers|shared|spilled|code|<findings");
    for (size_t i = 0; i < list->count; i++) {
        json_t *row = gs_kernel_row(&list->kernels[i]);
        for (size_t k = 0; k < GS_COUNT(keys); k++)
            add_value(&table, json_object_get(row, keys[k]));
        gs_add_cell(&table, "%s", gs_get_text(row, "findings"));
        json_decref(row);
    }
    gs_print_columns(stdout, &table);
    return gs_end_columns(&table, err);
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

/* Kernels that wait to be printed beside each other. */
typedef struct block {
    json_t *rows[MOST_ABREAST];
    int count;
    bool follows_another;
} block;

static gs_status print_block(block *b, gs_error *err) {
    if (b->follows_another) putchar('\n');
    gs_columns table = {.count = b->count + 1};
    for (int i = 0; i < table.count; i++)
        table.left[i] = true;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(b->rows[0], key, value) {
        if (strcmp(key, "findings") == 0) continue;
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
    return gs_end_columns(&table, err);
}

typedef struct place {
    uint32_t group;
    size_t kernel;
} place;

static int by_group(const void *a, const void *b) {
    const place *x = a, *y = b;
    if (x->group != y->group) return x->group < y->group ? -1 : 1;
    return (x->kernel > y->kernel) - (x->kernel < y->kernel);
}

static gs_status arrange(const gs_kernel_list *list, bool as_one, place *places, gs_error *err) {
    gs_keys names = {0};
    gs_status status = GS_OK;
    for (size_t i = 0; i < list->count && status == GS_OK; i++) {
        const char *name = list->kernels[i].kernel;
        places[i].kernel = i;
        if (!as_one) status = gs_add_key(&names, name, strlen(name), &places[i].group, err);
    }
    gs_keys_free(&names);
    qsort(places, list->count, sizeof *places, by_group);
    return status;
}

gs_status gs_print_side_by_side(const gs_kernel_list *list, bool as_one, gs_error *err) {
    place *places = calloc(list->count, sizeof *places);
    if (!places) return gs_out_of_memory(err);
    gs_status status = arrange(list, as_one, places, err);
    size_t folder = common_folder(list);
    block b = {0};
    for (size_t i = 0; i < list->count && status == GS_OK; i++) {
        const gs_kernel_facts *facts = &list->kernels[places[i].kernel];
        b.rows[b.count] = gs_kernel_row(facts);
        gs_set_text(b.rows[b.count++], "file", facts->file + folder);
        bool ends_group = i + 1 == list->count || places[i + 1].group != places[i].group;
        if (ends_group || b.count == MOST_ABREAST) status = print_block(&b, err);
    }
    free(places);
    return status;
}
