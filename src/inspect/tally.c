#include "inspect/tally.h"

static void add_family(gs_tally *tally, const char *family) {
    int place = 0;
    while (place < tally->family_count && strcmp(tally->families[place], family) < 0)
        place++;
    if (place < tally->family_count && strcmp(tally->families[place], family) == 0) return;
    if (tally->family_count == GS_MOST_FAMILIES) return;
    for (int i = tally->family_count++; i > place; i--)
        tally->families[i] = tally->families[i - 1];
    tally->families[place] = family;
}

void gs_count_product(gs_tally *tally, const char *family) {
    tally->counts[GS_PRODUCTS]++;
    add_family(tally, family);
}

void gs_add_tally(gs_tally *sum, const gs_tally *part) {
    for (int i = 0; i < GS_COUNTERS; i++) {
        sum->counts[i] += part->counts[i];
        sum->untold[i] |= part->untold[i];
    }
    sum->traits |= part->traits;
    for (int i = 0; i < part->family_count; i++)
        add_family(sum, part->families[i]);
}

void gs_leave_spills_untold(gs_tally *tally) {
    tally->untold[GS_SPILL_LOAD_BYTES] = tally->untold[GS_SPILL_STORE_BYTES] = true;
}
