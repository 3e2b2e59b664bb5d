/* Values as people write and read them. */
#pragma once

#include "core/base.h"

/* snprintf for text that may be cut short. */
void gs_format(char *buffer, size_t size, const char *format, ...) GS_PRINTF(3, 4);
#define GS_FORMAT(array, ...) gs_format(array, sizeof(array), __VA_ARGS__)

/* Adds to a list, with separator first unless buffer is empty. */
void gs_append(char *buffer, size_t size, const char *separator, const char *format, ...)
    GS_PRINTF(4, 5);

/* Cuts white space off both ends, in place. */
char *gs_trim(char *text);

/* The position of name in names, in any letter case, or -1. */
int gs_find_name(const char *name, const char *const *names, size_t count);

typedef struct gs_choices_text {
    char text[256];
} gs_choices_text;

/* "a, b or c" */
gs_choices_text gs_choices(const char *const *names, size_t count);

bool gs_has_extension(const char *path, const char *extension);

/* text without its UTF-8 byte-order mark, if it has one. */
const char *gs_skip_bom(const char *text);

/* Reads "4096" or "4096.0". */
bool gs_parse_integer(const char *text, int64_t *out);

/* Reads "0.5", "250ms", "10s", "30m" or "2h" as seconds, above zero. */
bool gs_parse_duration(const char *text, double *seconds);

/* Reads "5%", "0.5%" or "5" as a share below 1. "0.05" could be either, and is refused. */
bool gs_parse_percent(const char *text, double *share);

/* Reads "400Gb/s", "400Gbps", "50GB/s" or "1.6Tb/s" as GB/s. "50gb/s" could be either. */
bool gs_parse_link_rate(const char *text, double *gbps);

typedef struct gs_short_text {
    char text[96];
} gs_short_text;

/* "1.5 GiB" */
gs_short_text gs_bytes_text(double bytes);

/* About four significant digits, without an exponent; "-" if unknown. */
gs_short_text gs_figure(double value);

/* "12.3%", or "-". */
gs_short_text gs_percent(double value);

/* A share of 1 as a percentage, which is never rounded up to 100% unless it is the whole. */
gs_short_text gs_share_text(double share, bool is_whole);

static inline const char *gs_plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* Whether a byte of UTF-8 is other than its character's first. */
static inline bool gs_continues_character(char byte) {
    return (byte & 0xC0) == 0x80;
}
