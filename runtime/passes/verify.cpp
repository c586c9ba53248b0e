#include "runtime/passes/verify.h"

#include <algorithm>
#include <map>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ir/verify.h"
#include "runtime/passes/ir_names.h"
#include "runtime/passes/order.h"

namespace kiln::passes {
namespace {

void verify_use(const Graph& graph, const Partition& partition, const Fusion& fusion,
                const Use& use) {
  const Node& node = graph[use.value];
  const std::string place = fmt::format("a use of %{}", use.value);
  if (use.stored && !partition.rounded.empty() && is_half(partition.stored_dtype(graph, use.value)))
    expect(partition.rounded[use.value], place, "what is stored in 16 bits is rounded");
  if (fusion.family == Fusion::Family::opaque) return;
  const Reach reach = reach_of(use.at.shape, use.at.strides);
  expect(use.at.size() == element_count(fusion.space) && strides_over(use.at, fusion.space), place,
         "it has strides over its kernel's space");
  const std::int64_t size =
      element_count(use.stored && node.is<Scatter>() ? graph[node.operands[1]].shape : node.shape);
  expect(use.at.offset + reach.begin >= 0 && use.at.offset + reach.end <= size, place,
         "it stays within its value");
  expect(!use.stored || reach.size() == size, place, "all of it is stored");
  expect(use.operands.size() == (use.loaded ? 0 : fused_operands(node).size()), place,
         "it has its node's operands");
  for (const std::size_t operand : use.operands)
    expect(&fusion.uses.at(operand) < &use, place, "it follows its operands");
}

/// The bytes of each of a launch's buffers.
Dims bytes_of_buffers(const Signature& signature, const Dims& temporaries) {
  Dims bytes;
  const auto add = [&](const TensorSpec& spec) {
    bytes.push_back(reach_of(spec).size() * bytes_per_element(spec.dtype));
  };
  for (const OperandSpec& input : signature.inputs)
    add(std::holds_alternative<TensorSpec>(input) ? std::get<TensorSpec>(input)
                                                  : TensorSpec{.shape = {0}});
  std::ranges::for_each(signature.outputs, add);
  bytes.insert(bytes.end(), temporaries.begin(), temporaries.end());
  return bytes;
}

/// Follows which buffers have been written.
class Dataflow {
 public:
  Dataflow(const Signature& signature, const Dims& temporaries)
      : inputs_(signature.inputs.size()),
        bytes_(bytes_of_buffers(signature, temporaries)),
        written_(bytes_.size()) {}

  std::int64_t bytes(std::size_t buffer) const { return bytes_.at(buffer); }

  void read(std::size_t buffer) const {
    expect(buffer < inputs_ || bytes(buffer) == 0 || written_[buffer], fmt::format("@{}", buffer),
           "it is written before it is read");
  }
  void write(std::size_t buffer) {
    expect(buffer >= inputs_, fmt::format("@{}", buffer), "no input is written");
    written_.at(buffer) = true;
  }
  void read_outputs(const Signature& signature) const {
    for (std::size_t i = 0; i < signature.outputs.size(); ++i) read(inputs_ + i);
  }

