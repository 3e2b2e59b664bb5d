/* A fleet's parts by name, and its result in sentences. The terminal and the pages share these. */
#pragma once

#include "core/text.h"
#include "fleet/fleet.h"

typedef struct gs_phrase {
    char text[400];
} gs_phrase;

/* Puts question marks for a character that a limit on length has cut in two. */
char *gs_mend_text(char *text);

/* "30m soak of bfloat16 8192x8192x8192 NN" */
gs_phrase gs_peers_name(const gs_peers *p);

/* The model and the method. */
gs_phrase gs_peers_setup(const gs_peers *p);

/* As gs_peers_name, and the provider. It must have a task. */
gs_phrase gs_attempt_name(const gs_attempt *t);

/* "node07 cuda:3", with the rank and the UUID where they are known. */
gs_phrase gs_unit_name(const gs_unit *m);

/* Walks the units that are not ok, the gravest first, with a host's absent devices as one. Starts
 * zeroed. */
typedef struct gs_suspect {
    const gs_unit *unit;
    size_t count;
} gs_suspect;

bool gs_next_suspect(const gs_fleet *fleet, gs_suspect *s);

/* Its unit's name; or "node40, 8 devices". */
gs_phrase gs_suspect_name(gs_suspect s);

/* "94.9%", rounded down so that a slow device never reads as on the limit. */
gs_short_text gs_ratio_text(double ratio);

/* As --duration takes it. */
gs_short_text gs_duration_text(double seconds);

/* The rate that is shown for it, and its peers'. */
double gs_unit_tflops(const gs_unit *m);
double gs_unit_reference(const gs_unit *m);

/* "Not passed: 509 ok, 2 slow, 1 wrong. The results are of 512 devices on 64 hosts." */
gs_phrase gs_fleet_conclusion(const gs_fleet *fleet);

enum { GS_MOST_STATEMENTS = 12 };

typedef struct gs_statements {
    struct {
        const char *lead;
        char text[800];
    } list[GS_MOST_STATEMENTS];
    int count;
} gs_statements;

/* What was asked of the devices, and on what evidence. */
void gs_state_terms(const gs_fleet *fleet, gs_statements *out);

/* What the verdicts do not show. */
void gs_state_cautions(const gs_fleet *fleet, gs_statements *out);
