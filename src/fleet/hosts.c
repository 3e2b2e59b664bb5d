/* Hosts' names: short against qualified, and within the paths of files that cannot be read. */
#include "fleet/stages.h"
#include "results/likeness.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_NAME = 256 };

typedef struct name {
    char text[LONGEST_NAME];
} name;

static name folded(const char *text, size_t length) {
    name out = {""};
    for (size_t i = 0; i < length && i + 1 < LONGEST_NAME && text[i]; i++)
        out.text[i] = (char)tolower((unsigned char)text[i]);
    return out;
}

/* Lists host under its whole name and under each start that a dot ends. Addresses have no start. */
static void enter(json_t *index, const char *host) {
    size_t length = strlen(host);
    bool is_address = !host[strspn(host, "0123456789.")];
    for (size_t end = 1; end <= length; end++) {
        if (host[end] && (host[end] != '.' || is_address)) continue;
        name key = folded(host, end);
        if (!json_object_get(index, key.text))
            json_object_set_new_nocheck(index, key.text, json_object());
        json_object_set_new(json_object_get(index, key.text), host, json_boolean(end == length));
    }
}

/* The host whose whole name is the first length bytes of text; or if allowed, the only one whose
 * name starts so. */
static const char *look_up(const json_t *index, const char *text, size_t length, bool or_longer) {
    json_t *hosts = json_object_get(index, folded(text, length).text), *is_whole = NULL;
    const char *host = NULL, *last = NULL;
    json_object_foreach(hosts, host, is_whole) {
        if (json_is_true(is_whole)) return host;
        last = host;
    }
    return or_longer && json_object_size(hosts) == 1 ? last : NULL;
}

/* node1 is node1.site, but node1.a is not node1.b. */
static const char *same_host(const json_t *index, const char *host) {
    const char *found = look_up(index, host, strlen(host), true);
    for (size_t end = strlen(host); !found && end > 0; end--)
        if (host[end] == '.') found = look_up(index, host, end, false);
    return found;
}

/* The longest known name in one part of a path, between marks of punctuation. */
static const char *host_in_part(const json_t *index, const char *part, size_t length) {
    for (size_t size = length; size > 0; size--)
        for (size_t at = 0; at + size <= length; at++) {
            if ((at && isalnum((unsigned char)part[at - 1])) ||
                (at + size < length && isalnum((unsigned char)part[at + size])))
                continue;
            const char *host = look_up(index, part + at, size, true);
            if (host) return host;
        }
    return NULL;
}

static const char *start_of_part(const char *path, const char *end) {
    while (end > path && end[-1] != '/')
        end--;
    return end;
}

/* The nearest part to the file counts. */
static const char *host_in_path(const json_t *index, const char *path) {
    for (const char *end = path + strlen(path);;) {
        const char *part = start_of_part(path, end);
        const char *host = host_in_part(index, part, (size_t)(end - part));
        if (host || part == path) return host;
        end = part - 1;
    }
}

/* Whether the files that could be read are in folders named after their hosts. */
static bool folders_name_hosts(const gs_fleet *fleet) {
    for (const gs_unit *m = fleet->units; m < fleet->units + fleet->unit_count; m++) {
        if (m->presence != GS_MEASURED || !m->host) continue;
        const char *file = start_of_part(m->file, m->file + strlen(m->file));
        return file > m->file && !strstr(file, m->host) &&
               strstr(start_of_part(m->file, file - 1), m->host);
    }
    return false;
}

static const char *guess_host(gs_fleet *fleet, const char *path, bool by_folder) {
    const char *end = path + strlen(path), *start = start_of_part(path, end);
    if (by_folder && start > path + 1) {
        end = start - 1;
        start = start_of_part(path, end);
    } else {
        const char *extension = strrchr(start, '.'), *rank = strstr(start, ".rank");
        if (extension && extension > start) end = extension;
        if (rank && rank > start) end = rank;
    }
    return gs_text_or(gs_fleet_text(fleet, "%.*s", (int)(end - start), start), path);
}

static void place_faults(gs_fleet *fleet, const json_t *expected) {
    json_t *known = json_object(), *all = json_object();
    for (size_t i = 0; i < fleet->unit_count; i++)
        if (fleet->units[i].host) enter(known, fleet->units[i].host);
    json_object_update(all, (json_t *)expected);
    json_object_update(all, known);
    bool by_folder = folders_name_hosts(fleet);
    for (gs_unit *m = fleet->units; m < fleet->units + fleet->unit_count; m++) {
        if (m->host) continue;
        const char *host = host_in_path(all, m->file);
        m->host_is_guess = !host;
        m->host = host ? gs_intern(fleet->texts, gs_text_or(same_host(known, host), host))
                       : guess_host(fleet, m->file, by_folder);
    }
    json_decref(known);
    json_decref(all);
}

void gs_place_hosts(gs_fleet *fleet) {
    json_t *expected = json_object(), *found = NULL;
    const char *host = NULL;
    void *spare = NULL;
    json_object_foreach_safe(fleet->expected, spare, host, found) {
        if (look_up(expected, host, strlen(host), false))
            json_object_del(fleet->expected, host); /* Listed twice, in two letter cases. */
        else
            enter(expected, host);
    }
    place_faults(fleet, expected);
    for (size_t i = 0; i < fleet->unit_count && fleet->terms.host_list; i++) {
        const gs_unit *m = &fleet->units[i];
        const char *listed = same_host(expected, m->host);
        if (listed)
            json_object_set_new(fleet->expected, listed, json_true());
        else if (!m->host_is_guess)
            json_object_set_new(fleet->strangers, m->host, json_true());
    }
    json_decref(expected);
}
