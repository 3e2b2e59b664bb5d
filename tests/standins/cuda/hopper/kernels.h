/* The program's Hopper GEMM, compiled for the model in this folder. */
#pragma once

#include "driver/launches.h"

typedef struct hopper_kernel hopper_kernel;

/* NULL if there is none of that name. */
const hopper_kernel *hopper_find(const char *name);
CUresult hopper_launch(const launch_request *request);
