#include "formats/trace/readers.h"

#include "base/text.h"
#include "io/protobuf.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xplane.pb.h>

/* An XSpace may begin "\n{", but the tags of its first fields are control characters. */
static bool is_text(const gs_source *source) {
    for (size_t i = 0; i < source->size && i < 16; i++)
        if (source->buffer[i] < ' ' && (!source->buffer[i] || !strchr("\t\n\r", source->buffer[i])))
            return false;
    return true;
}

static gs_status read_binary(gs_trace *trace, gs_source *source, gs_error *err) {
    if (!gs_field_begun_by(XSpace_fields, source->buffer[0]))
        return gs_fail(
            err, GS_INVALID,
            "not a trace: expected XSpace, or JSON in UTF-8, or a CSV from `nsys stats`");
    GS_TRY(gs_cut_rest(source, err));
    return gs_read_xspace(trace, source->value, source->value_size, "", err);
}

static gs_status read_source(gs_trace *trace, gs_source *source, const char *path, gs_error *err) {
    if (source->size == 0) return gs_fail(err, GS_INVALID, "the file is empty");
    if (is_text(source)) {
        gs_pass_bom(source);
        int token = 0;
        GS_TRY(gs_peek_token(source, &token, err));
        return (token == '{' || token == '[' ? gs_read_chrome : gs_read_nsys)(trace, source, err);
    }
    struct stat info;
    if (stat(path, &info) == 0 && info.st_size > INT32_MAX)
        return gs_fail(err, GS_INVALID, "it is not JSON, and exceeds protobuf's limit of 2 GiB");
    return read_binary(trace, source, err);
}

gs_status gs_read_trace_file(gs_trace *trace, const char *path, gs_error *err) {
    gs_source *source = NULL;
    gs_status status = gs_open_source(path, &source, err);
    if (status == GS_OK) status = read_source(trace, source, path, err);
    gs_close_source(source);
    if (status != GS_OK) gs_add_context(err, "%s", path);
    return status;
}

/* In order of preference. JAX writes each host's profile in both forms, and the JSON holds less. */
static const char *const endings[] = {".xplane.pb", ".trace.json.gz", ".trace.json"};

/* Finds folder/pattern<ending>, sorted, with the folder's name taken literally. */
static bool find(const char *folder, const char *pattern, const char *ending, glob_t *found) {
    GS_STRING(escaped);
    for (; *folder; folder++)
        gs_add(&escaped, "%s%c", strchr("\\*?[", *folder) ? "\\" : "", *folder);
    gs_add(&escaped, "/%s%s", pattern, ending);
    return glob(gs_text(&escaped), 0, NULL, found) == 0;
}

static gs_status read_host(gs_trace *trace, const char *path, const char *ending, bool name_host,
                           gs_error *err) {
    size_t first = trace->device_count;
    GS_TRY(gs_read_trace_file(trace, path, err));
    const char *file = strrchr(path, '/') + 1;
    gs_text_id host = 0;
    if (name_host) host = gs_add_key(&trace->texts, file, strlen(file) - strlen(ending));
    for (size_t i = first; i < trace->device_count; i++)
        trace->devices[i].host = host;
    return GS_OK;
}

static gs_status read_run(gs_trace *trace, const char *folder, gs_warn_fn *note, bool *found,
                          gs_error *err) {
    gs_status status = GS_OK;
    for (size_t kind = 0; kind < GS_COUNT(endings) && !*found; kind++) {
        glob_t files = {0};
        *found = find(folder, "*", endings[kind], &files);
        for (size_t i = 0; *found && i < files.gl_pathc && status == GS_OK; i++) {
            note("reading %s", files.gl_pathv[i]);
            status = read_host(trace, files.gl_pathv[i], endings[kind], files.gl_pathc > 1, err);
        }
        globfree(&files);
    }
    return status;
}

/* Where a profile folder may keep the folders of its runs. */
static const char *const places[] = {"plugins/profile/*", "profile/*", "*"};

bool gs_holds_profile(const char *folder) {
    bool found = false;
    for (size_t place = 0; place <= GS_COUNT(places); place++) {
        char pattern[32];
        GS_FORMAT(pattern, "%s/*", place < GS_COUNT(places) ? places[place] : ".");
        for (size_t kind = 0; kind < GS_COUNT(endings) && !found; kind++) {
            glob_t files = {0};
            found = find(folder, pattern, endings[kind], &files);
            globfree(&files);
        }
    }
    return found;
}

gs_status gs_read_trace(gs_trace *trace, const char *path, gs_warn_fn *note, gs_error *err) {
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISDIR(info.st_mode))
        return gs_read_trace_file(trace, path, err);
    bool found = false;
    gs_status status = read_run(trace, path, note, &found, err);
    for (size_t i = 0; i < GS_COUNT(places) && !found; i++) {
        glob_t runs = {0};
        if (find(path, places[i], "/", &runs)) {
            char *last = runs.gl_pathv[runs.gl_pathc - 1];
            last[strlen(last) - 1] = '\0';
            status = read_run(trace, last, note, &found, err);
            if (found && runs.gl_pathc > 1)
                note("this is the last of %zu runs; to read another run, give that run's folder",
                     runs.gl_pathc);
        }
        globfree(&runs);
    }
    if (found) return status;
    return gs_fail(err, GS_INVALID,
                   "%s: expected *.xplane.pb or *.trace.json.gz files here, or in the last run "
                   "under plugins/profile",
                   path);
}
