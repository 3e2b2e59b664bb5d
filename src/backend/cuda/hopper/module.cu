/* A kernel for each type, layout and width, for sm_90a alone. */
#define GS_SHARED static __device__ __forceinline__
#define GS_FOR_VARIANT template <class Variant> GS_SHARED

#include "backend/cuda/hopper/instructions.cuh"

#include "backend/cuda/hopper/gemm.cuh"

template <int Width, bool Half, bool ATransposed, bool BTransposed> struct variant {
    static constexpr int width = Width;
    static constexpr bool half = Half, a_transposed = ATransposed, b_transposed = BTransposed;
};

/* Unless it is told that an SM holds one block, ptxas may ignore setmaxnreg. */
#define KERNEL(name, ...)                                                                          \
    extern "C" __global__ void __cluster_dims__(GS_CLUSTER_BLOCKS, 1, 1)                           \
        __launch_bounds__(GS_HOPPER_THREADS, 1) name(const __grid_constant__ gs_hopper_job job) {  \
        gs_hopper_gemm(variant<__VA_ARGS__>{}, &job);                                              \
    }
GS_HOPPER_KERNELS(KERNEL)
