/* A back end gives the engine one kind of device: its memory, its queue and its clocks. It knows
 * nothing of operand values, verification or statistics. Its functions run in workers only. */
#pragma once

#include "core/case.h"
#include "core/pool.h"

#include <limits.h>

typedef enum gs_timer {
    GS_TIMER_HOST,
    GS_TIMER_EVENT,
    GS_TIMER_TRACE,
    GS_TIMER_NAIVE, /* An event before and after each launch, and then a wait, as most scripts do.
                     */
    GS_TIMER_COUNT
} gs_timer;

extern const char *const gs_timer_names[GS_TIMER_COUNT];

/* How many bfloat16 passes a TPU spends on a wider type. */
typedef enum gs_precision {
    GS_PRECISION_DEFAULT,
    GS_PRECISION_HIGH,
    GS_PRECISION_HIGHEST,
    GS_PRECISION_COUNT
} gs_precision;

extern const char *const gs_precision_names[GS_PRECISION_COUNT];
extern const char *const gs_shard_axis_names[GS_SHARD_K + 1];

enum { GS_MAX_SHARDS = 64, GS_MAX_DEVICES = 64, GS_MAX_BLOCK_SAMPLES = 256 };

/* An ordinal that no device has. Opening it fails, and tells which there are. */
enum { GS_COUNTING = INT_MAX };

/* What the user asked of the device. This and the next three structs cross between processes, so
 * they hold no pointers. */
typedef struct gs_device_options {
    char kind[16];
    int ordinal;
    bool numbered; /* The ordinal was named: `cpu` is the whole machine, and `cpu:0` a NUMA node. */
    int neighbours; /* Other devices of this host that the run loads at the same time. */
    /* For a CPU. */
    bool local;     /* If a launcher has bound the process to some cores, they are the device. */
    char cores[96]; /* Such as "0-3,8", or "". */
    int threads;    /* 0 lets the back end choose. */
    char isa[32];   /* Likewise "". */
                    /* For CUDA. */
    char cuda_lib_dir[PATH_MAX], kernel_module[PATH_MAX];
    /* For PJRT. */
    char plugin[PATH_MAX], dump[PATH_MAX];
    char plugin_options[1024]; /* A KEY=VALUE on each line. */
    bool tpu_preset;
    gs_precision precision;
    int shards; /* From 1: this many devices, starting at ordinal, share each product. */
    gs_shard_axis shard_axis;
} gs_device_options;

/* Empty text and zero mean unknown or not applicable. */
typedef struct gs_device_info {
    char id[104], name[128], uuid[64], tpu_gen[8], driver[192];
    int capability;            /* Of an NVIDIA GPU: 90 for 9.0. */
    char settings[4096];       /* A JSON object of what else can change the speed. */
    char details[256];         /* For people: cores, caches, instruction sets. */
    char caution[256];         /* Something about this set-up that the user should be told. */
    int device_count;          /* Of this kind, where each is opened by itself. */
    uint64_t gaps;             /* A bit for each ordinal below that count which cannot be used. */
    int units, tile_m, tile_n; /* C is shared out among that many cores, in tiles of this size. */
    double power_limit_w;
    int most_batched;     /* The launches that one sample may hold. */
    bool narrow_wants_nt; /* Types of 8 bits or fewer are fast in that layout alone. */
    int threads;
    int64_t cache_bytes;    /* The last-level cache. */
    int64_t rotation_bytes; /* Enough to defeat it. */
    int64_t max_copies;
    int64_t quick_size; /* The largest cube of the default sweep. */
    bool timers[GS_TIMER_COUNT];
    gs_timer default_timer;
} gs_device_info;

typedef struct gs_peak {
    double rate;     /* TFLOPS or GB/s; NaN if unknown. */
    double headroom; /* How far above it a clock could honestly carry a result, as a factor. */
    double per_mhz;  /* What no such device exceeds for each MHz of its clock; 0 if unknown. */
    bool measured;   /* Another try may give more. */
    char source[64]; /* datasheet, derived, measured or user */
    char basis[96];  /* How it was arrived at. */
} gs_peak;

