# Stand-ins for NVIDIA's libraries: see README.md. This folder also configures by itself.
cmake_minimum_required(VERSION 3.20)
get_filename_component(root ${CMAKE_CURRENT_SOURCE_DIR}/../../.. ABSOLUTE)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(cuda_standins LANGUAGES C)
  set(CMAKE_C_STANDARD 11)
  set(CMAKE_C_EXTENSIONS OFF)
  add_compile_definitions(_GNU_SOURCE)
  add_compile_options(-Wall -Wextra -fopenmp-simd)
endif()
find_package(Threads REQUIRED)

# What `scripts/need cuda` installed comes first, then the toolkit of the nvcc at hand.
find_program(toolkit_nvcc nvcc PATHS /usr/local/cuda/bin)
get_filename_component(toolkit ${toolkit_nvcc} REALPATH)
get_filename_component(toolkit ${toolkit}/../.. ABSOLUTE)
set(includes)
foreach(header cuda.h cublasLt.h cupti.h nvml.h)
  unset(folder CACHE)
  find_path(folder ${header}
            HINTS ${root}/build/cuda/include ${toolkit}/include ${toolkit}/extras/CUPTI/include)
  list(APPEND includes ${folder})
endforeach()
unset(folder CACHE)
list(REMOVE_DUPLICATES includes)
if(NOT "folder-NOTFOUND" IN_LIST includes)
  list(GET includes 0 driver_includes)
  file(STRINGS ${driver_includes}/cuda.h cuda_13 REGEX "^#define CUDA_VERSION 13")
endif()
if(NOT cuda_13)
  set(includes)
endif()
set(GS_CUDA_INCLUDES "${includes}" CACHE INTERNAL "Folders with the headers of CUDA 13")
if(NOT cuda_13)
  message(STATUS "No stand-in CUDA libraries without CUDA 13's headers: run scripts/need cuda")
  return()
endif()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/cuda)
# They keep pointers into one another, so dlclose must leave them mapped.
add_link_options(-Wl,-z,nodelete)

# The simulated GPU is a library of its own, which all five share wherever they are opened from.
file(GLOB gpu_sources CONFIGURE_DEPENDS gpu/*.c gemm/*.c)
add_library(standin_gpu SHARED ${gpu_sources})
target_include_directories(standin_gpu PUBLIC .)
target_include_directories(standin_gpu SYSTEM PUBLIC ${GS_CUDA_INCLUDES})
target_link_libraries(standin_gpu PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)
target_compile_options(standin_gpu PRIVATE -fno-semantic-interposition)

function(add_standin name version)
  add_library(standin_${name} SHARED ${ARGN})
  target_link_libraries(standin_${name} PRIVATE standin_gpu)
  set_target_properties(standin_${name} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version})
endfunction()

file(GLOB driver_sources CONFIGURE_DEPENDS driver/*.c hopper/*.c)
add_standin(cuda 1 ${driver_sources})
target_include_directories(standin_cuda PRIVATE ${root}/src ${root}/include)
target_compile_options(standin_cuda PRIVATE -fno-semantic-interposition)
add_standin(cublasLt 13 libraries/lt_descriptors.c libraries/lt_matmul.c)
add_standin(cublas 13 libraries/cublas.c)
add_standin(cupti 13 libraries/cupti.c)
add_standin(nvidia-ml 1 libraries/nvml.c)
add_library(contender MODULE libraries/contender.c)
target_include_directories(contender PRIVATE ${root}/include)
target_link_libraries(contender PRIVATE standin_gpu)

set_source_files_properties(driver/kernels.c hopper/kernels.c
                            PROPERTIES COMPILE_OPTIONS "-Wno-unknown-pragmas;-ffp-contract=off")
# A product's bounds are checked before its inner loops, which sanitizers would only slow.
set_source_files_properties(gemm/formats.c gemm/sums.c driver/fibers.c hopper/cluster.c
                            hopper/matrix_unit.c
                            PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

if(GS_NVCC)
  set(from ${CMAKE_CURRENT_SOURCE_DIR}/libraries/contender.cu)
  set(to ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/contender)
  add_custom_command(OUTPUT ${to}.cubin ${to}.ptx DEPENDS ${from}
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
                     COMMAND ${GS_NVCC} -ptx -arch=sm_90 ${from} -o ${to}.ptx
                     COMMAND ${GS_NVCC} -cubin -arch=sm_90 ${to}.ptx -o ${to}.cubin)
  add_custom_target(contender_code ALL DEPENDS ${to}.cubin)
endif()
