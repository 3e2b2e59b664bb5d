/* Which part of the machine a CPU device is: all of it, a NUMA node, or a set of cores. */
#pragma once

#include "backend/backend.h"

/* Binds the process to that part, before it has threads, and gives info its id. If there is no such
 * node, info says which there are. */
gs_status gs_take_share_of_machine(const gs_device_options *options, gs_device_info *info,
                                   gs_error *err);
