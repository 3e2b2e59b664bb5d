#include "results/numbers.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char digits[] = "0123456789";

/* The length of the separator of thousands at text, or 0. */
static size_t separator_at(const char *text, char decimal_mark) {
    static const char *const separators[] = {",", ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
    if (text[0] == decimal_mark || (!decimal_mark && (text[0] == ',' || text[0] == '.'))) return 0;
    for (size_t i = 0; text[0] && i < sizeof separators / sizeof *separators; i++) {
        size_t length = strlen(separators[i]);
        if (strncmp(text, separators[i], length) == 0 && strspn(text + length, digits) == 3)
            return length;
    }
    return 0;
}

bool gs_parse_number(const char *text, char decimal_mark, double *out) {
    char plain[128];
    if (strlen(text) >= sizeof plain) return false;
    size_t sign = text[0] == '-' || text[0] == '+';
    size_t leading = strspn(text + sign, digits);
    size_t used = sign + leading;
    memcpy(plain, text, used);
    bool may_group = leading >= 1 && leading <= 3 && text[sign] != '0';
    text += used;
    for (size_t skip; may_group && (skip = separator_at(text, decimal_mark)); text += skip + 3) {
        memcpy(plain + used, text + skip, 3);
        used += 3;
    }
    for (; *text; text++) {
        if (*text != decimal_mark && !isdigit((unsigned char)*text) && !strchr("eE+-", *text))
            return false;
        plain[used++] = (char)(*text == decimal_mark ? '.' : *text);
    }
    plain[used] = '\0';
    char *end = NULL;
    *out = strtod(plain, &end);
    return end > plain && *end == '\0' && isfinite(*out);
}

char gs_decimal_mark_of(const char *text) {
    double unused = 0;
    bool point = gs_parse_number(text, '.', &unused);
    bool comma = gs_parse_number(text, ',', &unused);
    return (char)(point == comma ? 0 : point ? '.' : ',');
}
