// A driver graph of CUDA or HIP. It is built node by node, and not by a capture, which any other
// thread's wait for the device would break.

#include <vector>

#include "runtime/backends/gpu_driver.h"

namespace kiln {

class GpuDriver::Chain final : public DriverGraph {
 public:
  explicit Chain(GpuDriver& driver) : driver_(driver), api_(driver.api_) {
    const RelaxedScope scope(driver_);
    driver_.check(api_.graph_create(&graph_, 0), "creating a graph");
  }
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;

  ~Chain() override {
    const RelaxedScope scope(driver_);
    if (exec_ != nullptr) api_.exec_destroy(exec_);
    api_.graph_destroy(graph_);
  }

  void append(const KernelLaunch& kernel) override {
    const RelaxedScope scope(driver_);
    nodes_.push_back(driver_.add_node(graph_, nodes_.empty() ? nullptr : nodes_.back(), kernel));
  }

  void instantiate() override {
    const RelaxedScope scope(driver_);
    driver_.check(api_.graph_instantiate(&exec_, graph_, 0), "instantiating a graph");
  }

  void update(std::size_t place, const KernelLaunch& kernel) override {
    const RelaxedScope scope(driver_);
    driver_.set_node(exec_, nodes_[place], kernel);
  }

  void launch(NativeStream stream) override {
    const RelaxedScope scope(driver_);
    driver_.check(api_.exec_launch(exec_, stream), "a launch");
  }

 private:
  GpuDriver& driver_;
  const GpuApi& api_;
  /// It is kept because its nodes name those of the executable graph.
  NativeGraph graph_ = nullptr;
  NativeGraphExec exec_ = nullptr;
  std::vector<NativeNode> nodes_;
};

std::unique_ptr<DriverGraph> GpuDriver::create_graph() {
#define KILN_REQUIRE(name, ...) \
  if (api_.name == nullptr) return nullptr;
  KILN_GRAPH_FUNCTIONS(KILN_REQUIRE)
#undef KILN_REQUIRE
  return std::make_unique<Chain>(*this);
}

}  // namespace kiln
