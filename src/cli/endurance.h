/* What `soak` and `peak` share: one provider on each device, and rows that end in a verdict. */
#pragma once

#include "cli/rig.h"
#include "results/output.h"

typedef void gs_print_fn(FILE *out, int id_width, const json_t *row);

/* Starts zeroed, and must not move. */
typedef struct gs_endurance {
    gs_rig rig;
    gs_sweep sweep; /* Of --shape, or else a cube that suits the device. */
    gs_output outputs[GS_MAX_OUTPUTS];
    json_t *columns;
    FILE *prose;
    pthread_mutex_t lock; /* Over what follows, the outputs and the screen. */
    gs_error unwritten;
    int wrong, failed, slow;
    bool judged[GS_MAX_DEVICES]; /* By post. */
} gs_endurance;

/* Opens the devices and makes the cases, but touches no file. */
gs_status gs_endurance_open(gs_endurance *e, const gs_options *options, gs_error *err);

/* Loads the provider, begins the outputs and prints the devices. */
gs_status gs_endurance_begin(gs_endurance *e, gs_error *err);

/* Takes over the row. Any thread may call it. False once rows cannot be written. */
bool gs_endurance_publish(gs_endurance *e, int post, json_t *row, gs_print_fn *print);

/* Frees everything, and gives the exit status of a command whose own status was that. */
int gs_endurance_finish(gs_endurance *e, gs_status status, const gs_error *err);

/* What a row that is not `ok` has in place of figures. False for one that is. */
bool gs_print_trouble(FILE *out, const json_t *row);

/* A last row's lines on checks, sensors and warnings, and its verdict. */
void gs_print_evidence(FILE *out, const json_t *row);
