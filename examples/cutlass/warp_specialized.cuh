// A kernel in the manner of Hopper: persistent blocks, in which TMA feeds two warpgroups' wgmma.
#pragma once

#include "recipe.cuh"

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

namespace contender {

// Without FastAccum, FP8 sums are promoted to float32 after every four instructions, or 128 k.
struct cooperative {
    using Mainloop = cutlass::gemm::KernelTmaWarpSpecializedCooperative;
    using FastMainloop = cutlass::gemm::KernelTmaWarpSpecializedCooperativeFP8FastAccum;
    using Epilogue = cutlass::epilogue::TmaWarpSpecializedCooperative;
    using Tiles = cutlass::gemm::PersistentScheduler;
};

struct pingpong {
    using Mainloop = cutlass::gemm::KernelTmaWarpSpecializedPingpong;
    using FastMainloop = cutlass::gemm::KernelTmaWarpSpecializedPingpongFP8FastAccum;
    using Epilogue = cutlass::epilogue::TmaWarpSpecialized;
    using Tiles = cutlass::gemm::PersistentScheduler;
};

// Blocks share out the k of a last, partial wave, and add their parts in float32.
struct streamk : cooperative {
    using Tiles = cutlass::gemm::StreamKScheduler;
};

// Of a matrix's two strides, the type fixes one at 1. The other is the leading dimension.
template <class Stride> void set_strides(Stride &stride, int64_t leading, int64_t between_items) {
    cute::get<cute::is_static_v<std::decay_t<decltype(cute::get<0>(stride))>> ? 1 : 0>(stride) =
        leading;
    cute::get<2>(stride) = between_items;
}

template <class Types, class Stored, int tile_m, int tile_n, int tile_k, int cluster_m,
          int cluster_n, class Schedule>
struct warp_specialized {
    using Input = typename Types::Input;
    using Output = typename Types::Output;

    // Except in 16 bits, wgmma's second operand must be contiguous along k. Where only A is, the
    // kernel computes the transpose of C, from B's transpose and A's.
    static constexpr Layout layout = Stored::layout;
    static constexpr bool swapped =
        sizeof(Input) != 2 && !layout.a_transposed && !layout.b_transposed;
    using FirstOrder = Order<swapped ? !layout.b_transposed : layout.a_transposed>;
    using SecondOrder = Order<swapped ? !layout.a_transposed : layout.b_transposed>;
    using OutputOrder = Order<swapped>;

    static constexpr int input_alignment = alignment_bytes / sizeof(Input);
    static constexpr int output_alignment = alignment_bytes / sizeof(Output);
    using Tile = cute::Shape<cute::Int<tile_m>, cute::Int<tile_n>, cute::Int<tile_k>>;
    using Cluster = cute::Shape<cute::Int<cluster_m>, cute::Int<cluster_n>, cute::Int<1>>;

    // With a source of void it never reads C, and leaves more shared memory for stages.
    using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
        cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
        cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, OutputOrder,
        output_alignment, Output, OutputOrder, output_alignment, typename Schedule::Epilogue,
        cutlass::epilogue::fusion::ScaledAcc<Output, float>>::CollectiveOp;

    using Stages =
        cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>;
    using MainloopSchedule =
        std::conditional_t<Types::arithmetic.accumulator == GS_SUM_14_BITS,
                           typename Schedule::FastMainloop, typename Schedule::Mainloop>;
    using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
        cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Input, FirstOrder, input_alignment,
        Input, SecondOrder, input_alignment, float, Tile, Cluster, Stages,
        MainloopSchedule>::CollectiveOp;

    using Gemm = cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop,
                                                      Epilogue, typename Schedule::Tiles>;
    using Arguments = typename Gemm::Arguments;
    static_assert(Gemm::SharedStorageSize <= 227 * 1024, "more than a block may have on Hopper");

    struct Factor {
        const void *data;
        int64_t lines, leading, between_items;
    };

    static Arguments arguments_of(const Candidate &candidate, const gs_operands &operands) {
        const gs_gemm &g = *candidate.gemm;
        const bool batched = g.batch > 1;
        Factor first{operands.a, g.m, g.lda, batched ? g.stride_a : 0};
        Factor second{operands.b, g.n, g.ldb, batched ? g.stride_b : 0};
        if (swapped) std::swap(first, second);

        Arguments arguments{};
        arguments.mode = cutlass::gemm::GemmUniversalMode::kGemm;
        arguments.problem_shape = {int(first.lines), int(second.lines), int(g.k), int(g.batch)};
        arguments.mainloop.ptr_A = static_cast<const Input *>(first.data);
        arguments.mainloop.ptr_B = static_cast<const Input *>(second.data);
        arguments.epilogue.ptr_D = static_cast<Output *>(operands.c);
        set_strides(arguments.mainloop.dA, first.leading, first.between_items);
        set_strides(arguments.mainloop.dB, second.leading, second.between_items);
        set_strides(arguments.epilogue.dD, g.ldc, batched ? g.stride_c : 0);
        arguments.epilogue.thread.alpha = 1;
        arguments.hw_info.device_id = candidate.gpu->ordinal;
        arguments.hw_info.sm_count = candidate.gpu->multiprocessors;
        arguments.hw_info.max_active_clusters = candidate.resident_clusters;
        arguments.scheduler.max_swizzle_size = candidate.swizzle;
        return arguments;
    }

    static bool accepts(const Candidate &candidate) {
        return Gemm::can_implement(arguments_of(candidate, {}));
    }

    static size_t workspace_bytes(const Candidate &candidate) {
        return Gemm::get_workspace_size(arguments_of(candidate, {}));
    }

    static gs_status launch(const Candidate &candidate, const gs_operands &operands,
                            gs_error *err) {
        Arguments arguments = arguments_of(candidate, operands);
        auto parameters = Gemm::to_underlying_arguments(arguments, operands.workspace);
        if (check_tensor_maps(err) != GS_OK) return err->status;
        // Stream-K queues a memset of its locks; the others do nothing here.
        if (Gemm::initialize_workspace(arguments, operands.workspace,
                                       cudaStream_t(operands.stream)) != cutlass::Status::kSuccess)
            return fail(err, GS_DEVICE, "%s cannot clear its workspace", candidate.kernel->name);
        return queue(*candidate.kernel, Gemm::get_grid_shape(parameters), &parameters,
                     operands.stream, err);
    }

    template <class Named> static Kernel describe(const char *name, int arch) {
        return {
            .name = name,
            .arch = arch,
            .arithmetic = Types::arithmetic,
            .layout = layout,
            .tile_m = swapped ? tile_n : tile_m,
            .tile_n = swapped ? tile_m : tile_n,
            .cluster_m = swapped ? cluster_n : cluster_m,
            .cluster_n = swapped ? cluster_m : cluster_n,
            .persistent = true,
            .function = reinterpret_cast<const void *>(cutlass::device_kernel<Named>),
            .threads = Gemm::MaxThreadsPerBlock,
            .shared_bytes = Gemm::SharedStorageSize,
            .cluster = dim3(cluster_m, cluster_n),
            .accepts = accepts,
            .workspace_bytes = workspace_bytes,
            .launch = launch,
        };
    }
};

} // namespace contender
