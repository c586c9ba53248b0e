find_package(CLI11 2.1 REQUIRED)

# The command sees only the library's public API.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS kiln/*.cpp terminal/*.cpp)
add_executable(kiln_command ${sources})
set_target_properties(kiln_command PROPERTIES OUTPUT_NAME kiln)
target_include_directories(kiln_command PRIVATE kiln terminal)
target_link_libraries(kiln_command PRIVATE
  kiln::kiln CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog ${CMAKE_DL_LIBS})

if(KILN_TESTS)
  add_subdirectory(benchmarks)
endif()
