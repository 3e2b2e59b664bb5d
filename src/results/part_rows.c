#include "results/part_rows.h"

#include "core/file.h"
#include "hardware/published.h"
#include "results/numbers.h"
#include "results/reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct field {
    gs_column column;
    size_t offset;
    const char *alias;
} field;

/* These have no member of their kind. */
enum { BY_HAND = sizeof(gs_part) };

/* clang-format off */
#define TEXT(name) {{#name, GS_TEXT}, offsetof(gs_part, name), NULL}
#define WHOLE(name) {{#name, GS_INTEGER}, offsetof(gs_part, name), NULL}
#define NUMBER(name, alias) {{#name, GS_NUMBER}, offsetof(gs_part, name), alias}
#define PEAK(name, alias) {{#name, GS_NUMBER}, offsetof(gs_part, tflops.name), alias}
static const field fields[] = {
    TEXT(name), TEXT(short_name), {{"driver_names", GS_TEXT}, BY_HAND, NULL},
    {{"scope", GS_TEXT}, BY_HAND, NULL}, WHOLE(devices_per_chip), TEXT(arch), TEXT(tpu_gen),
    PEAK(float64, "fp64"), PEAK(float32, "fp32"), PEAK(tfloat32, "tf32"), PEAK(bfloat16, "bf16"),
    PEAK(float16, "fp16"), PEAK(float8, "fp8"), PEAK(int8, NULL), PEAK(mxfp8, NULL),
    PEAK(mxfp4, NULL), PEAK(nvfp4, NULL), PEAK(float64_vector, NULL), PEAK(float32_vector, NULL),
    PEAK(float16_sum16, NULL),
    {{"peak_gbps", GS_NUMBER}, offsetof(gs_part, gbps), "mem_gbps"}, NUMBER(memory_gb, NULL),
    WHOLE(cores), WHOLE(matrix_unit), TEXT(matrix_tile), NUMBER(matrix_clock_mhz, NULL),
    NUMBER(boost_clock_mhz, NULL), NUMBER(tdp_w, NULL),
    NUMBER(link_gbps, "link_gbps_bidir_per_chip"), WHOLE(domain_chips), TEXT(fabric),
    TEXT(confidence), TEXT(computed), TEXT(unchecked), TEXT(notes), TEXT(source),
};
/* clang-format on */

/* Printed, but not read back. */
static const char published_key[] = "published_best";

static json_t *published_bests(const gs_part *part) {
    json_t *bests = json_object();
    for (gs_dtype type = 0; (int)type < GS_DTYPE_COUNT; type++) {
        const gs_published *best = gs_published_best(part, type);
        if (!best) continue;
        json_object_set_new(bests, gs_dtype_name(type),
                            json_pack("{s:f, s:s?, s:s, s:s, s:s}", "tflops", best->tflops, "shape",
                                      best->shape, "software", best->software, "method",
                                      best->method, "source", best->source));
    }
    return bests;
}

json_t *gs_part_row(const gs_part *part) {
    json_t *row = json_object();
    for (const field *f = fields; f < fields + GS_COUNT(fields); f++) {
        const void *member = (const char *)part + f->offset;
        const char *name = f->column.name;
        gs_set_text(row, name, NULL);
        if (f->offset == BY_HAND) continue;
        if (f->column.kind == GS_TEXT)
            gs_set_text(row, name, *(const char *const *)member);
        else if (f->column.kind == GS_INTEGER && *(const int *)member > 0)
            gs_set_integer(row, name, *(const int *)member);
        else if (f->column.kind == GS_NUMBER && *(const double *)member > 0)
            gs_set_number(row, name, *(const double *)member);
    }
    char names[512] = "";
    for (int i = 0; i < GS_MOST_DRIVER_NAMES && part->driver_names[i]; i++)
        gs_append(names, sizeof names, "|", "%s", part->driver_names[i]);
    gs_set_text(row, "driver_names", names);
    gs_set_text(row, "scope", part->whole_chip ? "chip" : "device");
    json_object_set_new(row, published_key, published_bests(part));
    return row;
}

static const gs_column *find_column(const char *name) {
    for (const field *f = fields; f < fields + GS_COUNT(fields); f++)
        if (strcmp(name, f->column.name) == 0 || (f->alias && strcmp(name, f->alias) == 0))
            return &f->column;
    return NULL;
}

