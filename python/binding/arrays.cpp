#include "arrays.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "values.h"

namespace kiln::python {
namespace {

using namespace nb::literals;

constexpr const char* plain_capsule = "dltensor";
constexpr const char* versioned_capsule = "dltensor_versioned";

void check(int status) {
  if (status != 0) throw nb::python_error();
}

/// Null unless the array's library has one that is complete.
const Exchange* exchange_of(nb::handle array) {
  static const nb::handle name = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  const nb::object capsule = nb::getattr(array.type(), name, nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return nullptr;
  const auto* table = static_cast<const Exchange*>(nb::borrow<nb::capsule>(capsule).data());
  while (table != nullptr && table->major != 1) table = table->older;
  return table != nullptr && table->peek != nullptr ? table : nullptr;
}

DLTensor peek(const Exchange& exchange, nb::handle array) {
  DLTensor seen{};
  check(exchange.peek(array.ptr(), &seen));
  return seen;
}

DLDevice dlpack_device_of(nb::handle array) {
  if (!is_array(array)) refuse("an array", array);
  const nb::object device = array.attr("__dlpack_device__")();
  return {static_cast<DLDeviceType>(nb::cast<int>(nb::int_(device[0]))), nb::cast<int>(device[1])};
}

nb::object library_of(nb::handle array) {
  return nb::module_::import_("kiln._libraries").attr("library_of")(array);
}

/// See Library.shortcut. Null if there is none.
nb::object make_by_shortcut(const Leader& leader, const TensorSpec& spec) {
  // Like the tables, they last as long as the process.
  static std::map<std::pair<const Exchange*, bool>, nb::handle> shortcuts;
  const bool on_host = leader.seen.device.device_type == kDLCPU;
  nb::handle& shortcut = shortcuts[{leader.exchange, on_host}];
  if (!shortcut)
    shortcut = library_of(leader.array).attr("shortcut")(on_host ? "cpu" : "cuda").release();
  if (shortcut.is_none()) return {};
  const auto tuple_of = [](const Dims& dims) {
    nb::object tuple = nb::steal(PyTuple_New(std::ssize(dims)));
    for (std::size_t i = 0; i < dims.size(); ++i)
      PyTuple_SET_ITEM(tuple.ptr(), i, PyLong_FromLongLong(dims[i]));
    return tuple;
  };
  return shortcut[0](tuple_of(spec.shape), tuple_of(spec.strides),
                     shortcut[1][nb::cast(name_of(spec.dtype))]);
}

}  // namespace

bool is_array(nb::handle object) {
  static const nb::handle name = PyUnicode_InternFromString("__dlpack__");
  return !PyFloat_Check(object.ptr()) && !PyLong_Check(object.ptr()) &&
         nb::hasattr(object.type(), name);
}

Leader::Leader(nb::handle array) : array(array), exchange(exchange_of(array)) {
  seen = exchange != nullptr ? peek(*exchange, array) : DLTensor{.device = dlpack_device_of(array)};
}

nb::object Export::capsule() const {
  return nb::steal(PyCapsule_New(tensor.to_dlpack(), plain_capsule, [](PyObject* capsule) {
    // A consumer renames the capsule that it takes over.
    if (PyCapsule_IsValid(capsule, plain_capsule) == 0) return;
    auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, plain_capsule));
    managed->deleter(managed);
  }));
}

std::pair<int, int> Export::device() const {
  const nb::object shared = capsule();
  const DLDevice device = static_cast<DLTensor*>(nb::borrow<nb::capsule>(shared).data())->device;
  return {device.device_type, device.device_id};
}

Arrays::Arrays(Context& context, const Leader& leader) : context_(context), leader_(leader) {
  if (leader.exchange == nullptr) library_ = library_of(leader.array);
  const auto [type, number] = leader.seen.device;
  void* native = nullptr;
  if (type == kDLCPU || (library_ && library_.attr("stream").is_none())) {
    must_wait_ = true;
  } else if (leader.exchange != nullptr) {
    check(leader.exchange->current_stream(type, number, &native));
  } else {
    native =
        reinterpret_cast<void*>(nb::cast<std::uintptr_t>(library_.attr("stream")(leader.array)));
  }
  stream_ = context.runtime.wrap_stream(native);
}

bool Arrays::has_allocator() const {
  return leader_.exchange != nullptr || !library_.attr("empty").is_none();
}

