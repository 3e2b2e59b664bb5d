/* Reads the Trace Event Format, the JSON of Chrome, Perfetto, PyTorch and JAX. Processes become
 * devices, and threads become lines. */
#include "base/text.h"
#include "formats/trace/build.h"
#include "formats/trace/readers.h"
#include "io/json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct reader {
    gs_source *source;
    gs_chrome_event_fn *take;
    void *context;
    json_t *members;
    gs_error *err;
    int token;
    bool has_list, unclosed;
} reader;

static gs_status peek(reader *r) {
    return gs_peek_token(r->source, &r->token, r->err);
}

/* Consumes the byte that was peeked, and peeks at the next token. */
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

/* The format lets a bare list lack its closing bracket, for writers that cannot finish cleanly. */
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
    if (r->token != '"') return unexpected(r, "a key");
    GS_TRY(gs_cut_value(r->source, true, r->err));
    char key[64] = "";
    if (r->source->value_size - 2 < sizeof key)
        memcpy(key, r->source->value + 1, r->source->value_size - 2);
    GS_TRY(peek(r));
    if (r->token != ':') return unexpected(r, "a colon");
    GS_TRY(advance(r));
    if (strcmp(key, "traceEvents") == 0) return read_list(r, false);
    bool is_wanted = json_object_get(r->members, key) != NULL;
    GS_TRY(gs_cut_value(r->source, is_wanted, r->err));
    if (is_wanted)
        json_object_set_new(r->members, key,
                            json_loadb(r->source->value, r->source->value_size,
                                       JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL));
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

gs_status gs_walk_chrome(gs_source *source, gs_chrome_event_fn *take, void *context,
                         json_t *members, bool *unclosed, gs_error *err) {
    reader r = {.source = source, .take = take, .context = context, .members = members, .err = err};
    GS_TRY(peek(&r));
    if (r.token != '[' && r.token != '{') return unexpected(&r, "an object or a list");
    GS_TRY(r.token == '[' ? read_list(&r, true) : read_object(&r));
    *unclosed |= r.unclosed;
    return r.token == GS_END_OF_SOURCE ? GS_OK : unexpected(&r, "the end of the file");
}

enum { MOST_OPEN_EVENTS = 100000 };

typedef struct process {
    uint32_t device;
    gs_text_id name, label;
} process;

typedef struct open_event {
    gs_partial_event partial;
    double start_us;
} open_event;

typedef struct thread {
    uint32_t line;
    open_event *open; /* A stack. */
    size_t depth, capacity;
} thread;

/* Turns the events of one file into a trace. Starts zeroed, except for trace. */
typedef struct converter {
    gs_trace *trace;
    gs_intern_table process_keys, thread_keys;
    process *processes;
    thread *threads;
    size_t process_capacity, thread_capacity;
    size_t open_count; /* Events that have begun and not yet ended. */
    bool has_origin;
    double origin_us;
} converter;

/* A string or a number as text. NULL for anything else. */
static const char *scalar_text(const json_t *value, gs_short_text *buffer) {
    if (!json_is_number(value)) return json_string_value(value);
    double number = json_number_value(value);
    if (number == floor(number) && fabs(number) < 0x1p63)
        GS_FORMAT(buffer->text, "%" PRId64, (int64_t)number);
    else
        GS_FORMAT(buffer->text, "%.15g", number);
    return buffer->text;
}

/* Turns whole reals back into integers, so that they print as written. Returns a new reference. */
static json_t *with_integers(json_t *value) {
    double number = json_number_value(value);
    if (json_is_real(value) && number == floor(number) && fabs(number) < 0x1p63)
        return json_integer((json_int_t)number);
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(value, i, with_integers(json_array_get(value, i)));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_iter_set_new(value, at, with_integers(json_object_iter_value(at)));
    return json_incref(value);
}

