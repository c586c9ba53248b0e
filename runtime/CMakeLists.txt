file(GLOB_RECURSE templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernel_templates/*.h)
add_custom_command(
  OUTPUT embedded_templates.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/kernel_templates
          -DOUTPUT=embedded_templates.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed_templates.cmake
  DEPENDS ${templates} ${PROJECT_SOURCE_DIR}/cmake/embed_templates.cmake
  VERBATIM)

# What the library's own code and its unit tests are compiled with.
add_library(kiln_internals INTERFACE)
target_include_directories(kiln_internals INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(kiln_internals SYSTEM INTERFACE ${DLPACK_INCLUDE_DIR})
list(JOIN sanitizer_flags " " host_flags)
target_compile_definitions(kiln_internals INTERFACE
  KILN_VERSION="${PROJECT_VERSION}"
  KILN_HOST_PROCESSOR="${CMAKE_SYSTEM_PROCESSOR}"
  KILN_HOST_BUILD_FLAGS="${host_flags}")
target_link_libraries(kiln_internals INTERFACE
  nlohmann_json::nlohmann_json spdlog::spdlog PkgConfig::xxhash PkgConfig::zstd
  Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/cache/*.cpp)
if(KILN_REDIS)
  list(FILTER sources EXCLUDE REGEX "/no_remote_store.cpp$")
  target_link_libraries(kiln_internals INTERFACE PkgConfig::hiredis)
else()
  list(FILTER sources EXCLUDE REGEX "/redis_[a-z]*.cpp$")
endif()
add_library(kiln ${sources} embedded_templates.cpp)
# It must be the first to include the C library's headers.
set_source_files_properties(backends/host/fiber.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_library(kiln::kiln ALIAS kiln)
target_compile_features(kiln PUBLIC cxx_std_20)
target_include_directories(kiln PUBLIC include)
target_link_libraries(kiln PRIVATE kiln_internals)
