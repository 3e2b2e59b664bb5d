/* Finds the files of a checkpoint, which may be cut into shards, and reads their first bytes. */
#include "formats/workload/models/headers/checkpoint.h"
#include "io/file.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NAME-00001-of-00004.EXTENSION is shard 1 of 4 of NAME. A file that is no shard has a total of 0.
 */
typedef struct shard_name {
    char stem[NAME_MAX + 1];
    int64_t number, total;
} shard_name;

static shard_name parse_name(const char *path) {
    shard_name out = {.total = 0};
    GS_FORMAT(out.stem, "%s", gs_text_or(strrchr(path, '/'), path) + (strchr(path, '/') != NULL));
    char *dot = strrchr(out.stem, '.'), *end = NULL;
    if (dot) *dot = '\0';
    char *last = strrchr(out.stem, '-');
    if (!gs_fits_any("?*-[0-9]*-of-[0-9]*", out.stem) || strncmp(last - 3, "-of", 3) != 0)
        return out;
    char *first = memrchr(out.stem, '-', (size_t)(last - 3 - out.stem));
    if (!first) return out;
    out.number = strtoll(first + 1, &end, 10);
    out.total = strtoll(last + 1, &end, 10);
    *first = '\0';
    return out;
}

typedef struct listing {
    const char *extension;
    json_t *by_stem; /* A list of paths for each model. */
} listing;

static bool list_file(void *context, const char *path, const struct stat *file, int depth) {
    (void)file;
    listing *l = context;
    shard_name name = parse_name(path);
    /* macOS leaves hidden files of the same name, and llama.cpp keeps a vision tower in mmproj. */
    if (depth == 0 || !gs_has_extension(path, l->extension) || gs_fits_any(".* mmproj*", name.stem))
        return false;
    if (name.total) gs_append(name.stem, sizeof name.stem, "-", "*-of-%" PRId64, name.total);
    if (!json_object_get(l->by_stem, name.stem))
        json_object_set_new_nocheck(l->by_stem, name.stem, json_array());
    json_array_append_new(json_object_get(l->by_stem, name.stem), json_string_nocheck(path));
    return false;
}

static json_t *list_folder(const char *folder, const char *extension) {
    listing l = {extension, json_object()};
    gs_walk_files(folder, 1, list_file, &l);
    return l.by_stem;
}

bool gs_holds_weights(const char *folder, const char *extension) {
    json_t *models = list_folder(folder, extension);
    bool has_any = json_object_size(models) > 0;
    json_decref(models);
    return has_any;
}

/* Of several models in a folder, takes the one that transformers would load. */
static gs_status choose_model(json_t *models, const char *extension, json_t **paths,
                              gs_error *err) {
    GS_STRING(names);
    const char *stem = NULL;
    json_t *files = NULL, *usual = NULL;
    int usual_count = 0;
    json_object_foreach(models, stem, files) {
        gs_add_item(&names, ", ", "%s.%s", stem, extension);
        if (json_object_size(models) > 1 &&
            !gs_fits_any("model model-[*]* model.safetensors-[*]*", stem))
            continue;
        usual = files, usual_count++;
    }
    if (usual_count == 1) {
        *paths = json_incref(usual);
        return GS_OK;
    }
    if (!names.length) return gs_fail(err, GS_INVALID, "the folder has no .%s file", extension);
    return gs_fail(err, GS_INVALID, "the folder has several models; give one of %.300s",
                   gs_text(&names));
}

/* Keeps the files that an index of safetensors names, and that are there. */
static gs_status read_index(const char *index, const char *folder, json_t *paths,
                            gs_string *missing, int64_t *missing_count, gs_error *err) {
    json_t *root = NULL, *seen = json_object(), *value = NULL;
    gs_status status = gs_read_json(index, 256 * GS_MIB, &root, err);
    json_t *map = json_object_get(root, "weight_map");
    const char *tensor = NULL;
    json_object_foreach(map, tensor, value) {
        const char *name = gs_text_or(json_string_value(value), "");
        char path[PATH_MAX];
        if (status != GS_OK || json_object_get(seen, name)) continue;
        json_object_set_new(seen, name, json_true());
        GS_FORMAT(path, "%s/%s", folder, name);
        if (!name[0] || strchr(name, '/') || json_object_size(seen) > GS_MOST_SHARDS)
            status =
                gs_fail(err, GS_INVALID,
                        "expected the names of up to %d files of its own folder, not \"%.100s\"",
                        GS_MOST_SHARDS, name);
        else if (access(path, F_OK) == 0)
            json_array_append_new(paths, json_string_nocheck(path));
        else if ((*missing_count)++ == 0)
            gs_add(missing, "%.100s", name);
    }
    if (status == GS_OK && json_array_size(paths) == 0)
        status = gs_fail(err, GS_INVALID, "its \"weight_map\" names no file that is there");
    if (status != GS_OK)
        gs_add_context(err, "%.100s", strrchr(index, '/') ? strrchr(index, '/') + 1 : index);
    json_decref(seen);
    json_decref(root);
    return status;
}

