/* Takes the place of the compiler's header, so that kernels run on a CPU that lacks their
 * instructions. */
#pragma once

#undef GS_TARGET
#define GS_TARGET(features)

#define MODEL __attribute__((noinline, unused)) static

#include "tiles.h"
#include "vectors.h"
