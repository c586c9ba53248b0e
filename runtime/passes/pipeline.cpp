#include "runtime/passes/pipeline.h"

#include "runtime/core/text.h"
#include "runtime/ir/print.h"
#include "runtime/ir/verify.h"
#include "runtime/passes/fuse_attention.h"
#include "runtime/passes/fuse_norms.h"
#include "runtime/passes/fuse_prologues.h"
#include "runtime/passes/join_scatters.h"
#include "runtime/passes/narrow.h"
#include "runtime/passes/order.h"
#include "runtime/passes/pair_products.h"
#include "runtime/passes/partition.h"
#include "runtime/passes/print.h"
#include "runtime/passes/round.h"
#include "runtime/passes/simplify.h"
#include "runtime/passes/verify.h"

namespace kiln::passes {
namespace {

template <class... Parts>
void inspect(Inspection& inspection, std::string_view pass, const ir::Program& program,
             const Parts&... parts) {
  if (inspection.verifies) verify(program, parts...);
  if (inspection.after == pass) inspection.text = to_string(program, parts...);
}

/// For what no longer refers to the graph.
template <class... Parts>
void inspect_against(Inspection& inspection, std::string_view pass, const ir::Signature& signature,
                     const Parts&... parts) {
  if (inspection.verifies) verify(signature, parts...);
  if (inspection.after == pass) inspection.text = to_string(parts...);
}

}  // namespace

bool Inspection::verifies_by_default() {
  static const bool is_set = environment("KILN_VERIFY") == "1";
  return is_set;
}

Tasks plan_tasks(const ir::Program& lowered, const Target& target, Inspection& inspection) {
  inspect(inspection, "lower", lowered);
  const std::optional<ir::Program> narrowed = narrow(lowered);
  inspect(inspection, "narrow", narrowed ? *narrowed : lowered);
  ir::Program program = simplify(narrowed ? *narrowed : lowered);
  inspect(inspection, "simplify", program);
  const Credits credits = fuse_attention(program);
  inspect(inspection, "fuse-attention", program);
  Partition fusions = partition(program, target);
  inspect(inspection, "partition", program, fusions);
  fusions = round(program.graph, std::move(fusions));
  inspect(inspection, "round", program, fusions);
  Tasks tasks = lay_out(program, fusions, target);
  give_credit(credits, tasks);
  inspect_against(inspection, "lay-out", program, tasks);
  return tasks;
}

Tasks merge_tasks(const ir::Signature& signature, Tasks tasks, const Target& target,
                  const Tunings& tunings, Inspection& inspection) {
  tasks = fuse_prologues(std::move(tasks), target, tunings);
  inspect_against(inspection, "fuse-prologues", signature, tasks);
  tasks = pair_products(std::move(tasks), target, tunings);
  inspect_against(inspection, "pair-products", signature, tasks);
  tasks = fuse_norms(std::move(tasks), target, tunings);
  inspect_against(inspection, "fuse-norms", signature, tasks);
  tasks = join_scatters(std::move(tasks), tunings);
  inspect_against(inspection, "join-scatters", signature, tasks);
  return tasks;
}

Executable plan_kernels(const ir::Signature& signature, Tasks tasks, const Target& target,
                        Variant variant, const Tunings& tunings, Inspection& inspection) {
  Schedule schedule = configure(std::move(tasks), target, variant, tunings);
  inspect_against(inspection, "configure", signature, schedule);
  schedule = order(std::move(schedule));
  inspect_against(inspection, "order", signature, schedule);
  const Dims offsets = assign_offsets(schedule);
  inspect_against(inspection, "assign-memory", signature, schedule, offsets);
  return assign_memory(std::move(schedule), offsets);
}

}  // namespace kiln::passes
