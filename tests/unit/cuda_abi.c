/* Our declarations of NVIDIA's interfaces, against the toolkit's headers and libraries. */
#include "unit.h"

#include "backend/backend.h"
#include "backend/cuda/abi.h"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <nvml.h>

TEST(constants_have_their_values) {
#define SAME_VALUE(name, value) assert_int_equal((int)name, value);
    GS_CUDA_CONSTANTS(SAME_VALUE)
#if CUBLAS_VERSION >= 130200
    GS_CUBLASLT_GROUPED_CONSTANTS(SAME_VALUE)
#endif
}

TEST(throttle_reasons_have_their_bits) {
    static const struct {
        unsigned long long bit;
        const char *name;
    } reasons[] = {{nvmlClocksEventReasonGpuIdle, "idle"},
                   {nvmlClocksEventReasonApplicationsClocksSetting, "clock_setting"},
                   {nvmlClocksEventReasonSwPowerCap, "power_cap"},
                   {nvmlClocksThrottleReasonHwSlowdown, "hw_slowdown"},
                   {nvmlClocksEventReasonSyncBoost, "sync_boost"},
                   {nvmlClocksEventReasonSwThermalSlowdown, "sw_thermal"},
                   {nvmlClocksThrottleReasonHwThermalSlowdown, "hw_thermal"},
                   {nvmlClocksThrottleReasonHwPowerBrakeSlowdown, "power_brake"},
                   {nvmlClocksEventReasonDisplayClockSetting, "display_clock"}};
    assert_int_equal(GS_COUNT(reasons), GS_COUNT(gs_throttle_names));
    for (size_t i = 0; i < GS_COUNT(reasons); i++)
        assert_string_equal(gs_throttle_names[__builtin_ctzll(reasons[i].bit)], reasons[i].name);
}

#define SAME_PLACE(ours, field, theirs, their_field)                                               \
    assert_int_equal(offsetof(ours, field), offsetof(theirs, their_field))
#define SAME_FIELD(ours, theirs, field) SAME_PLACE(ours, field, theirs, field)
#define KERNEL_RECORD(theirs)                                                                      \
    SAME_FIELD(gs_cupti_kernel, theirs, kind);                                                     \
    SAME_FIELD(gs_cupti_kernel, theirs, start);                                                    \
    SAME_FIELD(gs_cupti_kernel, theirs, end);                                                      \
    SAME_FIELD(gs_cupti_kernel, theirs, name)

TEST(structs_have_their_layouts) {
    assert_int_equal(sizeof(gs_cuda_kernel_node), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
    SAME_FIELD(gs_cuda_kernel_node, CUDA_KERNEL_NODE_PARAMS_v2, func);
    SAME_FIELD(gs_cuda_kernel_node, CUDA_KERNEL_NODE_PARAMS_v2, kern);
    assert_int_equal(sizeof(gs_cuda_launch_attribute), sizeof(CUlaunchAttribute));
    SAME_FIELD(gs_cuda_launch_attribute, CUlaunchAttribute, value);
    assert_int_equal(sizeof(gs_cuda_launch_config), sizeof(CUlaunchConfig));
    SAME_PLACE(gs_cuda_launch_config, block, CUlaunchConfig, blockDimX);
    SAME_FIELD(gs_cuda_launch_config, CUlaunchConfig, sharedMemBytes);
    SAME_FIELD(gs_cuda_launch_config, CUlaunchConfig, hStream);
    SAME_FIELD(gs_cuda_launch_config, CUlaunchConfig, attrs);
    SAME_FIELD(gs_cuda_launch_config, CUlaunchConfig, numAttrs);
    SAME_FIELD(gs_cuda_kernel_node, CUDA_KERNEL_NODE_PARAMS_v2, sharedMemBytes);
    assert_int_equal(sizeof(gs_lt_candidate), sizeof(cublasLtMatmulHeuristicResult_t));
    SAME_FIELD(gs_lt_candidate, cublasLtMatmulHeuristicResult_t, algo);
    SAME_FIELD(gs_lt_candidate, cublasLtMatmulHeuristicResult_t, workspaceSize);
    SAME_FIELD(gs_lt_candidate, cublasLtMatmulHeuristicResult_t, state);
    assert_int_equal(sizeof(gs_nvml_field), sizeof(nvmlFieldValue_t));
    SAME_FIELD(gs_nvml_field, nvmlFieldValue_t, fieldId);
    SAME_FIELD(gs_nvml_field, nvmlFieldValue_t, valueType);
    SAME_FIELD(gs_nvml_field, nvmlFieldValue_t, nvmlReturn);
    SAME_FIELD(gs_nvml_field, nvmlFieldValue_t, value);
    assert_int_equal(sizeof(gs_nvml_event), sizeof(nvmlEventData_t));
    SAME_FIELD(gs_nvml_event, nvmlEventData_t, eventData);
    KERNEL_RECORD(CUpti_ActivityKernel9);
    KERNEL_RECORD(CUpti_ActivityKernel10);
}

/* GCC objects to a cast between function types unless their calling sequences are the same. Clang's
 * rule is stricter than the ABI. */
#ifndef __clang__
#pragma GCC diagnostic error "-Wcast-function-type"
#endif
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define CHECK(optional, result, name, ...)                                                         \
    (void)(result(*)(__VA_ARGS__))(__typeof__(name) *)NULL;                                        \
    if (!dlsym(library, #name)) fail_msg("%s is not exported", #name);

static void *open_real(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library) fail_msg("%s", dlerror());
    return library;
}

TEST(the_driver_has_our_functions) {
    if (!REAL_cuda[0]) skip(); /* NVIDIA's wheels have no stub of it. */
    void *library = open_real(REAL_cuda);
    GS_DRIVER_FUNCTIONS(CHECK)
}

TEST(the_libraries_have_our_functions) {
    void *library = open_real(REAL_cublasLt);
    GS_CUBLASLT_FUNCTIONS(CHECK)
#if CUBLAS_VERSION >= 130200
    GS_CUBLASLT_GROUPED_FUNCTIONS(CHECK)
#endif
    library = open_real(REAL_cublas);
    GS_CUBLAS_FUNCTIONS(CHECK)
    library = open_real(REAL_cupti);
    GS_CUPTI_FUNCTIONS(CHECK)
}

TEST(nvml_has_our_functions) {
    if (!REAL_nvml[0]) skip();
    void *library = open_real(REAL_nvml);
    GS_NVML_FUNCTIONS(CHECK)
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_have_their_values),
        cmocka_unit_test(throttle_reasons_have_their_bits),
        cmocka_unit_test(structs_have_their_layouts),
        cmocka_unit_test(the_driver_has_our_functions),
        cmocka_unit_test(the_libraries_have_our_functions),
        cmocka_unit_test(nvml_has_our_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