 private:
  std::size_t inputs_;
  Dims bytes_;
  std::vector<bool> written_;
};

void verify_offsets(const Schedule& schedule, const Dims& offsets) {
  const std::vector<Lifetime> lifetimes = lifetimes_of(schedule);
  const std::size_t first = schedule.first_temporary;
  // The temporaries that are alive, by their offsets.
  std::map<std::int64_t, std::size_t> alive;
  for (std::size_t time = 0; time < schedule.steps.size(); ++time) {
    const Step& step = schedule.steps[time];
    for (const std::size_t write : step.writes) {
      const std::size_t own = write - first;
      if (write < first || lifetimes[own].first != time || schedule.temporaries[own] == 0) continue;
      const auto after = alive.lower_bound(offsets[own] + schedule.temporaries[own]);
      if (after != alive.begin()) {
        const auto [offset, other] = *std::prev(after);
        const bool takes_over =
            offset == offsets[own] && lifetimes[other].last == time &&
            std::ranges::count(step.in_place, std::pair(first + other, write)) > 0;
        expect(takes_over || offset + schedule.temporaries[other] <= offsets[own],
               fmt::format("@{}", write), "it overlaps nothing that is alive");
      }
      alive[offsets[own]] = own;
    }
    for (const auto* buffers : {&step.reads, &step.writes}) {
      for (const std::size_t buffer : *buffers) {
        if (buffer < first || lifetimes[buffer - first].last != time) continue;
        const auto ended = alive.find(offsets[buffer - first]);
        if (ended != alive.end() && ended->second == buffer - first) alive.erase(ended);
      }
    }
  }
}

}  // namespace

void verify(const Program& program, const Partition& partition) {
  const Graph& graph = program.graph;
  std::vector<bool> stored(graph.size());
  const auto expect_in_memory = [&](Value value) {
    expect(stored[value] || graph[value].is<Input, Empty>(), fmt::format("%{}", value),
           "it is stored before it is read");
  };
  for (const Fusion& fusion : partition.fusions) {
    std::ranges::for_each(partition.reads_of(graph, fusion), expect_in_memory);
    expect((fusion.anchor(graph) == nullptr) == (fusion.family == Fusion::Family::map), "a fusion",
           "it is of its nodes' family");
    for (const Use& use : fusion.uses) {
      verify_use(graph, partition, fusion, use);
      if (!use.stored) continue;
      expect(!stored[use.value] && partition.storage[use.value] != Storage::none,
             fmt::format("%{}", use.value), "it is stored once");
      stored[use.value] = true;
    }
  }
  std::ranges::for_each(program.results, expect_in_memory);
}

void verify(const Signature& signature, Tasks tasks) {
  Dataflow flow(signature, tasks.temporaries);
  for (Task& task : tasks.tasks) {
    const Accesses accesses = accesses_of(task.problem);
    const auto expect_inside = [&](const View* view, const Dims& shape) {
      const Reach reach = reach_of(shape, view->strides);
      expect(view->offset + reach.begin >= 0 &&
                 (view->offset + reach.end) * bytes_per_element(view->dtype) <=
                     flow.bytes(view->buffer),
             fmt::format("a view of @{}", view->buffer), "it stays within its buffer");
    };
    if (const auto* opaque = std::get_if<OpaqueProblem>(&task.problem)) {
      for (const auto* tensors : {&opaque->inputs, &opaque->outputs}) {
        for (const Placed& tensor : *tensors) expect_inside(&tensor.view, tensor.shape);
      }
    } else {
      for (const View* view : accesses.reads_in_step) expect_inside(view, accesses.shape);
      for (const View* view : accesses.writes) {
        if (!accesses.scatters) expect_inside(view, accesses.shape);
      }
    }
    if (const auto* product = std::get_if<ContractProblem>(&task.problem)) {
      for (const GemmOperand& operand : product->operands) {
        if (operand.tensor.view.buffer != shared_buffer)
          expect_inside(&operand.tensor.view, operand.tensor.shape);
      }
      if (product->twin) expect_inside(&*product->twin, product->operands[1].tensor.shape);
    }
    if (const auto* streamed = std::get_if<StreamedProblem>(&task.problem)) {
      expect_inside(&streamed->rows, streamed->shape);
      for (const Load& load : streamed->prologue_inputs) {
        if (!load.view().is_iota()) expect_inside(&load.view(), streamed->shape);
      }
    }
    for (const View* view : accesses.reads()) flow.read(view->buffer);
    for (const View* view : accesses.writes) flow.write(view->buffer);
  }
  flow.read_outputs(signature);
}

void verify(const Signature& signature, const Schedule& schedule, const Dims& offsets) {
  Dataflow flow(signature, schedule.temporaries);
  for (const Step& step : schedule.steps) {
    for (const std::size_t buffer : step.reads) flow.read(buffer);
    for (const std::size_t buffer : step.writes) flow.write(buffer);
    for (const Dispatch& dispatch : step.dispatches) {
      for (const KernelCall::AddressGap& gap : dispatch.addresses) {
        expect(gap.buffer == fault_buffer || std::ranges::count(step.reads, gap.buffer) > 0 ||
                   std::ranges::count(step.writes, gap.buffer) > 0,
               fmt::format("@{}", gap.buffer), "a step lists each buffer that its kernels get");
      }
    }
  }
  flow.read_outputs(signature);
  if (!offsets.empty()) verify_offsets(schedule, offsets);
}

}  // namespace kiln::passes
