find_package(benchmark QUIET)
find_package(CUDAToolkit QUIET)

# It calls NVIDIA's driver and compiler directly, for the figures that Kiln's are held against.
if(benchmark_FOUND AND TARGET CUDA::cuda_driver AND TARGET CUDA::nvrtc)
  add_executable(kiln_latency latency.cpp)
  target_link_libraries(kiln_latency PRIVATE
    kiln::kiln benchmark::benchmark nlohmann_json::nlohmann_json CUDA::cuda_driver CUDA::nvrtc)
  # The toolkit's libcuda is a stub, for linking only.
  set_target_properties(kiln_latency PROPERTIES SKIP_BUILD_RPATH ON)
endif()
