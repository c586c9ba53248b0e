#include "runtime/families/opaque.h"

#include "runtime/core/overloaded.h"
#include "runtime/families/attention/attention.h"
#include "runtime/families/nms/nms.h"
#include "runtime/families/scan/scan.h"
#include "runtime/families/scatter/scatter.h"
#include "runtime/families/select/select.h"
#include "runtime/families/sort/sort.h"
#include "runtime/families/user/user.h"
#include "runtime/families/window/window.h"

namespace kiln {

std::vector<View*> OpaqueProblem::views() {
  std::vector<View*> all;
  for (Placed& tensor : inputs) all.push_back(&tensor.view);
  for (Placed& tensor : outputs) all.push_back(&tensor.view);
  return all;
}

bool takes_strides(const OpaqueCall& call) {
  return std::holds_alternative<Attention>(call) ||
         std::holds_alternative<AttentionBackward>(call) || std::holds_alternative<Pooling>(call) ||
         std::holds_alternative<PoolingBackward>(call);
}

std::vector<std::pair<std::size_t, std::size_t>> updates_in_place(const OpaqueCall& call) {
  if (const auto* user = std::get_if<UserCall>(&call)) return updated_operands(*user);
  if (std::holds_alternative<RowReplacement>(call)) return {{0, 0}};
  return {};
}

Kernels plan_opaque(const OpaqueProblem& problem, const Planning& planning, Scratch& scratch) {
  // clang-format off
  return std::visit(Overloaded{
      [&](const Pooling& call) { return Kernels{plan_window(call, problem, planning)}; },
      [&](const PoolingBackward& call) { return Kernels{plan_pool_backward(call.forward, problem, planning)}; },
      [&](const RunningSums&) { return plan_scan(problem, planning, scratch); },
      [&](const EqualRuns& call) { return plan_runs(call.pad, problem, planning, scratch); },
      [&](const Sorting& call) { return plan_sort(call, problem, planning, scratch); },
      [&](const Selection& call) { return plan_select(call, problem, planning, scratch); },
      [&](const Suppression& call) { return plan_nms(call, problem, planning, scratch); },
      [&](const SegmentSums&) { return plan_segment_sums(problem, planning, scratch); },
      [&](const RowReplacement&) { return plan_replace_rows(problem, planning); },
      [&](const Attention& call) { return plan_attention(call, problem, planning, scratch); },
      [&](const AttentionBackward& call) { return plan_attention_backward(call, problem, planning, scratch); },
      [&](const UserCall& call) { return plan_user(call, problem, planning, scratch); }},
    problem.call);
  // clang-format on
}

}  // namespace kiln
