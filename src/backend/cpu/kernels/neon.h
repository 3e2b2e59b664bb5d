/* What the two files of Arm kernels share: tiles of 6 rows by 4 vectors, in 29 of 32 registers. */
#pragma once

#include "backend/cpu/kernels/ukernels.h"

#include <arm_neon.h>

#define VECTOR_BYTES 16
#define VECTORS 4
#define REGISTER uint8x16_t

#define load(p) vld1q_u8((const uint8_t *)(p))

#define WEIGHT_TARGET
#define WEIGHT_MADD vfmaq_f32
#define LOOK_UP(table, indices) vqtbl1q_u8((uint8x16_t)(table), (uint8x16_t)(indices))
#define FROM_FLOAT16(pairs, i) vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32((pairs) >> 16 * (i))))
