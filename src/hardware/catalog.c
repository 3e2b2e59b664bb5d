#include "hardware/catalog.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { NAMES = 2 + GS_MOST_DRIVER_NAMES };

static const char between_words[] = " -_(),/";

gs_status gs_catalog_open(gs_catalog *catalog, gs_error *err) {
    *catalog = (gs_catalog){.parts = calloc(GS_MOST_PARTS, sizeof(gs_part)),
                            .given = calloc(GS_MOST_PARTS, sizeof(gs_part)),
                            .texts = json_array()};
    if (!catalog->parts || !catalog->given || !catalog->texts) return gs_out_of_memory(err);
    for (; gs_parts[catalog->count].name; catalog->count++)
        catalog->parts[catalog->count] = gs_parts[catalog->count];
    return GS_OK;
}

void gs_catalog_free(gs_catalog *catalog) {
    free(catalog->parts);
    free(catalog->given);
    json_decref(catalog->texts);
    *catalog = (gs_catalog){0};
}

static void list_names(const gs_part *part, const char **names) {
    names[0] = part->name;
    names[1] = part->short_name;
    for (int i = 0; i < GS_MOST_DRIVER_NAMES; i++)
        names[2 + i] = part->driver_names[i];
}

gs_part *gs_catalog_find(const gs_catalog *catalog, const char *name) {
    const char *names[NAMES];
    for (size_t i = 0; i < catalog->count; i++) {
        list_names(&catalog->parts[i], names);
        if (gs_find_name(name, names, NAMES) >= 0) return &catalog->parts[i];
    }
    return NULL;
}

/* Moves to the next word, and gives its length. */
static size_t next_word(const char **text) {
    *text += strspn(*text, between_words);
    return strcspn(*text, between_words);
}

static bool has_word(const gs_part *part, const char *word, size_t length) {
    const char *names[NAMES];
    list_names(part, names);
    /* Only some names give it, though other parts of the family have as much. */
    gs_short_text memory;
    GS_FORMAT(memory.text, "%ggb", part->memory_gb);
    if (strlen(memory.text) == length && strncasecmp(memory.text, word, length) == 0) return true;
    for (int i = 0; i < NAMES; i++)
        for (size_t own; names[i] && (own = next_word(&names[i])); names[i] += own)
            if (own == length && strncasecmp(names[i], word, length) == 0) return true;
    return false;
}

static bool has_words(const gs_part *part, const char *words) {
    bool any = false;
    for (size_t length; (length = next_word(&words)); words += length, any = true)
        if (!has_word(part, words, length)) return false;
    return any;
}

gs_status gs_catalog_resolve(const gs_catalog *catalog, const char *name, const gs_part **part,
                             gs_error *err) {
    if ((*part = gs_catalog_find(catalog, name))) return GS_OK;
    char candidates[400] = "";
    int count = 0;
    for (const gs_part *other = catalog->parts; other < catalog->parts + catalog->count; other++) {
        if (!has_words(other, name)) continue;
        gs_append(candidates, sizeof candidates, ", ", "%s", other->short_name);
        *part = other;
        count++;
    }
    if (count == 1) return GS_OK;
    if (count > 1)
        return gs_fail(err, GS_INVALID, "\"%.60s\" could be any of %s", name, candidates);
    return gs_fail(err, GS_INVALID,
                   "no device is called \"%.60s\"; `gemmscope devices --known` lists them, and "
                   "--device-table adds yours",
                   name);
}
