# The Debian package, which `make deb` has CPack build. It uses the system's libraries.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The gemmscope project" CACHE STRING "The Maintainer of the Debian package")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GEMM benchmark for CPUs, GPUs and TPUs")
set(CPACK_PACKAGE_DESCRIPTION "gemmscope multiplies matrices, proves each product right, and reports its time,
TFLOPS, bandwidth and share of the device's peak.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_layout.cmake)
include(CPack)
