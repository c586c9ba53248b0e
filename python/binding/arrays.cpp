#include "arrays.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>

#include "values.h"

namespace kiln::python {
namespace {

using namespace nb::literals;

constexpr const char* plain_capsule = "dltensor";
constexpr const char* versioned_capsule = "dltensor_versioned";

void check(int status) {
  if (status != 0) throw nb::python_error();
}

bool writes(Use use) { return use == Use::write || use == Use::workspace; }

[[noreturn]] void refuse_to_write(Use use, const char* why) {
  throw Error(ErrorKind::invalid_argument,
              std::string(use == Use::workspace ? "it " : "an output ") + why);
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

bool is_pinned(DLDevice device) {
  return device.device_type == kDLCUDAHost || device.device_type == kDLROCMHost;
}

/// Where an array's library computes on it. The host and a GPU both reach pinned or managed memory.
DLDevice home_of(nb::handle array, DLDevice device) {
  constexpr DLDevice host{kDLCPU, 0};
  if (device.device_type != kDLCUDAManaged) return is_pinned(device) ? host : device;
  return nb::cast<bool>(library_of(array).attr("on_host")) ? host
                                                           : DLDevice{kDLCUDA, device.device_id};
}

nb::capsule capsule_of(nb::handle array, nb::handle stream) {
  try {
    return nb::cast<nb::capsule>(
        array.attr("__dlpack__")("stream"_a = stream, "max_version"_a = nb::make_tuple(1, 0)));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return nb::cast<nb::capsule>(array.attr("__dlpack__")("stream"_a = stream));
  }
}

}  // namespace

bool is_array(nb::handle object) {
  static const nb::handle name = PyUnicode_InternFromString("__dlpack__");
  if (PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr())) return false;
  // From NumPy 2.6 on, its scalars have the method too. They are still bare numbers.
  for (const PyTypeObject* type = Py_TYPE(object.ptr()); type != nullptr; type = type->tp_base) {
    if (std::string_view(type->tp_name) == "numpy.generic") return false;
  }
  return nb::hasattr(object.type(), name);
}

Leader::Leader(nb::handle array) : array(array), exchange(exchange_of(array)) {
  seen = exchange != nullptr ? peek(*exchange, array) : DLTensor{.device = dlpack_device_of(array)};
  seen.device = home_of(array, seen.device);
}

TensorSpec spec_of(nb::handle array) {
  const Leader leader(array);
  const std::shared_ptr<Context> context = Context::usual(leader.seen.device);
  return Arrays(*context, leader).borrow(array, Use::describe).spec();
}

Tensor lasting_view_of(nb::handle array) {
  const Leader leader(array);
  const std::shared_ptr<Context> context = Context::usual(leader.seen.device);
  Arrays arrays(*context, leader);
  const Tensor tensor = arrays.borrow(array, Use::address);
  without_gil([&] { arrays.stream().synchronize(); });
  const std::shared_ptr<void> owner(array.inc_ref().ptr(), [](PyObject* object) {
    const nb::gil_scoped_acquire lock;
    nb::handle(object).dec_ref();
  });
  return context->runtime().wrap(tensor.data(), tensor.spec(), owner);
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
  follows_leader_ =
      type != kDLCPU && !context.on_host() && !(library_ && library_.attr("stream").is_none());
  if (!follows_leader_) {
    must_wait_ = true;
  } else if (leader.exchange != nullptr) {
    check(leader.exchange->current_stream(type, number, &native));
  } else {
    native =
        reinterpret_cast<void*>(nb::cast<std::uintptr_t>(library_.attr("stream")(leader.array)));
  }
  stream_ = context.stream_of(native);
}

bool Arrays::has_allocator() const {
  return leader_.exchange != nullptr || !library_.attr("empty").is_none();
}

Tensor Arrays::borrow(nb::handle array, Use use) {
  const PyTorch* torch = PyTorch::of(array);
  if (torch == nullptr) return context_.view_of(describe(array, use));
  const nb::handle tensor = admit(*torch, array, use);
  const DLTensor seen = describe(tensor, use);
  torch->require_memory(tensor, seen);
  return context_.view_of(seen);
}

nb::handle Arrays::admit(const PyTorch& torch, nb::handle tensor, Use use) {
  if (!has_torch_mode_) has_torch_mode_ = torch.has_mode();
  if (use != Use::describe && !std::exchange(checked_for_tracers_, true))
    torch.refuse_tracing(tensor, *has_torch_mode_);
  if (writes(use)) written_.push_back(tensor);
  if (!torch.is_negated(tensor, *has_torch_mode_)) return tensor;
  if (writes(use) || use == Use::address)
    throw Error(ErrorKind::invalid_argument,
                "a tensor with a pending negation, such as z.conj().imag, does not hold its values "
                "in its memory; use its resolve_neg()");
  return held_.emplace_back(tensor.attr("resolve_neg")());
}

DLTensor Arrays::describe(nb::handle array, Use use) {
  if (leader_.exchange != nullptr &&
      (array.type().is(leader_.array.type()) || exchange_of(array) == leader_.exchange)) {
    const DLTensor seen = array.is(leader_.array) ? leader_.seen : peek(*leader_.exchange, array);
    // Otherwise the array has to wait for a stream, or is pinned, which a table need not tell.
    if (seen.device.device_type == kDLCPU ? context_.on_host() : follows_leader_) return seen;
  }
  if (!is_array(array)) refuse("an array", array);
  if (writes(use) && !nb::cast<bool>(library_of(array).attr("mutable")))
    refuse_to_write(use, "must be an array of NumPy, PyTorch or CuPy, which may be written");
  try {
    return describe_by_protocol(array, use);
  } catch (const nb::python_error&) {
    const nb::object bits = nb::module_::import_("kiln._libraries").attr("as_integers")(array);
    if (bits.is_none()) throw;
    DLTensor seen = describe_by_protocol(nb::object(bits[0]), use);
    seen.dtype = dlpack_type_of(parse_dtype(nb::cast<std::string_view>(bits[1])));
    return seen;
  }
}

DLTensor Arrays::describe_by_protocol(nb::handle array, Use use) {
  const DLDevice device = dlpack_device_of(array);
  const DLDevice home = home_of(array, device);
  const bool in_order =
      follows_leader_ && home.device_type != kDLCPU && library_of(array).is(library_);
  // Another library would free or overwrite its array in the order of a stream of its own.
  must_wait_ |= !in_order;
  // In the protocol, -1 asks for no synchronisation, and 1 is CUDA's default stream.
  const auto native = reinterpret_cast<std::intptr_t>(stream_.native());
  const std::intptr_t number = in_order                                     ? -1
                               : native == 0 && home.device_type == kDLCUDA ? 1
                                                                            : native;
  // The capsule is not taken over, so it lets go of the array when it goes itself.
  const nb::capsule capsule =
      capsule_of(array, home.device_type == kDLCPU ? nb::none() : nb::cast(number));
  held_.push_back(capsule);
  if (context_.on_host() && device.device_type == kDLCUDAManaged && home.device_type != kDLCPU) {
    const Stream gpu = Context::usual(home)->runtime().default_stream();
    without_gil([&] { gpu.synchronize(); });
  }

  const bool is_versioned = std::strcmp(capsule.name(), versioned_capsule) == 0;
  const auto* versioned = static_cast<const VersionedTensor*>(capsule.data());
  if (is_versioned && writes(use) && (versioned->flags & VersionedTensor::read_only) != 0)
    refuse_to_write(use, "is read-only");
  DLTensor seen = is_versioned ? versioned->tensor : *static_cast<const DLTensor*>(capsule.data());
  // PyTorch's capsule says only that it is the host's.
  if (is_pinned(device)) seen.device = device;
  return seen;
}

Operand Arrays::operand(nb::handle array_or_number) {
  if (array_or_number.type().is(leader_.array.type()) || is_array(array_or_number))
    return borrow(array_or_number, Use::read);
  return scalar_of(array_or_number, "an array or a number");
}

Tensor Arrays::make_by_exchange(const TensorSpec& spec) {
  PyTorch* torch = PyTorch::of(leader_.array);
  const bool on_host = leader_.seen.device.device_type == kDLCPU;
  if (const nb::object array = torch != nullptr ? torch->make(spec, on_host) : nb::object()) {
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
  if (!has_allocator()) return context_.runtime().empty(spec, stream_);
  const nb::object array = library_.attr("empty")(leader_.array, spec.shape, name_of(spec.dtype));
  return made_.emplace_back(borrow(array, Use::describe), array).first;
}

void Arrays::finish() const {
  for (const nb::handle tensor : written_) PyTorch::of(tensor)->note_write(tensor);
  if (must_wait_) without_gil([&] { stream_.synchronize(); });
}

nb::object Arrays::array_of(const Tensor& tensor) {
  if (!has_allocator()) return library_.attr("adopt")(leader_.array, Export{tensor});
  // Empty arrays may have any address, so they are told apart by what else they have.
  const auto holds_it = [&](const Tensor& made) {
    const Dims& shape = made.shape();
    if (made.dtype() != tensor.dtype() || shape.size() != tensor.shape().size()) return false;
    if (tensor.size() > 0) return made.size() > 0 && made.data() == tensor.data();
    return shape[0] >= tensor.shape()[0] &&
           std::equal(shape.begin() + 1, shape.end(), tensor.shape().begin() + 1);
  };
  // A call that ran again with more room leaves its first outputs unused.
  while (!holds_it(made_.at(next_made_).first)) ++next_made_;
  const auto& [whole, array] = made_[next_made_++];
  const bool is_whole = whole.shape() == tensor.shape();
  const nb::object deliver = library_ ? nb::object(library_.attr("deliver")) : nb::none();
  if (deliver.is_none()) return is_whole ? array : array[nb::slice(tensor.shape()[0])];
  return deliver(array, is_whole ? nb::none() : nb::cast(tensor.shape()[0]));
}

}  // namespace kiln::python
