#include "runtime/backends/faults.h"

#include "runtime/core/error.h"

namespace kiln {

std::size_t FaultTable::find(NativeStream stream) const {
  for (std::size_t place = 0; place < used_; ++place) {
    if (owners_[place] == id_of(stream)) return place;
  }
  return used_ == size ? size - 1 : size;
}

Fault* FaultTable::claim(NativeStream stream) {
  if (const std::size_t place = find(stream); place < size - 1) return faults_ + place;
  for (std::size_t place = 0; place < size - 1; ++place) {
    StreamId owner = 0;
    if (!owners_[place].compare_exchange_strong(owner, id_of(stream)) && owner != id_of(stream))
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
    std::atomic_ref(faults_.load()[place].cause) = Fault::none;
    owners_[place] = 0;
  }
}

void FaultTable::check(NativeStream stream) {
  const std::size_t place = find(stream);
  if (place == size) return;
  Fault& fault = faults_.load()[place];
  if (std::atomic_ref(fault.cause).load() == Fault::none) return;
  const std::int64_t found = std::atomic_ref(fault.found).load();
  const std::int64_t bound = std::atomic_ref(fault.bound).load();
  switch (std::atomic_ref(fault.cause).exchange(Fault::none)) {
    case Fault::bad_index: reject("the index {} is out of range for an axis of {}", found, bound);
    case Fault::bad_length: reject("the length {} is not from 0 to {}", found, bound);
    case Fault::bad_total: reject("the lengths add up to {}, not {}", found, bound);
    case Fault::not_finite: reject("element {} is not finite", found);
    default: return;  // Another thread has taken it.
  }
}

}  // namespace kiln
