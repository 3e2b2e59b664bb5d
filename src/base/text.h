/* Values as people write and read them. */
#pragma once

#include "base/string_buffer.h"

#include <stdio.h>

/* Fixed arrays are for text of a known greatest length, such as a number, and for structs that pass
 * between processes or to a provider. All other text belongs in a gs_string. */

/* snprintf for text that may be cut short. */
void gs_format(char *buffer, size_t size, const char *format, ...) GS_PRINTF(3, 4);
#define GS_FORMAT(array, ...) gs_format(array, sizeof(array), __VA_ARGS__)

/* Adds to a sentence or a list, with separator first unless buffer is empty. Text that does not fit
 * is cut after a whole word, and ends in "...". */
void gs_append(char *buffer, size_t size, const char *separator, const char *format, ...)
    GS_PRINTF(4, 5);
void gs_vappend(char *buffer, size_t size, const char *format, va_list args) GS_PRINTF(3, 0);

/* Prints text that may have come from a file, with control characters made harmless. */
void gs_print_plain(FILE *out, const char *text);

/* Appends word so that a shell reads it back as it is, in quotes if it needs them. */
void gs_add_shell_word(gs_string *command, const char *word);

/* Like strcmp. NULL comes first. */
int gs_order_texts(const char *a, const char *b);

static inline const char *gs_text_or(const char *text, const char *otherwise) {
    return text ? text : otherwise;
}

/* Whether text holds one of the words, in any letter case. The list ends with NULL. */
bool gs_mentions_any(const char *text, const char *const *words);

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

/* Reads "5%", "0.5%" or "5" as a share below 1. "0.05" could be a share or a percentage, and is
 * refused. */
bool gs_parse_percent(const char *text, double *share);

/* Reads "400Gb/s", "400Gbps", "50GB/s" or "1.6Tb/s" as GB/s. "50gb/s" could be bits or bytes, and
 * is refused. */
bool gs_parse_link_rate(const char *text, double *gbps);

typedef struct gs_short_text {
    char text[176];
} gs_short_text;

/* "1.5 GiB" */
gs_short_text gs_bytes_text(double bytes);

/* About four significant digits, without an exponent; "-" if unknown. */
gs_short_text gs_figure(double value);

/* "41.2 to 56.8", in three digits; "-" if unknown. */
gs_short_text gs_band_text(double low, double high);

/* "41.28 us", "3.580 ms" or "1.200 s". */
gs_short_text gs_time_text(double time_us);

/* "1.25x", "12.5x" or "125x". */
gs_short_text gs_times_text(double ratio);

/* "12.3%", or "-". */
gs_short_text gs_percent(double value);

/* A share of 1 as a percentage, which is never rounded up to 100% unless it is the whole. */
gs_short_text gs_share_text(double share, bool is_whole);

static inline const char *gs_plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* Whether a byte is a continuation byte of UTF-8. */
static inline bool gs_continues_character(char byte) {
    return (byte & 0xC0) == 0x80;
}
