#include "workload/logs/lines.h"

#include "core/text.h"
#include "trace/source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 2 * GS_LONGEST_RECORD, ESCAPE = 0x1B };

typedef struct cutter {
    gs_line_fn *take;
    void *context;
    int64_t newlines;
    size_t length;
    enum { IN_TEXT, AFTER_RETURN, AFTER_ESCAPE, IN_SEQUENCE } state;
    char text[CAPACITY + 1];
} cutter;

static cutter *new_cutter(gs_line_fn *take, void *context) {
    cutter *c = calloc(1, sizeof *c);
    if (c) c->take = take, c->context = context;
    return c;
}

static gs_status pass_on(cutter *c, size_t dropping, bool unended, gs_error *err) {
    if (c->length == 0) return GS_OK;
    c->text[c->length] = '\0';
    size_t mark = dropping ? 0 : (size_t)(gs_skip_bom(c->text) - c->text);
    const gs_line line = {c->text + mark, c->length - mark, c->newlines + 1, dropping, unended};
    GS_TRY(c->take(c->context, &line, err));
    c->length = dropping ? c->length - dropping : 0;
    memmove(c->text, c->text + dropping, c->length);
    return GS_OK;
}

/* A script may spread one command over several lines. */
static gs_status end_line(cutter *c, gs_error *err) {
    if (c->length < 2 || memcmp(c->text + c->length - 2, " \\", 2) != 0)
        return pass_on(c, 0, false, err);
    c->length--;
    return GS_OK;
}

/* A progress bar ends its lines with a return alone. */
static gs_status take_control(cutter *c, unsigned char byte, gs_error *err) {
    bool ends = byte == '\r' || (byte == '\n' && c->state != AFTER_RETURN);
    if (ends) GS_TRY(end_line(c, err));
    c->newlines += byte == '\n';
    c->state = byte == '\r' ? AFTER_RETURN : byte == ESCAPE ? AFTER_ESCAPE : IN_TEXT;
    return GS_OK;
}

static bool is_text(unsigned char byte) {
    return byte >= ' ' || byte == '\t';
}

static gs_status feed(cutter *c, const unsigned char *at, size_t size, gs_error *err) {
    for (const unsigned char *end = at + size; at < end;) {
        if (!is_text(*at)) {
            GS_TRY(take_control(c, *at++, err));
        } else if (c->state == AFTER_ESCAPE) {
            c->state = *at == '[' ? IN_SEQUENCE : *at < '0' ? AFTER_ESCAPE : IN_TEXT;
            at++;
        } else if (c->state == IN_SEQUENCE) {
            if (*at++ >= '@') c->state = IN_TEXT;
        } else {
            if (c->length == CAPACITY) GS_TRY(pass_on(c, GS_LONGEST_RECORD, false, err));
            size_t most = (size_t)gs_min(end - at, (int64_t)(CAPACITY - c->length)), run = 0;
            while (run < most && is_text(at[run]))
                run++;
            memcpy(c->text + c->length, at, run);
            c->length += run;
            c->state = IN_TEXT;
            at += run;
        }
    }
    return GS_OK;
}

static gs_status feed_source(cutter *c, gs_source *source, gs_error *err) {
    GS_TRY(gs_refill(source, err));
    if (memcmp(source->buffer, "\xFF\xFE", 2) == 0 || memcmp(source->buffer, "\xFE\xFF", 2) == 0)
        return gs_fail(err, GS_INVALID, "expected UTF-8, but this is UTF-16");
    while (source->size) {
        GS_TRY(feed(c, source->buffer, source->size, err));
        source->at = source->size;
        GS_TRY(gs_refill(source, err));
    }
    return pass_on(c, 0, true, err);
}

gs_status gs_lines_of_file(const char *path, gs_line_fn *take, void *context, gs_error *err) {
    gs_source source = {.file = gzopen(path, "rbe")};
    if (!source.file) return gs_fail(err, GS_INVALID, "%s", strerror(errno));
    cutter *c = new_cutter(take, context);
    gs_status status = c ? feed_source(c, &source, err) : gs_out_of_memory(err);
    free(c);
    gzclose(source.file);
    return status;
}

gs_status gs_lines_of_bytes(const char *bytes, size_t size, gs_line_fn *take, void *context,
                            gs_error *err) {
    cutter *c = new_cutter(take, context);
    if (!c) return gs_out_of_memory(err);
    gs_status status = feed(c, (const unsigned char *)bytes, size, err);
    if (status == GS_OK) status = pass_on(c, 0, true, err);
    free(c);
    return status;
}
