#include "formats/options.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

gs_status gs_refuse_text(const char *text, const char *expectation, gs_error *err) {
    return gs_fail(err, GS_INVALID, "expected %s, not \"%.100s\"", expectation, text);
}

gs_status gs_read_integer_text(const char *text, int64_t least, int64_t most, int64_t *out,
                               gs_error *err) {
    json_t *value = text[0] ? gs_text_json(text) : json_string("");
    gs_status status = gs_read_integer(value, least, most, out, err);
    json_decref(value);
    return status;
}

gs_status gs_parse_items(const gs_option *option, const char *text, gs_option_parser *parse,
                         void *member, gs_error *err) {
    GS_STRING(copy);
    gs_add(&copy, "%s", text);
    for (char *rest = copy.bytes; rest;)
        GS_TRY(parse(option, gs_trim(strsep(&rest, ",")), member, err));
    return GS_OK;
}

typedef struct range {
    int64_t first, last, step; /* A step of 0 doubles. */
} range;

static gs_status read_range(const char *text, range *out, gs_error *err) {
    enum { MOST_VALUES = 100000 };
    GS_STRING(copy);
    gs_add(&copy, "%s", text);
    char *last = strstr(copy.bytes, "..");
    *last = '\0';
    last += strlen("..");
    /* The second form of a step is the shell's. */
    char *mark = strchr(last, ':') ? strchr(last, ':') : strstr(last, "..");
    char *step = mark ? mark + (*mark == ':' ? 1 : 2) : NULL;
    if (mark) *mark = '\0';
    *out = (range){0};
    if (!gs_parse_integer(gs_trim(copy.bytes), &out->first) ||
        !gs_parse_integer(gs_trim(last), &out->last) || out->first < !step ||
        out->last < out->first ||
        (step && !(gs_parse_integer(gs_trim(step), &out->step) && out->step > 0)))
        return gs_refuse_text(text,
                              "a rising range such as 128..8192, which doubles, or 128..1024:64, "
                              "which goes in steps of 64",
                              err);
    if (step && (out->last - out->first) / out->step >= MOST_VALUES)
        return gs_fail(err, GS_INVALID, "%.100s has over %d values, which is the limit for a range",
                       text, MOST_VALUES);
    return GS_OK;
}

/* The value after `value`, or -1 at the end. */
static int64_t next_in(const range *r, int64_t value) {
    int64_t left = r->last - value;
    if (r->step) return left >= r->step ? value + r->step : -1;
    return left > 0 ? value + gs_min(value, left) : -1;
}

gs_status gs_parse_ranges(const gs_option *option, const char *text, gs_option_parser *parse,
                          void *member, gs_error *err) {
    GS_STRING(copy);
    gs_add(&copy, "%s", text);
    for (char *rest = copy.bytes; rest;) {
        const char *item = gs_trim(strsep(&rest, ","));
        range r = {.first = -1};
        GS_TRY(strstr(item, "..") ? read_range(item, &r, err) : parse(option, item, member, err));
        for (int64_t value = r.first; value >= 0; value = next_in(&r, value)) {
            gs_short_text number;
            GS_FORMAT(number.text, "%" PRId64, value);
            GS_TRY(parse(option, number.text, member, err));
        }
    }
    return GS_OK;
}

void gs_add_to_list(json_t **list, json_t *value) {
    if (!*list) *list = json_array();
    json_array_append_new(*list, value);
}

gs_status gs_switch_option(const gs_option *option, const char *text, void *member, gs_error *err) {
    (void)option, (void)text, (void)err;
    *(bool *)member = true;
    return GS_OK;
}

gs_status gs_integer_option(const gs_option *option, const char *text, void *member,
                            gs_error *err) {
    int64_t number = 0;
    GS_TRY(gs_read_integer_text(text, option->least, option->most, &number, err));
    if (option->size == sizeof(int64_t))
        *(int64_t *)member = number;
    else
        *(int *)member = (int)number;
    return GS_OK;
}

gs_status gs_choice_option(const gs_option *option, const char *text, void *member, gs_error *err) {
    const char *const *names = option->choices + option->least;
    size_t count = (size_t)(option->most - option->least + 1);
    int found = gs_find_name(text, names, count);
    *(int *)member = (int)option->least + found;
    return found >= 0 ? GS_OK : gs_refuse_text(text, gs_choices(names, count).text, err);
}

gs_status gs_duration_option(const gs_option *option, const char *text, void *member,
                             gs_error *err) {
    (void)option;
    if (gs_parse_duration(text, member)) return GS_OK;
    return gs_refuse_text(text, "a time above zero, such as 0.5, 10s, 30m or 2h", err);
}

gs_status gs_percent_option(const gs_option *option, const char *text, void *member,
                            gs_error *err) {
    (void)option;
    if (gs_parse_percent(text, member)) return GS_OK;
    return gs_refuse_text(text, "a percentage below 100, such as 5% or 0.5%", err);
}

gs_status gs_text_option(const gs_option *option, const char *text, void *member, gs_error *err) {
    const char **value = member;
    if (*value || !text[0]) return gs_refuse_text(text, option->expected, err);
    *value = text;
    return GS_OK;
}

gs_status gs_path_option(const gs_option *option, const char *text, void *member, gs_error *err) {
    /* Room is left for the names of the files in a folder. */
    if (!text[0] || strlen(text) >= option->size / 2) return gs_refuse_text(text, "a path", err);
    gs_format(member, option->size, "%s", text);
    return GS_OK;
}

static gs_status add_name(const gs_option *option, const char *item, void *list, gs_error *err) {
    (void)option;
    if (strlen(item) >= PATH_MAX) return gs_refuse_text(item, "a shorter name", err);
    gs_add_to_list(list, json_string_nocheck(item));
    return GS_OK;
}

gs_status gs_names_option(const gs_option *option, const char *text, void *member, gs_error *err) {
    return gs_parse_items(option, text, add_name, member, err);
}
