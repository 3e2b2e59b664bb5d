/* The report of --skip-benchmark. */
#pragma once

#include "report/page.h"

#include <jansson.h>

/* devices is a list of the rows of `devices`. */
void gs_write_hardware_page(gs_page *page, const json_t *devices);
