#include "formats/workload/graphs/onnx/labels.h"

/* The length of a scope without the number in "Dense_1" or "net.2". That of "fc1" is part of it. */
static size_t stem_length(gs_word scope) {
    size_t stem = scope.length;
    while (stem > 0 && isdigit((unsigned char)scope.text[stem - 1]))
        stem--;
    if (stem == scope.length || stem == 0) return stem;
    return strchr("_.", scope.text[stem - 1]) ? stem - 1 : scope.length;
}

void gs_set_path_label(gs_finding *finding, gs_word path) {
    GS_STRING(label);
    gs_word last = {"", 0}, number = {"", 0};
    for (const char *at = path.text; at < gs_word_end(path); at++) {
        gs_word scope = {at, 0};
        while (at < gs_word_end(path) && *at != '/' && *at != '.')
            at++, scope.length++;
        if (!gs_is_named_by_author(scope)) continue;
        gs_word stem = {scope.text, stem_length(scope)};
        number = (gs_word){gs_word_end(stem), scope.length - stem.length};
        /* PyTorch's older exporter writes an item of a list as "net/net.2". */
        bool repeats = stem.length == last.length && memcmp(stem.text, last.text, stem.length) == 0;
        if (stem.length == 0 || repeats) continue;
        gs_add_item(&label, ".", "%.*s", (int)stem.length, stem.text);
        last = stem;
    }
    if (label.length == 0) return;
    if (number.length)
        gs_add(&label, "%s%.*s", *number.text == '_' ? "" : ".", (int)number.length, number.text);
    const char *tail = gs_text(&label);
    while (strlen(tail) >= sizeof finding->label)
        tail += strcspn(tail, ".") + (strchr(tail, '.') != NULL);
    GS_FORMAT(finding->label, "%s", tail);
}

/* The sizes of the weights that have been seen under one name. */
typedef struct weight_sizes {
    int64_t n, k;
    bool vary;
} weight_sizes;

static weight_sizes *sizes_under(gs_map *names, gs_word name) {
    return gs_map_value(names, name.text, name.length, sizeof(weight_sizes));
}

static bool add_sizes(weight_sizes *seen, const gs_recorded *gemm) {
    if (!seen->n) seen->n = gemm->n, seen->k = gemm->k;
    return seen->vary |= seen->n != gemm->n || seen->k != gemm->k;
}

static gs_word path_of(const gs_recording *recording, uint32_t label) {
    return gs_word_until(gs_key(&recording->labels, label), "");
}

static gs_word stem_of(gs_word path) {
    return (gs_word){path.text, stem_length(path)};
}

/* Gives each label's path among `paths`. A numbered scope that itself holds weights of several
 * sizes is a layer of a stack, whose number does not matter. */
static void choose_numbers(const gs_recording *recording, gs_intern_table *paths, uint32_t *ids) {
    gs_map numbered = {0}, stems = {0};
    gs_intern_table stacks = {0};
    for (uint32_t i = 0; i < recording->gemms.count; i++) {
        const struct gs_recorded_entry *entry = &recording->entries[i];
        if (entry->label == GS_NO_KEY) continue;
        gs_word path = path_of(recording, entry->label), stem = stem_of(path);
        add_sizes(sizes_under(&stems, stem), &entry->gemm);
        if (add_sizes(sizes_under(&numbered, path), &entry->gemm))
            gs_add_key(&stacks, stem.text, stem.length);
    }
    for (uint32_t i = 0; i < recording->labels.count; i++) {
        gs_word path = path_of(recording, i), stem = stem_of(path);
        bool keeps_number = sizes_under(&stems, stem)->vary &&
                            gs_find_key(&stacks, stem.text, stem.length) == GS_NO_KEY;
        ids[i] = gs_add_key(paths, path.text, keeps_number ? path.length : stem.length);
    }
    gs_map_free(&numbered);
    gs_map_free(&stems);
    gs_intern_table_free(&stacks);
}

/* The ending of path that has one more scope than `ending` has. A number is no scope. */
static const char *longer_ending(const char *path, const char *ending) {
    do {
        ending -= ending > path;
        while (ending > path && ending[-1] != '.')
            ending--;
    } while (ending > path && isdigit((unsigned char)*ending));
    return ending;
}

static int *paths_with(gs_map *endings, const char *ending) {
    return gs_map_value(endings, ending, strlen(ending), sizeof(int));
}

void gs_shorten_labels(gs_recording *recording) {
    if (recording->labels.count == 0) return;
    gs_intern_table paths = {0}, labels = {0};
    gs_map endings = {0};
    uint32_t *ids = gs_allocate(recording->labels.count, sizeof *ids);
    choose_numbers(recording, &paths, ids);
    for (uint32_t i = 0; i < paths.count; i++) {
        const char *path = gs_key(&paths, i);
        for (const char *ending = path + strlen(path); ending > path;)
            ++*paths_with(&endings, ending = longer_ending(path, ending));
    }
    for (uint32_t i = 0; i < recording->gemms.count; i++) {
        uint32_t *label = &recording->entries[i].label;
        if (*label == GS_NO_KEY) continue;
        const char *path = gs_key(&paths, ids[*label]), *ending = path + strlen(path);
        do
            ending = longer_ending(path, ending);
        while (ending > path && *paths_with(&endings, ending) > 1);
        *label = gs_add_key(&labels, ending, strlen(ending));
    }
    gs_intern_table_free(&recording->labels);
    recording->labels = labels;
    gs_intern_table_free(&paths);
    gs_map_free(&endings);
    free(ids);
}
