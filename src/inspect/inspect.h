/* What compiled kernels really use. docs/inspect.md defines each fact. */
#pragma once

#include "core/error.h"

#include <jansson.h>

typedef enum gs_code_level {
    GS_STABLEHLO,
    GS_HLO,
    GS_TTIR,
    GS_TTGIR,
    GS_LLVM,
    GS_PTX,
    GS_SASS, /* Cubins and libraries too. */
    GS_AMDGCN,
    GS_CODE_LEVELS
} gs_code_level;

extern const char *const gs_code_level_names[GS_CODE_LEVELS];

/* In place of a number or a truth value that the file cannot tell. */
enum { GS_UNTOLD = -1 };

/* What only the findings speak of. */
typedef enum gs_trait {
    GS_TMA_LOADS = 1,
    GS_TF32_PRODUCTS = 2,
    GS_WARP_PRODUCTS = 4,      /* Of a type that Hopper and Blackwell have a faster opcode for. */
    GS_GROUP_PRODUCTS = 8,     /* That faster opcode. */
    GS_WARP_FP8 = 16,          /* mma.sync on FP8. */
    GS_SCALAR_PRODUCTS = 32,   /* A product that is laid out for the ordinary cores. */
    GS_UNKNOWN_LAYOUT = 64,    /* A product whose layout does not tell its unit. */
    GS_UNFOLLOWED_CALLS = 128, /* To code that is not counted. */
    GS_STACK = 256,            /* It has local memory, which a generic address may reach. */
    GS_GENERIC_ACCESSES = 512  /* Loads or stores that do not name their memory. */
} gs_trait;

enum { GS_ARCH_SIZE = 24, GS_FAMILY_SIZE = 128 };

/* Counts are of instructions in the code, not of executions. */
typedef struct gs_kernel_facts {
    char *file, *kernel;
    char arch[GS_ARCH_SIZE]; /* "" if untold. */
    gs_code_level level;
    int uses_matrix_unit;               /* 1, 0 or GS_UNTOLD. */
    char matrix_family[GS_FAMILY_SIZE]; /* "HGMMA", "DMMA+HMMA", "none", or "" if untold. */
    int64_t matrix_count, async_copy_count, tma_count;
    int64_t registers, shared_static_bytes, shared_dynamic_bytes;
    int64_t spill_load_bytes, spill_store_bytes, local_loads, local_stores, code_bytes;

    unsigned traits;
    int64_t product_count; /* At a level that does not choose the unit, with their ops' names. */
    char product_ops[GS_FAMILY_SIZE];
} gs_kernel_facts;

/* Starts zeroed. */
typedef struct gs_kernel_list {
    gs_kernel_facts *kernels;
    size_t count, capacity;
} gs_kernel_list;

/* NULL admits any. */
typedef struct gs_kernel_filter {
    const char *kernel; /* The kernels of that name or, if the file has none, those that hold it. */
    const char *arch;   /* sm_90 admits sm_90a too. Code that names no arch is always admitted. */
} gs_kernel_filter;

/* Adds the file's kernels to the list, or none on failure. A filter that admits none is no
 * failure. GS_ABSENT if the file needs a disassembler and there is none. */
gs_status gs_inspect_file(const char *path, gs_kernel_filter filter, gs_kernel_list *list,
                          gs_error *err);

/* The same for a file's contents, which `name` stands for in rows and messages. Text may end in
 * zeros. */
gs_status gs_inspect_bytes(const void *bytes, size_t size, const char *name,
                           gs_kernel_filter filter, gs_kernel_list *list, gs_error *err);

void gs_kernel_list_free(gs_kernel_list *list);

typedef struct gs_findings_text {
    char text[640];
} gs_findings_text;

/* "tensor cores, but synchronous loads; spills registers ...". Never empty. */
gs_findings_text gs_kernel_findings(const gs_kernel_facts *facts);

/* A new row of `gemmscope inspect`. */
json_t *gs_kernel_row(const gs_kernel_facts *facts);
