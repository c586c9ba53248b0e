# All from the distribution. No GPU toolkit is among them: vendor libraries are opened at run time.
find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(spdlog 1.10 REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(kiln_hiredis QUIET hiredis)
option(KILN_REDIS "Build the remote store, which needs hiredis" ${kiln_hiredis_FOUND})
set(pkg_config_modules libxxhash libzstd)
if(KILN_REDIS)
  list(APPEND pkg_config_modules hiredis)
endif()
pkg_check_modules(kiln_libraries REQUIRED IMPORTED_TARGET GLOBAL ${pkg_config_modules})
