/* The packed and skinny microkernels, NAME and NAME_skinny. See template.h for what the includer
 * defines. */
#define LOAD_B(address) (*(const VECTOR *)(address))
#define B_BYTES ((int64_t)VECTOR_BYTES)
#include "backend/cpu/kernels/template.h"

#include "backend/cpu/kernels/skinny_template.h"
#include "backend/cpu/kernels/tile_template.h"

TARGET void NAME(const gs_ukernel_args *args) {
    WITH_CONSTANT_ROWS(args->rows, LOCAL(panels), args);
}

#undef NAME
#undef TARGET
#undef SUM_TYPE
#undef MADD
#undef MADD_AT
#undef UNSIGNED_B
#undef LOAD_B
#undef B_BYTES
