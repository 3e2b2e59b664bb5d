#include "backend/cpu/peak_loops.h"

#include "backend/cpu/isa.h"

/* Operands with many mantissa bits set, which are small normal numbers in every float format. */
#define OPERANDS_8 0x3F9B, 0xBF35, 0x3E6D, 0xBFD3, 0xBF59, 0x3FC7, 0x3F2B, 0x3EB5
static const uint16_t operands[32] = {OPERANDS_8, OPERANDS_8, OPERANDS_8, OPERANDS_8};

/* clang-format off */
#if defined(__x86_64__)

/* Twelve independent sums hide the latency of nearly every instruction. Registers 14 and 15 hold
 * the factors, 12 and 13 are scratch, and step is repeated with \i standing for each sum. */
#define TWELVE "0,1,2,3,4,5,6,7,8,9,10,11"
#define LOOP(name, load, reg, step, leave) LOOP_OVER(TWELVE, name, load, reg, step, leave)
#define LOOP_OVER(sums, name, load, reg, step, leave)                                              \
    static void name(int64_t iterations) {                                                         \
        __asm__ volatile(".irp i," sums ",12,13,14,15\n"                                           \
                         load " (%1), %%" reg "\\i\n"                                              \
                         ".endr\n"                                                                 \
                         ".p2align 6\n"                                                            \
                         "1:\n"                                                                    \
                         ".irp i," sums "\n" step "\n.endr\n"                                      \
                         "dec %0\n"                                                                \
                         "jnz 1b\n" leave                                                          \
                         : "+r"(iterations)                                                        \
                         : "r"(operands)                                                           \
                         : "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", \
                           "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14",    \
                           "xmm15");                                                               \
    }
#define VEX(name, reg, step) LOOP(name, "vmovups", reg, step, "vzeroupper")
#define OP(op, reg, x, y, to) op " %%" reg x ", %%" reg y ", %%" reg to "\n"

#define FUSED(name, op, reg) VEX(name, reg, OP(op, reg, "14", "15", "\\i"))
#define TWO_STEP(name, multiply, add, reg)                                                         \
    VEX(name, reg, OP(multiply, reg, "14", "15", "12") OP(add, reg, "12", "\\i", "\\i"))
/* What libraries use for int8 without VNNI. It can saturate, but it is their speed limit. */
#define THREE_STEP(name, reg)                                                                      \
    VEX(name, reg, OP("vpmaddubsw", reg, "14", "15", "12") OP("vpmaddwd", reg, "13", "12", "12")   \
                   OP("vpaddd", reg, "12", "\\i", "\\i"))
#define SSE(name, multiply, add)                                                                   \
    LOOP(name, "movups", "xmm",                                                                    \
         "movaps %%xmm15, %%xmm12\n" multiply " %%xmm14, %%xmm12\n" add " %%xmm12, %%xmm\\i", "")

FUSED(f32_ymm, "vfmadd231ps", "ymm")
FUSED(f32_zmm, "vfmadd231ps", "zmm")
FUSED(f64_ymm, "vfmadd231pd", "ymm")
FUSED(f64_zmm, "vfmadd231pd", "zmm")
/* With twelve sums a Zen 5 reaches only 93% of its rate. */
LOOP_OVER(TWELVE ",16,17,18,19,20,21,22,23,24,25,26,27", bf16_zmm, "vmovups", "zmm",
          OP("vdpbf16ps", "zmm", "14", "15", "\\i"), "vzeroupper")
FUSED(vnni_zmm, "vpdpbusd", "zmm")
FUSED(vnni_ymm, "%{vex%} vpdpbusd", "ymm")
TWO_STEP(f32_avx, "vmulps", "vaddps", "ymm")
TWO_STEP(f64_avx, "vmulpd", "vaddpd", "ymm")
TWO_STEP(words_ymm, "vpmaddwd", "vpaddd", "ymm")
/* Products of int8 and narrower codes can be summed in 16 bits for a while. */
TWO_STEP(narrow_ymm, "vpmaddubsw", "vpaddw", "ymm")
TWO_STEP(narrow_zmm, "vpmaddubsw", "vpaddw", "zmm")
THREE_STEP(bytes_ymm, "ymm")
THREE_STEP(bytes_zmm, "zmm")
SSE(f32_sse, "mulps", "addps")
SSE(f64_sse, "mulpd", "addpd")
SSE(words_sse, "pmaddwd", "paddd")
LOOP(bytes_sse, "movups", "xmm",
     "movaps %%xmm15, %%xmm12\n pmaddubsw %%xmm14, %%xmm12\n pmaddwd %%xmm13, %%xmm12\n"
     "paddd %%xmm12, %%xmm\\i", "")

/* Palette 1, with all eight tiles 16 rows of 64 bytes. */
static const struct {
    uint8_t palette, reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} tile_config = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};

/* Six sums, and the factors in tiles 6 and 7. A stride of 0 repeats the one row of operands. */
#define AMX(name, step)                                                                            \
    static void name(int64_t iterations) {                                                         \
        __asm__ volatile("ldtilecfg (%2)\n"                                                        \
                         "tileloadd (%1,%3,1), %%tmm6\n"                                           \
                         "tileloadd (%1,%3,1), %%tmm7\n"                                           \
                         "1:\n"                                                                    \
                         ".irp i,0,1,2,3,4,5\n" step "\n.endr\n"                                   \
                         "dec %0\n"                                                                \
                         "jnz 1b\n"                                                                \
                         "tilerelease"                                                             \
                         : "+r"(iterations)                                                        \
                         : "r"(operands), "r"(&tile_config), "r"((int64_t)0)                       \
                         : "cc", "memory");                                                        \
    }
