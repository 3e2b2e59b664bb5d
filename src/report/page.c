#include "report/page.h"

#include "results/output.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Writes one character, and returns its length in bytes. XML cannot hold most control characters
 * or an incomplete UTF-8 sequence, so those become '?', or a space if they are white space. */
static size_t write_character(FILE *out, const char *text) {
    unsigned char first = (unsigned char)text[0];
    size_t whole = first < 0x80 ? 1 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
    size_t length = 1;
    while (length < whole && gs_continues_character(text[length]))
        length++;
    bool control = first < ' ' || first == 0x7F || (first == 0xC2 && (unsigned char)text[1] < 0xA0);
    bool reserved = strncmp(text, "\xEF\xBF\xBE", 3) == 0 || strncmp(text, "\xEF\xBF\xBF", 3) == 0;
    if (control || reserved || length < whole || gs_continues_character(text[0]))
        fputc(isspace(first) ? ' ' : '?', out);
    else
        fwrite(text, 1, length, out);
    return length;
}

void gs_write_xml_text(FILE *out, const char *text) {
    static const char special[] = "&<>\"";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    while (*text) {
        const char *found = strchr(special, *text);
        if (found) fputs(entities[found - special], out);
        text += found ? 1 : write_character(out, text);
    }
}

void gs_write_markup(FILE *out, const char *markup, ...) {
    va_list args;
    va_start(args, markup);
    for (const char *c = markup; *c; c++) {
        if (*c != '%' || *++c == '%')
            fputc(*c, out);
        else if (*c == 's')
            gs_write_xml_text(out, va_arg(args, const char *));
        else if (*c == 'd')
            fprintf(out, "%d", va_arg(args, int));
        else
            fprintf(out, "%.2f", va_arg(args, double));
    }
    va_end(args);
}

static bool is_markdown(const char *start, const char *c) {
    bool in_word = c > start && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
    if (*c == '_') return !in_word;
    /* These would make links. */
    if (*c == ':') return c[1] == '/';
    if (*c == '.') return c - start >= 3 && strncasecmp(c - 3, "www", 3) == 0;
    return strchr("\\`*[]<>|&~#$@", *c);
}

/* Escapes user text for GitHub's Markdown, within a line or a table cell. */
static void write_markdown_text(FILE *out, const char *text) {
    for (const char *c = text; *c; c += write_character(out, c))
        if (is_markdown(text, c)) fputc('\\', out);
}

#define EMBED(symbol, file)                                                                        \
    __asm__(".pushsection .rodata\n.globl " #symbol "\n" #symbol ":\n.incbin \"" GS_PAGE_ASSETS    \
            "/" file "\"\n.byte 0\n.popsection")
EMBED(gs_page_style, "page.css");
EMBED(gs_chart_style, "chart.css");
EMBED(gs_page_script, "page.js");
extern const char gs_page_style[], gs_page_script[];

const char gs_mark_shapes[] =
    "<defs><circle id=\"m0\" r=\"3.5\"/><path id=\"m1\" d=\"M0-5l4.5 8h-9z\"/>"
    "<path id=\"m2\" d=\"M-3-3h6v6h-6z\"/><path id=\"m3\" d=\"M0-4.5l4.5 4.5-4.5 4.5-4.5-4.5z\"/>"
    "<path id=\"m4\" d=\"M0 5l4.5-8h-9z\"/><path id=\"m5\" "
    "d=\"M-1-4h2v3h3v2h-3v3h-2v-3h-3v-2h3z\"/></defs>";

static const char *const tone_classes[] = {
    [GS_NEUTRAL] = "", [GS_GOOD] = "good", [GS_DOUBTFUL] = "doubtful", [GS_BAD] = "bad"};

/* A cell may be broken anywhere only if it is a sentence, or longer than any real figure or shape.
 */
static bool may_break(const gs_string *cell, bool is_figure) {
    enum { LONGEST_CELL = 24, LONGEST_SHAPE = 18, LONGEST_FIGURE = 12 };
    return cell->length > LONGEST_CELL ||
           strcspn(gs_text(cell), " ") > (is_figure ? LONGEST_FIGURE : LONGEST_SHAPE);
}

