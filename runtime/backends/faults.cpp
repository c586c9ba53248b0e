#include "runtime/backends/faults.h"

#include "runtime/core/error.h"

namespace kiln {
namespace {

std::uintptr_t owner_for(NativeStream stream) {
  return reinterpret_cast<std::uintptr_t>(stream) + 1;
}

}  // namespace

std::size_t FaultTable::find(NativeStream stream) const {
  for (std::size_t place = 0; place < used_; ++place) {
    if (owners_[place] == owner_for(stream)) return place;
  }
  return used_ == size ? size - 1 : size;
}

Fault* FaultTable::claim(NativeStream stream) {
  if (const std::size_t place = find(stream); place < size - 1) return faults_ + place;
  for (std::size_t place = 0; place < size - 1; ++place) {
    std::uintptr_t owner = 0;
    if (!owners_[place].compare_exchange_strong(owner, owner_for(stream)) &&
        owner != owner_for(stream))
      continue;
    for (std::size_t used = used_;
         used <= place && !used_.compare_exchange_weak(used, place + 1);) {
    }
    return faults_ + place;
  }
  used_ = size;
  return faults_ + (size - 1);  // The one that is shared.
}

void FaultTable::forget(NativeStream stream) {
  if (const std::size_t place = find(stream); place < size - 1) {
    std::atomic_ref(faults_.load()[place].extent) = 0;
    owners_[place] = 0;
  }
}

void FaultTable::check(NativeStream stream) {
  const std::size_t place = find(stream);
  if (place == size) return;
  Fault& fault = faults_.load()[place];
  if (std::atomic_ref(fault.extent).load() == 0) return;
  const std::int64_t extent = std::atomic_ref(fault.extent).exchange(0);
  reject("the index {} is out of range for an axis of {}", std::atomic_ref(fault.index).load(),
         extent);
}

}  // namespace kiln
