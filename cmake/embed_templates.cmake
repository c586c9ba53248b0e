# Writes OUTPUT, a C++ file that holds every header under ROOT.
file(GLOB_RECURSE names RELATIVE "${ROOT}" "${ROOT}/*.h")
set(rows "")
foreach(name IN LISTS names)
  file(READ "${ROOT}/${name}" text)
  string(APPEND rows "{\"${name}\", R\"kiln(${text})kiln\"sv},\n")
endforeach()
string(SHA256 digest "${rows}")
file(WRITE "${OUTPUT}" "#include \"runtime/backends/compiler.h\"
namespace kiln {
using namespace std::string_view_literals;  // Counting the letters would pass the limit of a constexpr.
constexpr Header embedded[] = {\n${rows}};
std::span<const Header> kernel_templates() { return embedded; }
std::string_view kernel_templates_digest() { return \"${digest}\"; }
}
")
