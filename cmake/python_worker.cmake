# What makes a Python interpreter a worker: the engine as a library, and the package that calls it.
# A build folder has them in the same place as an installation does.
set(worker_folder ${PROJECT_BINARY_DIR}/lib/gemmscope)
file(MAKE_DIRECTORY ${worker_folder})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/gemmscope_worker ${worker_folder}/gemmscope_worker SYMBOLIC)

add_library(gemmscope-worker MODULE src/engine/worker/python_entry.c)
# A framework's own copies of our libraries' symbols must not take the place of ours.
target_link_libraries(gemmscope-worker PRIVATE engine -Wl,--exclude-libs,ALL -Wl,--disable-new-dtags)
set_target_properties(gemmscope-worker PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${worker_folder} INSTALL_RPATH "$ORIGIN")
add_dependencies(gemmscope gemmscope-worker)

install(TARGETS gemmscope-worker DESTINATION lib/gemmscope)
install(DIRECTORY python/gemmscope_worker DESTINATION lib/gemmscope PATTERN __pycache__ EXCLUDE)
