/* Walks the fields of a protobuf message that is in memory. */
#pragma once

#include "core/base.h"

#include <pb_decode.h>

typedef struct gs_bytes {
    const uint8_t *data;
    size_t size;
} gs_bytes;

typedef struct gs_wire_field {
    uint32_t number;
    uint64_t integer;
    double real; /* From a double or a float. */
    gs_bytes bytes;
} gs_wire_field;

typedef struct gs_message {
    pb_istream_t stream;
    gs_bytes bytes;
    const char *layout;
    size_t offset;      /* Of the field last tried. */
    const char *damage; /* Why the walk ended early, or NULL. */
} gs_message;

/* layout has a letter for each field from 1 on: `i` integer, `d` double, `b` bytes, `.` any. */
gs_message gs_open_message(gs_bytes bytes, const char *layout);

/* False at the end, or at damage. */
bool gs_next_field(gs_message *message, gs_wire_field *field);
