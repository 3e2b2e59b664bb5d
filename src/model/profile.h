/* What a profile or a log says about a run, apart from its cases: where it ran, on which library,
 * and where the rest of its time went. */
#pragma once

#include "model/devices/device_spec.h"

typedef enum gs_device_kind {
    GS_UNKNOWN_KIND,
    GS_KIND_CPU,
    GS_KIND_GPU,
    GS_KIND_TPU,
    GS_DEVICE_KINDS
} gs_device_kind;

/* "device", "CPU", "GPU" and "TPU". */
extern const char *const gs_device_kind_names[GS_DEVICE_KINDS];

typedef enum gs_library {
    GS_LIBRARY_MKL,
    GS_LIBRARY_OPENBLAS,
    GS_LIBRARY_ONEDNN,
    GS_LIBRARY_CUBLASLT,
    GS_LIBRARY_HIPBLASLT,
    GS_LIBRARY_ROCBLAS,
    GS_LIBRARY_XLA,
    GS_LIBRARIES
} gs_library;

typedef struct gs_library_info {
    const char *name;     /* As its makers write it. */
    const char *provider; /* The provider that calls it, or the name that one would have. */
} gs_library_info;

extern const gs_library_info gs_libraries[GS_LIBRARIES];

enum { GS_MOST_NAMED_OPS = 6 };

/* The time of some ops. Only the longest are named, and they come first. */
typedef struct gs_op_times {
    double total_us;
    struct gs_op_time {
        char name[96];
        int64_t calls;
        double total_us;
    } longest[GS_MOST_NAMED_OPS];
    int count;
} gs_op_times;

/* Adds an op's whole time. Call it once for each name. */
void gs_add_op_time(gs_op_times *times, const char *name, int64_t calls, double total_us);

/* Zeroed for a file that is neither a profile nor a log. 0 and "" are unknown. */
typedef struct gs_profile {
    gs_device_kind kind;
    char device[128], host[128];
    bool is_pytorch;
    unsigned libraries;          /* A bit for each gs_library that the file names. */
    unsigned possible_libraries; /* The same for those that may have run where it names none. */
    double elapsed_us;           /* From its first op or kernel to the end of its last. */
    double idle_us;              /* The part of that in which the device ran nothing. */
    double cases_us;             /* The recorded time of all cases, before --largest. */
    gs_op_times other_gemms;     /* The GEMMs whose time belongs to no one case. */
    gs_op_times other_ops;       /* Everything that is not a GEMM. */
} gs_profile;

/* The device's name, or "a CPU", "a GPU" or "a TPU". NULL if nothing is known of it. */
const char *gs_recorded_device(const gs_profile *profile);
