/* Kernels for any 64-bit Arm. */
#include "backend/cpu/kernels/neon.h"

#define fused_f64(s, a, b) vfmaq_f64(s, a, b)
#define fused_f32(s, a, b) vfmaq_f32(s, a, b)

#define load_half(p) vld1_u8((const uint8_t *)(p))
#define load_bf16_as_f32(p) vshll_n_u16(vreinterpret_u16_u8(load_half(p)), 16)
#define load_f16_as_f32(p) vcvt_f32_f16(vreinterpret_f16_u8(load_half(p)))

#define NAME gs_strip_f64_neon
#define TARGET
#define WORD double
#define MADD fused_f64
#include "backend/cpu/kernels/strip_template.h"

#define NAME gs_format_f64_neon
#define TARGET
#define WORD double
#define MADD fused_f64
#define ELEMENT double
#define DEPTH 1
#define ALONG load
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_strip_f32_neon
#define TARGET
#define WORD float
#define MADD fused_f32
#include "backend/cpu/kernels/strip_template.h"

#define NAME gs_format_f32_neon
#define TARGET
#define WORD float
#define MADD fused_f32
#define ELEMENT float
#define DEPTH 1
#define ALONG load
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_format_bf16_as_f32_neon
#define TARGET
#define WORD float
#define MADD fused_f32
#define ELEMENT uint16_t
#define DEPTH 1
#define ALONG load_bf16_as_f32
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_format_f16_as_f32_neon
#define TARGET
#define WORD float
#define MADD fused_f32
#define ELEMENT uint16_t
#define DEPTH 1
#define ALONG load_f16_as_f32
#include "backend/cpu/kernels/format_template.h"
