#include "base/spelling.h"

#include "base/base.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { LONGEST = 32, SHORTEST_PREFIX = 3 };

static bool are_same(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The Damerau-Levenshtein distance, in which swapping two neighbours is one edit. */
static int count_edits(const char *a, int a_length, const char *b, int b_length) {
    int64_t edits[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= a_length; i++)
        for (int j = 0; j <= b_length; j++) {
            edits[i][j] = i + j;
            if (i == 0 || j == 0) continue;
            edits[i][j] = gs_min(edits[i - 1][j - 1] + !are_same(a[i - 1], b[j - 1]),
                                 gs_min(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && are_same(a[i - 1], b[j - 2]) && are_same(a[i - 2], b[j - 1]))
                edits[i][j] = gs_min(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    return (int)edits[a_length][b_length];
}

void gs_offer_spelling(gs_spelling *closest, const char *name) {
    const char *typed = closest->typed + strspn(closest->typed, "-");
    const char *bare = name + strspn(name, "-");
    int length = (int)strnlen(typed, LONGEST);
    int edits = count_edits(typed, length, bare, (int)strnlen(bare, LONGEST));
    bool is_prefix = length >= SHORTEST_PREFIX && strncasecmp(typed, bare, (size_t)length) == 0;
    if ((!is_prefix && edits > gs_max(length > 1, length / 3)) ||
        (closest->best && closest->edits <= edits))
        return;
    closest->best = name;
    closest->edits = edits;
}