static gs_status find_process(converter *c, const json_t *event, process **out, gs_error *err) {
    gs_short_text buffer;
    const char *pid = gs_text_or(scalar_text(json_object_get(event, "pid"), &buffer), "");
    uint32_t known = c->process_keys.count;
    GS_RESERVE(c->processes, c->process_capacity, known + 1);
    uint32_t index = gs_add_key(&c->process_keys, pid, strlen(pid));
    *out = &c->processes[index];
    if (index < known) return GS_OK;
    **out = (process){0};
    return gs_add_device(c->trace, &(*out)->device, err);
}

static gs_status find_thread(converter *c, const json_t *event, thread **out, gs_error *err) {
    process *owner = NULL;
    GS_TRY(find_process(c, event, &owner, err));
    gs_short_text buffer;
    const char *tid = gs_text_or(scalar_text(json_object_get(event, "tid"), &buffer), "");
    uint32_t key[] = {owner->device, gs_add_text(c->trace, tid)};
    uint32_t known = c->thread_keys.count;
    GS_RESERVE(c->threads, c->thread_capacity, known + 1);
    uint32_t index = gs_add_key(&c->thread_keys, key, sizeof key);
    *out = &c->threads[index];
    if (index < known) return GS_OK;
    **out = (thread){0};
    GS_TRY(gs_add_line(c->trace, owner->device, &(*out)->line, err));
    gs_name_line(c->trace, (*out)->line, tid);
    return GS_OK;
}

static gs_status take_metadata(converter *c, const json_t *event, gs_error *err) {
    const char *kind = gs_get_text(event, "name");
    const json_t *args = json_object_get(event, "args");
    if (strcmp(kind, "thread_name") == 0) {
        thread *named = NULL;
        GS_TRY(find_thread(c, event, &named, err));
        gs_name_line(c->trace, named->line, gs_get_text(args, "name"));
        return GS_OK;
    }
    process *named = NULL;
    GS_TRY(find_process(c, event, &named, err));
    if (strcmp(kind, "process_name") == 0)
        named->name = gs_add_text(c->trace, gs_get_text(args, "name"));
    if (strcmp(kind, "process_labels") == 0)
        named->label = gs_add_text(c->trace, gs_get_text(args, "labels"));
    return GS_OK;
}

