/* A launch that has passed the checks which hold for every kernel. */
#pragma once

#include "gpu/work.h"

typedef struct launch_request {
    CUfunction function;
    CUstream stream;
    unsigned grid[3], threads, shared_bytes, cluster;
    void **arguments;
} launch_request;

/* Completes the work from the request, and queues it. */
CUresult launch_submit(const launch_request *request, work *kernel);

CUresult own_launch(const launch_request *request);
CUresult foreign_launch(const launch_request *request);
