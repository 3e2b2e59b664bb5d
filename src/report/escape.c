#include "report/escape.h"

#include "core/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Writes one character, and gives its length. XML has no way to write most control characters, nor
 * a character that a buffer's end has cut. */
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

static bool is_markdown(const char *start, const char *c) {
    bool in_word = c > start && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
    if (*c == '_') return !in_word;
    /* These would make links. */
    if (*c == ':') return c[1] == '/';
    if (*c == '.') return c - start >= 3 && strncasecmp(c - 3, "www", 3) == 0;
    return strchr("\\`*[]<>|&~#$@", *c);
}

void gs_write_markdown_text(FILE *out, const char *text) {
    for (const char *c = text; *c; c += write_character(out, c))
        if (is_markdown(text, c)) fputc('\\', out);
}
