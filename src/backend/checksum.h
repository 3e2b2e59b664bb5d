/* Identifies a provider's build, since a rebuilt library may keep its version. */
#pragma once

#include "backend/backend.h"

/* A CRC-32 in hexadecimal, or "" for a provider that has no files of its own. */
typedef struct gs_library_checksum {
    char text[9];
} gs_library_checksum;

size_t gs_count_loaded_libraries(void);

/* Covers the file or folder that the argument names, and the shared libraries that opening the
 * provider has loaded. loaded_before is gs_count_loaded_libraries from before it was opened. */
gs_library_checksum gs_provider_checksum(const gs_provider_entry *entry, const void *state,
                                         const char *argument, size_t loaded_before);
