#include "workload/graphs/text_file.h"

#include "core/text.h"
#include "trace/source.h"

#include <string.h>

static gs_status cut_line(gs_source *source, gs_error *err) {
    source->value_size = 0;
    for (const unsigned char *end = NULL; !end && source->size > 0;) {
        end = memchr(source->buffer + source->at, '\n', source->size - source->at);
        GS_TRY(gs_keep_up_to(source, end ? (size_t)(end - source->buffer) + 1 : source->size, err));
        GS_TRY(gs_refill(source, err));
    }
    if (!memchr(source->value, '\0', source->value_size)) return GS_OK;
    return gs_fail(err, GS_INVALID, "expected text in UTF-8, but this is UTF-16 or a binary");
}

static gs_status visit_source(gs_source *source, gs_graph_line_fn *visit, void *context,
                              gs_error *err) {
    if (memcmp(source->buffer, "ML\xEFR", 4) == 0)
        return gs_fail(err, GS_INVALID, "this is MLIR's bytecode; save the module as text");
    gs_pass_bom(source);
    for (size_t number = 1; source->size > 0; number++) {
        GS_TRY(cut_line(source, err));
        for (char *rest = source->value; rest;) {
            char *line = gs_trim(strsep(&rest, "\r"));
            gs_status status = *line ? visit(context, line) : GS_OK;
            if (status != GS_OK) gs_add_context(err, "line %zu", number);
            GS_TRY(status);
        }
    }
    return GS_OK;
}

gs_status gs_visit_lines(const char *path, gs_graph_line_fn *visit, void *context, gs_error *err) {
    gs_source *source = NULL;
    gs_status status = gs_open_source(path, &source, err);
    if (status == GS_OK) status = visit_source(source, visit, context, err);
    gs_close_source(source);
    return status;
}