/* Shards are numbered from 1, but gpt-oss's from 0, up to the total in both. */
static int64_t count_missing(const json_t *paths) {
    shard_name first = parse_name(json_string_value(json_array_get(paths, 0)));
    int64_t total = gs_min(first.total, GS_MOST_SHARDS) + (first.total && first.number == 0);
    return gs_max(0, total - (int64_t)json_array_size(paths));
}

static gs_status find_by_name(const char *path, const char *folder, const char *extension,
                              json_t **paths, gs_error *err) {
    shard_name own = parse_name(path);
    bool is_folder = path == folder;
    json_t *models = is_folder || own.total ? list_folder(folder, extension) : NULL;
    gs_status status = GS_OK;
    gs_append(own.stem, sizeof own.stem, "-", "*-of-%" PRId64, own.total);
    if (is_folder)
        status = choose_model(models, extension, paths, err);
    else
        *paths = json_incref(json_object_get(models, own.stem));
    if (status == GS_OK && !*paths) *paths = json_pack("[o]", json_string_nocheck(path));
    json_decref(models);
    return status;
}

gs_status gs_list_shards(const char *path, const char *extension, json_t **paths,
                         gs_checkpoint *checkpoint, gs_recording *notes, gs_error *err) {
    char copy[PATH_MAX], index[PATH_MAX];
    struct stat about;
    GS_STRING(missing);
    GS_FORMAT(copy, "%s", path);
    const char *folder = stat(path, &about) == 0 && S_ISDIR(about.st_mode) ? path : dirname(copy);
    bool is_index = path != folder && gs_fits_any("*.json *.json.gz", path);
    GS_FORMAT(index, "%s", path);
    *paths = NULL;
    if (!is_index) {
        GS_TRY(find_by_name(path, folder, extension, paths, err));
        shard_name first = parse_name(json_string_value(json_array_get(*paths, 0)));
        checkpoint->missing_files = count_missing(*paths);
        GS_FORMAT(index, "%s/%s%s.index.json", folder, first.stem,
                  gs_has_extension(first.stem, extension) ? "" : ".safetensors");
        /* The index is large, and is needed only to say which shard is missing. */
        is_index = checkpoint->missing_files && !checkpoint->is_gguf && access(index, F_OK) == 0;
    }
    if (is_index) {
        json_decref(*paths);
        *paths = json_array();
        checkpoint->missing_files = 0;
        GS_TRY(read_index(index, folder, *paths, &missing, &checkpoint->missing_files, err));
    }
    if (!checkpoint->missing_files) return GS_OK;
    gs_record_unsupported(notes, checkpoint->missing_files, "weights in a file that is missing");
    gs_record_note(notes,
                   "%" PRId64 " of its %" PRId64
                   " files %s missing%s%s, so its cases and weights are only some of the model's",
                   checkpoint->missing_files,
                   checkpoint->missing_files + (int64_t)json_array_size(*paths),
                   checkpoint->missing_files == 1 ? "is" : "are", missing.length ? ", from " : "",
                   gs_text(&missing));
    return GS_OK;
}

gs_status gs_take_header_bytes(gs_source *source, void *to, size_t size, gs_error *err) {
    for (size_t done = 0; done < size;) {
        GS_TRY(gs_refill(source, err));
        size_t part = (size_t)gs_min((int64_t)(size - done), (int64_t)(source->size - source->at));
        if (part == 0)
            return gs_fail(err, GS_INVALID, "the file ends within its header, after %s",
                           gs_bytes_text((double)gs_source_offset(source)).text);
        if (to) memcpy((char *)to + done, source->buffer + source->at, part);
        source->at += part, done += part;
    }
    return GS_OK;
}

gs_status gs_refuse_other_file(const gs_source *source, const char *format, gs_error *err) {
    const char *head = (const char *)source->buffer;
    if (gs_fits_any("version?https://git-lfs*", head))
        return gs_fail(err, GS_INVALID,
                       "this is a pointer of Git LFS, and not the weights; fetch "
                       "at least the first megabytes of the real file");
    return gs_fail(err, GS_INVALID, "it does not begin as a %s file does", format);
}
