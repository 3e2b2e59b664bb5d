/* Whole files: reading small ones, replacing one safely, and finding those in a folder. */
#pragma once

#include "base/base.h"
#include "base/error.h"

#include <jansson.h>
#include <sys/stat.h>

/* Does not unzip. `what` names the expected content in messages. The caller frees *text. */
gs_status gs_read_text(const char *path, size_t most_bytes, const char *what, char **text,
                       gs_error *err);

/* The file may be gzipped. Python's NaN, Infinity and -Infinity become strings. The caller
 * releases *root. */
gs_status gs_read_json(const char *path, size_t most_bytes, json_t **root, gs_error *err);

/* The same for text in memory. */
gs_status gs_parse_json(const char *text, json_t **root, gs_error *err);

enum { GS_MAX_CONFIG_BYTES = 16 << 20 };

/* For one of our configs, or a model's. */
static inline gs_status gs_read_json_file(const char *path, json_t **root, gs_error *err) {
    return gs_read_json(path, GS_MAX_CONFIG_BYTES, root, err);
}

/* Writes a hidden file beside path and renames it over path, so that a failure or a crash leaves
 * the old content whole. A symbolic link is followed, and an existing file's permissions are kept.
 */
gs_status gs_replace_file(const char *path, const void *bytes, size_t size, gs_error *err);

/* Writes all of the bytes. False if it could not, with the cause in errno. */
bool gs_write_all(int descriptor, const void *bytes, size_t size);

/* Fails with GS_IO, and with errno as the cause. */
gs_status gs_cannot_write(const char *path, gs_error *err);

static inline bool gs_is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* depth is 0 for the root itself, and 1 for a file directly inside it. True ends the walk. */
typedef bool gs_file_fn(void *context, const char *path, const struct stat *file, int depth);

/* Visits root if it is a regular file, or else the regular files at most most_depth levels below
 * it, in the order of their names. Links are followed, and what cannot be read is left out. True if
 * visit ended the walk. */
bool gs_walk_files(const char *root, int most_depth, gs_file_fn *visit, void *context);
