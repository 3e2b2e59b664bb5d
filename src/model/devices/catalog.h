/* The built-in device specs with the changes of --device-table, and finding a spec by name. */
#pragma once

#include "model/devices/device_spec.h"

#include <jansson.h>

enum { GS_MOST_DEVICE_SPECS = 1000 };

enum { GS_MOST_TARGETS = 64 }; /* The devices that one command predicts for. */

typedef struct gs_catalog {
    gs_device_spec *parts;
    gs_device_spec *given; /* Holds what each spec's `given` points to. */
    size_t count;
    size_t built_in; /* How many specs are built in. The user's own follow them. */
    json_t *texts;   /* Keeps the user's text alive. */
} gs_catalog;

/* Fills the catalog with the built-in specs, with room for GS_MOST_DEVICE_SPECS. */
void gs_catalog_open(gs_catalog *catalog);
void gs_catalog_free(gs_catalog *catalog);

/* Finds a spec by any of its whole names, in any letter case. NULL if there is none. */
gs_device_spec *gs_catalog_find(const gs_catalog *catalog, const char *name);

typedef struct gs_spec_matches {
    gs_device_spec *spec; /* NULL unless exactly one spec matches. */
    int count;
    char names[400]; /* The short names of the specs that match by words. */
} gs_spec_matches;

/* Finds the spec with that whole name, or else the specs whose names have every word of name.
 * built_in_only keeps the user's own specs out of the search by words. */
gs_spec_matches gs_catalog_match(const gs_catalog *catalog, const char *name, bool built_in_only);

/* "h100 is taken to be h100-sxm, the SXM part" where gs_catalog_resolve chooses among several
 * specs, and otherwise "". Tell the user. */
gs_short_text gs_catalog_choice_note(const gs_catalog *catalog, const char *name);

/* Finds the one spec that matches. Of several it takes a family's one SXM part, or a TPU's device
 * before its whole chip. If that leaves several, the error lists them. */
gs_status gs_catalog_resolve(const gs_catalog *catalog, const char *name,
                             const gs_device_spec **spec, gs_error *err);