static gs_status check_header(const json_t *present, gs_error *err) {
    if (json_object_get(present, "name") && json_object_size(present) > 1) return GS_OK;
    return gs_fail(err, GS_INVALID, "expected a column `name`, and figures such as `bfloat16`");
}

static const gs_file_kind table_kind = {"a device table, as `devices --known --format csv` prints",
                                        find_column, check_header, NULL, false};

typedef struct loading {
    gs_catalog *catalog;
    json_t *unknown; /* Has a key for each name that was ignored. */
    int64_t rows;
} loading;

static const char *keep_text(gs_catalog *catalog, const char *text, size_t length) {
    json_t *kept = json_stringn(text, length);
    return json_array_append_new(catalog->texts, kept) == 0 ? json_string_value(kept) : NULL;
}

static gs_status set_driver_names(gs_catalog *catalog, char *names, gs_part *part, gs_error *err) {
    memset(part->driver_names, 0, sizeof part->driver_names);
    for (int i = 0; names; i++) {
        const char *name = gs_trim(strsep(&names, "|"));
        if (i == GS_MOST_DRIVER_NAMES)
            return gs_fail(err, GS_INVALID, "the limit is %d names", GS_MOST_DRIVER_NAMES);
        part->driver_names[i] = name[0] ? keep_text(catalog, name, strlen(name)) : NULL;
    }
    return GS_OK;
}

static gs_status set_text(gs_catalog *catalog, const field *f, const char *text, gs_part *part,
                          gs_error *err) {
    char copy[512];
    GS_FORMAT(copy, "%s", text);
    if (f->offset != BY_HAND) {
        *(const char **)((char *)part + f->offset) = keep_text(catalog, text, strlen(text));
        return GS_OK;
    }
    if (strcmp(f->column.name, "scope") != 0) return set_driver_names(catalog, copy, part, err);
    part->whole_chip = strcasecmp(text, "chip") == 0;
    if (part->whole_chip || strcasecmp(text, "device") == 0) return GS_OK;
    return gs_fail(err, GS_INVALID, "expected device or chip, not \"%.60s\"", text);
}

static gs_status set_field(gs_catalog *catalog, const field *f, const json_t *value, gs_part *part,
                           gs_error *err) {
    const double least = 1e-6, most = 1e9;
    gs_kind kind = f->column.kind;
    double number = json_number_value(value);
    if (json_is_string(value) &&
        !gs_parse_number(json_string_value(value), gs_decimal_mark_of(json_string_value(value)),
                         &number))
        number = NAN;
    if (kind == GS_TEXT && json_is_string(value))
        return set_text(catalog, f, json_string_value(value), part, err);
    if (kind == GS_TEXT) return gs_fail(err, GS_INVALID, "expected text");
    if (!(number >= least && number <= most) || (kind == GS_INTEGER && number != floor(number)))
        return gs_fail(err, GS_INVALID, "expected %s above zero and within 10^9, or nothing",
                       gs_kind_names[kind]);
    if (kind == GS_INTEGER)
        *(int *)((char *)part + f->offset) = (int)number;
    else
        *(double *)((char *)part + f->offset) = number;
    return GS_OK;
}

static gs_status set_fields(loading *l, json_t *row, gs_part *part, gs_error *err) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(row, key, value) {
        const field *f = (const field *)gs_find_column(&table_kind, key);
        if (!f) json_object_set_new_nocheck(l->unknown, key, json_null());
        if (!f || json_is_null(value) || (json_is_string(value) && !json_string_length(value)) ||
            set_field(l->catalog, f, value, part, err) == GS_OK)
            continue;
        gs_add_context(err, "`%s`", key);
        return err->status;
    }
    return GS_OK;
}

/* Two parts of one name would make a lookup depend on their order. */
static gs_status check_names(const gs_catalog *catalog, const gs_part *given, const gs_part *known,
                             gs_error *err) {
    for (int i = -1; i < GS_MOST_DRIVER_NAMES; i++) {
        const char *name = i < 0 ? given->short_name : given->driver_names[i];
        const gs_part *owner = name ? gs_catalog_find(catalog, name) : NULL;
        if (owner && owner != known)
            return gs_fail(err, GS_INVALID,
                           "\"%.60s\" is already a name of %.100s; to change that device, give its "
                           "name as `name`",
                           name, owner->name);
    }
    return GS_OK;
}

