#include "cli/columns.h"

#include <stdlib.h>
#include <string.h>

enum { GAP = 2, NARROWEST_TEXT = 16, NARROWEST_NOTES = 30, NOTES_INDENT = 4 };

gs_columns gs_start_columns(const char *headings) {
    gs_columns table = {0};
    table.count = gs_split_headings(headings, table.columns);
    for (int i = 0; i < table.count; i++)
        gs_add_cell(&table, "%.*s", table.columns[i].length, table.columns[i].text);
    return table;
}

void gs_add_column(gs_columns *table, bool left, const char *heading) {
    table->columns[table->count++] = (gs_heading_text){.left = left};
    gs_add_cell(table, "%s", heading);
}

void gs_add_cell(gs_columns *table, const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    size_t size = text.length + 1;
    GS_RESERVE(table->cells, table->capacity, table->used + size);
    memcpy(table->cells + table->used, gs_text(&text), size);
    table->used += size;
    table->cell_count++;
}

/* A column with no width is left out. */
typedef struct layout {
    const gs_columns *table;
    int screen, notes; /* notes is the column of notes, or the count if there is none. */
    int widths[GS_MOST_COLUMNS];
    int cell_widths[GS_MOST_COLUMNS], word_widths[GS_MOST_COLUMNS];
    const char *headings[GS_MOST_COLUMNS];
    bool has_notes_below;
} layout;

static int longest_word(const char *text) {
    size_t longest = 0;
    for (size_t length = 0; *text; text += length + strspn(text + length, " ")) {
        length = strcspn(text, " ");
        if (length > longest) longest = length;
    }
    return (int)longest;
}

static void measure(layout *l) {
    const char *cell = l->table->cells;
    size_t count = (size_t)l->table->count;
    for (size_t i = 0; i < l->table->cell_count; i++, cell += strlen(cell) + 1) {
        size_t column = i % count;
        l->widths[column] = (int)gs_max(l->widths[column], gs_text_width(cell));
        l->word_widths[column] = (int)gs_max(l->word_widths[column], longest_word(cell));
        if (i < count)
            l->headings[column] = cell;
        else
            l->cell_widths[column] = (int)gs_max(l->cell_widths[column], gs_text_width(cell));
    }
}

/* How far the columns before the notes reach beyond the screen. */
static int excess_of(const layout *l) {
    int width = -GAP;
    for (int i = 0; i < l->notes; i++)
        if (l->widths[i]) width += l->widths[i] + GAP;
    return width - l->screen;
}

/* A name may be broken anywhere, but a number or a shape only at a space. */
static bool narrow_widest(layout *l) {
    int widest = -1;
    for (int i = 0; i < l->notes; i++)
        if (l->widths[i] >
                gs_max(NARROWEST_TEXT, l->table->columns[i].left ? 0 : l->word_widths[i]) &&
            (widest < 0 || l->widths[i] > l->widths[widest]))
            widest = i;
    if (widest >= 0) l->widths[widest]--;
    return widest >= 0;
}

/* Takes the next line of a cell off its text. */
static void take_piece(const char **text, int width, gs_string *piece) {
    size_t length = gs_fitting_length(*text, width), cut = 0;
    for (int used = 0; cut < length && (used += !gs_continues_character((*text)[cut])) <= width;)
        cut++;
    gs_string_clear(piece);
    gs_add(piece, "%.*s", (int)cut, *text);
    *text += cut + strspn(*text + cut, " ");
}

static int count_lines(const char *text, int width) {
    GS_STRING(piece);
    int lines = 0;
    for (; *text && width > 0; lines++)
        take_piece(&text, width, &piece);
    return lines;
}

static void break_heading(layout *l, int column) {
    int narrowest = (int)gs_max(l->cell_widths[column], l->word_widths[column]);
    while (narrowest < l->widths[column] &&
           count_lines(gs_text_or(l->headings[column], ""), narrowest) > 2)
        narrowest++;
    l->widths[column] = (int)gs_min(l->widths[column], narrowest);
}

