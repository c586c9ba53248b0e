# Gives a wheel the licences of the libraries that are compiled into it, or that auditwheel adds.
# They come from where Debian and Ubuntu keep them. On another system, they are left to its packager.
set(folder ${SKBUILD_METADATA_DIR}/licenses/third-party)
foreach(package libcli11 libdlpack libfmt libhiredis libspdlog libxxhash libzstd nlohmann-json3)
  install(FILES /usr/share/doc/${package}-dev/copyright DESTINATION ${folder} RENAME ${package} OPTIONAL)
endforeach()
# fmt's refers to this one.
install(FILES /usr/share/common-licenses/CC0-1.0 DESTINATION ${folder} OPTIONAL)
file(GLOB nanobind_licence ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${nanobind_licence} DESTINATION ${folder} RENAME nanobind)
# nanobind has this map inside it, whose licence is only at the top of its header.
file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
string(REGEX REPLACE "\n#ifndef.*" "\n" comment "${header}")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin-map "${comment}")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/robin-map DESTINATION ${folder})
