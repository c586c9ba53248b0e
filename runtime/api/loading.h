// From a request that has been read to its plan and its tensors on the device.
#pragma once

#include <kiln/runtime.h>

#include "runtime/engine/plan.h"
#include "runtime/request/request.h"

namespace kiln {

/// Refuses an input that has no values, or whose file does not hold what the request says.
void require_values(const request::Input& input, request::SafetensorsFiles& files);
/// Refuses tensors that the device could not hold, before anything is compiled or allocated.
void require_room(const request::Request& request, const DeviceInfo& device);

/// A tensor with no more alignment than its spec says, so that a request can replay any call.
Tensor allocate_as(const Runtime& runtime, const TensorSpec& spec);
/// State that has no values starts as zeros. Any other tensor with none is left as it is.
void fill(const Tensor& tensor, const request::Input& input, request::SafetensorsFiles& files);

/// Uploads and folds the request's constants, for the plans of `folded`.
void load_constants(const Runtime& runtime, const request::Request& request,
                    const Computation& folded);

}  // namespace kiln
