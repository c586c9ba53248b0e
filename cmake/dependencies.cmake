# All from the distribution. No GPU toolkit is among them: vendor libraries are opened at run time.
find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(spdlog 1.10 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd>=1.4)

pkg_check_modules(hiredis QUIET IMPORTED_TARGET hiredis)
option(KILN_REDIS "Build the remote store, which needs hiredis" ${hiredis_FOUND})
if(KILN_REDIS AND NOT hiredis_FOUND)
  message(FATAL_ERROR "KILN_REDIS needs hiredis (libhiredis-dev)")
endif()
