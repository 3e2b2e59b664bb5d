/* The real source, built for any x86-64 over the immintrin.h beside this file. */
#include "backend/cpu/kernels/kernels_amx.c" /* NOLINT(bugprone-suspicious-include) */