/* What a trace's time is of. */
typedef enum gs_basis {
    GS_BASIS_NONE,
    GS_BASIS_MARKER,
    GS_BASIS_DOT_GENERAL,
    GS_BASIS_MODULE,
    GS_BASIS_KERNELS
} gs_basis;

/* Why a clock is held down. A reading has a bit for each. */
extern const char *const gs_throttle_names[9];

/* The bits for power and heat. The rest only say how the clock was set. */
enum { GS_HELD_BACK = 1 << 2 | 1 << 3 | 1 << 5 | 1 << 6 | 1 << 7 };

/* A device's sensors at one moment. NaN is unknown. */
typedef struct gs_reading {
    double clock_mhz, power_w, temperature_c;
    double power_lag_s; /* How long a load must have lasted for power_w to be its own. */
    bool throttling_known;
    uint32_t throttling;
} gs_reading;

/* The times of a block's samples. Only the trace timer gives the last two; they are otherwise 0. */
typedef struct gs_block_times {
    int64_t seen; /* The launches that a device's timer saw. */
    gs_basis basis;
    double samples_us[GS_MAX_BLOCK_SAMPLES];
    double module_us[GS_MAX_BLOCK_SAMPLES]; /* Everything that the launches did on the device. */
    double host_us[GS_MAX_BLOCK_SAMPLES];
    bool sensed;
    gs_reading reading;
} gs_block_times;

/* What one launch queues. */
typedef struct gs_captured {
    bool nothing; /* Not even a copy. False if that is unknown. */
    int count;
    struct gs_captured_kernel {
        char name[3072]; /* Those that templates make are this long. */
        int64_t dynamic_shared_bytes;
    } kernels[4];
} gs_captured;

typedef struct gs_device gs_device;
typedef struct gs_buffer gs_buffer; /* One or more copies of a matrix in device memory. */

/* A kernel for an op that is no GEMM. As in gs_provider, but planned from the case, which outlives
 * the plan. Its operands are gs_case_matrices. */
typedef struct gs_operator {
    gs_status (*plan)(void *state, const gs_case *problem, gs_plan_info *info, void **plan,
                      gs_error *err);
    gs_status (*launch)(void *plan, const gs_operands *operands, gs_error *err);
    void (*plan_free)(void *plan);
} gs_operator;

enum { GS_SCRATCH_BYTES = 16 << 20 };

/* Runs the kernels of verify/device_jobs.h in order with the launches. Addresses are the device's.
 */
typedef struct gs_kernel_runner {
    gs_status (*run)(gs_device *device, const char *kernel, int64_t threads, const void *job,
                     gs_error *err);
    gs_status (*set)(gs_device *device, void *address, int byte, int64_t bytes, gs_error *err);
    /* These two return when the copy is done. */
    gs_status (*write)(gs_device *device, void *address, const void *host, int64_t bytes,
                       gs_error *err);
    gs_status (*read)(gs_device *device, void *host, const void *address, int64_t bytes,
                      gs_error *err);
    /* GS_WRONG if a launch wrote past the end. */
    gs_status (*check_end)(gs_buffer *buffer, gs_error *err);
    void *(*scratch)(gs_device *device);
} gs_kernel_runner;

typedef struct gs_provider_entry {
    const char *name;
    const char *argument; /* What NAME:ARGUMENT needs, such as "PATH", or NULL. */
    bool own_worker;      /* A library with threads of its own, which must not meet another's. */
    const gs_provider *provider;
    const gs_operator *topk; /* Shares the provider's state. May be NULL. */
} gs_provider_entry;