AMX(bf16_amx, "tdpbf16ps %%tmm7, %%tmm6, %%tmm\\i")
AMX(int8_amx, "tdpbssd %%tmm7, %%tmm6, %%tmm\\i")
/* tdpfp16ps, which the assembler of Ubuntu 22.04 does not know. */
AMX(f16_amx, ".byte 0xC4, 0xE2, 0x43, 0x5C, 0xC6 + 8 * \\i")

const gs_peak_loop gs_peak_loops[] = {
    {"256-bit FMA",                  GS_FLOAT32,  GS_AVX2,        12 * 16,    6,  f32_ymm},
    {"256-bit multiply and add",     GS_FLOAT32,  GS_AVX,         12 * 16,    12, f32_avx},
    {"128-bit multiply and add",     GS_FLOAT32,  0,              12 * 8,     12, f32_sse},
    {"512-bit FMA",                  GS_FLOAT32,  GS_AVX512,      12 * 32,    6,  f32_zmm},
    {"512-bit FMA",                  GS_FLOAT64,  GS_AVX512,      12 * 16,    6,  f64_zmm},
    {"256-bit FMA",                  GS_FLOAT64,  GS_AVX2,        12 * 8,     6,  f64_ymm},
    {"256-bit multiply and add",     GS_FLOAT64,  GS_AVX,         12 * 8,     12, f64_avx},
    {"128-bit multiply and add",     GS_FLOAT64,  0,              12 * 4,     12, f64_sse},
    {"AMX tdpbf16ps",                GS_BFLOAT16, GS_AMX,         6 * 16384,  96, bf16_amx},
    {"512-bit vdpbf16ps",            GS_BFLOAT16, GS_AVX512_BF16, 24 * 64,    24, bf16_zmm},
    {"AMX tdpfp16ps",                GS_FLOAT16,  GS_AMX_FP16,    6 * 16384,  96, f16_amx},
    {"AMX tdpbssd",                  GS_INT8,     GS_AMX,         6 * 32768,  96, int8_amx},
    {"512-bit vpdpbusd",             GS_INT8,     GS_AVX512_VNNI, 12 * 128,   6,  vnni_zmm},
    {"256-bit vpdpbusd",             GS_INT8,     GS_AVX_VNNI,    12 * 64,    6,  vnni_ymm},
    {"512-bit vpmaddubsw, vpmaddwd", GS_INT8,     GS_AVX512,      12 * 128,   18, bytes_zmm},
    {"256-bit vpmaddubsw, vpmaddwd", GS_INT8,     GS_AVX2,        12 * 64,    12, bytes_ymm},
    {"256-bit vpmaddwd",             GS_INT8,     GS_AVX2,        12 * 32,    6,  words_ymm},
    {"128-bit pmaddubsw, pmaddwd",   GS_INT8,     GS_SSSE3,       12 * 32,    12, bytes_sse},
    {"128-bit pmaddwd",              GS_INT8,     0,              12 * 16,    12, words_sse},
    {"512-bit vpmaddubsw, vpaddw",   GS_INT4,     GS_AVX512,      12 * 128,   12, narrow_zmm},
    {"256-bit vpmaddubsw, vpaddw",   GS_INT4,     GS_AVX2,        12 * 64,    8,  narrow_ymm},
    {0},
};

#else

/* 24 sums cover four pipes at a latency of six. Registers 30 and 31 hold the factors. */
#define NEON(name, step)                                                                           \
    static void name(int64_t iterations) {                                                         \
        __asm__ volatile(".irp i,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,"   \
                         "30,31\n"                                                                 \
                         "ldr q\\i, [%1]\n"                                                        \
                         ".endr\n"                                                                 \
                         "1:\n"                                                                    \
                         ".irp i,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23\n"  \
                         step "\n.endr\n"                                                          \
                         "subs %0, %0, 1\n"                                                        \
                         "b.ne 1b"                                                                 \
                         : "+r"(iterations)                                                        \
                         : "r"(operands)                                                           \
                         : "cc", "memory", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8",   \
                           "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18",    \
                           "v19", "v20", "v21", "v22", "v23", "v30", "v31");                       \
    }

NEON(f32_neon, "fmla v\\i\\().4s, v30.4s, v31.4s")
NEON(f64_neon, "fmla v\\i\\().2d, v30.2d, v31.2d")
NEON(int16_neon, "smlal v\\i\\().8h, v30.8b, v31.8b")
NEON(f16_neon, "fmla v\\i\\().8h, v30.8h, v31.8h")
NEON(bf16_neon, "bfmmla v\\i\\().4s, v30.8h, v31.8h")
NEON(dot_neon, "sdot v\\i\\().4s, v30.16b, v31.16b")
NEON(i8mm_neon, "smmla v\\i\\().4s, v30.16b, v31.16b")

const gs_peak_loop gs_peak_loops[] = {
    {"NEON fmla",   GS_FLOAT32,  0,           24 * 8,  12, f32_neon},
    {"NEON fmla",   GS_FLOAT64,  0,           24 * 4,  12, f64_neon},
    {"NEON fmla",   GS_FLOAT16,  GS_ARM_FP16, 24 * 16, 12, f16_neon},
    {"NEON bfmmla", GS_BFLOAT16, GS_ARM_BF16, 24 * 32, 12, bf16_neon},
    {"NEON smmla",  GS_INT8,     GS_ARM_I8MM, 24 * 64, 12, i8mm_neon},
    {"NEON sdot",   GS_INT8,     GS_ARM_DOT,  24 * 32, 12, dot_neon},
    {"NEON smlal",  GS_INT8,     0,           24 * 16, 12, int16_neon},
    {0},
};

#endif
/* clang-format on */
