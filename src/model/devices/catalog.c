#include "model/devices/catalog.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { NAMES = 2 + GS_MOST_DRIVER_NAMES };

static const char between_words[] = " -_(),/";

void gs_catalog_open(gs_catalog *catalog) {
    *catalog = (gs_catalog){.parts = gs_allocate(GS_MOST_DEVICE_SPECS, sizeof(gs_device_spec)),
                            .given = gs_allocate(GS_MOST_DEVICE_SPECS, sizeof(gs_device_spec)),
                            .texts = json_array()};
    for (; gs_device_specs[catalog->count].name; catalog->count++)
        catalog->parts[catalog->count] = gs_device_specs[catalog->count];
    catalog->built_in = catalog->count;
}

void gs_catalog_free(gs_catalog *catalog) {
    free(catalog->parts);
    free(catalog->given);
    json_decref(catalog->texts);
    *catalog = (gs_catalog){0};
}

static void list_names(const gs_device_spec *spec, const char **names) {
    names[0] = spec->name;
    names[1] = spec->short_name;
    for (int i = 0; i < GS_MOST_DRIVER_NAMES; i++)
        names[2 + i] = spec->driver_names[i];
}

gs_device_spec *gs_catalog_find(const gs_catalog *catalog, const char *name) {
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

static bool has_word(const gs_device_spec *spec, const char *word, size_t length) {
    const char *names[NAMES];
    list_names(spec, names);
    /* The memory size counts as a word, since only some names in a family include it. */
    gs_short_text memory;
    GS_FORMAT(memory.text, "%ggb", spec->memory_gb);
    if (strlen(memory.text) == length && strncasecmp(memory.text, word, length) == 0) return true;
    for (int i = 0; i < NAMES; i++)
        for (size_t own; names[i] && (own = next_word(&names[i])); names[i] += own)
            if (own == length && strncasecmp(names[i], word, length) == 0) return true;
    return false;
}

static bool has_words(const gs_device_spec *spec, const char *words) {
    bool any = false;
    for (size_t length; (length = next_word(&words)); words += length, any = true)
        if (!has_word(spec, words, length)) return false;
    return any;
}

gs_spec_matches gs_catalog_match(const gs_catalog *catalog, const char *name, bool built_in_only) {
    gs_spec_matches found = {.spec = gs_catalog_find(catalog, name), .count = 1};
    if (found.spec) return found;
    found.count = 0;
    size_t searched = built_in_only ? catalog->built_in : catalog->count;
    for (gs_device_spec *spec = catalog->parts; spec < catalog->parts + searched; spec++) {
        if (!has_words(spec, name)) continue;
        gs_append(found.names, sizeof found.names, ", ", "%s", spec->short_name);
        found.spec = found.count++ == 0 ? spec : NULL;
    }
    return found;
}

/* People who say "H100" mean the SXM part, and "v7" is short for tpu-v7. NULL for other names. */
static const gs_device_spec *usual_meaning(const gs_catalog *catalog, const char *name) {
    const gs_device_spec *sxm = NULL;
    int sxm_count = 0;
    for (const gs_device_spec *spec = catalog->parts; spec < catalog->parts + catalog->built_in;
         spec++) {
        if (!has_words(spec, name)) continue;
        if (spec->tpu_gen && strcasecmp(spec->tpu_gen, name) == 0) return spec;
        /* "80gb" or "nvidia" alone names no family. */
        size_t family = strcspn(spec->short_name, "-");
        if (strncmp(spec->short_name + family, "-sxm", 4) != 0) continue;
        const char *word = name;
        for (size_t length; (length = next_word(&word)); word += length)
            if (length == family && strncasecmp(word, spec->short_name, family) == 0) break;
        if (*word) sxm = spec, sxm_count++;
    }
    return sxm_count == 1 ? sxm : NULL;
}

gs_short_text gs_catalog_choice_note(const gs_catalog *catalog, const char *name) {
    gs_short_text note = {""};
    const gs_device_spec *spec = usual_meaning(catalog, name);
    if (spec && gs_catalog_match(catalog, name, false).count > 1)
        GS_FORMAT(note.text, "%.30s is taken to be %s, %s", name, spec->short_name,
                  spec->tpu_gen ? gs_chip_share(spec).text : "the SXM part");
    return note;
}

gs_status gs_catalog_resolve(const gs_catalog *catalog, const char *name,
                             const gs_device_spec **spec, gs_error *err) {
    gs_spec_matches found = gs_catalog_match(catalog, name, false);
    if ((*spec = found.spec)) return GS_OK;
    if (found.count > 1 && (*spec = usual_meaning(catalog, name))) return GS_OK;
    if (found.count > 1)
        return gs_fail(err, GS_INVALID, "\"%.60s\" could be any of %s", name, found.names);
    return gs_fail(err, GS_INVALID,
                   "no device is called \"%.60s\"; `gemmscope devices --known` lists them, and "
                   "--device-table adds yours",
                   name);
}
