# The target `schemas`: the C that nanopb generates from proto/*.proto. Include it as <NAME.pb.h>.
set(generator ${NANOPB_GENERATOR})
# pip isolates a build through PYTHONPATH, which would hide the system's protobuf from the generator.
if(SKBUILD)
  list(PREPEND generator ${CMAKE_COMMAND} -E env --unset=PYTHONPATH)
endif()

set(schema_folder ${PROJECT_BINARY_DIR}/proto)
file(MAKE_DIRECTORY ${schema_folder})
add_library(schemas OBJECT)
foreach(schema compile_options hlo onnx xplane)
  add_custom_command(OUTPUT ${schema_folder}/${schema}.pb.c ${schema_folder}/${schema}.pb.h
                     COMMAND ${generator} --quiet --output-dir ${schema_folder} ${schema}.proto
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/proto
                     DEPENDS ${PROJECT_SOURCE_DIR}/proto/${schema}.proto VERBATIM)
  target_sources(schemas PRIVATE ${schema_folder}/${schema}.pb.c)
endforeach()
target_link_libraries(schemas PUBLIC ${NANOPB_LIBRARY})
# These two keep the generated code away from the linters.
target_include_directories(schemas SYSTEM PUBLIC ${NANOPB_INCLUDE} ${schema_folder})
set_target_properties(schemas PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
