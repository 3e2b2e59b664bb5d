/* The table of parts with a user's changes, and the names that people have for them. */
#pragma once

#include "hardware/parts.h"

#include <jansson.h>

enum { GS_MOST_PARTS = 1000 };

typedef struct gs_catalog {
    gs_part *parts;
    gs_part *given; /* What the parts' `given` point to. */
    size_t count;
    json_t *texts; /* Keeps the user's text alive. */
} gs_catalog;

/* The built-in parts, with room for GS_MOST_PARTS. Free it whatever the status. */
gs_status gs_catalog_open(gs_catalog *catalog, gs_error *err);
void gs_catalog_free(gs_catalog *catalog);

/* By any of its whole names, in any letter case. NULL if there is none. */
gs_part *gs_catalog_find(const gs_catalog *catalog, const char *name);

/* Also by some of a name's words, if only one part has them. Otherwise it lists the candidates. */
gs_status gs_catalog_resolve(const gs_catalog *catalog, const char *name, const gs_part **part,
                             gs_error *err);
