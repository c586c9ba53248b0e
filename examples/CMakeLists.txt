foreach(example call_operators camera_frames own_kernel train_convnet)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE kiln::kiln)
endforeach()

add_executable(generate_text generate_text/generate.cpp)
target_link_libraries(generate_text PRIVATE kiln::kiln)
