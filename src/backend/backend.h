/* A back end gives the engine one kind of device: its memory, its queue and its clocks. It knows
 * nothing of operand values, verification or statistics. Its functions run in workers only. */
#pragma once

#include "base/pool.h"
#include "formats/options.h"
#include "model/case.h"
#include "model/health.h"

#include <limits.h>

typedef enum gs_timer {
    GS_TIMER_HOST,
    GS_TIMER_EVENT,
    GS_TIMER_TRACE,
    GS_TIMER_NAIVE, /* Two events around each launch, and then a wait, as most scripts do. */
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

/* An ordinal that no device has. Opening it fails, but fills in the device_count of the info. */
enum { GS_COUNT_DEVICES_ORDINAL = INT_MAX };

/* What the user asked of the device. This and the next three structs cross between processes, so
 * they hold no pointers. */
typedef struct gs_device_options {
    char kind[16];
    int ordinal;
    bool numbered;  /* The user gave it. `cpu` is the whole machine, and `cpu:0` a NUMA node. */
    int neighbours; /* Other devices of this host that the run loads at the same time. */
    bool keep_logs; /* Nothing is timed, so libraries may write the logs that the user asked for. */
    bool in_process; /* There are no worker processes, so that a debugger sees the provider. */
    /* For a CPU. */
    bool local;     /* If a launcher has bound the process to some cores, they are the device. */
    char cores[96]; /* Such as "0-3,8", or "". */
    int threads;    /* 0 lets the back end choose. */
    char isa[32];   /* "" lets the back end choose. */

    /* For CUDA. */
    char cuda_lib_dir[PATH_MAX], kernel_module[PATH_MAX];
    /* For PJRT. */
    char plugin[PATH_MAX], dump[PATH_MAX];
    char plugin_options[1024]; /* A KEY=VALUE on each line. */
    int tpu_preset;            /* 0 or 1. */
    gs_precision precision;
    int shards; /* From 1: this many devices, starting at ordinal, share each product. */
    gs_shard_axis shard_axis;
} gs_device_options;

/* Empty text and zero mean unknown or not applicable. */
typedef struct gs_device_info {
    char id[104], name[128], uuid[64], serial[32], tpu_gen[8], driver[192];
    int capability;            /* Of an NVIDIA GPU: 90 for 9.0. */
    char settings[4096];       /* A JSON object of what else can change the speed. */
    char details[256];         /* For people: cores, caches, instruction sets. */
    char caution[256];         /* Something about this set-up that the user should be told. */
    int device_count;          /* Devices of this kind that can be opened separately. */
    uint64_t gaps;             /* A bit for each ordinal below that count which cannot be used. */
    int units, tile_m, tile_n; /* C is divided among `units` cores, in tiles of this size. */
    double power_limit_w;
    int max_sample_launches; /* The most launches that one sample may hold. */
    bool soaks_memory;  /* The device has memory of its own, and can fill and check all of it. */
    bool power_limited; /* The clock falls under load, so --load applies. */
    bool prefers_nt_for_narrow_types; /* Types of 8 bits or fewer are fast only in layout NT. */
    int threads;
    int64_t cache_bytes;    /* The last-level cache. */
    int64_t rotation_bytes; /* Bytes of operands to cycle through to keep that cache cold. */
    int64_t max_copies;
    int64_t default_sweep_size; /* The largest cube of the default sweep. */
    bool timers[GS_TIMER_COUNT];
    gs_timer default_timer;
} gs_device_info;

typedef struct gs_peak {
    double rate;     /* TFLOPS or GB/s; NaN if unknown. */
    double headroom; /* The factor by which a boosted clock could exceed the rate. */
    double per_mhz;  /* An upper limit on the rate for each MHz of the clock; 0 if unknown. */
    bool measured;   /* The rate can vary between tries. If it is NaN, basis says why. */
    char source[64]; /* datasheet, derived, measured or user */
    char basis[128]; /* How the rate was found. */
} gs_peak;

/* Which events of a trace were summed to give a launch's time. */
typedef enum gs_trace_basis {
    GS_BASIS_NONE,
    GS_BASIS_MARKER,
    GS_BASIS_DOT_GENERAL,
    GS_BASIS_MODULE,
    GS_BASIS_KERNELS
} gs_trace_basis;

/* Reasons for throttling. gs_sensor_reading.throttling has a bit for each. */
extern const char *const gs_throttle_names[9];

/* The bits for power and heat. The rest only say how the clock was set. */
enum { GS_POWER_OR_THERMAL_THROTTLING = 1 << 2 | 1 << 3 | 1 << 5 | 1 << 6 | 1 << 7 };

/* A device's sensors at one moment. NaN is unknown. */
typedef struct gs_sensor_reading {
    double clock_mhz, power_w, temperature_c;
    double power_lag_s; /* How long a load must last before power_w reflects it. */
    bool throttling_known;
    uint32_t throttling;
} gs_sensor_reading;

/* The times of a block's samples. Only the trace timer gives module_us and host_us. */
typedef struct gs_block_times {
    int64_t seen; /* The launches that a device's timer saw. */
    int launches; /* In each sample: fewer than asked for if the device's queue holds no more. */
    gs_trace_basis basis;
    double samples_us[GS_MAX_BLOCK_SAMPLES];
    double module_us[GS_MAX_BLOCK_SAMPLES]; /* Everything that the launches did on the device. */
    double host_us[GS_MAX_BLOCK_SAMPLES];
    bool sensed;
    gs_sensor_reading reading;
} gs_block_times;

/* What one launch queues. */
typedef struct gs_captured {
    bool nothing; /* Nothing was queued, not even a copy. False if unknown. */
    int count;
    struct gs_captured_kernel {
        char name[3072]; /* The names of C++ templates can be this long. */
        int64_t dynamic_shared_bytes;
    } kernels[4];
} gs_captured;

typedef struct gs_device gs_device;
typedef struct gs_buffer gs_buffer; /* One or more copies of a matrix in device memory. */

/* A kernel for an op other than GEMM. The slots are as in gs_provider, but plan takes the case,
 * which outlives the plan. gs_case_matrices gives the operands. */
typedef struct gs_operator {
    gs_status (*plan)(void *state, const gs_case *problem, gs_plan_info *info, void **plan,
                      gs_error *err);
    gs_status (*launch)(void *plan, const gs_operands *operands, gs_error *err);
    void (*plan_free)(void *plan);
} gs_operator;

enum { GS_SCRATCH_BYTES = 16 << 20, GS_ALL_COPIES = -1 };

/* Runs the kernels of ops/gemm/device_jobs.h on the same queue as the launches. Each `address` is
 * in device memory. */
typedef struct gs_kernel_runner {
    gs_status (*run)(gs_device *device, const char *kernel, int64_t threads, const void *job,
                     gs_error *err);
    gs_status (*set)(gs_device *device, void *address, int byte, int64_t bytes, gs_error *err);
    /* These two return when the copy is done. */
    gs_status (*write)(gs_device *device, void *address, const void *host, int64_t bytes,
                       gs_error *err);
    gs_status (*read)(gs_device *device, void *host, const void *address, int64_t bytes,
                      gs_error *err);
    /* GS_WRONG if a launch wrote just before the buffer or just after it. */
    gs_status (*check_guards)(gs_buffer *buffer, gs_error *err);
    void *(*scratch)(gs_device *device);
} gs_kernel_runner;

typedef struct gs_provider_entry {
    const char *name;
    const char *argument; /* What NAME:ARGUMENT needs, such as "PATH", or NULL. */
    bool own_worker;      /* It has its own thread pool, so it needs a process to itself. */
    const gs_provider *provider;
    /* Its kernels for the ops that are not GEMMs, or NULL. They share the provider's state. */
    const gs_operator *operators[GS_OP_COUNT];
} gs_provider_entry;

/* A vendor's runtime that can be slow to start, and that may leave its device unusable if it is
 * killed. The supervisor explains a slow start, and gives the worker time to shut it down. */
typedef struct gs_runtime {
    const char *name;
    /* What to tell the user, each in whole sentences with no final full stop. Any may be NULL. */
    const char *if_slow;   /* It is slow to start. */
    const char *if_lost;   /* The worker exited or crashed while starting it. */
    const char *if_killed; /* It did not shut down in time. */
} gs_runtime;

/* What a device needs for Python functions to run on it. */
typedef struct gs_python_slots {
    /* Presets how a library is taken to multiply and sum, or refuses the case. */
    gs_status (*usual_arithmetic)(gs_device *device, const gs_gemm *gemm, gs_plan_info *info,
                                  gs_error *err);
    /* Copies within the device, after all that is queued, and waits. */
    gs_status (*copy)(gs_device *device, void *to, const void *from, int64_t bytes, gs_error *err);
} gs_python_slots;

typedef struct gs_backend {
    const char *kind;
    /* Ends with a NULL name. The first provider that has an op is the default for that op. */
    const gs_provider_entry *providers;
    const gs_provider_entry *library; /* For --provider PATH; its name is "". Optional. */
    bool one_process;                 /* All devices must be opened in the same process. */
    bool has_opaque_addresses;        /* They are handles, which cannot point inside a matrix. */
    const gs_runtime *runtime;        /* Optional. */
    /* Its own flags, whose members are in gs_device_options, and what they are for. Optional. */
    const gs_option *options;
    const char *options_are_for;
    const gs_operator *empty;      /* The empty op, whose state is the context. Optional. */
    const gs_python_slots *python; /* Needed if it lists GS_PYTHON_PROVIDERS. */

    /* For NAME@PATH. Unlike the other slots, it is called by the supervisor. Refuses a provider
     * that cannot come from path. For an own_worker provider it also gives the folder that the
     * worker's loader must search first. Optional: without it, every NAME@PATH is refused. */
    gs_status (*locate_library)(const gs_provider_entry *entry, const char *path,
                                char folder[PATH_MAX], gs_error *err);

    /* library_worker says that the process will hold an own_worker provider. */
    gs_status (*open)(const gs_device_options *options, bool library_worker, gs_device **out,
                      gs_device_info *info, gs_error *err);
    void (*close)(gs_device *device);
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
     * it finds that a launch wrote just before the buffer or just after it. */
    gs_status (*map)(gs_buffer *buffer, int64_t copy, bool download, void **host, gs_error *err);
    /* Uploads the mapped memory to the copy. Optional. */
    gs_status (*upload)(gs_buffer *buffer, int64_t copy, gs_error *err);
    /* Makes every copy equal to the first, and leaves none of them in a cache. */
    gs_status (*replicate)(gs_buffer *buffer, gs_error *err);
    /* Queues pushing that copy, or GS_ALL_COPIES, out of every cache. Optional. */
    gs_status (*evict)(gs_buffer *buffer, int64_t copy, gs_error *err);

    /* Returns when everything queued has finished. Optional where launches are synchronous. */
    gs_status (*wait)(gs_device *device, gs_error *err);
    /* The device's own timers; the engine keeps the host's. Between begin and end the engine
     * queues `samples` groups of `launches` launches, and calls mark, if there is one, before each
     * group and after the last. end waits, and fills the zeroed timing with each group's totals.
     * mark gives GS_UNSUPPORTED if the device's queue did not hold the group before it. */
    gs_status (*timer_begin)(gs_device *device, gs_timer timer, int samples, int launches,
                             gs_error *err);
    gs_status (*timer_mark)(gs_device *device, gs_error *err);
    gs_status (*timer_end)(gs_device *device, gs_block_times *timing, gs_error *err);

    /* What is launched between these two is not run, but listed in the zeroed out. Optional. */
    gs_status (*capture_begin)(gs_device *device, gs_error *err);
    void (*capture_end)(gs_device *device, gs_captured *out);
    /* False if it has no sensors. Optional. */
    bool (*read_sensors)(gs_device *device, gs_sensor_reading *out);
    gs_health (*read_health)(gs_device *device); /* Optional. */

    /* A measured peak is the best rate so far, and each call measures for about `seconds` more. A
     * measured bandwidth comes from this call alone. */
    void (*peak_tflops)(gs_device *device, gs_dtype math, double seconds, gs_peak *out);
    void (*peak_gbps)(gs_device *device, gs_peak *out);

    /* The rest are for devices that compute on the host's threads, and are optional. */

    /* Times a fixed loop, and counts the periods in which a cgroup's quota has throttled the
     * process. */
    void (*reference)(gs_device *device, double *time_us, int64_t *throttled_periods);
    /* Called before and after a case's first launch, in which a library may start threads.
     * pin_threads is true if every thread now has a core of its own. */
    void (*unpin_threads)(gs_device *device);
    bool (*pin_threads)(gs_device *device);
    /* A running total of the time that the threads have waited for a core. */
    double (*waited_us)(gs_device *device);
    /* Lists the threads that are ready to run, besides the caller, and gives their count. The count
     * is 0 where the system does not allow a thread's affinity to be set. */
    int (*find_threads)(gs_device *device, gs_thread_place *out, int most);
} gs_backend;

/* A back end may put this many bytes of this value at each end of a buffer. */
enum { GS_GUARD_BYTES = 1024, GS_GUARD_VALUE = 0xA5 };

/* GS_WRONG if either guard has been overwritten, with how far out. Both pointers are to host
 * memory. */
gs_status gs_check_guards(const unsigned char *before, const unsigned char *after, gs_error *err);

/* Completes that error with the buffer's name, and yields status. */
gs_status gs_name_stray_write(gs_status status, const char *buffer, gs_error *err);

/* Best first, ending with NULL. */
extern const gs_backend *const gs_backends[];

/* NULL if there is none of that kind. */
const gs_backend *gs_find_backend(const char *kind);

extern const gs_device_options gs_default_device_options;

/* Fails if an option of another back end has been given. */
gs_status gs_refuse_other_options(const gs_backend *backend, const gs_device_options *options,
                                  gs_error *err);

/* The kind of device that the options imply, or "". */
const char *gs_implied_device_kind(const gs_device_options *options);

/* Takes a list of cores, such as "0-3,8". */
gs_status gs_set_cores(gs_device_options *options, const char *list, gs_error *err);

/* A rate from a device's spec, as a peak. The peak is unknown unless the rate is above 0. */
struct gs_device_spec;
gs_peak gs_published_peak(const struct gs_device_spec *spec, double rate, double headroom);

/* A gs_provider's open, for a built-in provider whose only state is the target's context. */
gs_status gs_open_on_context(const gs_target *target, gs_provider_info *info, void **state,
                             gs_error *err);

const gs_provider_entry *gs_default_provider(const gs_backend *backend, gs_op op);

/* Whether an entry and argument from gs_find_provider were written NAME@PATH. */
bool gs_has_library_path(const gs_provider_entry *entry, const char *argument);

/* The error for NAME@PATH where the provider has no library that a path could choose. */
gs_status gs_refuse_library_path(const gs_provider_entry *entry, gs_error *err);

/* Resolves NAME, NAME:ARGUMENT, NAME@PATH or the path of a library. The argument of NAME@PATH is
 * the path, and the argument of a library is all of spec. argument points into spec. */
gs_status gs_find_provider(const gs_backend *backend, const char *spec,
                           const gs_provider_entry **entry, const char **argument, gs_error *err);