static gs_status take_args(gs_trace *trace, json_t *event, gs_partial_event *partial,
                           gs_error *err) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(event, "args"), name, value) {
        if (!gs_note_stat_name(trace, name) || json_is_null(value)) continue;
        gs_short_text buffer;
        const char *text = scalar_text(value, &buffer);
        if (text) {
            GS_TRY(gs_add_stat(trace, partial, name, text, err));
            continue;
        }
        json_t *restored = with_integers(value);
        char *nested =
            gs_allocated(json_dumps(restored, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
        json_decref(restored);
        gs_status status = gs_add_stat(trace, partial, name, nested, err);
        free(nested);
        GS_TRY(status);
    }
    return GS_OK;
}

gs_status gs_read_chrome_time(const json_t *event, const char *key, double *us, gs_error *err) {
    const json_t *value = json_object_get(event, key);
    const char *text = json_string_value(value);
    char *end = NULL;
    *us = text ? strtod(text, &end) : json_is_number(value) ? json_number_value(value) : NAN;
    if (fabs(*us) < 1e19 && (!text || (end != text && !*end))) return GS_OK;
    return gs_fail(err, GS_INVALID, "`%s`: expected a number of microseconds", key);
}

static gs_status add_event(converter *c, const open_event *event, double duration_us,
                           gs_error *err) {
    if (duration_us < 0) {
        c->trace->untimed++;
        return GS_OK;
    }
    if (!c->has_origin) c->origin_us = event->start_us;
    c->has_origin = true;
    c->trace->rounding_ps = fmax(c->trace->rounding_ps, fabs(event->start_us) * 2e6 * DBL_EPSILON);
    return gs_add_event(c->trace, &event->partial, round((event->start_us - c->origin_us) * 1e6),
                        round(duration_us * 1e6), err);
}

static gs_status take_end(converter *c, thread *on, json_t *event, gs_error *err) {
    double end_us = 0;
    GS_TRY(gs_read_chrome_time(event, "ts", &end_us, err));
    if (on->depth == 0) {
        c->trace->untimed++;
        return GS_OK;
    }
    open_event *begun = &on->open[--on->depth];
    c->open_count--;
    GS_TRY(take_args(c->trace, event, &begun->partial, err));
    return add_event(c, begun, end_us - begun->start_us, err);
}

static gs_status convert_event(void *context, json_t *event, gs_error *err) {
    converter *c = context;
    const char *phase = gs_get_text(event, "ph");
    if (strlen(phase) != 1 || !strchr("MXBE", *phase)) return GS_OK;
    if (*phase == 'M') return take_metadata(c, event, err);
    thread *on = NULL;
    GS_TRY(find_thread(c, event, &on, err));
    if (*phase == 'E') return take_end(c, on, event, err);

    open_event begun = {.partial = gs_new_partial_event()};
    begun.partial.op.line = on->line;
    GS_TRY(gs_read_chrome_time(event, "ts", &begun.start_us, err));
    begun.partial.op.name = gs_add_text(c->trace, gs_get_text(event, "name"));
    begun.partial.op.cat = gs_add_text(c->trace, gs_get_text(event, "cat"));
    GS_TRY(take_args(c->trace, event, &begun.partial, err));
    if (*phase == 'X') {
        double duration_us = -1; /* Chrome gives none for an event that had not finished. */
        if (json_object_get(event, "dur"))
            GS_TRY(gs_read_chrome_time(event, "dur", &duration_us, err));
        return add_event(c, &begun, duration_us, err);
    }
    if (c->open_count++ == MOST_OPEN_EVENTS)
        return gs_fail(err, GS_INVALID, "it exceeds the limit of %d events begun and not ended",
                       MOST_OPEN_EVENTS);
    GS_PUSH(on->open, on->capacity, on->depth, begun);
    return GS_OK;
}

/* PyTorch names every GPU after the host's process, and tells them apart by label. */
static gs_text_id title_of(const gs_trace *trace, const process *p) {
    bool is_gpu = strncmp(gs_text_of(trace, p->label), "GPU ", strlen("GPU ")) == 0;
    return is_gpu || !p->name ? p->label : p->name;
}

/* This is done last, because the metadata of a process may come after its events. */
static void name_devices(converter *c) {
    gs_trace *trace = c->trace;
    trace->untimed += c->open_count;
    uint32_t *uses = gs_allocate(trace->texts.count, sizeof *uses);
    for (uint32_t i = 0; i < c->process_keys.count; i++)
        uses[title_of(trace, &c->processes[i])]++;
    for (uint32_t i = 0; i < c->process_keys.count; i++) {
        gs_text_id title = title_of(trace, &c->processes[i]);
        gs_text_id *name = &trace->devices[c->processes[i].device].name;
        *name = title;
        if (title && uses[title] == 1) continue;
        GS_STRING(unique);
        gs_add(&unique, "%s", gs_text_of(trace, title));
        gs_add_item(&unique, " ", "pid %s", (const char *)gs_key(&c->process_keys, i));
        *name = gs_add_text(trace, gs_text(&unique));
    }
    free(uses);
}

static void converter_free(converter *c) {
    for (uint32_t i = 0; i < c->thread_keys.count; i++)
        free(c->threads[i].open);
    gs_intern_table_free(&c->process_keys);
    gs_intern_table_free(&c->thread_keys);
    free(c->processes);
    free(c->threads);
}

gs_status gs_read_chrome(gs_trace *trace, gs_source *source, gs_error *err) {
    converter c = {.trace = trace};
    gs_status status = gs_walk_chrome(source, convert_event, &c, NULL, &trace->unclosed, err);
    if (status == GS_OK) name_devices(&c);
    converter_free(&c);
    return status;
}