Tensor Arrays::borrow(nb::handle array, bool writes) {
  if (leader_.exchange != nullptr &&
      (array.type().is(leader_.array.type()) || exchange_of(array) == leader_.exchange))
    return context_.view_of(array.is(leader_.array) ? leader_.seen
                                                    : peek(*leader_.exchange, array));
  if (!is_array(array)) refuse("an array", array);
  const nb::object library = library_of(array);
  if (writes && library.attr("empty").is_none())
    throw Error(ErrorKind::invalid_argument,
                "an output must be an array of NumPy, PyTorch or CuPy, which may be written");
  const bool in_order = library.is(library_) && !library.attr("stream").is_none();
  // Another library would free or overwrite its array in the order of a stream of its own.
  must_wait_ |= !in_order;
  return borrow_by_protocol(array, writes, in_order);
}

Tensor Arrays::borrow_by_protocol(nb::handle array, bool writes, bool in_order) {
  // In the protocol, -1 asks for no synchronisation, and 1 is CUDA's default stream.
  const auto native = reinterpret_cast<std::intptr_t>(stream_.native());
  const std::intptr_t number = in_order                                                    ? -1
                               : native == 0 && leader_.seen.device.device_type == kDLCUDA ? 1
                                                                                           : native;
  const nb::object stream =
      dlpack_device_of(array).device_type == kDLCPU ? nb::none() : nb::cast(number);
  nb::object capsule;
  try {
    capsule = array.attr("__dlpack__")("stream"_a = stream, "max_version"_a = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = array.attr("__dlpack__")("stream"_a = stream);
  }
  // The capsule is not taken over, so it lets go of the array when it goes itself.
  const auto held = nb::cast<nb::capsule>(capsules_.emplace_back(capsule));
  if (std::strcmp(held.name(), versioned_capsule) != 0)
    return context_.view_of(*static_cast<const DLTensor*>(held.data()));
  const auto& versioned = *static_cast<const VersionedTensor*>(held.data());
  if (writes && (versioned.flags & VersionedTensor::read_only) != 0)
    throw Error(ErrorKind::invalid_argument, "an output is read-only");
  return context_.view_of(versioned.tensor);
}

Operand Arrays::operand(nb::handle array_or_number) {
  if (array_or_number.type().is(leader_.array.type()) || is_array(array_or_number))
    return borrow(array_or_number);
  return scalar_of(array_or_number, "an array or a number");
}

Tensor Arrays::make_by_exchange(const TensorSpec& spec) {
  if (const nb::object array = make_by_shortcut(leader_, spec)) {
    // It is on the current device, which need not be ours.
    const DLTensor seen = peek(*leader_.exchange, array);
    if (seen.device.device_id == leader_.seen.device.device_id)
      return made_.emplace_back(context_.view_of(seen), array).first;
  }
  DLTensor prototype{.device = leader_.seen.device,
                     .ndim = static_cast<int>(spec.shape.size()),
                     .dtype = dlpack_type_of(spec.dtype),
                     .shape = const_cast<std::int64_t*>(spec.shape.data())};
  std::string failure;
  const auto report = [](void* context, const char* /*kind*/, const char* message) {
    *static_cast<std::string*>(context) = message;
  };
  VersionedTensor* made = nullptr;
  if (leader_.exchange->allocate(&prototype, &made, &failure, report) != 0)
    throw Error(ErrorKind::device, failure);
  // The array takes it over, and so keeps this description alive.
  const DLTensor& described = made->tensor;
  PyObject* array = nullptr;
  check(leader_.exchange->adopt(made, &array));
  const nb::object owned = nb::steal(array);
  return made_.emplace_back(context_.view_of(described), owned).first;
}

Tensor Arrays::make(const TensorSpec& spec) {
  if (leader_.exchange != nullptr) return make_by_exchange(spec);
  if (!has_allocator()) return context_.runtime.empty(spec, stream_);
  const nb::object array = library_.attr("empty")(leader_.array, spec.shape, name_of(spec.dtype));
  return made_.emplace_back(borrow(array, true), array).first;
}

void Arrays::finish() const {
  if (!must_wait_) return;
  const nb::gil_scoped_release unlocked;
  stream_.synchronize();
}

nb::object Arrays::array_of(const Tensor& tensor) const {
  if (!has_allocator()) return library_.attr("adopt")(leader_.array, Export{tensor});
  // Empty arrays may have any address, so they are told apart by what else they have.
  const auto& [whole, array] =
      *std::ranges::find_if(made_.rbegin(), made_.rend(), [&](const auto& each) {
        const Dims& shape = each.first.shape();
        return each.first.dtype() == tensor.dtype() && shape.size() == tensor.shape().size() &&
               (tensor.size() == 0
                    ? std::equal(shape.begin() + 1, shape.end(), tensor.shape().begin() + 1) &&
                          shape[0] >= tensor.shape()[0]
                    : each.first.data() == tensor.data());
      });
  return whole.shape() == tensor.shape() ? array : array[nb::slice(tensor.shape()[0])];
}

}  // namespace kiln::python
