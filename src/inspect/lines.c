#include "inspect/lines.h"

#include "core/keys.h"
#include "core/text.h"
#include "inspect/words.h"

#include <errno.h>
#include <unistd.h>

enum { CHUNK = 1 << 18 };

static void read_more(gs_lines *lines) {
    if (lines->at > 0) {
        lines->size -= lines->at;
        memmove(lines->buffer, lines->buffer + lines->at, lines->size);
        lines->at = 0;
    }
    lines->status = GS_RESERVE(lines->buffer, lines->capacity, lines->size + CHUNK + 1, lines->err);
    if (lines->status != GS_OK) return;
    ssize_t size = TEMP_FAILURE_RETRY(read(lines->file, lines->buffer + lines->size, CHUNK));
    if (size < 0) lines->status = gs_fail(lines->err, GS_IO, "cannot read: %s", strerror(errno));
    lines->ended = size <= 0;
    lines->size += (size_t)gs_max(size, 0);
    lines->buffer[lines->size] = '\0';
}

void gs_look_ahead(gs_lines *lines, size_t size) {
    while (lines->status == GS_OK && !lines->ended && lines->size - lines->at < size)
        read_more(lines);
}

/* Copied code may hold a web page's no-break spaces or a terminal's colours, which hide opcodes. */
static size_t make_plain(char *line, size_t length) {
    if (!memchr(line, '\xC2', length) && !memchr(line, '\033', length)) return length;
    size_t kept = 0;
    for (const char *c = line; c < line + length; c++) {
        const char *code_end = gs_after(c, "\033[") ? c + 2 + strspn(c + 2, "0123456789;") : NULL;
        if (code_end && (*code_end == 'm' || *code_end == 'K')) {
            c = code_end;
        } else if (c[0] == '\xC2' && c[1] == '\xA0') {
            line[kept++] = ' ';
            c++;
        } else {
            line[kept++] = *c;
        }
    }
    return kept;
}

static char *cut_line(gs_lines *lines) {
    size_t length = 0;
    for (;;) {
        gs_look_ahead(lines, length + 1);
        if (lines->status != GS_OK || lines->at == lines->size) return NULL;
        length += strcspn(lines->buffer + lines->at + length, "\r\n");
        if (lines->at + length < lines->size || lines->ended) break;
    }
    char *line = lines->buffer + lines->at;
    lines->at += length;
    if (lines->at < lines->size && lines->buffer[lines->at++] == '\0') {
        lines->status = gs_fail(lines->err, GS_INVALID,
                                "expected a cubin, a library or text in UTF-8, but this is UTF-16 "
                                "or another binary");
        return NULL;
    }
    length = make_plain(line, length);
    while (length > 0 && gs_is_blank(line[length - 1]))
        length--;
    line[length] = '\0';
    return line;
}

const char *gs_next_line(gs_lines *lines) {
    const char *line = lines->put_back;
    lines->put_back = NULL;
    while (!line || !*line) {
        line = cut_line(lines);
        if (!line) return NULL;
        line = gs_skip_blanks(gs_skip_bom(line));
    }
    return line;
}

void gs_lines_free(gs_lines *lines) {
    free(lines->buffer);
}
