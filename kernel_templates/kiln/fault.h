// How a kernel reports bad data. The host reads the report when it synchronizes.
#pragma once

#include <kiln/platform.h>

namespace kiln {

struct Fault {
  enum Cause { none, bad_index, bad_length, bad_total, not_finite };

  i64 cause;
  i64 found;
  i64 bound;

  KILN_DEVICE void report(Cause why, i64 what, i64 limit) {
    native::report(&found, what);
    native::report(&bound, limit);
    native::report(&cause, why);
  }
};

}  // namespace kiln
