#include "trace/xspace.h"

#include "core/text.h"
#include "trace/build.h"
#include "trace/protobuf.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Field numbers, from OpenXLA's xplane.proto. */
enum { SPACE_PLANE = 1, SPACE_ERROR, SPACE_WARNING };
enum { PLANE_NAME = 2, PLANE_LINE, PLANE_EVENT_KIND, PLANE_STAT_KIND, PLANE_STAT };
enum { LINE_NAME = 2, LINE_START_NS, LINE_EVENT, LINE_DISPLAY_NAME = 11 };
enum { EVENT_KIND = 1, EVENT_OFFSET_PS, EVENT_DURATION_PS, EVENT_STAT, EVENT_OCCURRENCES };
enum { KIND_NAME = 2, KIND_DISPLAY_NAME = 4, KIND_STAT };
enum { STAT_KIND = 1, STAT_DOUBLE, STAT_UNSIGNED, STAT_SIGNED, STAT_TEXT, STAT_BYTES, STAT_REF };
enum { ENTRY_KEY = 1, ENTRY_VALUE };

#define SPACE_LAYOUT "bbbb"
#define PLANE_LAYOUT "ibbbbb"
#define LINE_LAYOUT "ibib......b"
#define EVENT_LAYOUT "iiibi"
#define EVENT_KIND_LAYOUT "ibbbb"
#define STAT_KIND_LAYOUT "ib"
#define STAT_LAYOUT "idiibbi"
#define ENTRY_LAYOUT "ib"

typedef struct stat_kind {
    uint32_t name; /* In stat_names. */
    bool wanted;
} stat_kind;

typedef struct reader {
    gs_trace *trace;
    gs_error *err;
    const uint8_t *file;
    char *text; /* The latest string, terminated. */
    size_t text_capacity;

    /* Of the plane being read. */
    uint32_t device;
    gs_keys stat_ids, stat_names, event_ids;
    stat_kind *stat_kinds;
    gs_draft *event_kinds;
    size_t stat_capacity, event_capacity;
    bool has_origin;
    uint64_t origin_ns; /* Times count from here, as a double cannot hold a date in picoseconds. */
} reader;

static gs_status finish(const reader *r, const gs_message *message) {
    if (!message->damage) return GS_OK;
    return gs_fail(r->err, GS_INVALID, "truncated or corrupt XSpace: %s at byte %zu",
                   message->damage, (size_t)(message->bytes.data - r->file) + message->offset);
}

enum { MOST_FIELDS = 12 };

/* Gives the last field of each number. */
static gs_status read_fields(const reader *r, gs_bytes bytes, const char *layout,
                             gs_wire_field fields[MOST_FIELDS]) {
    memset(fields, 0, MOST_FIELDS * sizeof *fields);
    gs_message message = gs_open_message(bytes, layout);
    for (gs_wire_field field; gs_next_field(&message, &field);)
        if (field.number < MOST_FIELDS) fields[field.number] = field;
    return finish(r, &message);
}

typedef gs_status visit_fn(reader *r, gs_bytes bytes, void *context);

static gs_status visit_each(reader *r, gs_bytes bytes, const char *layout, uint32_t number,
                            visit_fn *visit, void *context) {
    gs_message message = gs_open_message(bytes, layout);
    for (gs_wire_field field; gs_next_field(&message, &field);)
        if (field.number == number) GS_TRY(visit(r, field.bytes, context));
    return finish(r, &message);
}

static gs_status load_text(reader *r, gs_bytes bytes) {
    GS_TRY(GS_RESERVE(r->text, r->text_capacity, bytes.size + 1, r->err));
    if (bytes.size > 0) memcpy(r->text, bytes.data, bytes.size);
    r->text[bytes.size] = '\0';
    return GS_OK;
}

static const stat_kind *find_stat_kind(const reader *r, uint64_t id) {
    uint32_t index = gs_find_key(&r->stat_ids, &id, sizeof id);
    return index == GS_NO_KEY ? NULL : &r->stat_kinds[index];
}

static const char *name_of(const reader *r, const stat_kind *kind) {
    return kind ? gs_key(&r->stat_names, kind->name) : "";
}

/* *value is NULL for a stat that has none, or only bytes. */
static gs_status read_stat_value(reader *r, const gs_wire_field *stat, gs_short_text *number,
                                 const char **value) {
    *value = number->text;
    if (stat[STAT_DOUBLE].number) {
        GS_FORMAT(number->text, "%.15g", stat[STAT_DOUBLE].real);
    } else if (stat[STAT_UNSIGNED].number) {
        GS_FORMAT(number->text, "%" PRIu64, stat[STAT_UNSIGNED].integer);
    } else if (stat[STAT_SIGNED].number) {
        GS_FORMAT(number->text, "%" PRId64, (int64_t)stat[STAT_SIGNED].integer);
    } else if (stat[STAT_TEXT].number) {
        GS_TRY(load_text(r, stat[STAT_TEXT].bytes));
        *value = r->text;
    } else {
        *value =
            stat[STAT_REF].number ? name_of(r, find_stat_kind(r, stat[STAT_REF].integer)) : NULL;
    }
    return GS_OK;
}

