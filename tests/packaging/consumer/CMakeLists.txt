# A user's project. It takes Kiln from KILN_GIT if that is set, and else finds it installed.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

if(KILN_GIT)
  include(FetchContent)
  FetchContent_Declare(kiln GIT_REPOSITORY ${KILN_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(kiln)
else()
  find_package(kiln 0.1 REQUIRED)
endif()

add_executable(call_operators call_operators.cpp)
target_link_libraries(call_operators PRIVATE kiln::kiln)
