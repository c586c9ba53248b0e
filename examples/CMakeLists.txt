foreach(example call_operators own_kernel)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE kiln::kiln)
endforeach()
