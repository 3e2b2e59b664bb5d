/* The rows of `fleet`. docs/fleet.md describes their fields. */
#pragma once

#include "fleet/fleet.h"

/* A new object. */
json_t *gs_unit_row(const gs_fleet *fleet, const gs_unit *m);