static void mark(gs_page *page, const char *html, const char *markdown) {
    fputs(page->markup == GS_HTML ? html : markdown, page->out);
}

static void write_text(gs_page *page, const char *text) {
    (page->markup == GS_HTML ? gs_write_xml_text : write_markdown_text)(page->out, text);
}

void gs_begin_page(gs_page *page, const char *title) {
    if (page->markup == GS_HTML) {
        fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
              "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
              "<link rel=\"icon\" href=\"data:,\">\n<title>",
              page->out);
        write_text(page, title);
        fprintf(page->out, "</title>\n<style>\n%s%s</style>\n</head>\n<body>\n", gs_chart_style,
                gs_page_style);
        fprintf(page->out, "<svg display=\"none\">%s</svg>\n", gs_mark_shapes);
    }
    mark(page, "<h1>", "# ");
    write_text(page, title);
    mark(page, "</h1>\n", "\n\n");
}

void gs_end_page(gs_page *page) {
    mark(page, "<footer>", "");
    fputs(GS_REPORT_SIGNATURE GS_VERSION ".", page->out);
    mark(page, "</footer>\n", "\n");
    if (page->markup == GS_HTML)
        fprintf(page->out, "<script>\n%s</script>\n</body>\n</html>\n", gs_page_script);
}

void gs_heading(gs_page *page, const char *text) {
    mark(page, "<h2>", "## ");
    write_text(page, text);
    mark(page, "</h2>\n", "\n\n");
}

void gs_paragraph(gs_page *page, const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    mark(page, "<p>", "");
    write_text(page, gs_text(&text));
    mark(page, "</p>\n", "\n\n");
}

void gs_small_print(gs_page *page, const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    mark(page, "<p class=\"faint\">", "");
    write_text(page, gs_text(&text));
    mark(page, "</p>\n", "\n\n");
}

/* Markdown takes an indented line as it is, so only a line break could end it. */
void gs_command_block(gs_page *page, const char *command) {
    mark(page, "<pre>", "    ");
    (page->markup == GS_HTML ? gs_write_xml_text : gs_print_plain)(page->out, command);
    mark(page, "</pre>\n", "\n\n");
}

static void open_toned(gs_page *page, const char *element, const char *kind, gs_tone tone) {
    if (page->markup != GS_HTML) return;
    GS_STRING(classes);
    gs_add(&classes, "%s", kind);
    if (tone != GS_NEUTRAL) gs_add_item(&classes, " ", "%s", tone_classes[tone]);
    fprintf(page->out, classes.length ? "<%s class=\"%s\">" : "<%s>", element, gs_text(&classes));
}

static void write_verdict(gs_page *page, gs_tone tone, const char *kind, const char *headline,
                          const char *rest) {
    open_toned(page, "p", kind, tone);
    if (headline[0]) {
        mark(page, "<b>", "**");
        write_text(page, headline);
        mark(page, "</b> ", "** ");
    }
    mark(page, "<span>", "");
    write_text(page, rest);
    mark(page, "</span></p>\n", "\n\n");
}

void gs_verdict(gs_page *page, gs_tone tone, const char *text) {
    const char *colon = strstr(text, ": ");
    GS_STRING(headline);
    if (colon) gs_add(&headline, "%.*s:", (int)(colon - text), text);
    write_verdict(page, tone, "verdict", gs_text(&headline), colon ? colon + 2 : text);
}

void gs_stamp(gs_page *page, gs_tone tone, const char *word, const char *text) {
    write_verdict(page, tone, "verdict stamp", word, text);
}

void gs_begin_figures(gs_page *page) {
    mark(page, "<div class=\"figures\">\n", "");
}

void gs_headline_figure(gs_page *page, gs_tone tone, const char *value, const char *unit,
                        const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    open_toned(page, "div", "", tone);
    mark(page, "<b>", "- **");
    write_text(page, value);
    if (unit[0]) {
        mark(page, " <small>", " ");
        write_text(page, unit);
        mark(page, "</small>", "");
    }
    mark(page, "</b> ", "** ");
    write_text(page, gs_text(&text));
    mark(page, "</div>\n", "\n");
}

