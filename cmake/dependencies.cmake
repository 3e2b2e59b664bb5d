# Finds the system's libraries. All that are missing are named in one message, which for `pip
# install` is the only help that the user gets.
find_package(Threads REQUIRED)
find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(JANSSON IMPORTED_TARGET jansson>=2.11)
  pkg_check_modules(HWLOC IMPORTED_TARGET hwloc>=2.5)
  pkg_check_modules(LIBMD IMPORTED_TARGET libmd)
endif()
find_library(CSV_LIBRARY csv)
find_package(ZLIB)
find_path(NANOPB_INCLUDE pb_decode.h PATH_SUFFIXES nanopb)
find_library(NANOPB_LIBRARY protobuf-nanopb)
find_program(NANOPB_GENERATOR NAMES nanopb_generator nanopb_generator.py)

# require(NAME DEBIAN_PACKAGE VARIABLE...): it is missing unless every variable is true.
function(require name package)
  foreach(variable ${ARGN})
    if(NOT ${variable})
      set(missing_names ${missing_names} ${name} PARENT_SCOPE)
      set(missing_packages ${missing_packages} ${package} PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

require(pkg-config pkg-config PKG_CONFIG_FOUND)
require("jansson (2.11 or later)" libjansson-dev JANSSON_FOUND)
require("hwloc (2.5 or later)" libhwloc-dev HWLOC_FOUND)
require(libmd libmd-dev LIBMD_FOUND)
require(libcsv libcsv-dev CSV_LIBRARY)
require(zlib zlib1g-dev ZLIB_FOUND)
require(nanopb libnanopb-dev NANOPB_INCLUDE NANOPB_LIBRARY)
require("nanopb's generator" nanopb NANOPB_GENERATOR)

if(missing_packages)
  list(JOIN missing_names ", " missing_names)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "To build gemmscope, install the development packages of: ${missing_names}.\n"
                      "On Debian and Ubuntu:\n  sudo apt-get install ${missing_packages}\n"
                      "A wheel of gemmscope needs none of them.")
endif()
