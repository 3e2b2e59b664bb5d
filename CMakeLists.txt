cmake_minimum_required(VERSION 3.20)
project(gemmscope VERSION 0.1.0 LANGUAGES C)

option(GS_WERROR "Treat warnings in the source as errors" OFF)
option(GS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GS_TESTS "Build the tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

add_compile_definitions(_GNU_SOURCE GS_VERSION="${PROJECT_VERSION}")
# -fopenmp-simd only lets the marked loops reorder their sums; it links no runtime.
add_compile_options(-Wall -Wextra -fopenmp-simd)
include_directories(include src)
if(GS_SANITIZE)
  # Line numbers are all that a sanitizer's report needs, and full debug information is slow to make.
  add_compile_options(-g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_definitions(GS_KEEP_LOOPS)
  add_link_options(-fsanitize=address,undefined,float-cast-overflow)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(FILTER sources EXCLUDE REGEX "_neon[a-z_]*\\.c$")
else()
  list(FILTER sources EXCLUDE REGEX "_(avx[0-9]+|amx)\\.c$")
  set_source_files_properties(src/backend/cpu/kernels/kernels_neon_extended.c
                              PROPERTIES COMPILE_OPTIONS -march=armv8.2-a+dotprod+bf16+i8mm)
  # For the assembler alone: each loop runs only where its instructions exist.
  set_source_files_properties(src/backend/cpu/peak_loops.c
                              PROPERTIES COMPILE_OPTIONS -march=armv8.6-a+fp16)
endif()
if(GS_WERROR)
  set_source_files_properties(${sources} PROPERTIES COMPILE_FLAGS -Werror)
endif()
# Strict C11 would keep the portable kernels and the epilogues from using fused multiply-add.
set_source_files_properties(src/backend/cpu/kernels/kernels_portable.c
                            src/backend/cpu/kernels/convert_avx2.c src/backend/cpu/kernels/convert_portable.c
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
# GCC would postpone the additions of integer sums, and run out of registers.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  set_source_files_properties(src/backend/cpu/kernels/kernels_avx2.c src/backend/cpu/kernels/kernels_avx512.c
                              PROPERTIES COMPILE_OPTIONS "-fno-tree-reassoc;-fno-tree-ter")
endif()
file(GLOB page_assets src/report/*.css src/report/*.js)
set_source_files_properties(src/report/page.c PROPERTIES OBJECT_DEPENDS "${page_assets}"
                            COMPILE_DEFINITIONS GS_PAGE_ASSETS="${PROJECT_SOURCE_DIR}/src/report")
# The program finds its configs from its own folder, so that an installation can be moved.
file(RELATIVE_PATH installed_configs ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_DATADIR}/gemmscope/configs)
set_source_files_properties(src/cli/configs.c
                            PROPERTIES COMPILE_DEFINITIONS GS_INSTALLED_CONFIGS="${installed_configs}")
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/bundled-configs SYMBOLIC)
list(REMOVE_ITEM sources src/cli/main.c src/engine/worker/python_entry.c)
include(cmake/kernels.cmake)
include(cmake/protobuf.cmake)

add_library(engine STATIC ${sources})
target_link_libraries(engine PUBLIC PkgConfig::JANSSON PkgConfig::HWLOC PkgConfig::LIBMD ${CSV_LIBRARY}
                                    schemas ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS} m)
# A library holds these objects too. With hidden symbols they are as fast as a program's.
set_target_properties(engine schemas PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_executable(gemmscope src/cli/main.c)
target_link_libraries(gemmscope PRIVATE engine)
# `make dist` puts our libraries there. An RPATH, unlike a RUNPATH, also serves what they need.
set_target_properties(gemmscope PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/gemmscope")
target_link_options(gemmscope PRIVATE -Wl,--disable-new-dtags)

include(cmake/python_worker.cmake)

install(TARGETS gemmscope)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/gemmscope)
install(DIRECTORY include/gemmscope TYPE INCLUDE)
# Its paths are relative to itself, so that an unpacked tarball serves as well.
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/gemmscope.pc.in gemmscope.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gemmscope.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
# The source of our CUDA kernels, for other vendors' compilers.
foreach(sources_folder backend/cuda/kernels base model ops/gemm)
  install(DIRECTORY src/${sources_folder}/ DESTINATION ${CMAKE_INSTALL_DATADIR}/gemmscope/src/${sources_folder}
          FILES_MATCHING REGEX "\\.(h|cu|cuh)$")
endforeach()
# pip installs everything inside the Python package. `man` and the shells look in the environment.
if(SKBUILD)
  set(environment ${SKBUILD_DATA_DIR}/)
endif()
install(FILES docs/gemmscope.1 DESTINATION ${environment}${CMAKE_INSTALL_MANDIR}/man1)
set(for_shells ${environment}${CMAKE_INSTALL_DATADIR})
install(FILES completions/gemmscope.bash RENAME gemmscope DESTINATION ${for_shells}/bash-completion/completions)
install(FILES completions/_gemmscope DESTINATION ${for_shells}/zsh/site-functions)
install(FILES completions/gemmscope.fish DESTINATION ${for_shells}/fish/vendor_completions.d)
install(DIRECTORY configs DESTINATION ${CMAKE_INSTALL_DATADIR}/gemmscope)
install(DIRECTORY skills DESTINATION ${CMAKE_INSTALL_DATADIR}/gemmscope)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs TYPE DOC FILES_MATCHING PATTERN "*.md" PATTERN "*.png")
include(cmake/deb.cmake)

if(GS_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
