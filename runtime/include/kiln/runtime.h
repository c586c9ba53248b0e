#pragma once

#include <kiln/export.h>
#include <kiln/graph.h>
#include <kiln/handle.h>
#include <kiln/module.h>
#include <kiln/operand.h>
#include <kiln/options.h>
#include <kiln/plan.h>
#include <kiln/stream.h>
#include <kiln/tensor.h>

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln {

namespace detail {
struct RuntimeState;
}

struct DeviceInfo {
  std::string id;      ///< As Options::device spells it: `cuda:0`.
  std::string name;    ///< The product's name.
  std::string target;  ///< What its kernels are compiled for: `sm_90`.
  int wave_size = 0;
  std::uint64_t memory_bytes = 0;
};

/// Totals since the Runtime was made.
struct Stats {
  std::uint64_t compiled = 0;    ///< Modules compiled.
  std::uint64_t cache_hits = 0;  ///< Modules wanted and found, in memory or in a store.
  std::uint64_t promoted = 0;    ///< Hot calls that have moved to their exact kernels.
  double compile_seconds = 0;    ///< The time that those compiles took, on any thread.
};

/// One device, with the caches that serve it. A forked child must make a Runtime of its own.
class KILN_API Runtime : public detail::Handle<detail::RuntimeState> {
 public:
  explicit Runtime(const Options& options = {});

  const DeviceInfo& device() const;
  Stats stats() const;

  /// Queues an operator that has one output, and allocates that output, row-major.
  Tensor call(std::string_view op, List<Operand> inputs, const Attributes& attributes = {},
              const Stream& stream = {}) const;
  /// The same for any number of outputs. With `make_output`, the caller provides each of them.
  std::vector<Tensor> call_many(
      std::string_view op, List<Operand> inputs, const Attributes& attributes = {},
      const Stream& stream = {},
      const std::function<Tensor(const TensorSpec&)>& make_output = {}) const;
  /// Writes the caller's tensors. An elementwise operator's output may be one of its inputs.
  void call_into(std::string_view op, List<Operand> inputs, List<Tensor> outputs,
                 const Attributes& attributes = {}, const Stream& stream = {}) const;

  /// Does all of a call's work but the launch. Outputs are row-major unless `outputs` says
  /// otherwise.
  Plan prepare(std::string_view op, List<OperandSpec> inputs, const Attributes& attributes = {},
               List<TensorSpec> outputs = {}) const;

  /// The same on a thread of its own. Any error comes from the future.
  std::future<Plan> prepare_async(std::string_view op, List<OperandSpec> inputs,
                                  const Attributes& attributes = {},
                                  List<TensorSpec> outputs = {}) const;

  /// A plan that takes the graph's inputs, in order, and writes these of its nodes.
  Plan prepare(const Graph& graph, List<Node> outputs, List<TensorSpec> layouts = {}) const;

  /// Compiles the caller's own kernels, or finds them in the cache.
  Module compile(const Source& source) const;

  /// Allocates in the order of `stream`, and frees in that order once the last view is gone.
  Tensor empty(const TensorSpec& spec, const Stream& stream = {}) const;

  /// A new row-major tensor with these values.
  template <class T>
  Tensor tensor(const std::vector<T>& values, Dims shape) const {
    Tensor result = empty({dtype_of<T>(), std::move(shape)});
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<std::uint8_t> bytes(values.begin(), values.end());
      result.write(std::as_bytes(std::span(bytes)));
    } else {
      result.write(std::as_bytes(std::span(values)));
    }
    return result;
  }

  /// Gives the system the freed memory that Kiln was keeping for reuse. It waits for the whole
  /// device, so no stream may be under capture.
  void release_memory() const;

  /// A view of the caller's memory on this device. The tensor holds on to `owner`, if given.
  Tensor wrap(void* data, const TensorSpec& spec, std::shared_ptr<void> owner = {}) const;
  /// Takes over a DLPack tensor. If this throws, or it has no deleter, it is still the caller's.
  /// Pinned and managed memory count as both the host's and the GPU's.
  Tensor from_dlpack(DLManagedTensor* tensor) const;

  Stream default_stream() const;
  Stream create_stream() const;
  /// The caller's `CUstream` or `hipStream_t`. It must outlive the tensors allocated on it.
  Stream wrap_stream(void* native) const;
};

}  // namespace kiln
