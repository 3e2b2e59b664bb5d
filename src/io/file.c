#include "io/file.h"

#include "base/string_buffer.h"
#include "base/text.h"
#include "base/words.h"
#include "io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static gs_status check_text(const char *text, size_t size, size_t most_bytes, const char *what,
                            gs_error *err) {
    if (size > most_bytes)
        return gs_fail(err, GS_INVALID, "expected %s of at most %s", what,
                       gs_bytes_text((double)most_bytes).text);
    if (size == 0) return gs_fail(err, GS_INVALID, "expected %s, but the file is empty", what);
    if (strlen(text) < size)
        return gs_fail(err, GS_INVALID, "expected %s in UTF-8, but this is UTF-16 or binary", what);
    return GS_OK;
}

gs_status gs_read_text(const char *path, size_t most_bytes, const char *what, char **text,
                       gs_error *err) {
    FILE *file = fopen(path, "re");
    if (!file) return gs_fail(err, GS_INVALID, "%s", strerror(errno));
    char *bytes = calloc(most_bytes + 2, 1);
    size_t size = bytes ? fread(bytes, 1, most_bytes + 1, file) : 0;
    gs_status status = !bytes || ferror(file) ? gs_fail(err, GS_INVALID, "%s", strerror(errno))
                                              : check_text(bytes, size, most_bytes, what, err);
    fclose(file);
    if (status == GS_OK)
        *text = bytes;
    else
        free(bytes);
    return status;
}

/* The parser takes over 200 bytes for an empty object and over 100 for an empty list. A config
 * within the limits on bytes and cases never needs more of them than this. */
enum { MOST_OBJECTS = 1000000, MOST_LISTS = 2000000 };

/* Leaves the text in the source's value. */
static gs_status read_json_text(gs_source *source, size_t most_bytes, gs_error *err) {
    while (source->size > 0 && source->value_size <= most_bytes) {
        GS_TRY(gs_keep_up_to(source, source->size, err));
        if (source->value_size <= most_bytes) GS_TRY(gs_refill(source, err));
    }
    return check_text(source->value, source->value_size, most_bytes, "JSON", err);
}

/* The length of the NaN or Infinity, as Python's json module writes them, at text; or else 0. */
static size_t non_finite_length(const char *text) {
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < GS_COUNT(words); i++)
        if (strncmp(text, words[i], strlen(words[i])) == 0) return strlen(words[i]);
    return 0;
}

/* Copies text as strict JSON, and refuses what would take too much memory to parse. */
static gs_status copy_as_strict(const char *text, gs_string *out, gs_error *err) {
    const char *copied = text;
    size_t objects = 0, lists = 0;
    for (const char *at = text; (at = strpbrk(at, "\"{[NI-"));) {
        size_t word = non_finite_length(at);
        if (word) {
            gs_add(out, "%.*s\"%.*s\"", (int)(at - copied), copied, (int)word, at);
            copied = at + word;
        }
        objects += *at == '{';
        lists += *at == '[';
        if (objects > MOST_OBJECTS || lists > MOST_LISTS)
            return gs_fail(err, GS_INVALID, "it exceeds the limit of %d objects and %d lists",
                           MOST_OBJECTS, MOST_LISTS);
        at = *at == '"' ? gs_skip_string(at) : at + (word ? word : 1);
    }
    gs_add(out, "%s", copied);
    return GS_OK;
}

gs_status gs_parse_json(const char *text, json_t **root, gs_error *err) {
    GS_STRING(strict);
    GS_TRY(copy_as_strict(text, &strict, err));
    json_error_t cause;
    if ((*root = json_loads(gs_text(&strict), JSON_REJECT_DUPLICATES, &cause))) return GS_OK;
    return gs_fail(err, GS_INVALID, "line %d, column %d: expected JSON in UTF-8: %s", cause.line,
                   cause.column, cause.text);
}

gs_status gs_read_json(const char *path, size_t most_bytes, json_t **root, gs_error *err) {
    gs_source *source = NULL;
    gs_status status = gs_open_source(path, &source, err);
    if (status == GS_OK) status = read_json_text(source, most_bytes, err);
    if (status == GS_OK) status = gs_parse_json(gs_skip_bom(source->value), root, err);
    gs_close_source(source);
    /* As for gs_read_text, a file that cannot be read is bad input. */
    return status == GS_IO ? (err->status = GS_INVALID) : status;
}

gs_status gs_cannot_write(const char *path, gs_error *err) {
    return gs_fail(err, GS_IO, "cannot write %.300s: %s", path, strerror(errno));
}

bool gs_write_all(int descriptor, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

gs_status gs_replace_file(const char *path, const void *bytes, size_t size, gs_error *err) {
    char target[PATH_MAX], aside[PATH_MAX];
    if (!realpath(path, target)) GS_FORMAT(target, "%s", path);
    GS_FORMAT(aside, "%.*s.gemmscope-%d-%" PRId64, (int)(basename(target) - target), target,
              (int)getpid(), gs_now_ns());
    int file = open(aside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0) return gs_cannot_write(path, err);
    struct stat old;
    /* A file system that has no permissions refuses this, which does no harm. */
    if (stat(target, &old) == 0) fchmod(file, old.st_mode & ACCESSPERMS);
    bool done =
        gs_write_all(file, bytes, size) && fdatasync(file) == 0 && rename(aside, target) == 0;
    gs_status status = done ? GS_OK : gs_cannot_write(path, err);
    if (!done) unlink(aside);
    close(file);
    return status;
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool gs_walk_files(const char *root, int most_depth, gs_file_fn *visit, void *context) {
    FTS *tree = fts_open((char *const[]){(char *)root, NULL}, FTS_LOGICAL, by_name);
    if (!tree) return false;
    bool ended = false;
    for (FTSENT *entry; !ended && (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D && entry->fts_level == most_depth)
            fts_set(tree, entry, FTS_SKIP);
        if (entry->fts_info == FTS_F)
            ended = visit(context, entry->fts_path, entry->fts_statp, entry->fts_level);
    }
    fts_close(tree);
    return ended;
}
