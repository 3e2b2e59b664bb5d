pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

function(add_unit_test name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE engine PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

foreach(name allowance axes blocking controls cpu_peaks formats hopper kernels pool sampling search soak stats text verify)
  add_unit_test(${name} unit/${name}.c)
endforeach()

add_unit_test(scales unit/scales.c)
add_unit_test(routing unit/routing.c)
add_executable(print_tables tools/print_tables.c)
target_link_libraries(print_tables PRIVATE engine)
add_executable(fit_kernel tools/fit_kernel.c)
target_link_libraries(fit_kernel PRIVATE engine)
add_executable(time_servers tools/time_servers.c)
target_link_libraries(time_servers PRIVATE engine)
add_executable(codec tools/codec.c)
target_link_libraries(codec PRIVATE engine)

# The AVX-512, AMX and AVX-VNNI kernels again, over a model of their instructions, so that any
# machine with AVX2 tests them. An object file takes the place of the library member that defines
# the same symbols.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_library(avx_vnni_model OBJECT standins/avx_vnni.c)
  target_compile_definitions(avx_vnni_model PRIVATE GS_KEEP_LOOPS)
  add_unit_test(kernels_on_model unit/kernels.c standins/x86_model/avx512.c
                standins/x86_model/amx.c $<TARGET_OBJECTS:avx_vnni_model>)
  target_include_directories(test_kernels_on_model BEFORE PRIVATE standins/x86_model)
  target_compile_definitions(test_kernels_on_model PRIVATE X86_MODEL GS_KEEP_LOOPS)
  target_compile_options(test_kernels_on_model PRIVATE -Wno-psabi -O1)
endif()

if(NOT GS_SANITIZE)
  add_library(native_blas MODULE standins/native_blas.c)
  target_link_libraries(native_blas PRIVATE engine -Wl,--exclude-libs,ALL)
endif()

# The whole program, with an asynchronous stand-in accelerator in its list of back ends.
add_executable(gemmscope-standin ../src/cli/main.c standins/accelerator.c)
target_link_libraries(gemmscope-standin PRIVATE engine)

add_unit_test(onednn unit/onednn.c)
add_unit_test(pjrt unit/pjrt.c)
add_unit_test(pjrt_programs unit/pjrt_programs.c)
add_unit_test(features unit/features.c)
foreach(tool capture_profile compile_for_gpu compile_for_tpu)
  add_executable(${tool} plugins/${tool}.c)
  target_link_libraries(${tool} PRIVATE engine)
endforeach()

# OpenXLA's own header comes with its CPU plugin, which `scripts/need plugins` installs.
set(openxla_headers ${PROJECT_SOURCE_DIR}/build/plugins/xla_plugins/xla_cpu_pjrt/include)
if(EXISTS ${openxla_headers})
  add_unit_test(pjrt_abi unit/pjrt_abi.c)
  add_library(tpu_plugin MODULE standins/tpu_plugin.c)
  target_link_libraries(tpu_plugin PRIVATE ${CMAKE_DL_LIBS})
  target_include_directories(test_pjrt_abi SYSTEM PRIVATE ${openxla_headers})
  target_include_directories(tpu_plugin SYSTEM PRIVATE ${openxla_headers})
endif()

add_library(faulty_cblas MODULE standins/faulty_cblas.c)
target_link_libraries(faulty_cblas PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)

add_library(event_counters MODULE standins/event_counters.c)
target_link_libraries(event_counters PRIVATE ${CMAKE_DL_LIBS})

add_library(scripted_openblas MODULE standins/scripted_openblas.c)
target_link_libraries(scripted_openblas PRIVATE ${CMAKE_DL_LIBS})

# A correct library, and the same one taking 20 times as long. bench-gate builds its own, on MKL.
add_library(plain_cblas SHARED standins/faulty_cblas.c)
target_link_libraries(plain_cblas PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
set_target_properties(plain_cblas PROPERTIES OUTPUT_NAME cblas-plain) # The name gives the fault.
add_library(slowed_cblas MODULE standins/slowed_cblas.c)
target_compile_definitions(slowed_cblas PRIVATE SLOWED_PERCENT=1900)
target_link_libraries(slowed_cblas PRIVATE -Wl,--no-as-needed plain_cblas ${CMAKE_DL_LIBS})
add_unit_test(gate unit/gate.c)

add_unit_test(executions unit/executions.c)
add_unit_test(offset unit/offset.c)

# Compiled so that it stays in step with the source. docs/checks.md says how to run it.
add_library(fuzz_trace OBJECT fuzz/trace.c)
target_link_libraries(fuzz_trace PRIVATE engine)
add_library(fuzz_logs OBJECT fuzz/logs.c)
target_link_libraries(fuzz_logs PRIVATE engine)
add_library(fuzz_graphs OBJECT fuzz/graphs.c)
target_link_libraries(fuzz_graphs PRIVATE engine)

add_unit_test(inspect unit/inspect.c fuzz/inspect.c)
target_compile_definitions(test_inspect
                           PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures/inspect")

add_subdirectory(standins/cuda)

if(GS_CUDA_INCLUDES)
  add_unit_test(cuda_abi unit/cuda_abi.c)
  target_include_directories(test_cuda_abi SYSTEM PRIVATE ${GS_CUDA_INCLUDES})
  # The real libraries that lie beside those headers, and the stubs of the driver's two.
  list(TRANSFORM GS_CUDA_INCLUDES APPEND /.. OUTPUT_VARIABLE toolkits)
  foreach(library cublasLt.so.13 cublas.so.13 cupti.so.13 cuda.so nvidia-ml.so)
    string(REGEX REPLACE "\\..*|idia-" "" name ${library})
    find_file(GS_REAL_${name} lib${library} PATHS ${toolkits} NO_DEFAULT_PATH
              PATH_SUFFIXES lib lib64 lib/stubs lib64/stubs)
    target_compile_definitions(test_cuda_abi
                               PRIVATE REAL_${name}="$<$<BOOL:${GS_REAL_${name}}>:${GS_REAL_${name}}>")
  endforeach()
endif()

add_unit_test(gpu unit/gpu.c)

# The program as it is built where there is no nvcc.
add_executable(gemmscope-without-nvcc ../src/cli/main.c ../src/backend/cuda/images.c)
target_link_libraries(gemmscope-without-nvcc PRIVATE engine)
add_unit_test(topk_cpu unit/topk_cpu.c)
add_unit_test(topk_checks unit/topk_checks.c)
if(TARGET standin_cuda)
  add_unit_test(topk_cuda unit/topk_cuda.c)
  target_include_directories(test_topk_cuda PRIVATE standins/cuda)
  target_link_libraries(test_topk_cuda PRIVATE standin_cuda)
endif()

# Providers that come as libraries. The example is here for the linters; its test builds its own.
add_library(example_provider OBJECT ../examples/cpu/provider.c)
add_library(scripted_provider MODULE standins/scripted_provider.c)
add_library(shortcut_provider MODULE standins/shortcut_provider.c)
target_link_libraries(shortcut_provider PRIVATE Threads::Threads m)
add_library(inference_provider MODULE standins/inference_provider.c)
target_link_libraries(inference_provider PRIVATE m)
add_library(ailing_provider MODULE standins/ailing_provider.c)
