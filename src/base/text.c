#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

void gs_format(char *buffer, size_t size, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(buffer, size, format, args);
    va_end(args);
}

enum { LONGEST_WORD = 40 }; /* A longer word, such as a path, is worth keeping in part. */

/* buffer is full, and was cut wherever it ended. */
static void end_with_ellipsis(char *buffer, size_t size) {
    if (size < sizeof "...") return;
    size_t end = size - sizeof "...";
    const char *space = memrchr(buffer, ' ', end + 1);
    if (space && buffer + end - space <= LONGEST_WORD) end = (size_t)(space - buffer);
    while (end > 0 && gs_continues_character(buffer[end]))
        end--;
    memcpy(buffer + end, "...", sizeof "...");
}

void gs_vappend(char *buffer, size_t size, const char *format, va_list args) {
    size_t used = strlen(buffer);
    if (used + (size_t)vsnprintf(buffer + used, size - used, format, args) >= size)
        end_with_ellipsis(buffer, size);
}

void gs_append(char *buffer, size_t size, const char *separator, const char *format, ...) {
    size_t used = strlen(buffer);
    /* Nothing is added to text that was cut, or later items would seem to follow on from it. */
    if (used >= 3 && size - used <= LONGEST_WORD + 1 && strcmp(buffer + used - 3, "...") == 0)
        return;
    if (used > 0) gs_format(buffer + used, size - used, "%s", separator);
    va_list args;
    va_start(args, format);
    gs_vappend(buffer, size, format, args);
    va_end(args);
}

bool gs_mentions_any(const char *text, const char *const *words) {
    for (; *words; words++)
        if (strcasestr(text, *words)) return true;
    return false;
}

char *gs_trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

int gs_find_name(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (names[i] && strcasecmp(name, names[i]) == 0) return (int)i;
    return -1;
}

gs_choices_text gs_choices(const char *const *names, size_t count) {
    gs_choices_text out = {""};
    for (size_t i = 0; i < count; i++)
        gs_append(out.text, sizeof out.text, i + 1 < count ? ", " : " or ", "%s", names[i]);
    return out;
}

bool gs_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, extension) == 0;
}

const char *gs_skip_bom(const char *text) {
    return strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text;
}

bool gs_parse_integer(const char *text, int64_t *out) {
    char *end = NULL;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (errno != 0 || end == text) return false;
    if (*end == '.') {
        size_t zeros = strspn(end + 1, "0");
        /* Much of the world writes four thousand as 4.000. */
        if (zeros == 3 && llabs(*out) < 1000) return false;
        end += 1 + zeros;
    }
    return *end == '\0';
}

bool gs_parse_duration(const char *text, double *seconds) {
    static const char *const units[] = {"", "ms", "s", "m", "h"};
    static const double unit_seconds[] = {1, 1e-3, 1, 60, 3600};
    char *end = NULL;
    double number = strtod(text, &end);
    int unit = gs_find_name(end, units, GS_COUNT(units));
    if (end == text || unit < 0) return false;
    *seconds = number * unit_seconds[unit];
    return isfinite(*seconds) && *seconds > 0;
}

bool gs_parse_percent(const char *text, double *share) {
    char *end = NULL;
    double percent = strtod(text, &end);
    if (end == text || !(percent >= 0 && percent < 100)) return false;
    end += strspn(end, " ");
    *share = percent / 100;
    return strcmp(end, "%") == 0 || (!*end && (percent == 0 || percent >= 1));
}

bool gs_parse_link_rate(const char *text, double *gbps) {
    static const char prefixes[] = "MGT";
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"b/s", 0.125}, {"bps", 0.125}, {"bit/s", 0.125}, {"B/s", 1}, {"Bps", 1}};
    char *end = NULL;
    double rate = strtod(text, &end);
    end += strspn(end, " ");
    const char *prefix = *end ? strchr(prefixes, *end) : NULL;
    for (size_t i = 0; prefix && i < GS_COUNT(units); i++) {
        if (strcmp(end + 1, units[i].name) != 0) continue;
        *gbps = rate * units[i].bytes * pow(1000, (double)(prefix - prefixes - 1));
        return *gbps >= 1e-6 && *gbps <= 1e9;
    }
    return false;
}

gs_short_text gs_bytes_text(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < GS_COUNT(units); unit++)
        bytes /= 1024;
    gs_short_text out;
    GS_FORMAT(out.text, "%.4g %s", round(bytes * 10) / 10, units[unit]);
    return out;
}

void gs_print_plain(FILE *out, const char *text) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        bool c1_control = c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0;
        fputc(*c < ' ' || *c == 0x7F || c1_control ? '?' : *c, out);
        c += c1_control;
    }
}

void gs_add_shell_word(gs_string *command, const char *word) {
    bool is_plain = word[0];
    for (const char *c = word; *c; c++)
        is_plain &= isalnum((unsigned char)*c) || strchr("+,-./:=@_%", *c);
    gs_add(command, "%s", is_plain ? "" : "'");
    for (const char *c = word; *c; c++)
        gs_add(command, *c == '\'' ? "'\\%c'" : "%c", *c);
    gs_add(command, "%s", is_plain ? "" : "'");
}

gs_short_text gs_figure(double value) {
    gs_short_text out = {"-"};
    if (value > 0)
        GS_FORMAT(out.text, "%.*f", (int)fmin(6, fmax(0, 3 - floor(log10(value)))), value);
    return out;
}

gs_short_text gs_band_text(double low, double high) {
    gs_short_text out = {"-"};
    if (!(low > 0 && high > 0)) return out;
    int decimals = (int)fmin(fmax(2 - floor(log10(low)), 0), 9);
    GS_FORMAT(out.text, "%.*f to %.*f", decimals, low, decimals, high);
    return out;
}

gs_short_text gs_time_text(double time_us) {
    gs_short_text out;
    double size = fabs(time_us), unit_us = size >= 1e6 ? 1e6 : size >= 1e3 ? 1e3 : 1;
    GS_FORMAT(out.text, "%s %s", gs_figure(time_us / unit_us).text,
              size >= 1e6   ? "s"
              : size >= 1e3 ? "ms"
                            : "us");
    return out;
}

gs_short_text gs_times_text(double ratio) {
    gs_short_text out = {"-"};
    if (ratio > 0) GS_FORMAT(out.text, "%.*fx", ratio < 9.995 ? 2 : ratio < 99.95, ratio);
    return out;
}

gs_short_text gs_percent(double value) {
    gs_short_text out = {"-"};
    if (!isnan(value)) GS_FORMAT(out.text, "%.*f%%", value < 99.95, value);
    return out;
}

gs_short_text gs_share_text(double share, bool is_whole) {
    return gs_percent(is_whole ? 100 : fmin(100 * share, 99.9));
}

int gs_order_texts(const char *a, const char *b) {
    return a == b ? 0 : a && b ? strcmp(a, b) : a ? 1 : -1;
}