static gs_status keep_program(reader *r, gs_text_id name, gs_bytes proto) {
    gs_trace *trace = r->trace;
    GS_TRY(GS_RESERVE(trace->programs, trace->program_capacity, trace->program_count + 1, r->err));
    uint8_t *copy = malloc(proto.size);
    if (!copy) return gs_out_of_memory(r->err);
    trace->programs[trace->program_count++] =
        (gs_trace_program){r->device, name, memcpy(copy, proto.data, proto.size), proto.size};
    return GS_OK;
}

/* draft is NULL for a stat of the plane itself. */
static gs_status read_stat(reader *r, gs_bytes bytes, void *draft) {
    gs_wire_field stat[MOST_FIELDS];
    GS_TRY(read_fields(r, bytes, STAT_LAYOUT, stat));
    const stat_kind *kind = find_stat_kind(r, stat[STAT_KIND].integer);
    if (draft && r->trace->keeps_hlo && stat[STAT_BYTES].bytes.size > 0 &&
        strcmp(name_of(r, kind), "Hlo Proto") == 0)
        return keep_program(r, ((gs_draft *)draft)->op.name, stat[STAT_BYTES].bytes);
    if (!kind || (draft && !kind->wanted)) return GS_OK;
    gs_short_text number;
    const char *value = NULL;
    GS_TRY(read_stat_value(r, stat, &number, &value));
    if (!value) return GS_OK;
    if (draft) return gs_take_stat(r->trace, draft, name_of(r, kind), value, r->err);
    if (strcmp(name_of(r, kind), "device_type_string") == 0)
        r->trace->devices[r->device].part = gs_find_part(value);
    return GS_OK;
}

static gs_status read_stat_kind(reader *r, gs_bytes bytes, void *unused) {
    (void)unused;
    gs_wire_field entry[MOST_FIELDS];
    gs_wire_field fields[MOST_FIELDS];
    GS_TRY(read_fields(r, bytes, ENTRY_LAYOUT, entry));
    GS_TRY(read_fields(r, entry[ENTRY_VALUE].bytes, STAT_KIND_LAYOUT, fields));
    GS_TRY(load_text(r, fields[KIND_NAME].bytes));
    stat_kind kind = {0};
    GS_TRY(gs_offer_stat(r->trace, r->text, &kind.wanted, r->err));
    GS_TRY(gs_add_key(&r->stat_names, r->text, strlen(r->text), &kind.name, r->err));
    uint32_t index = 0;
    GS_TRY(gs_add_key(&r->stat_ids, &entry[ENTRY_KEY].integer, sizeof(uint64_t), &index, r->err));
    GS_TRY(GS_RESERVE(r->stat_kinds, r->stat_capacity, index + 1, r->err));
    r->stat_kinds[index] = kind;
    return GS_OK;
}

static gs_status read_event_kind(reader *r, gs_bytes bytes, void *unused) {
    (void)unused;
    gs_wire_field entry[MOST_FIELDS];
    gs_wire_field fields[MOST_FIELDS];
    GS_TRY(read_fields(r, bytes, ENTRY_LAYOUT, entry));
    GS_TRY(read_fields(r, entry[ENTRY_VALUE].bytes, EVENT_KIND_LAYOUT, fields));
    gs_draft draft = gs_new_draft();
    GS_TRY(load_text(r, fields[KIND_NAME].bytes));
    if (fields[KIND_DISPLAY_NAME].bytes.size > 0) {
        /* As XLA's own export to JSON calls it. */
        GS_TRY(gs_take_stat(r->trace, &draft, "long_name", r->text, r->err));
        GS_TRY(load_text(r, fields[KIND_DISPLAY_NAME].bytes));
    }
    GS_TRY(gs_add_text(r->trace, r->text, &draft.op.name, r->err));
    GS_TRY(
        visit_each(r, entry[ENTRY_VALUE].bytes, EVENT_KIND_LAYOUT, KIND_STAT, read_stat, &draft));
    uint32_t index = 0;
    GS_TRY(gs_add_key(&r->event_ids, &entry[ENTRY_KEY].integer, sizeof(uint64_t), &index, r->err));
    GS_TRY(GS_RESERVE(r->event_kinds, r->event_capacity, index + 1, r->err));
    r->event_kinds[index] = draft;
    return GS_OK;
}

typedef struct open_line {
    uint32_t line;
    uint64_t start_ns;
} open_line;

