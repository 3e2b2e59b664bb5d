/* Parts as rows: what `devices --known` prints, and --device-table reads. */
#pragma once

#include "hardware/catalog.h"

/* With its published bests. */
json_t *gs_part_row(const gs_part *part);

/* gs_catalog_open, and then the parts in the file, if path is not NULL. A row with the name of a
 * known part changes only the fields that it gives. */
gs_status gs_load_catalog(const char *path, gs_warn_fn *warn, gs_catalog *catalog, gs_error *err);
