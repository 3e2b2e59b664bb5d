/* A device's counters of hardware errors, which are read before and after a soak. */
#pragma once

#include "base/string_buffer.h"

#include <jansson.h>

typedef enum gs_health_counter {
    GS_ECC_CORRECTED,
    GS_ECC_UNCORRECTED,
    GS_RETIRED_PAGES,
    GS_REMAPPED_ROWS,
    GS_XID_ERRORS, /* The driver keeps no total of these, so they count from the first reading. */
    GS_HEALTH_COUNTERS
} gs_health_counter;

typedef struct gs_health {
    double counts[GS_HEALTH_COUNTERS]; /* NaN is unknown. */
    double first_xid;                  /* Its number, which names the kind of error. */
} gs_health;

typedef struct gs_health_name {
    const char *key, *noun; /* The noun is singular. */
} gs_health_name;

extern const gs_health_name gs_health_names[GS_HEALTH_COUNTERS];

gs_health gs_unknown_health(void);
bool gs_is_health_known(const gs_health *health);

/* For a row: an object, or null if nothing is known. */
json_t *gs_health_json(const gs_health *health);
gs_health gs_read_health(const json_t *object);

/* Adds what has grown, as in "2 uncorrectable ECC errors, 1 Xid error (the first is Xid 48)".
 * Gives whether any of that is a fault: corrected errors alone are not. */
bool gs_add_new_errors(gs_string *text, const gs_health *before, const gs_health *after);

/* Adds every known counter, as in "corrected ECC errors 3 to 5, retired pages 0". */
void gs_add_health(gs_string *text, const gs_health *before, const gs_health *after);
