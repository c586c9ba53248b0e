// Launching from Python: by name, or through a plan.
#pragma once

#include "arrays.h"
#include "handles.h"

namespace kiln::python {

/// These give an array, or a tuple of several. A null context is the usual one of the arrays'
/// device.
nb::object call(Context* context, std::string_view op, const nb::args& inputs,
                const nb::kwargs& given);
nb::object launch(const PreparedPlan& prepared, const nb::args& inputs, const nb::kwargs& given);

/// One object, or a tuple of any other number.
template <class Item, class Convert>
nb::object one_or_tuple(const std::vector<Item>& items, const Convert& convert) {
  if (items.size() == 1) return convert(items[0]);
  nb::list all;
  for (const Item& item : items) all.append(convert(item));
  return nb::tuple(all);
}

}  // namespace kiln::python
