/* Kernels for any CPU, in 128-bit vectors that the compiler maps to SSE2 or NEON. */
#include "backend/cpu/kernels/ukernels.h"
#include "model/half.h"

#define VECTOR_BYTES 16
#define VECTORS 2

typedef float f32x4 __attribute__((vector_size(16)));
typedef uint32_t u32x4 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint16_t u16x4 __attribute__((vector_size(8), aligned(1), may_alias));
typedef int8_t i8x4 __attribute__((vector_size(4), aligned(1), may_alias));

#define madd(s, a, b) ((s) + (a) * (b))

#define load(p) (*(const u32x4 *)(p))
#define load_bf16_as_f32(p) (__builtin_convertvector(*(const u16x4 *)(p), u32x4) << 16)
#define load_i8_as_i32(p) __builtin_convertvector(*(const i8x4 *)(p), u32x4)

static inline f32x4 load_f16_as_f32(const char *source) {
    u16x4 codes = *(const u16x4 *)source;
    return (f32x4){gs_from_float16(codes[0]), gs_from_float16(codes[1]), gs_from_float16(codes[2]),
                   gs_from_float16(codes[3])};
}

#define NAME gs_ukernel_f64_portable
#define TARGET
#define SUM_TYPE double
#define MADD madd
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_f64_portable
#define TARGET
#define SUM_TYPE double
#define MADD madd
#define ELEMENT double
#define KR 1
#define LOAD_K_MAJOR load
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_ukernel_f32_portable
#define TARGET
#define SUM_TYPE float
#define MADD madd
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_f32_portable
#define TARGET
#define SUM_TYPE float
#define MADD madd
#define ELEMENT float
#define KR 1
#define LOAD_K_MAJOR load
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_format_bf16_as_f32_portable
#define TARGET
#define SUM_TYPE float
#define MADD madd
#define ELEMENT uint16_t
#define KR 1
#define WIDENS
#define LOAD_K_MAJOR load_bf16_as_f32
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_format_f16_as_f32_portable
#define TARGET
#define SUM_TYPE float
#define MADD madd
#define ELEMENT uint16_t
#define KR 1
#define WIDENS
#define LOAD_K_MAJOR load_f16_as_f32
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_ukernel_i32_portable
#define TARGET
#define SUM_TYPE uint32_t
#define MADD madd
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_i8_as_i32_portable
#define TARGET
#define SUM_TYPE uint32_t
#define MADD madd
#define ELEMENT int8_t
#define KR 1
#define WIDENS
#define LOAD_K_MAJOR load_i8_as_i32
#include "backend/cpu/kernels/format_template.h"

typedef uint8_t u8x16 __attribute__((vector_size(16)));

static inline u8x16 look_up(u8x16 table, u8x16 indices) {
    for (int i = 0; i < 16; i++)
        indices[i] = table[indices[i]];
    return indices;
}

#define WEIGHT_TARGET
#define WEIGHT_MADD madd
#define LOOK_UP(table, indices) look_up((u8x16)(table), (u8x16)(indices))
#define FROM_FLOAT16(pairs, i) small_floats((pairs) >> 16 * (i) << 16, 5)

#define NAME gs_ukernel_dequantise_portable
#define EXPAND gs_expand_portable
#include "backend/cpu/kernels/dequantise_template.h"