static gs_status take_part(void *context, json_t *row, gs_error *err) {
    loading *l = context;
    gs_catalog *catalog = l->catalog;
    gs_part given = {0};
    GS_TRY(set_fields(l, row, &given, err));
    if (!given.name) return gs_fail(err, GS_INVALID, "expected a device with a `name`");
    gs_part *part = gs_catalog_find(catalog, given.name);
    GS_TRY(check_names(catalog, &given, part, err));
    if (part && part->given) return gs_fail(err, GS_INVALID, "%.100s is given twice", part->name);
    /* Published bests go by it. */
    if (part && given.short_name && strcasecmp(given.short_name, part->short_name) != 0)
        return gs_fail(err, GS_INVALID, "the `short_name` of %.100s stays %.60s", part->name,
                       part->short_name);
    if (!part && catalog->count == GS_MOST_PARTS)
        return gs_fail(err, GS_INVALID, "the limit is %d devices", GS_MOST_PARTS);
    if (!part) {
        part = &catalog->parts[catalog->count++];
        *part = (gs_part){.name = given.name, .short_name = given.name, .devices_per_chip = 1};
    }
    const gs_part before = *part;
    GS_TRY(set_fields(l, row, part, err));
    part->name = before.name;
    if (!part->short_name || before.source) part->short_name = before.short_name;
    if (!given.source && !before.source) part->source = "the user's table";
    catalog->given[part - catalog->parts] = given;
    part->given = &catalog->given[part - catalog->parts];
    l->rows++;
    return GS_OK;
}

/* One device, a list of them, or an object with such a list as "devices". */
static gs_status read_json(const char *path, loading *l, gs_error *err) {
    char *text = NULL;
    GS_TRY(gs_read_text(path, 4 * GS_MIB, "a device table", &text, err));
    json_error_t cause;
    json_t *root = json_loads(gs_skip_bom(text), JSON_REJECT_DUPLICATES, &cause);
    free(text);
    if (!root) return gs_fail(err, GS_INVALID, "line %d: %s", cause.line, cause.text);
    json_t *list = json_object_get(root, "devices") ? json_object_get(root, "devices") : root;
    gs_status status = json_is_array(list) ? GS_OK : take_part(l, list, err);
    for (size_t i = 0; i < json_array_size(list) && status == GS_OK; i++)
        if ((status = take_part(l, json_array_get(list, i), err)) != GS_OK)
            gs_add_context(err, "device %zu", i + 1);
    json_decref(root);
    return status;
}

static gs_status read_table(const char *path, loading *l, gs_error *err) {
    if (gs_has_extension(path, "json")) {
        gs_status status = read_json(path, l, err);
        if (status != GS_OK) gs_add_context(err, "%.200s", path);
        return status;
    }
    gs_file_end end;
    gs_status status = gs_read_rows(path, &table_kind, take_part, l, &end, err);
    for (size_t i = 0; i < json_array_size(end.columns); i++) {
        const char *name = json_string_value(json_array_get(end.columns, i));
        if (name[0] && !find_column(name))
            json_object_set_new_nocheck(l->unknown, name, json_null());
    }
    json_decref(end.columns);
    if (status != GS_OK || !end.torn_line) return status;
    return gs_fail(err, GS_INVALID, "%.200s: line %" PRId64 " is incomplete", path, end.torn_line);
}

gs_status gs_load_catalog(const char *path, gs_warn_fn *warn, gs_catalog *catalog, gs_error *err) {
    GS_TRY(gs_catalog_open(catalog, err));
    if (!path) return GS_OK;
    loading l = {catalog, json_object(), 0};
    gs_status status = read_table(path, &l, err);
    char unknown[512] = "";
    const char *key = NULL;
    json_t *unused = NULL;
    json_object_del(l.unknown, published_key);
    json_object_foreach(l.unknown, key, unused) {
        gs_append(unknown, sizeof unknown, ", ", "%s", key);
    }
    if (unknown[0]) warn("%s: unknown fields are ignored: %s", path, unknown);
    json_decref(l.unknown);
    if (status != GS_OK || l.rows > 0) return status;
    return gs_fail(err, GS_INVALID, "%.200s: it has no devices", path);
}
