// A model's folder, loaded onto a device.
#pragma once

#include <kiln/export.h>
#include <kiln/handle.h>
#include <kiln/runtime.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace kiln {

namespace detail {
struct ModelState;
}

template <class T>
using ByName = std::map<std::string, T, std::less<>>;

/// A plan with its weights and its state, such as a cache. Copies share that state, so their runs
/// must follow each other, as they do on one stream.
class KILN_API Model : public detail::Handle<const detail::ModelState> {
 public:
  Model() = default;
  /// Makes the kernels ready for all of its lengths, and uploads and folds the weights.
  Model(const Runtime& runtime, const std::filesystem::path& folder);

  /// What run() takes and gives, with each named length at its longest. An input that it
  /// overwrites is also an output of the same name.
  ByName<OperandSpec> inputs() const;
  ByName<TensorSpec> outputs() const;

  /// Queues the kernels, which also update the state. Named lengths come from the inputs' shapes.
  /// With `make_output`, the caller provides each output.
  ByName<Tensor> run(const ByName<Operand>& inputs, const Stream& stream = {},
                     const std::function<Tensor(std::string_view name, const TensorSpec&)>&
                         make_output = {}) const;

  /// The same model and state at one value of each length, for those that no shape gives.
  Model at(const Lengths& lengths) const;

  /// The very tensors that a run reads and updates.
  const ByName<Tensor>& state() const;
  /// Waits for `stream`, and gives the state the values that it was loaded with.
  void reset(const Stream& stream = {}) const;
};

}  // namespace kiln
