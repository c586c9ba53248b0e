// Functors of indices: checks that report a fault, and reads from a table that lies row-major.
#pragma once

#include <kiln/convert.h>
#include <kiln/fault.h>

namespace kiln::op {

/// The index counted from the front. A bad one is reported, and gives `extent`.
template <class T>
KILN_DEVICE i64 check_index(T given, i64 extent, Fault* fault) {
  i64 index = static_cast<i64>(given);
  if (is_signed_integer<T> && index < 0) index += extent;
  if (static_cast<u64>(index) < static_cast<u64>(extent)) return index;
  fault->report(Fault::bad_index, static_cast<i64>(given), extent);
  return extent;
}

/// The start of a slice of `count`, counted from the front. A slice that does not fit is reported,
/// by its first or its last index, and gives the shift that writes nothing.
template <class T>
KILN_DEVICE i64 check_start(T given, i64 count, i64 extent, Fault* fault) {
  const i64 start = check_index(given, extent, fault);
  if (start <= extent - count) return start;
  if (start < extent) fault->report(Fault::bad_index, start + count - 1, extent);
  return smallest_integer<i64>;
}

/// A bad length is reported, and gives 0.
KILN_DEVICE i64 check_length(i64 length, i64 most, Fault* fault) {
  if (length >= 0 && length <= most) return length;
  fault->report(Fault::bad_length, length, most);
  return 0;
}

/// Whether some lengths add up as they must. If one of them is bad, that is what is reported.
KILN_DEVICE bool check_total(i64 total, i64 wanted, Fault* fault) {
  if (total != wanted && native::observe(&fault->cause) == Fault::none)
    fault->report(Fault::bad_total, total, wanted);
  return total == wanted;
}

template <class T>
KILN_DEVICE T check_finite(T x, i64 position, Fault* fault) {
  if (x - x != 0) fault->report(Fault::not_finite, position, 0);
  return x;
}

KILN_DEVICE bool within(i64 index, i64 extent) {
  return static_cast<u64>(index) < static_cast<u64>(extent);
}

template <class Stored, class T>
KILN_DEVICE T take_if(const Stored* table, bool wanted, i64 index, T otherwise) {
  return wanted ? convert<T>(table[index]) : otherwise;
}

/// A binary search: counts those of a sorted table's first `size` entries that `goes_before`
/// accepts.
template <class T, class Test>
KILN_DEVICE i64 bisect(const T* table, i64 size, Test goes_before) {
  i64 low = 0;
  while (low < size) {
    const i64 middle = (low + size) >> 1;
    if (goes_before(table[middle])) {
      low = middle + 1;
    } else {
      size = middle;
    }
  }
  return low;
}

template <class T>
KILN_DEVICE i64 count_below(const T* table, i64 size, T key) {
  return bisect(table, size, [key](T entry) { return entry < key; });
}

template <class T>
KILN_DEVICE i64 count_up_to(const T* table, i64 size, T key) {
  return bisect(table, size, [key](T entry) { return entry <= key; });
}

}  // namespace kiln::op
