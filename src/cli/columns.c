#include "cli/columns.h"

#include "cli/cli.h"
#include "core/keys.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static int width_of(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += !gs_continues_character(*text);
    return width;
}

gs_columns gs_start_columns(const char *headings) {
    gs_columns table = {.count = 1};
    for (const char *c = headings; *c; c++)
        table.count += *c == '|';
    for (int i = 0; i < table.count; i++) {
        table.left[i] = *headings == '<';
        headings += table.left[i];
        size_t length = strcspn(headings, "|");
        gs_add_cell(&table, "%.*s", (int)length, headings);
        headings += length + (headings[length] != '\0');
    }
    return table;
}

void gs_add_cell(gs_columns *table, const char *format, ...) {
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    size_t size = strlen(text) + 1;
    gs_error ignored;
    table->failed |=
        GS_RESERVE(table->cells, table->capacity, table->used + size, &ignored) != GS_OK;
    if (table->failed) return;
    memcpy(table->cells + table->used, text, size);
    table->used += size;
    int *width = &table->widths[table->cell_count++ % (size_t)table->count];
    *width = (int)gs_max(*width, width_of(text));
}

void gs_print_columns(FILE *out, const gs_columns *table) {
    const char *cell = table->cells;
    int owed = 0; /* Spaces, printed only if text follows. */
    for (size_t i = 0; i < table->cell_count; i++, cell += strlen(cell) + 1) {
        int column = (int)(i % (size_t)table->count);
        int spare = table->widths[column] - width_of(cell);
        if (!table->left[column]) owed += spare;
        if (cell[0]) {
            fprintf(out, "%*s", owed, "");
            gs_print_plain(out, cell);
            owed = 0;
        }
        owed += 2 + (table->left[column] ? spare : 0);
        if (column + 1 < table->count) continue;
        fputc('\n', out);
        owed = 0;
    }
}

gs_status gs_end_columns(gs_columns *table, gs_error *err) {
    bool failed = table->failed;
    free(table->cells);
    *table = (gs_columns){0};
    return failed ? gs_out_of_memory(err) : GS_OK;
}
