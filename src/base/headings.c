#include "base/headings.h"

#include <string.h>

int gs_split_headings(const char *headings, gs_heading_text out[GS_MOST_COLUMNS]) {
    int count = 0;
    for (const char *at = headings; count < GS_MOST_COLUMNS; at++) {
        size_t marks = strspn(at, "<?!"), length = strcspn(at + marks, "|");
        out[count++] = (gs_heading_text){at + marks, (int)length, memchr(at, '<', marks),
                                         memchr(at, '?', marks), memchr(at, '!', marks)};
        at += marks + length;
        if (!*at) break;
    }
    return count;
}

gs_tone gs_tone_of(const char *text) {
    static const struct {
        const char *word;
        gs_tone tone;
    } verdicts[] = {{"ok", GS_GOOD},          {"faster", GS_GOOD},      {"recommended", GS_GOOD},
                    {"skipped", GS_DOUBTFUL}, {"unclear", GS_DOUBTFUL}, {"incomplete", GS_DOUBTFUL},
                    {"slow", GS_BAD},         {"slower", GS_BAD},       {"missing", GS_BAD},
                    {"failed", GS_BAD},       {"wrong", GS_BAD}};
    size_t length = strcspn(text, " :;,");
    for (size_t i = 0; i < GS_COUNT(verdicts); i++)
        if (strlen(verdicts[i].word) == length && strncmp(text, verdicts[i].word, length) == 0)
            return verdicts[i].tone;
    return GS_NEUTRAL;
}
