#include "core/file.h"

#include "core/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

gs_status gs_read_json(const char *path, size_t most_bytes, json_t **root, gs_error *err) {
    char *text = NULL;
    GS_TRY(gs_read_text(path, most_bytes, "JSON", &text, err));
    json_error_t cause;
    *root = json_loads(gs_skip_bom(text), JSON_REJECT_DUPLICATES, &cause);
    free(text);
    if (*root) return GS_OK;
    return gs_fail(err, GS_INVALID, "line %d, column %d: expected JSON in UTF-8: %s", cause.line,
                   cause.column, cause.text);
}
