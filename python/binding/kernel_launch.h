// Launching a user's own kernel with Python's values as its arguments.
#pragma once

#include <kiln/module.h>

#include "context.h"

namespace kiln::python {

/// On the stream of `like`, or else of the first array. With neither, it waits for the kernel.
void launch(Context& context, const Function& function, Launch how, const nb::args& arguments,
            nb::handle like);

}  // namespace kiln::python
