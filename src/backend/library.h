/* Providers that come as libraries, which define gemmscope_provider. */
#pragma once

#include "core/error.h"

/* Its argument is PATH or PATH:ARGUMENT. */
extern const gs_provider gs_library_provider;

/* examples/cutlass, wherever it was built or installed. */
extern const gs_provider gs_cutlass_provider;

/* Whether a --provider that is not built in was meant as a library. */
bool gs_names_library(const char *spec);
