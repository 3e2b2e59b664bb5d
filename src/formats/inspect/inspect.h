/* Reads compiled code, and reports which instructions and resources each kernel uses.
 * docs/inspect.md defines each fact. */
#pragma once

#include "base/error.h"
#include "base/words.h"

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
    GS_X86,
    GS_AARCH64,
    GS_CODE_LEVELS
} gs_code_level;

extern const char *const gs_code_level_names[GS_CODE_LEVELS];

/* Properties of a kernel that appear in its findings, and have no field in its row. */
typedef enum gs_trait {
    GS_TMA_LOADS = 1,
    GS_TF32_PRODUCTS = 2,
    GS_WARP_PRODUCTS = 4,       /* Of a type that Hopper and Blackwell have a faster opcode for. */
    GS_GROUP_PRODUCTS = 8,      /* The faster opcode: wgmma or tcgen05.mma. */
    GS_WARP_FP8 = 16,           /* mma.sync on FP8. */
    GS_SCALAR_PRODUCTS = 32,    /* A product that is laid out for the ordinary cores. */
    GS_UNKNOWN_LAYOUT = 64,     /* A product whose layout does not tell its unit. */
    GS_UNFOLLOWED_CALLS = 128,  /* Calls to code that is not counted. */
    GS_STACK = 256,             /* Local memory, which a generic address may reach. */
    GS_GENERIC_ACCESSES = 512,  /* Loads or stores that do not name their memory. */
    GS_SCALABLE_VECTORS = 1024, /* Arm's SVE, whose width the code does not tell. */
    GS_MOSTLY_SCALAR = 2048
} gs_trait;

enum { GS_ARCH_SIZE = 24, GS_FAMILY_SIZE = 128 };

/* Counts are of instructions in the code, not of executions. */
typedef struct gs_kernel_facts {
    char *file, *kernel;
    char arch[GS_ARCH_SIZE]; /* "" if unknown. */
    gs_code_level level;
    int uses_matrix_unit;               /* 1, 0 or GS_NOT_GIVEN. */
    char matrix_family[GS_FAMILY_SIZE]; /* "HGMMA", "DMMA+HMMA", "none", or "" if unknown. */
    int64_t matrix_count, async_copy_count, tma_count;
    int64_t registers, shared_static_bytes, shared_dynamic_bytes;
    int64_t spill_load_bytes, spill_store_bytes, local_loads, local_stores, code_bytes;
    /* For a CPU: the multiplying instructions, and their widest vector, which is 0 for scalars. */
    char multiply_family[GS_FAMILY_SIZE];
    int64_t multiply_count, vector_bits;

    unsigned traits;
    int64_t product_count; /* These two are for levels that do not yet choose the unit. */
    char product_ops[GS_FAMILY_SIZE];
} gs_kernel_facts;

static inline bool gs_is_cpu_code(const gs_kernel_facts *facts) {
    return facts->level >= GS_X86;
}

/* Starts zeroed. */
typedef struct gs_kernel_list {
    gs_kernel_facts *kernels;
    size_t count, capacity;
} gs_kernel_list;

/* A NULL field matches every kernel. */
typedef struct gs_kernel_filter {
    const char *kernel; /* An exact name or, if no kernel has that name, part of a name. */
    const char *arch;   /* sm_90 matches sm_90a too. Code that names no arch always matches. */
} gs_kernel_filter;

/* Adds the file's kernels to the list, or none on failure. A filter that matches nothing is not a
 * failure. GS_ABSENT if the file needs a disassembler that is not installed. */
gs_status gs_inspect_file(const char *path, gs_kernel_filter filter, gs_kernel_list *list,
                          gs_error *err);

/* The same for bytes in memory. `name` is used as the file's name in rows and messages. Text may
 * end in zeros. */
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