static gs_status read_event(reader *r, gs_bytes bytes, void *context) {
    const open_line *line = context;
    gs_wire_field event[MOST_FIELDS];
    GS_TRY(read_fields(r, bytes, EVENT_LAYOUT, event));
    uint32_t kind = gs_find_key(&r->event_ids, &event[EVENT_KIND].integer, sizeof(uint64_t));
    if (kind == GS_NO_KEY)
        return gs_fail(r->err, GS_INVALID, "corrupt XSpace: the event at byte %zu has no metadata",
                       (size_t)(bytes.data - r->file));
    /* A total of many events, with no place in time. */
    if (event[EVENT_OCCURRENCES].number) {
        r->trace->untimed++;
        return GS_OK;
    }
    gs_draft draft = r->event_kinds[kind];
    draft.op.line = line->line;
    GS_TRY(visit_each(r, bytes, EVENT_LAYOUT, EVENT_STAT, read_stat, &draft));
    if (!r->has_origin) r->origin_ns = line->start_ns;
    r->has_origin = true;
    double start_ps = 1e3 * (double)(int64_t)(line->start_ns - r->origin_ns) +
                      (double)(int64_t)event[EVENT_OFFSET_PS].integer;
    double duration_ps = (double)(int64_t)event[EVENT_DURATION_PS].integer;
    return gs_add_event(r->trace, &draft, start_ps, duration_ps, r->err);
}

static gs_status read_line(reader *r, gs_bytes bytes, void *unused) {
    (void)unused;
    gs_wire_field fields[MOST_FIELDS];
    GS_TRY(read_fields(r, bytes, LINE_LAYOUT, fields));
    open_line line = {.start_ns = fields[LINE_START_NS].integer};
    GS_TRY(gs_add_line(r->trace, r->device, &line.line, r->err));
    GS_TRY(
        load_text(r, fields[fields[LINE_NAME].bytes.size ? LINE_NAME : LINE_DISPLAY_NAME].bytes));
    GS_TRY(gs_name_line(r->trace, line.line, r->text, r->err));
    return visit_each(r, bytes, LINE_LAYOUT, LINE_EVENT, read_event, &line);
}

static void forget_plane(reader *r) {
    gs_keys_free(&r->stat_ids);
    gs_keys_free(&r->stat_names);
    gs_keys_free(&r->event_ids);
    r->has_origin = false;
}

static gs_status read_plane(reader *r, gs_bytes bytes, const char *prefix) {
    gs_wire_field fields[MOST_FIELDS];
    GS_TRY(read_fields(r, bytes, PLANE_LAYOUT, fields));
    GS_TRY(load_text(r, fields[PLANE_NAME].bytes));
    if (strncmp(r->text, prefix, strlen(prefix)) != 0) return GS_OK;
    forget_plane(r);
    GS_TRY(gs_add_device(r->trace, &r->device, r->err));
    GS_TRY(gs_add_text(r->trace, r->text, &r->trace->devices[r->device].name, r->err));
    /* Each refers to those before it, whatever their order in the file. */
    GS_TRY(visit_each(r, bytes, PLANE_LAYOUT, PLANE_STAT_KIND, read_stat_kind, NULL));
    GS_TRY(visit_each(r, bytes, PLANE_LAYOUT, PLANE_STAT, read_stat, NULL));
    GS_TRY(visit_each(r, bytes, PLANE_LAYOUT, PLANE_EVENT_KIND, read_event_kind, NULL));
    return visit_each(r, bytes, PLANE_LAYOUT, PLANE_LINE, read_line, NULL);
}

static gs_status read_space(reader *r, gs_bytes bytes, const char *prefix) {
    gs_message space = gs_open_message(bytes, SPACE_LAYOUT);
    for (gs_wire_field field; gs_next_field(&space, &field);) {
        if (field.number == SPACE_PLANE) GS_TRY(read_plane(r, field.bytes, prefix));
        if ((field.number == SPACE_ERROR || field.number == SPACE_WARNING) &&
            !r->trace->complaint) {
            GS_TRY(load_text(r, field.bytes));
            GS_TRY(gs_add_text(r->trace, r->text, &r->trace->complaint, r->err));
        }
    }
    /* PJRT's collect_data counts one zero byte after the message. */
    if (space.damage && space.offset + 1 == bytes.size && bytes.data[space.offset] == 0)
        return GS_OK;
    return finish(r, &space);
}

gs_status gs_read_xspace(gs_trace *trace, const void *data, size_t size, const char *plane_prefix,
                         gs_error *err) {
    reader r = {.trace = trace, .err = err, .file = data};
    gs_status status = read_space(&r, (gs_bytes){data, size}, plane_prefix);
    forget_plane(&r);
    free(r.stat_kinds);
    free(r.event_kinds);
    free(r.text);
    return status;
}
