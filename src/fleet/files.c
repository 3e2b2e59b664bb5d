/* Which files a list of files and folders means. */
#include "core/text.h"
#include "fleet/stages.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct search {
    gs_keys met; /* So that a file named twice, or a loop of links, is read once. */
    json_t *found;
} search;

static gs_status meet(search *s, const struct stat *file, bool *is_new, gs_error *err) {
    const uint64_t key[] = {file->st_dev, file->st_ino};
    uint32_t before = s->met.count, id = 0;
    GS_TRY(gs_add_key(&s->met, key, sizeof key, &id, err));
    *is_new = s->met.count > before;
    return GS_OK;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static gs_status add(search *s, const char *path, gs_error *err) {
    return json_array_append_new(s->found, json_string_nocheck(path)) == 0 ? GS_OK
                                                                           : gs_out_of_memory(err);
}

static gs_status visit(search *s, const char *path, bool named, gs_error *err);

static gs_status visit_folder(search *s, const char *path, gs_error *err) {
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, versionsort);
    /* Reading it will say what is wrong with it. */
    if (count < 0) return add(s, path, err);
    gs_status status = GS_OK;
    const char *separator = path[strlen(path) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char *inner = NULL;
        if (asprintf(&inner, "%s%s%s", path, separator, entries[i]->d_name) < 0) inner = NULL;
        if (status == GS_OK) status = inner ? visit(s, inner, false, err) : gs_out_of_memory(err);
        free(inner);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static gs_status visit(search *s, const char *path, bool named, gs_error *err) {
    struct stat file;
    bool wanted = named || gs_has_extension(path, "jsonl") || gs_has_extension(path, "csv");
    if (stat(path, &file) != 0) return wanted ? add(s, path, err) : GS_OK;
    if (!S_ISDIR(file.st_mode) && !(wanted && (named || S_ISREG(file.st_mode)))) return GS_OK;
    bool is_new = false;
    GS_TRY(meet(s, &file, &is_new, err));
    if (!is_new) return GS_OK;
    return S_ISDIR(file.st_mode) ? visit_folder(s, path, err) : add(s, path, err);
}

static gs_status search_all(search *s, const json_t *paths, const char *host_list, gs_error *err) {
    struct stat file;
    bool is_new = false, any_exists = false;
    /* The list of hosts may lie in the folder, and so may the file that our output is sent to. */
    if (host_list && stat(host_list, &file) == 0) GS_TRY(meet(s, &file, &is_new, err));
    if (fstat(STDOUT_FILENO, &file) == 0 && S_ISREG(file.st_mode) && file.st_size == 0)
        GS_TRY(meet(s, &file, &is_new, err));
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        any_exists |= access(path, F_OK) == 0;
        GS_TRY(visit(s, path, true, err));
    }
    if (any_exists) return GS_OK;
    return gs_fail(err, GS_IO, "%.300s: %s", json_string_value(json_array_get(paths, 0)),
                   strerror(ENOENT));
}

gs_status gs_find_result_files(const json_t *paths, const char *host_list, json_t *found,
                               gs_error *err) {
    search s = {.found = found};
    gs_status status = search_all(&s, paths, host_list, err);
    gs_keys_free(&s.met);
    return status;
}
