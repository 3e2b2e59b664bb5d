/* The config that gives a sweep's cases again. */
#pragma once

#include "input/sweep.h"

#include <stdio.h>

void gs_write_config(FILE *out, const gs_sweep *sweep);
