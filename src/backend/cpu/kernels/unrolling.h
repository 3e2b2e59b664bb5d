/* The macros with which templates name and specialise their functions. */
#pragma once

#include "backend/cpu/kernels/prefetch.h"

#define JOIN_EXPANDED(a, b) a##_##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define LOCAL(name) JOIN(NAME, name)

/* Otherwise compilers take the loads through this pointer out of the loop, and spill the values. */
#define RELOAD(pointer) __asm__("" : "+r"(pointer))

#define ROLLED _Pragma("GCC unroll 1")

/* With constant bounds the loops unroll, and the arrays become registers. Sanitizer builds would
 * take minutes to compile that, so they keep the loops. */
#ifdef GS_KEEP_LOOPS
#define UNROLLED
#define SPECIALISED TARGET __attribute__((noinline, unused)) static
#else
#ifdef __clang__ /* Given a count, Clang would unroll before it knows the bounds. */
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 24")
#endif
#define SPECIALISED TARGET GS_INLINE
#endif
