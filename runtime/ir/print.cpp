#include "runtime/ir/print.h"

#include <algorithm>

#include "cache/bytes.h"
#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/overloaded.h"
#include "runtime/core/text.h"
#include "runtime/user/definition.h"

namespace kiln::ir {
namespace {

using kiln::to_string;

/// What stands before a node's operands, and after them.
struct Spelling {
  std::string name;
  std::string details{};
};

std::string listed(const std::vector<Value>& values) {
  return values.empty() ? "" : "%" + join(values, ", %");
}

std::string spell_windows(const Pooling& pooling) {
  constexpr std::array names = {"max", "max_with_position", "mean", "padded_mean", "every_tap"};
  std::string text = fmt::format("{} channels={}", names.at(static_cast<std::size_t>(pooling.what)),
                                 pooling.channel_axis);
  for (const Pooling::Axis& axis : pooling.axes)
    text += " " + to_string(Dims{axis.taps, axis.step, axis.dilation, axis.pad, axis.numbering});
  return text;
}

/// The tensors' shapes and dtypes, which are printed beside it, say the rest.
std::string spell_bindings(const UserCall& call) {
  const Definition& definition = *call.definition;
  std::string text = definition.name + "#" + definition.digest;
  for (std::size_t i = 0; i < call.types.size(); ++i)
    text += fmt::format(" {}={}", definition.types[i].name, short_name(call.types[i]));
  for (std::size_t slot = 0; slot < call.values.size(); ++slot) {
    if (call.values[slot] != 0 && !definition.slot_names[slot].ends_with(')'))
      text += fmt::format(" {}={}", definition.slot_names[slot], call.values[slot]);
  }
  return text;
}

/// A term with no operands is written where it is used.
std::string spell_scores(const ScoreFunction& function) {
  using Kind = ScalarTerm::Kind;
  constexpr std::array arguments = {"product", "batch", "head", "query", "key"};
  constexpr std::array bounds = {"start", "end", "lowest", "highest"};
  std::vector<std::string> names;
  std::vector<std::string> statements;
  for (const ScalarTerm& term : function.terms) {
    std::vector<std::string> operands;
    for (const std::size_t operand : term.operands) operands.push_back(names[operand]);
    if (operands.empty()) {
      names.push_back(term.kind == Kind::load ? arguments.at(term.index)
                      : term.kind == Kind::fault
                          ? "fault"
                          : fmt::format("{} number{}", short_name(term.dtype), term.index));
      continue;
    }
    const std::string callee = term.kind == Kind::load    ? fmt::format("tensor{}", term.index)
                               : term.kind == Kind::apply ? ir::to_string(term.functor)
                                                          : "convert";
    names.push_back(fmt::format("t{}", statements.size()));
    statements.push_back(fmt::format("{} {} = {}({})", short_name(term.dtype), names.back(), callee,
                                     join(operands)));
  }
  const auto result = [&](std::string_view name, std::optional<std::size_t> term) {
    if (term) statements.push_back(fmt::format("{} = {}", name, names[*term]));
  };
  result("score", function.score);
  result("factor", function.factor);
  for (std::size_t i = 0; i < bounds.size(); ++i) result(bounds.at(i), function.band.at(i));
  result("gain", function.gain);
  result("slope", function.slope);
  return "{" + join(statements, "; ") + "}";
}

std::string spell_steps(const Iota& iota) {
  return to_string(iota.steps) + (iota.first != 0 ? fmt::format("{:+}", iota.first) : "") +
         (iota.group != 1 ? fmt::format("/{}", iota.group) : "");
}

Spelling spell(const Input& input) { return {fmt::format("input {}", input.index)}; }
Spelling spell(const Empty& /*empty*/) { return {"empty"}; }
Spelling spell(const Iota& iota) { return {"iota", spell_steps(iota)}; }
Spelling spell(const Cast& cast) { return {cast.rounds ? "cast" : "convert"}; }
Spelling spell(const Reshape& /*reshape*/) { return {"reshape"}; }
Spelling spell(const Scatter& scatter) { return {"scatter", fmt::format("axis={}", scatter.axis)}; }
Spelling spell(const Concat& concat) { return {"concat", fmt::format("axis={}", concat.axis)}; }
Spelling spell(const Output& output) { return {"output", std::to_string(output.index)}; }
Spelling spell(const DataLength& length) { return {"data_length", length.attribute}; }

Spelling spell(const Number& number) {
  if (!number.input) return {"number", fmt::format("{:#x}", number.bits)};
  return {"number", fmt::format("input {}{}", *number.input, number.wraps ? " wraps" : "")};
}

Spelling spell(const Gather& gather) {
  return {"gather", fmt::format("axis={}{}", gather.axis, gather.by_element ? " by element" : "")};
}

Spelling spell(const Resample& resample) {
  std::vector<std::string> details;
  for (const auto& [axis, sampling] : resample.axes)
    details.push_back(fmt::format("axis {} {}", axis, to_string(sampling)));
  if (resample.fill.bits != 0) details.push_back(fmt::format("with {:#x}", resample.fill.bits));
  return {"resample", join(details)};
}

Spelling spell(const Restride& restride) {
  std::vector<std::string> axes;
  for (const auto [axis, step] : restride.axes) {
    axes.push_back(step == 0   ? "_"
                   : step == 1 ? std::to_string(axis)
                               : fmt::format("{}*{}", axis, step));
  }
  const bool moves = std::ranges::count(restride.origin, 0) != std::ssize(restride.origin);
  return {"restride",
          "[" + join(axes) + "]" + (moves ? " from " + to_string(restride.origin) : "")};
}

Spelling spell(const Reduce& reduce) {
  return {"reduce", fmt::format("{}{} axes={} in {}", reduce.reducer.name,
                                reduce.in_one_pass ? " or " + reduce.in_one_pass->name : "",
                                to_string(reduce.axes), short_name(reduce.type))};
}

Spelling spell(const Contract& contract) {
  std::string details =
      fmt::format("{} keeps {}{}{}", to_string(contract.space), contract.kept,
                  contract.tf32 ? " tf32" : "", contract.ragged_b ? " ragged" : "");
  for (std::size_t operand = 0; operand < 2; ++operand) {
    details += operand == 0 ? " a=" : " b=";
    for (const Iota& coordinate : contract.coordinates.at(operand))
      details += spell_steps(coordinate);
  }
  return {"contract", details};
}

Spelling spell(const Opaque& opaque) {
  std::string details = ir::to_string(opaque.call);
  for (const Number& number : numbers_in(opaque.call))
    details += fmt::format(" {}:{}", short_name(number.dtype), spell(number).details);
  for (const TensorSpec& spec : std::span(opaque.outputs).subspan(1))
    details += fmt::format(" and {}{}", short_name(spec.dtype), to_string(spec.shape));
  return {"opaque", details};
}

/// The operands' types are left out where they are all the result's.
Spelling spell(const Apply& apply, DType result) {
  Spelling spelling{ir::to_string(apply.functor)};
  if (std::ranges::count(apply.types, result) == std::ssize(apply.types)) return spelling;
  spelling.details = "of";
  for (const DType type : apply.types) spelling.details += fmt::format(" {}", short_name(type));
  return spelling;
}

}  // namespace

std::string to_string(const Functor& functor) {
  return functor.definition.empty() ? functor.name
                                    : functor.name + "#" + cache::digest_of(functor.definition);
}

std::string to_string(const OpaqueCall& call) {
  // clang-format off
  return std::visit(Overloaded{
      [](const Pooling& pooling) { return "pool " + spell_windows(pooling); },
      [](const PoolingBackward& backward) { return "pool_backward " + spell_windows(backward.forward); },
      [](const RunningSums&) { return std::string("running_sums"); },
      [](const EqualRuns& runs) { return fmt::format("equal_runs pad={}", runs.pad); },
      [](const Sorting& sorting) {
        return fmt::format("sort descending={} keys={} positions={} bits={}", sorting.descending,
                           sorting.keys, sorting.positions, sorting.bits);
      },
      [](const Selection& selection) { return fmt::format("select {}{}", selection.largest ? "largest" : "smallest", selection.sorted ? " sorted" : ""); },
      [](const Suppression& nms) { return fmt::format("nms threshold={} plus_one={}", nms.threshold, nms.plus_one); },
      [](const SegmentSums&) { return std::string("segment_sums"); },
      [](const RowReplacement&) { return std::string("replace_rows"); },
      [](const Attention& attention) {
        return fmt::format("attention {} empty={}", spell_scores(attention.scores), attention.empty_rows_are_nan ? "nan" : "0");
      },
      [](const AttentionBackward& backward) {
        constexpr std::array passes = {"queries", "keys", "scores"};
        return fmt::format("attention_backward of {} {}", passes.at(static_cast<std::size_t>(backward.pass)), spell_scores(backward.scores));
      },
      [](const UserCall& user) { return spell_bindings(user); }},
    call);
  // clang-format on
}

std::string to_string(const Node& node) {
  auto [text, details] =
      std::visit(Overloaded{[&](const Apply& apply) { return spell(apply, node.dtype); },
                            [](const auto& what) { return spell(what); }},
                 node.what);
  if (!node.operands.empty()) text += "(" + listed(node.operands) + ")";
  if (!details.empty()) text += " " + details;
  return fmt::format("{} : {}{}", text, short_name(node.dtype), kiln::to_string(node.shape));
}

std::string to_string(const Program& program) {
  std::string text;
  for (Value value = 0; value < program.graph.size(); ++value)
    text += fmt::format("%{} = {}\n", value, to_string(program.graph[value]));
  return text + "return " + listed(program.results) + "\n";
}

}  // namespace kiln::ir