void gs_end_figures(gs_page *page) {
    mark(page, "</div>\n", "\n");
}

void gs_form_row(gs_page *page, const char *const fields[][2], size_t count, bool is_for_signing) {
    mark(page, is_for_signing ? "<dl class=\"fields tall\">\n" : "<dl class=\"fields\">\n", "");
    for (size_t i = 0; i < count; i++) {
        mark(page, "<div><dt>", "- ");
        write_text(page, fields[i][0]);
        mark(page, fields[i][1] ? "</dt><dd>" : "</dt><dd contenteditable=\"plaintext-only\">",
             ": ");
        write_text(page,
                   gs_text_or(fields[i][1], page->markup == GS_HTML ? "" : "...................."));
        mark(page, "</dd></div>\n", "\n");
    }
    mark(page, "</dl>\n", "\n");
}

void gs_begin_panes(gs_page *page) {
    mark(page, "<div class=\"split\"><div>", "");
}

void gs_next_pane(gs_page *page) {
    mark(page, "</div><div>", "");
}

void gs_end_panes(gs_page *page) {
    mark(page, "</div></div>\n", "");
}

void gs_begin_fold(gs_page *page, const char *heading, bool is_printed) {
    mark(page, is_printed ? "<details class=\"prints\"><summary>" : "<details><summary>", "");
    gs_heading(page, heading);
    mark(page, "</summary>\n", "");
}

void gs_end_fold(gs_page *page) {
    mark(page, "</details>\n", "");
}

void gs_begin_list(gs_page *page) {
    mark(page, "<ul>\n", "");
}

void gs_list_item(gs_page *page, gs_tone tone, const char *lead, const char *text,
                  const char *badge) {
    open_toned(page, "li", "", tone);
    if (badge && page->markup == GS_HTML) gs_write_markup(page->out, "<em>%s</em> ", badge);
    mark(page, "<b>", "- **");
    write_text(page, lead);
    mark(page, ".</b> ", ".** ");
    write_text(page, text);
    if (badge && page->markup != GS_HTML) {
        fputs(" (", page->out);
        write_text(page, badge);
        fputc(')', page->out);
    }
    mark(page, "</li>\n", "\n");
}

void gs_end_list(gs_page *page) {
    mark(page, "</ul>\n", "\n");
}

void gs_begin_table(gs_page *page, const char *headings, bool is_long) {
    mark(page, is_long ? "<div class=\"table long\">" : "<div class=\"table\">", "");
    mark(page, "<table>\n<thead><tr>", "|");
    page->column = 0;
    page->columns = gs_split_headings(headings, page->headings);
    for (const gs_heading_text *h = page->headings; h < page->headings + page->columns; h++) {
        GS_STRING(text);
        gs_add(&text, "%.*s", h->length, h->text);
        mark(page, h->left ? "<th>" : "<th class=\"n\">", " ");
        write_text(page, gs_text(&text));
        mark(page, "</th>", " |");
    }
    mark(page, "</tr></thead>\n<tbody>", "\n|");
    for (int i = 0; i < page->columns; i++)
        mark(page, "", page->headings[i].left ? "---|" : "--:|");
    fputc('\n', page->out);
}

void gs_cell(gs_page *page, const char *format, ...) {
    const gs_heading_text *column = &page->headings[page->column];
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    if (page->column == 0) mark(page, "<tr>", "|");
    const char *kind = may_break(&text, !column->left) ? (column->left ? "prose" : "n prose")
                       : column->left                  ? ""
                                                       : "n";
    open_toned(page, "td", kind, column->has_verdicts ? gs_tone_of(gs_text(&text)) : GS_NEUTRAL);
    mark(page, "", " ");
    write_text(page, gs_text(&text));
    mark(page, "</td>", " |");
    page->column = (page->column + 1) % page->columns;
    if (page->column == 0) mark(page, "</tr>\n", "\n");
}

void gs_end_table(gs_page *page) {
    mark(page, "</tbody></table></div>\n", "\n");
}
