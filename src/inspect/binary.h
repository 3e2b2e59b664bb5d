/* Compiled files, which are read through a disassembler's listing. */
#pragma once

#include "inspect/module.h"

typedef enum gs_binary_kind {
    GS_NO_BINARY,
    GS_CUBIN,
    GS_CUBIN_CONTAINER, /* A fatbin, or a host's program, library or object. */
} gs_binary_kind;

enum { GS_BINARY_HEAD = 20 };

/* Tells by a file's first bytes. Fails for a binary of a known kind that cannot be read. */
gs_status gs_binary_kind_of(const void *head, size_t size, gs_binary_kind *kind, gs_error *err);

gs_status gs_read_binary(int file, gs_binary_kind kind, gs_module *module);
