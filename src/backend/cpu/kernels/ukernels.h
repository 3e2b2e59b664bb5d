/* The microkernels and pack formats that each kernels_*.c defines, and that table.c lists. */
#pragma once

#include "backend/cpu/kernels/kernel.h"

#include <string.h>

#define WITH_SKINNY(name) name, name##_skinny

gs_ukernel_fn WITH_SKINNY(gs_ukernel_f64_portable), WITH_SKINNY(gs_ukernel_f32_portable),
    WITH_SKINNY(gs_ukernel_i32_portable);
extern const gs_pack_format gs_format_f64_portable, gs_format_f32_portable,
    gs_format_bf16_as_f32_portable, gs_format_f16_as_f32_portable, gs_format_i8_as_i32_portable;

gs_ukernel_fn WITH_SKINNY(gs_ukernel_f64_avx2), WITH_SKINNY(gs_ukernel_f32_avx2),
    WITH_SKINNY(gs_ukernel_i16_avx2), WITH_SKINNY(gs_ukernel_i8_avx2);
extern const gs_pack_format gs_format_f64_avx2, gs_format_f32_avx2, gs_format_bf16_as_f32_avx2,
    gs_format_f16_as_f32_avx2, gs_format_i8_as_i16_avx2, gs_format_i8_avx2;

gs_ukernel_fn WITH_SKINNY(gs_ukernel_f64_avx512), WITH_SKINNY(gs_ukernel_f32_avx512),
    WITH_SKINNY(gs_ukernel_i16_avx512), WITH_SKINNY(gs_ukernel_bf16_avx512),
    WITH_SKINNY(gs_ukernel_i8_avx512);
extern const gs_pack_format gs_format_f64_avx512, gs_format_f32_avx512,
    gs_format_bf16_as_f32_avx512, gs_format_f16_as_f32_avx512, gs_format_i8_as_i16_avx512,
    gs_format_bf16_avx512, gs_format_i8_avx512;

gs_ukernel_fn gs_ukernel_bf16_amx, gs_ukernel_i8_amx;

gs_ukernel_fn WITH_SKINNY(gs_ukernel_f64_neon), WITH_SKINNY(gs_ukernel_f32_neon),
    WITH_SKINNY(gs_ukernel_i8_neon), gs_ukernel_bf16_mmla, gs_ukernel_i8_mmla;
extern const gs_pack_format gs_format_f64_neon, gs_format_f32_neon, gs_format_bf16_as_f32_neon,
    gs_format_f16_as_f32_neon, gs_format_bf16_neon, gs_format_i8_neon;
void gs_interleave_steps(char *panel, int64_t steps, int64_t width);

gs_ukernel_fn gs_ukernel_dequantise_portable, gs_ukernel_dequantise_avx2,
    gs_ukernel_dequantise_avx512, gs_ukernel_dequantise_neon;
gs_expand_fn gs_expand_portable, gs_expand_avx2, gs_expand_avx512, gs_expand_neon;
gs_ukernel_fn gs_ukernel_integer_avx2, gs_ukernel_integer_avx2_vnni, gs_ukernel_integer_avx512,
    gs_ukernel_integer_avx512_vnni, gs_ukernel_integer_neon;
