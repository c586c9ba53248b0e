// Kernels compiled from the caller's own source.
#pragma once

#include <kiln/export.h>
#include <kiln/handle.h>
#include <kiln/stream.h>
#include <kiln/tensor.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace kiln {

namespace detail {
struct FunctionState;
struct ModuleState;
}  // namespace detail

/// A translation unit in the CUDA dialect. It may include `<kiln/platform.h>`.
struct Source {
  std::string source{};
  /// The kernels to make callable, as C++ spells them: `"saxpy<float, 4>"`.
  std::vector<std::string> kernels{};
  /// What `#include` finds first, from name to text.
  std::map<std::string, std::string> headers{};
  /// One argument each, as in `"-DTILE=32"`. The usual ones are put into each compiler's words.
  std::vector<std::string> options{};
  /// A file to read in place of `source`. A quoted include is found beside the file that names it.
  std::filesystem::path file{};
  /// Where to look for other headers, in order.
  std::vector<std::filesystem::path> include_dirs{};
};

struct Dim3 {
  Dim3(std::int64_t x = 1, std::int64_t y = 1, std::int64_t z = 1) : x(x), y(y), z(z) {}
  std::int64_t x, y, z;
};

struct Launch {
  Dim3 grid{};
  Dim3 block{};
  /// The size of `kiln::dynamic_shared<T>()`.
  std::size_t shared_bytes = 0;
  Stream stream{};
};

class KILN_API Function : public detail::Handle<const detail::FunctionState> {
 public:
  /// The bytes of one kernel argument.
  struct Argument {
    const void* data;
    std::size_t size;
  };

  /// Queues the kernel, once the arguments' count and sizes are found to match its parameters.
  /// A Tensor stands for its address. An empty grid does nothing.
  template <class... Arguments>
  void launch(const Launch& launch, const Arguments&... arguments) const {
    [&](const auto&... values) {
      launch_with(launch, {Argument{&values, sizeof values}...});
    }(plain(arguments)...);
  }

  /// The same, for arguments whose types are known only at run time.
  void launch_with(const Launch& launch, List<Argument> arguments) const;

 private:
  static void* plain(const Tensor& tensor) { return tensor.data(); }
  template <class T>
  static const T& plain(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>, "a kernel's arguments are copied as bytes");
    return value;
  }
};

class KILN_API Module : public detail::Handle<const detail::ModuleState> {
 public:
  /// One of the kernels that the Source named. It keeps the module loaded.
  Function function(std::string_view kernel) const;
};

}  // namespace kiln
