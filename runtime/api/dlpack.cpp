// Tensors to and from other libraries, without a copy.

#include <dlpack/dlpack.h>
#include <kiln/runtime.h>

#include "runtime/api/runtime.h"
#include "runtime/core/dtype.h"
#include "runtime/core/handles.h"
#include "runtime/core/layout.h"
#include "runtime/engine/tensor.h"

namespace kiln {
namespace {

DLDataType describe(DType dtype) {
  // Named only from DLPack 0.8 and 1.1 on.
  constexpr std::uint8_t dlpack_bool = 6;
  constexpr std::uint8_t dlpack_float8_e4m3fn = 10;
  constexpr std::uint8_t dlpack_float8_e5m2 = 12;
  std::uint8_t code = is_float(dtype) ? kDLFloat : is_signed_integer(dtype) ? kDLInt : kDLUInt;
  if (dtype == DType::bfloat16) code = kDLBfloat;
  if (dtype == DType::boolean) code = dlpack_bool;
  if (dtype == DType::float8_e4m3fn) code = dlpack_float8_e4m3fn;
  if (dtype == DType::float8_e5m2) code = dlpack_float8_e5m2;
  return {code, static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DLDevice describe(const Driver& driver) {
  const Backend backend = driver.target().backend;
  return {backend == Backend::cuda  ? kDLCUDA
          : backend == Backend::hip ? kDLROCM
                                    : kDLCPU,
          driver.ordinal()};
}

/// Pinned and managed memory have one address on the host and on their vendor's GPUs.
bool is_on(const DLDevice& given, const DLDevice& ours) {
  const auto serves = [&](DLDeviceType gpu) {
    return ours.device_type == gpu || ours.device_type == kDLCPU;
  };
  if (given.device_type == kDLCUDAHost || given.device_type == kDLCUDAManaged)
    return serves(kDLCUDA);
  if (given.device_type == kDLROCMHost) return serves(kDLROCM);
  return given.device_type == ours.device_type && given.device_id == ours.device_id;
}

/// CuPy divides a stride's bytes by the element's size as unsigned numbers, which turns a negative
/// stride into a huge one.
std::int64_t signed_stride(std::int64_t stride, DType dtype) {
  const auto bytes = static_cast<std::int64_t>(static_cast<std::uint64_t>(stride) * size_of(dtype));
  return stride > 0 && bytes < 0 ? bytes / bytes_per_element(dtype) : stride;
}

DType dtype_from(const DLDataType& given) {
  for (const DType dtype : all_dtypes()) {
    const DLDataType ours = describe(dtype);
    if (ours.code == given.code && ours.bits == given.bits && ours.lanes == given.lanes)
      return dtype;
  }
  reject("Kiln has no dtype for DLPack's code {} with {} bits and {} lanes", given.code, given.bits,
         given.lanes);
}

struct Exported {
  Tensor tensor;
  DLManagedTensor managed{};
};

}  // namespace

DLManagedTensor* Tensor::to_dlpack() const {
  detail::TensorState& tensor = state_of(*this);
  auto* exported = new Exported{*this};
  exported->managed.dl_tensor = {data(),
                                 describe(*tensor.stream->driver),
                                 static_cast<int>(shape().size()),
                                 describe(dtype()),
                                 tensor.spec.shape.data(),
                                 tensor.spec.strides.data(),
                                 0};
  exported->managed.manager_ctx = exported;
  exported->managed.deleter = [](DLManagedTensor* self) {
    delete static_cast<Exported*>(self->manager_ctx);
  };
  return &exported->managed;
}

Tensor Runtime::from_dlpack(DLManagedTensor* tensor) const {
  if (tensor == nullptr) reject("the DLPack tensor is null");
  const DLTensor& given = tensor->dl_tensor;
  if (!is_on(given.device, describe(*state_of(*this).driver))) {
    reject("the DLPack tensor (device type {}, number {}) is not on {}",
           static_cast<int>(given.device.device_type), given.device.device_id, device().id);
  }
  if (given.ndim < 0) reject("the DLPack tensor's rank is negative");
  TensorSpec spec{dtype_from(given.dtype), Dims(given.shape, given.shape + given.ndim)};
  for (int axis = 0; axis < given.ndim && given.strides != nullptr; ++axis)
    spec.strides.push_back(signed_stride(given.strides[axis], spec.dtype));
  Tensor result = wrap(static_cast<std::byte*>(given.data) + given.byte_offset, spec);
  if (tensor->deleter != nullptr) state_of(result).owner.reset(tensor, tensor->deleter);
  return result;
}

}  // namespace kiln
