/* Tells a kernel's author how to repeat a crash under a debugger. */
#pragma once

#include "cli/command.h"
#include "results/record.h"

/* If the result is a crash, a hang or a device's error, prints the command that repeats the case in
 * one process. *advised has a bit for each provider's slot, so that each gets this only once. */
void gs_advise_on_crash(const gs_io_options *io, const gs_run *run, int slot,
                        const gs_case *problem, const gs_measurement *result, unsigned *advised);
