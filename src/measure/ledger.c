#include "measure/ledger.h"

#include <math.h>

void gs_tally_add(gs_tally *sum, const gs_tally *later) {
    if (sum->wrong == 0) sum->first_wrong = later->first_wrong;
    if (later->readings > 0) {
        gs_reading earlier = sum->readings > 0 ? sum->reading : later->reading;
        sum->reading = later->reading;
        sum->reading.temperature_c = fmax(earlier.temperature_c, later->reading.temperature_c);
        sum->reading.throttling_known |= earlier.throttling_known;
        sum->reading.throttling |= earlier.throttling;
    }
    sum->launches += later->launches;
    sum->blocks += later->blocks;
    sum->checked += later->checked;
    sum->wrong += later->wrong;
    sum->busy_s += later->busy_s;
    sum->wall_s += later->wall_s;
    sum->check_s += later->check_s;
    sum->readings += later->readings;
    sum->throttled_readings += later->throttled_readings;
}

double gs_tally_us(const gs_tally *tally) {
    return tally->launches > 0 ? 1e6 * tally->busy_s / (double)tally->launches : NAN;
}

static void halve(gs_ledger *ledger) {
    ledger->count = GS_LEDGER_PAGES / 2;
    for (size_t i = 0; i < GS_LEDGER_PAGES / 2; i++) {
        gs_tally pair = ledger->pages[2 * i];
        gs_tally_add(&pair, &ledger->pages[2 * i + 1]);
        ledger->pages[i] = pair;
    }
    ledger->page_s = ledger->whole.wall_s / ledger->count;
}

void gs_ledger_add(gs_ledger *ledger, const gs_tally *slice) {
    if (ledger->count == 0) ledger->first = *slice;
    if (ledger->count == 0 || ledger->pages[ledger->count - 1].wall_s >= ledger->page_s) {
        if (ledger->count == GS_LEDGER_PAGES) halve(ledger);
        ledger->pages[ledger->count++] = (gs_tally){0};
    }
    gs_tally_add(&ledger->pages[ledger->count - 1], slice);
    gs_tally_add(&ledger->whole, slice);
}

int gs_ledger_midpoint(const gs_ledger *ledger) {
    int page = 0;
    double before_s = 0;
    while (page < ledger->count - 1 &&
           2 * before_s + ledger->pages[page].wall_s < ledger->whole.wall_s)
        before_s += ledger->pages[page++].wall_s;
    return page;
}

gs_tally gs_ledger_second_half(const gs_ledger *ledger) {
    gs_tally sum = {0};
    for (int page = gs_ledger_midpoint(ledger); page < ledger->count; page++)
        gs_tally_add(&sum, &ledger->pages[page]);
    return sum;
}