/* Each step costs the reader more than the one before. */
static void fit(layout *l) {
    for (int i = 0; i < l->notes; i++)
        l->widths[i] = (int)gs_min(l->widths[i], l->screen);
    for (int i = l->notes - 1; i >= 0 && excess_of(l) > 0; i--)
        break_heading(l, i);
    for (int i = l->notes - 1; i > 0 && excess_of(l) > 0; i--)
        if (l->table->columns[i].optional) l->widths[i] = 0;
    while (excess_of(l) > 0 && narrow_widest(l)) {
    }
    for (int i = l->notes - 1; i > 0 && excess_of(l) > 0; i--)
        if (l->widths[i]) l->widths[i] = 0;
    if (l->notes == l->table->count) return;
    int room = -excess_of(l) - GAP;
    l->has_notes_below = room < NARROWEST_NOTES;
    l->widths[l->notes] = (int)gs_clamp(room, 0, l->widths[l->notes]);
}

/* Headings of several lines end on the same line, and other cells begin on the same line. */
static void print_row(FILE *out, const layout *l, const char **cells, bool is_heading) {
    const gs_columns *table = l->table;
    const char *below = "";
    if (l->has_notes_below && gs_text_width(cells[l->notes]) > l->widths[l->notes]) {
        if (!is_heading) below = cells[l->notes];
        cells[l->notes] = "";
    }
    int lines[GS_MOST_COLUMNS], height = 0;
    gs_tone tones[GS_MOST_COLUMNS];
    for (int i = 0; i < table->count; i++) {
        lines[i] = count_lines(cells[i], l->widths[i]);
        tones[i] = table->columns[i].has_verdicts ? gs_tone_of(cells[i]) : GS_NEUTRAL;
        height = (int)gs_max(height, lines[i]);
    }
    GS_STRING(piece);
    for (int line = 0; line < height; line++) {
        int pending_spaces = 0; /* Printed only if text follows. */
        for (int i = 0; i < table->count; i++) {
            if (!l->widths[i]) continue;
            gs_string_clear(&piece);
            if (!is_heading || line >= height - lines[i])
                take_piece(&cells[i], l->widths[i], &piece);
            int padding = l->widths[i] - gs_text_width(gs_text(&piece));
            if (!table->columns[i].left) pending_spaces += padding;
            if (piece.length) {
                fprintf(out, "%*s", pending_spaces, "");
                gs_print_toned(out, tones[i], gs_text(&piece));
                pending_spaces = 0;
            }
            pending_spaces += GAP + (table->columns[i].left ? padding : 0);
        }
        fputc('\n', out);
    }
    while (*below) {
        take_piece(&below, l->screen - NOTES_INDENT, &piece);
        gs_print_line(out, "%*s%s", NOTES_INDENT, "", gs_text(&piece));
    }
}

void gs_print_columns(FILE *out, gs_columns *table) {
    layout l = {.table = table, .screen = gs_screen_width(out), .notes = table->count};
    if (table->columns[table->count - 1].left && !table->has_no_notes) l.notes--;
    measure(&l);
    for (int i = 0; i < l.notes && table->is_compact; i++)
        break_heading(&l, i);
    if (l.screen) fit(&l);
    const char *cell = table->cells;
    for (size_t first = 0; first < table->cell_count; first += (size_t)table->count) {
        const char *cells[GS_MOST_COLUMNS];
        for (int i = 0; i < table->count; i++, cell += strlen(cell) + 1)
            cells[i] = cell;
        print_row(out, &l, cells, first == 0);
    }
    GS_STRING(left_out);
    for (int i = 0; i < l.notes; i++)
        if (!l.widths[i] && l.cell_widths[i] && !(table->is_compact && table->columns[i].optional))
            gs_add_item(&left_out, ", ", "%s", l.headings[i]);
    if (left_out.length)
        gs_print_line(out, "(A wider terminal also shows: %s.)", gs_text(&left_out));
    free(table->cells);
    *table = (gs_columns){0};
}
