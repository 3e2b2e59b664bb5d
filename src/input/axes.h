/* One entry of a config's "cases": its axes, and their product. */
#pragma once

#include "input/sweep.h"
#include "input/values.h"

/* Values from the command line. Each that is not NULL is a list, and replaces that field's axis. */
typedef struct gs_overrides {
    struct gs_override {
        const char *flag;
        json_t *values;
    } fields[GS_FIELDS];
} gs_overrides;

enum { GS_MOST_TIED = 16 };

/* A key, or several tied by dots. */
typedef struct gs_axis {
    const char *key;
    int width;
    int fields[GS_MOST_TIED]; /* -1 for a name that is ignored. */
    json_t *values;
    bool single; /* values is the axis's one value, not a list of them. */
} gs_axis;

typedef struct gs_axes {
    gs_axis list[GS_FIELDS]; /* The first varies slowest. */
    int count;
} gs_axes;

/* Adds the names that it ignores to unknown, an object. The axes point into entry and overrides. */
gs_status gs_read_axes(json_t *entry, const gs_overrides *overrides, json_t *unknown, gs_axes *out,
                       gs_error *err);

/* A double, as it may be beyond any integer. */
double gs_count_cases(const gs_axes *axes);

/* Appends the product to sweep, which must have room for it. */
gs_status gs_expand_axes(const gs_axes *axes, gs_sweep *sweep, gs_error *err);

/* Whether a key that means nothing to us is there on purpose: a comment, or the old tool's. */
bool gs_is_ignored_key(const char *key);
