/* Small text files, read whole. */
#pragma once

#include "core/error.h"

#include <jansson.h>

/* `what` names the expected content in messages. The caller frees *text. */
gs_status gs_read_text(const char *path, size_t most_bytes, const char *what, char **text,
                       gs_error *err);

gs_status gs_read_json(const char *path, size_t most_bytes, json_t **root, gs_error *err);
