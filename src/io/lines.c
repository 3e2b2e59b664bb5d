#include "io/lines.h"

#include "base/text.h"

#include <string.h>

/* Finds the next line end in the source's buffer, or else the end of the buffer. */
static gs_status find_line_end(const gs_line_reader *lines, size_t *end, gs_error *err) {
    const gs_source *source = lines->source;
    const char *buffer = (const char *)source->buffer;
    for (size_t at = source->at;; at++) {
        if (buffer[at]) at += strcspn(buffer + at, lines->flags & GS_LINES_KEEP_CR ? "\n" : "\r\n");
        *end = at;
        if (buffer[at] || at == source->size) return GS_OK;
        if (!(lines->flags & GS_LINES_ALLOW_ZEROS)) return gs_not_utf8(err);
    }
}

/* Adds as much of the line as the buffer has to the source's value, and sets lines->end. */
static gs_status extend_line(gs_line_reader *lines, size_t max_bytes, gs_error *err) {
    gs_source *source = lines->source;
    size_t end = 0;
    GS_TRY(find_line_end(lines, &end, err));
    unsigned char ending = source->buffer[end];
    GS_TRY(gs_keep_up_to(source, ending ? end + 1 : end, err));
    if (source->value_size > max_bytes && !(lines->flags & GS_LINES_IN_PIECES))
        return gs_fail(err, GS_INVALID, "a line exceeds the limit of %s",
                       gs_bytes_text((double)max_bytes).text);
    GS_TRY(gs_refill(source, err));
    lines->end = ending ? GS_LINE_ENDS_LF : source->size ? GS_LINE_CONTINUES : GS_LINE_UNFINISHED;
    if (ending != '\r') return GS_OK;
    source->value[source->value_size - 1] = '\n';
    if (source->buffer[source->at] == '\n')
        source->at++;
    else
        lines->end = GS_LINE_ENDS_CR;
    return gs_refill(source, err);
}

gs_status gs_read_line(gs_line_reader *lines, gs_error *err) {
    gs_source *source = lines->source;
    size_t max_bytes = lines->max_bytes ? lines->max_bytes : SIZE_MAX;
    bool begins_line = lines->end != GS_LINE_CONTINUES;
    lines->number += begins_line;
    source->value_size = 0;
    do {
        GS_TRY(extend_line(lines, max_bytes, err));
    } while (lines->end == GS_LINE_CONTINUES && source->value_size <= max_bytes);
    size_t mark = begins_line ? (size_t)(gs_skip_bom(source->value) - source->value) : 0;
    lines->text = source->value + mark;
    lines->length = source->value_size - mark;
    return GS_OK;
}

gs_status gs_refuse_utf16(const char *head, gs_error *err) {
    if (strncmp(head, "\xFF\xFE", 2) != 0 && strncmp(head, "\xFE\xFF", 2) != 0) return GS_OK;
    return gs_fail(err, GS_INVALID, "expected UTF-8, but this is UTF-16");
}