typedef struct gs_backend {
    const char *kind;
    /* Ends with a NULL name. The first that has an op is its default. */
    const gs_provider_entry *providers;
    const gs_provider_entry *library; /* For --provider PATH; its name is "". Optional. */
    bool one_process;                 /* All of its devices must be opened in the same one. */
    const gs_operator *empty;         /* Its state is the context. Optional. */

    /* library_worker says that the process will hold an own_worker provider. */
    gs_status (*open)(const gs_device_options *options, bool library_worker, gs_device **out,
                      gs_device_info *info, gs_error *err);
    void (*close)(gs_device *device);
    void *(*context)(gs_device *device);      /* For gs_target. */
    void *(*stream)(gs_device *device);       /* For gs_operands. Optional. */
    gs_pool *(*host_pool)(gs_device *device); /* For filling and checking. Optional. */
    /* Optional, and may give NULL: matrices are then filled and checked on the host. */
    const gs_kernel_runner *(*kernel_runner)(gs_device *device);

    int64_t (*free_bytes)(gs_device *device, const gs_gemm *gemm);
    /* operand is GS_OPERAND_COUNT for a workspace. Release *out whatever the status. */
    gs_status (*allocate)(gs_device *device, const gs_gemm *gemm, gs_operand operand,
                          const gs_matrix *shape, int64_t copies, gs_buffer **out, gs_error *err);
    void (*release)(gs_buffer *buffer); /* Accepts NULL. */
    /* What the provider is handed for this copy. Called inside the timed region. */
    void *(*address)(gs_buffer *buffer, int64_t copy);
    /* Host memory for the buffer, holding this copy's contents if download is set. It stays valid
     * until the buffer's next map. On a CPU it is the copy itself. A download gives GS_WRONG if
     * it finds that a launch wrote past the end. */
    gs_status (*map)(gs_buffer *buffer, int64_t copy, bool download, void **host, gs_error *err);
    /* Uploads the mapped memory to the copy. Optional. */
    gs_status (*upload)(gs_buffer *buffer, int64_t copy, gs_error *err);
    /* Makes every copy equal to the first, and leaves none of them in a cache. */
    gs_status (*replicate)(gs_buffer *buffer, gs_error *err);

    /* Returns when everything queued has finished. Optional where launches are synchronous. */
    gs_status (*wait)(gs_device *device, gs_error *err);
    /* The device's own timers; the engine keeps the host's. Between begin and end the engine
     * queues `samples` groups of `launches` launches, and calls mark, if there is one, before each
     * group and after the last. end waits, and fills the zeroed timing with each group's totals. */
    gs_status (*timer_begin)(gs_device *device, gs_timer timer, int samples, int launches,
                             gs_error *err);
    gs_status (*timer_mark)(gs_device *device, gs_error *err);
    gs_status (*timer_end)(gs_device *device, gs_block_times *timing, gs_error *err);

    /* What is launched between these two is not run, but listed in the zeroed out. Optional. */
    gs_status (*capture_begin)(gs_device *device, gs_error *err);
    void (*capture_end)(gs_device *device, gs_captured *out);
    /* False if it has no sensors. Optional. */
    bool (*sense)(gs_device *device, gs_reading *out);

    /* A measured peak is the best of tries that take about `seconds` in all. */
    void (*peak_tflops)(gs_device *device, gs_dtype math, double seconds, gs_peak *out);
    void (*peak_gbps)(gs_device *device, gs_peak *out);

    /* The rest are for devices that compute on the host's threads, and are optional. */

    /* Times a fixed loop, and counts the periods in which a quota has held the process back. */
    void (*reference)(gs_device *device, double *time_us, int64_t *throttled_periods);
    /* Around a case's first launch, in which a library may start threads. pin_threads is true if
     * every thread now has a core of its own. */
    void (*loosen_threads)(gs_device *device);
    bool (*pin_threads)(gs_device *device);
    /* A running total of the time that the threads have waited for a core. */
    double (*waited_us)(gs_device *device);
} gs_backend;

/* Best first, ending with NULL. */
extern const gs_backend *const gs_backends[];

/* NULL if there is none of that kind. */
const gs_backend *gs_find_backend(const char *kind);

/* GS_INVALID if the user gave an option that only PJRT takes. */
gs_status gs_refuse_pjrt_options(const gs_device_options *options, gs_error *err);

/* Likewise the CPU. */
gs_status gs_refuse_cpu_options(const gs_device_options *options, gs_error *err);

const gs_provider_entry *gs_default_provider(const gs_backend *backend, gs_op op);

/* Resolves NAME, NAME:ARGUMENT or a library, whose argument is all of spec. argument points into
 * spec. */
gs_status gs_find_provider(const gs_backend *backend, const char *spec,
                           const gs_provider_entry **entry, const char **argument, gs_error *err);
