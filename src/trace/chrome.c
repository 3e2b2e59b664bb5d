#include "trace/chrome.h"

#include "trace/chrome_events.h"

#include <string.h>

typedef struct reader {
    gs_source *source;
    gs_chrome_event_fn *take;
    void *context;
    gs_error *err;
    int token;
    bool has_list, unclosed;
} reader;

static gs_status peek(reader *r) {
    return gs_peek_token(r->source, &r->token, r->err);
}

/* Takes the byte that was peeked, and peeks again. */
static gs_status advance(reader *r) {
    r->source->at++;
    return peek(r);
}

static gs_status unexpected(const reader *r, const char *expected) {
    return gs_fail(r->err, GS_INVALID, "%s JSON: expected %s at byte %zu",
                   r->token == GS_END_OF_SOURCE ? "truncated" : "corrupt", expected,
                   gs_source_offset(r->source));
}

static gs_status read_event(reader *r) {
    size_t offset = gs_source_offset(r->source);
    if (r->token != '{') return unexpected(r, "an event");
    GS_TRY(gs_cut_value(r->source, true, r->err));
    json_error_t problem;
    /* jansson's integers stop at 2^63, and traces hold unsigned ids and addresses. */
    json_t *event = json_loadb(r->source->value, r->source->value_size,
                               JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &problem);
    gs_status status = event ? r->take(r->context, event, r->err)
                             : gs_fail(r->err, GS_INVALID, "corrupt JSON: %s", problem.text);
    json_decref(event);
    if (status != GS_OK) gs_add_context(r->err, "the event at byte %zu", offset);
    return status == GS_OK ? peek(r) : status;
}

/* The format lets a bare list lack its end, for writers that cannot finish cleanly. */
static gs_status read_list(reader *r, bool is_bare) {
    if (r->token != '[') return unexpected(r, "a list of events");
    r->has_list = true;
    GS_TRY(advance(r));
    while (r->token != ']') {
        if (is_bare && r->token == GS_END_OF_SOURCE) {
            r->unclosed = true;
            return GS_OK;
        }
        GS_TRY(read_event(r));
        if (r->token == ',')
            GS_TRY(advance(r));
        else if (r->token != ']' && r->token != GS_END_OF_SOURCE)
            return unexpected(r, "a comma");
    }
    return advance(r);
}

static gs_status read_member(reader *r) {
    static const char wanted[] = "\"traceEvents\"";
    if (r->token != '"') return unexpected(r, "a key");
    GS_TRY(gs_cut_value(r->source, true, r->err));
    bool is_list = r->source->value_size == strlen(wanted) &&
                   memcmp(r->source->value, wanted, strlen(wanted)) == 0;
    GS_TRY(peek(r));
    if (r->token != ':') return unexpected(r, "a colon");
    GS_TRY(advance(r));
    if (is_list) return read_list(r, false);
    GS_TRY(gs_cut_value(r->source, false, r->err));
    return peek(r);
}

static gs_status read_object(reader *r) {
    GS_TRY(advance(r));
    while (r->token != '}') {
        GS_TRY(read_member(r));
        if (r->token == ',')
            GS_TRY(advance(r));
        else if (r->token != '}')
            return unexpected(r, "a comma or a closing brace");
    }
    if (!r->has_list) return gs_fail(r->err, GS_INVALID, "not a trace: it has no `traceEvents`");
    return advance(r);
}

gs_status gs_walk_chrome(gs_source *source, gs_chrome_event_fn *take, void *context, bool *unclosed,
                         gs_error *err) {
    reader r = {.source = source, .take = take, .context = context, .err = err};
    GS_TRY(peek(&r));
    if (r.token != '[' && r.token != '{') return unexpected(&r, "an object or a list");
    GS_TRY(r.token == '[' ? read_list(&r, true) : read_object(&r));
    *unclosed |= r.unclosed;
    return r.token == GS_END_OF_SOURCE ? GS_OK : unexpected(&r, "the end of the file");
}

static gs_status add_to_trace(void *events, json_t *event, gs_error *err) {
    return gs_take_chrome_event(events, event, err);
}

gs_status gs_read_chrome(gs_trace *trace, gs_source *source, gs_error *err) {
    gs_chrome_events events = {.trace = trace};
    gs_status status = gs_walk_chrome(source, add_to_trace, &events, &trace->unclosed, err);
    if (status == GS_OK) status = gs_finish_chrome_events(&events, err);
    gs_chrome_events_free(&events);
    return status;
}
