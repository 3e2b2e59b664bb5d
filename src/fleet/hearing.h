/* The checks that one device goes through, each of which may add a charge or a note. */
#pragma once

#include "fleet/stages.h"

typedef struct gs_hearing {
    const gs_fleet *fleet;
    gs_unit *device;
    char charges[1400], notes[1000];
} gs_hearing;

/* The gravest charge is the verdict. */
void gs_charge(gs_hearing *h, gs_ruling ruling, const char *format, ...) GS_PRINTF(3, 4);
#define GS_NOTE(h, ...) gs_append((h)->notes, sizeof(h)->notes, "; ", __VA_ARGS__)

/* rates.c: against its peers. Chooses the attempt to show. */
gs_status gs_check_rates(gs_hearing *h, gs_error *err);

/* floor.c: against --min-tflops, ours or that of its own run. The first fails if ours is unclear.
 */
gs_status gs_choose_floor_dtype(gs_fleet *fleet, gs_error *err);
void gs_check_floors(gs_hearing *h);

/* coverage.c: each must have done the expected soak, and what most devices of its model did. */
typedef struct gs_syllabus {
    struct gs_requirement *list;
    size_t count, capacity;
} gs_syllabus;

gs_status gs_find_syllabus(const gs_fleet *fleet, gs_syllabus *out, gs_error *err);
void gs_check_coverage(gs_hearing *h, const gs_syllabus *syllabus);

/* differences.c: "clock 1410 MHz (peers 1755); driver 535.104 (peers 550.54)" */
void gs_describe_differences(const gs_attempt *t, char *text, size_t size);
