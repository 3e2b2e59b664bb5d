// A kernel in the manner of Ampere: a block to a tile, with a ring of stages filled by cp.async.
#pragma once

#include "recipe.cuh"

#include <cutlass/epilogue/thread/linear_combination.h>
#include <cutlass/gemm/kernel/default_gemm_universal.h>

namespace contender {

template <class Types, class Stored, int tile_m, int tile_n, int tile_k, int warps_m, int warps_n,
          int stages>
struct multistage {
    using Input = typename Types::Input;
    using Output = typename Types::Output;
    template <int m, int n, int k> using Shape = cutlass::gemm::GemmShape<m, n, k>;

    static constexpr int input_alignment = alignment_bytes / sizeof(Input);
    static constexpr auto unconjugated = cutlass::ComplexTransform::kNone;

    using Unit = cutlass::arch::OpClassTensorOp;
    using Instruction = Shape<16, 8, 32 / sizeof(Input)>;
    // It never reads C, which may hold NaN.
    using Store =
        cutlass::epilogue::thread::LinearCombination<Output, alignment_bytes / sizeof(Output),
                                                     float, float,
                                                     cutlass::epilogue::thread::ScaleType::Nothing>;
    // Bands of up to 8 tiles share L2. Blocks beyond the edge of C leave at once.
    using Swizzle = cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<8>;

    using Gemm = typename cutlass::gemm::kernel::DefaultGemmUniversal<
        Input, Order<Stored::layout.a_transposed>, unconjugated, input_alignment, Input,
        Order<Stored::layout.b_transposed>, unconjugated, input_alignment, Output,
        cutlass::layout::RowMajor, float, Unit, cutlass::arch::Sm80, Shape<tile_m, tile_n, tile_k>,
        Shape<tile_m / warps_m, tile_n / warps_n, tile_k>, Instruction, Store, Swizzle, stages,
        cutlass::arch::OpMultiplyAdd>::GemmKernel;
    using Parameters = typename Gemm::Params;

    static Parameters parameters_of(const Candidate &candidate, const gs_operands &operands) {
        const gs_gemm &g = *candidate.gemm;
        typename Gemm::Arguments arguments(
            cutlass::gemm::GemmUniversalMode::kBatched, {int(g.m), int(g.n), int(g.k)},
            int(g.batch), {}, operands.a, operands.b, operands.c, operands.c, g.stride_a,
            g.stride_b, g.stride_c, g.stride_c, g.lda, g.ldb, g.ldc, g.ldc);
        const int occupancy = 0; // Only stream-K asks.
        return {arguments, candidate.gpu->multiprocessors, occupancy};
    }

    static bool accepts(const Candidate &candidate) {
        const unsigned most_blocks = 65535; // Along y and z.
        Parameters parameters = parameters_of(candidate, {});
        dim3 grid = parameters.get_grid_dims();
        return grid.y <= most_blocks && grid.z <= most_blocks &&
               Gemm::can_implement(parameters.problem_size) == cutlass::Status::kSuccess;
    }

    static size_t workspace_bytes(const Candidate &candidate) {
        return parameters_of(candidate, {}).get_workspace_size();
    }

    static gs_status launch(const Candidate &candidate, const gs_operands &operands,
                            gs_error *err) {
        Parameters parameters = parameters_of(candidate, operands);
        return queue(*candidate.kernel, parameters.get_grid_dims(), &parameters, operands.stream,
                     err);
    }

    template <class Named> static Kernel describe(const char *name, int arch) {
        return {
            .name = name,
            .arch = arch,
            .arithmetic = Types::arithmetic,
            .layout = Stored::layout,
            .tile_m = tile_m,
            .tile_n = tile_n,
            .cluster_m = 1,
            .cluster_n = 1,
            .persistent = false,
            .function = reinterpret_cast<const void *>(cutlass::Kernel2<Named>),
            .threads = Gemm::kThreadCount,
            .shared_bytes = sizeof(typename Gemm::SharedStorage),
            .cluster = dim3(1),
            .accepts = accepts,
            .workspace_bytes = workspace_bytes,
            .launch = launch,
        };
    }
};

} // namespace contender
