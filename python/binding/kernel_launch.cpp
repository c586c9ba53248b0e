#include "kernel_launch.h"

#include <array>
#include <memory_resource>
#include <string>
#include <vector>

#include "arrays.h"
#include "cupy.h"
#include "values.h"

namespace kiln::python {
namespace {

/// NumPy's array of one record, which DLPack cannot describe, is a struct like its scalar.
bool is_record(nb::handle array, const ParameterType& type) {
  return !type.is_pointer && !type.dtype && PyObject_CheckBuffer(array.ptr()) != 0 &&
         !nb::getattr(nb::getattr(array, "dtype", nb::none()), "names", nb::none()).is_none();
}

/// A float parameter can take an integer of more than 64 bits.
Scalar number_of(nb::handle value, const ParameterType& type) {
  double rounded = 0;
  const bool takes_floats = type.dtype >= DType::float16;
  return takes_floats && nb::try_cast(value, rounded) ? rounded : scalar_of(value, "a number");
}

/// One launch's arguments. Those of a usual kernel take no memory from the heap.
class Arguments {
 public:
  /// An array's address depends on how its library is asked, so it is left to the caller.
  struct ArrayArgument {
    nb::handle array;
    void** address;
  };

  Arguments(const nb::args& given, std::span<const ParameterType> types) {
    packed_.reserve(given.size());
    arrays_.reserve(given.size());
    // The library reports a wrong count.
    if (given.size() != types.size()) {
      packed_.resize(given.size());
      return;
    }
    for (const nb::handle value : given) packed_.push_back(pack(value, types[packed_.size()]));
  }

  List<Function::Argument> packed() const { return packed_; }
  std::span<const ArrayArgument> arrays() const { return arrays_; }

 private:
  Function::Argument pack(nb::handle value, const ParameterType& type) {
    if (is_array(value) && !is_record(value, type)) {
      // Its address has a double's size, so the library would take it.
      if (type.dtype == DType::float64) refuse_here("a number", value);
      arrays_.push_back({value, memory_.new_object<void*>()});
      return {arrays_.back().address, sizeof(void*)};
    }
    // This comes before the numbers: numpy.float64 is a float, and keeps its own size.
    if (PyObject_CheckBuffer(value.ptr()) != 0) return copy_of(HostBytes(value));
    if (type.is_pointer) return {memory_.new_object<std::uintptr_t>(address_of(value)), type.size};
    if (!PyLong_Check(value.ptr()) && !PyFloat_Check(value.ptr()))
      refuse_here("a number, or a value with a size such as a ctypes.Structure", value);
    return {.number = number_of(value, type)};
  }

  Function::Argument copy_of(const HostBytes& bytes) {
    void* copy = memory_.allocate_bytes(bytes.size());
    bytes.copy_to(copy);
    return {copy, bytes.size()};
  }

  std::uintptr_t address_of(nb::handle value) const {
    std::uintptr_t address = 0;
    if (value.is_none()) return address;
    if (!PyLong_Check(value.ptr()) || PyBool_Check(value.ptr()))
      refuse_here("an array, an address or None", value);
    if (!nb::try_cast(value, address)) {
      throw Error(ErrorKind::invalid_argument,
                  place() + ": " + nb::str(value).c_str() + " is not an address");
    }
    return address;
  }

  std::string place() const { return "argument " + std::to_string(packed_.size()); }
  [[noreturn]] void refuse_here(const char* wanted, nb::handle value) const {
    refuse((std::string(wanted) + " as " + place()).c_str(), value);
  }

  std::array<std::byte, 2048> stack_;
  std::pmr::monotonic_buffer_resource arena_{stack_.data(), stack_.size()};
  std::pmr::polymorphic_allocator<> memory_{&arena_};
  std::pmr::vector<Function::Argument> packed_{memory_};
  std::pmr::vector<ArrayArgument> arrays_{memory_};
};

/// If the leader and all the arrays are CuPy's, on the context's GPU, this fills in their addresses
/// and gives CuPy's stream. Its order then keeps them safe, and nothing else needs checking.
std::optional<void*> place_if_all_cupy(const Context& context, nb::handle leader,
                                       const Arguments& arguments) {
  const CuPy* cupy = context.on_host() ? nullptr : CuPy::of(leader);
  if (cupy == nullptr || !cupy->address_on(context.ordinal(), leader)) return std::nullopt;
  for (const auto& [array, address] : arguments.arrays()) {
    const std::optional<void*> found = cupy->address_on(context.ordinal(), array);
    if (!found) return std::nullopt;
    *address = *found;
  }
  return cupy->stream_on(context.ordinal());
}

}  // namespace

void launch(Context& context, const Function& function, Launch how, const nb::args& arguments,
            nb::handle like) {
  const Arguments given(arguments, function.parameters());
  const auto launch_on = [&](const Stream& stream) {
    how.stream = stream;
    without_gil([&] { function.launch_with(how, given.packed()); });
  };
  const nb::handle leader =
      like.is_none() && !given.arrays().empty() ? given.arrays()[0].array : like;
  if (leader.is_none()) {
    launch_on(context.runtime().default_stream());
    without_gil([&] { how.stream.synchronize(); });
  } else if (const std::optional<void*> stream = place_if_all_cupy(context, leader, given)) {
    launch_on(context.stream_of(*stream));
  } else {
    Arrays arrays(context, Leader(leader));
    for (const auto& [array, address] : given.arrays())
      *address = arrays.borrow(array, Use::address).data();
    launch_on(arrays.stream());
    arrays.finish();
  }
}

}  // namespace kiln::python
