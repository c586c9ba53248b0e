find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

# The binding sees only the library's public API.
file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp ../tools/terminal/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_native PRIVATE ../tools/terminal)
target_include_directories(_native SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(_native PRIVATE kiln::kiln)

if(SKBUILD)
  # The command lies in the package, so that it finds the libraries that auditwheel adds.
  install(TARGETS _native kiln_command LIBRARY DESTINATION kiln RUNTIME DESTINATION kiln)
  include(../cmake/licences.cmake)
endif()
