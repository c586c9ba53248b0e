// Kernels compiled from the caller's own source.
#pragma once

#include <kiln/dtype.h>
#include <kiln/export.h>
#include <kiln/handle.h>
#include <kiln/operand.h>
#include <kiln/stream.h>
#include <kiln/tensor.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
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
  /// The size of `kiln::dynamic_shared<T>()`, or of an `extern __shared__` array.
  std::size_t shared_bytes = 0;
  Stream stream{};
  /// Runs all the blocks at once, so that they can wait for each other. The grid may have no more
  /// than Occupancy::blocks.
  bool cooperative = false;
  /// The blocks of a thread block cluster, on sm_90 and later. It divides the grid.
  Dim3 cluster{};
};

/// What a kernel takes as one argument. A struct is neither a number nor a pointer.
struct ParameterType {
  std::size_t size = 0;
  /// Of a number. An enum counts as its integer.
  std::optional<DType> dtype{};
  bool is_pointer = false;
};

/// What the compiler gave a kernel. The host counts no registers or bytes.
struct Resources {
  /// Of each thread.
  int registers = 0;
  /// Of each block.
  std::size_t static_shared_bytes = 0;
  /// Of each thread: its stack, and spilled registers.
  std::size_t local_bytes = 0;
  /// The largest block that its registers and `__launch_bounds__` allow.
  int max_threads = 0;
};

/// How many of a kernel's blocks can run at once.
struct Occupancy {
  std::int64_t blocks_per_multiprocessor = 0;
  /// On the whole device.
  std::int64_t blocks = 0;
};

class KILN_API Function : public detail::Handle<const detail::FunctionState> {
 public:
  /// The bytes of one kernel argument, or else a number to convert to its parameter's type.
  struct Argument {
    const void* data = nullptr;
    std::size_t size = 0;
    std::optional<Scalar> number{};
  };

  /// Queues the kernel, once the arguments' count and sizes are found to match its parameters.
  /// A Tensor stands for its address, and a Scalar is converted to its parameter's type if it fits.
  /// An empty grid does nothing.
  template <class... Arguments>
  void launch(const Launch& launch, const Arguments&... arguments) const {
    [&](const auto&... values) { launch_with(launch, {argument(values)...}); }(plain(arguments)...);
  }

  /// The same, for arguments whose types are known only at run time.
  void launch_with(const Launch& launch, List<Argument> arguments) const;

  std::span<const ParameterType> parameters() const;
  Resources resources() const;
  /// For blocks of this size, with this much dynamic shared memory.
  Occupancy occupancy(Dim3 block, std::size_t shared_bytes = 0) const;

 private:
  static void* plain(const Tensor& tensor) { return tensor.data(); }
  template <class T>
  static const T& plain(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>, "a kernel's arguments are copied as bytes");
    return value;
  }

  static Argument argument(const Scalar& number) { return {.number = number}; }
  template <class T>
  static Argument argument(const T& value) {
    return {&value, sizeof value};
  }
};

/// A Runtime loads equal sources once, so their Modules share their variables.
class KILN_API Module : public detail::Handle<const detail::ModuleState> {
 public:
  /// One of the kernels that the Source named. It keeps the module loaded.
  Function function(std::string_view kernel) const;

  /// The memory of a `__device__` or `__constant__` variable, such as `"blur::weights"`, as a
  /// vector of `dtype`. It keeps the module loaded. Values last for as long as anything does so.
  Tensor variable(std::string_view name, DType dtype = DType::uint8) const;
};

/// What a source compiles to for a target such as `sm_90`, `gfx942` or `host`, for reading: PTX for
/// NVIDIA, and otherwise the processor's instructions. It needs the compiler, and no device.
KILN_API std::string assembly(const Source& source, std::string_view target);

}  // namespace kiln
