foreach(example call_operators camera_frames own_kernel train_convnet)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE kiln::kiln)
endforeach()
