#include "runtime/passes/problem.h"

#include <algorithm>
#include <map>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/overloaded.h"
#include "runtime/passes/ir_names.h"
#include "runtime/passes/product.h"

namespace kiln::passes {
namespace {

using Term = Expression::Term;

View whole_view(const Placement& placement, const Copier& copy, Value value, bool row_major) {
  std::optional<View> view = placement.whole(value, row_major);
  return view ? std::move(*view) : copy(value);
}

/// Writes out a fusion as a map over its space. A reduction is one of its terms, and a product is
/// its first load.
class MapBuilder {
 public:
  MapBuilder(const Fusion& fusion, const Placement& placement, const Copier& copy)
      : fusion_(fusion),
        placement_(placement),
        graph_(placement.graph()),
        copy_(copy),
        addresses_(placement.addresses(fusion)),
        map_{addresses_.space},
        terms_(fusion.uses.size()) {
    map_.expression.terms.reserve(2 * fusion.uses.size());
  }

  MapProblem build() && {
    if (fusion_.family == Fusion::Family::contract) {
      map_.inputs.push_back({{{.dtype = compute_type(graph_[fusion_.anchor(graph_)->value].dtype),
                               .buffer = product_buffer,
                               .strides = row_major_strides(map_.shape)}}});
    }
    for (std::size_t use = 0; use < fusion_.uses.size(); ++use) {
      if (!fusion_.uses[use].stored) continue;
      define_with_operands(use);
      map_.outputs.push_back(in_memory(use));
      map_.expression.results.push_back(convert(*terms_[use], map_.outputs.back().dtype));
      if (fusion_.scatters(graph_)) add_shift(fusion_.uses[use]);
    }
    return std::move(map_);
  }

 private:
  /// Depth first, so that the source depends on the expression, and not on the graph's order.
  void define_with_operands(std::size_t root) {
    for (std::vector path = {root}; !path.empty();) {
      const std::size_t use = path.back();
      const std::vector<std::size_t>& operands = fusion_.uses[use].operands;
      const auto missing =
          std::ranges::find_if(operands, [&](std::size_t operand) { return !terms_[operand]; });
      if (missing != operands.end()) {
        path.push_back(*missing);
        continue;
      }
      if (!terms_[use]) terms_[use] = define(use);
      path.pop_back();
    }
  }

  std::size_t define(std::size_t index) {
    const Use& use = fusion_.uses[index];
    const std::size_t term = use.loaded ? add_load({{in_memory(index)}}) : compute(use);
    const std::vector<bool>& rounded = placement_.partition().rounded;
    return !rounded.empty() && rounded[use.value] ? convert(term, graph_[use.value].dtype) : term;
  }

  std::size_t compute(const Use& use) {
    const Node& node = graph_[use.value];
    const DType computed = compute_type(node.dtype);
    if (const auto* number = node.as<Number>()) {
      map_.expression.numbers.push_back(*number);
      return add({Term::Kind::number, node.dtype, map_.expression.numbers.size() - 1});
    }
    if (const auto* iota = node.as<Iota>())
      return add_load(use, {{{DType::int64, no_buffer, 1, iota->first, iota->steps, iota->group}}});
    if (node.is<Gather>()) return add_load(use, gathered(node));
    if (node.is<Resample>()) return add_load(use, resampled(node));
    if (node.is<Concat>()) return add_load(use, joined(node));
    if (node.is<Contract>()) return add({Term::Kind::load, computed, 0});
    if (node.is<Apply>()) return call(use);
    const std::size_t operand = *terms_[use.operands[0]];
    if (const auto* cast = node.as<Cast>())
      return convert(operand, cast->rounds ? node.dtype : computed);
    const auto* reduce = node.as<Reduce>();
    if (reduce == nullptr) return operand;  // A view, or a Scatter's updates.
    return add({.kind = Term::Kind::reduce,
                .dtype = computed,
                .functor = use.in_one_pass ? *reduce->in_one_pass : reduce->reducer,
                .operands = {convert(operand, reduce->type)}});
  }

  std::size_t call(const Use& use) {
    const Node& node = graph_[use.value];
    const Apply& apply = *node.as<Apply>();
    Term term{
        .kind = Term::Kind::apply, .dtype = compute_type(node.dtype), .functor = apply.functor};
    if (apply.touches == Apply::Touches::table) {
      std::vector<View>& tables = map_.expression.tables;
      tables.push_back(whole_view(placement_, copy_, node.operands[0], true));
      term.operands.push_back(add({Term::Kind::table, tables.back().dtype, tables.size() - 1}));
    }
    for (const std::size_t operand : use.operands) {
      term.operands.push_back(
          convert(*terms_[operand], compute_type(apply.types[term.operands.size()])));
    }
    if (apply.touches == Apply::Touches::fault)
      term.operands.push_back(add({Term::Kind::fault, DType::int64}));
    return add(std::move(term));
  }

  Load gathered(const Node& node) const {
    const auto [axis, by_element] = *node.as<Gather>();
    View source = whole_view(placement_, copy_, node.operands[0], false);
    View indices = whole_view(placement_, copy_, node.operands[1], false);
    const std::int64_t stride = std::exchange(source.strides[axis], 0);
    if (!by_element) {
      source.strides.insert(
          source.strides.erase(source.strides.begin() + static_cast<std::ptrdiff_t>(axis)),
          indices.strides.size(), 0);
      indices.strides.insert(indices.strides.begin(), axis, 0);
      indices.strides.resize(node.shape.size());
    }
    return {
        {source, indices}, Load::Kind::gathered, {graph_[node.operands[0]].shape[axis]}, stride};
  }

  Load resampled(const Node& node) {
    const Resample& resample = *node.as<Resample>();
    Load load{{whole_view(placement_, copy_, node.operands[0], false)}, Load::Kind::resampled};
    for (const auto& [axis, sampling] : resample.axes) {
      load.axes.push_back({sampling, std::exchange(load.views[0].strides[axis], 0)});
      load.views.push_back({DType::int64, no_buffer, 1, 0, Dims(node.shape.size())});
      load.views.back().strides[axis] = 1;
    }
    if (load.axes[0].sampling.mode == Sampling::Mode::constant) {
      load.fill = map_.expression.numbers.size();
      map_.expression.numbers.push_back(resample.fill);
    }
    return load;
  }

  Load joined(const Node& node) const {
    const std::size_t axis = node.as<Concat>()->axis;
    // A position counts the inner axes too, so that they can merge with this one.
    View positions{
        .dtype = DType::int64, .buffer = no_buffer, .strides = row_major_strides(node.shape)};
    std::fill_n(positions.strides.begin(), axis, 0);
    Load load{{positions}, Load::Kind::joined};
    std::int64_t start = 0;
    for (const Value piece : node.operands) {
      if (start > 0) load.ends.push_back(start * positions.strides[axis]);
      View& view = load.views.emplace_back(whole_view(placement_, copy_, piece, false));
      const std::int64_t extent = graph_[piece].shape[axis];
      // A lone element's stride is free to choose, and this choice lets the axes merge.
      if (extent == 1) view.strides[axis] = positions.strides[axis];
      view.offset -= start * view.strides[axis];
      start += extent;
    }
    return load;
  }

  void add_shift(const Use& scatter) {
    const std::size_t axis = graph_[scatter.value].as<Scatter>()->axis;
    map_.expression.shifts.push_back(
        {*terms_[scatter.operands[1]],
         placement_.whole(scatter.value, false).value().strides[axis]});
  }

  View in_memory(std::size_t use) const {
    const Value value = fusion_.uses[use].value;
    return placement_
        .view({placement_.place_of(value).buffer, addresses_.maps[use]},
              placement_.partition().stored_dtype(graph_, value), map_.shape)
        .value();
  }

  /// `load` is laid over the shape of the use's node.
  std::size_t add_load(const Use& use, Load load) {
    for (View& view : load.views) {
      const IndexMap map =
          compose(use.at, {graph_[use.value].shape, view.strides, view.offset}).value();
      view.offset = map.offset;
      view.strides = strides_over(map, map_.shape).value();
    }
    return add_load(std::move(load));
  }

  std::size_t add_load(Load load) {
    map_.inputs.push_back(std::move(load));
    return add({Term::Kind::load, map_.inputs.back().dtype(), map_.inputs.size() - 1});
  }

  std::size_t convert(std::size_t term, DType dtype) {
    if (map_.expression.terms[term].dtype == dtype) return term;
    const auto [known, is_new] = conversions_.try_emplace({term, dtype});
    if (is_new)
      known->second = add({.kind = Term::Kind::convert, .dtype = dtype, .operands = {term}});
    return known->second;
  }

  std::size_t add(Term term) {
    map_.expression.terms.push_back(std::move(term));
    return map_.expression.terms.size() - 1;
  }

  const Fusion& fusion_;
  const Placement& placement_;
  const Graph& graph_;
  const Copier& copy_;
  Addresses addresses_;
  MapProblem map_;
  /// For each use.
  std::vector<std::optional<std::size_t>> terms_;
  std::map<std::pair<std::size_t, DType>, std::size_t> conversions_;
};

ReduceProblem as_reduction(MapProblem map, const Use& reduction) {
  const Dims strides = strides_over(reduction.at, map.shape).value();
  Dims axes;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] == 0) axes.push_back(static_cast<std::int64_t>(axis));
  }
  return {std::move(map.shape), std::move(axes), std::move(map.inputs), std::move(map.outputs),
          std::move(map.expression)};
}

OpaqueProblem describe_opaque(const Fusion& fusion, const Placement& placement,
                              const Copier& copy) {
  const Graph& graph = placement.graph();
  const Node& node = graph[fusion.uses[0].value];
  const Opaque& opaque = *node.as<Opaque>();
  OpaqueProblem problem{{}, opaque.call};
  for (const Value input : node.operands) {
    problem.inputs.push_back(
        {graph[input].shape, whole_view(placement, copy, input, !takes_strides(opaque.call))});
  }
  for (const TensorSpec& spec : opaque.outputs)
    problem.outputs.push_back({spec.shape, {spec.dtype, no_buffer}});
  for (const Use& use : fusion.uses) {
    const auto* output = graph[use.value].as<Output>();
    problem.outputs[output != nullptr ? output->index : 0].view =
        placement.whole(use.value, false).value();
  }
  return problem;
}

void add_accesses(std::vector<Load>& loads, Accesses& accesses) {
  for (Load& load : loads) {
    for (View& view : load.views) {
      if (!view.is_iota() && view.buffer != product_buffer)
        (load.is_plain() ? accesses.reads_in_step : accesses.other_reads).push_back(&view);
    }
  }
}

}  // namespace

Copier imagined_copies(const Placement& placement) {
  return [&placement](Value value) {
    const Node& node = placement.graph()[value];
    return View{node.dtype, placement.next_buffer(), widest_access, 0,
                row_major_strides(node.shape)};
  };
}

Problem describe(const Fusion& fusion, const Placement& placement, const Copier& copy) {
  if (fusion.family == Fusion::Family::opaque) return describe_opaque(fusion, placement, copy);
  MapProblem map = MapBuilder(fusion, placement, copy).build();
  if (fusion.family == Fusion::Family::map) return map;
  const Use& anchor = *fusion.anchor(placement.graph());
  if (fusion.family == Fusion::Family::reduce) return as_reduction(std::move(map), anchor);
  return with_product(std::move(map), placement.graph()[anchor.value], placement, copy);
}

bool has_room(const Fusion& fusion, const Demand& demand, const Placement& placement) {
  return demand.suits(fusion.family, fusion.space.size()) &&
         demand.suits(fusion.family, placement.addresses(fusion).space.size());
}

bool holds_rows(const Fusion& fusion, const Demand& demand, const Placement& placement,
                const Target& target) {
  return demand.sweeps == 1 ||
         suits_one_kernel(
             std::get<ReduceProblem>(describe(fusion, placement, imagined_copies(placement))),
             target);
}

std::vector<Number*> numbers_of(Problem& problem) {
  std::vector<Number*> all;
  const auto add = [&](std::span<Number> numbers) {
    for (Number& number : numbers) all.push_back(&number);
  };
  std::visit(Overloaded{[&](OpaqueProblem& opaque) { add(numbers_in(opaque.call)); },
                        [&](auto& fused) { add(fused.expression.numbers); }},
             problem);
  if (auto* product = std::get_if<ContractProblem>(&problem);
      product != nullptr && product->prologue)
    add(product->prologue->expression.numbers);
  if (auto* streamed = std::get_if<StreamedProblem>(&problem)) add(streamed->prologue.numbers);
  return all;
}

std::vector<View*> Accesses::reads() const {
  std::vector<View*> views = gemm_operands;
  views.insert(views.end(), reads_in_step.begin(), reads_in_step.end());
  views.insert(views.end(), other_reads.begin(), other_reads.end());
  return views;
}

std::vector<View*> Accesses::all() const {
  std::vector<View*> views = reads();
  views.insert(views.end(), writes.begin(), writes.end());
  return views;
}

bool share_a_buffer(const std::vector<View*>& some, const std::vector<View*>& others) {
  return std::ranges::find_first_of(some, others, {}, &View::buffer, &View::buffer) != some.end();
}

Accesses accesses_of(Problem& problem) {
  Accesses accesses;
  const auto of_opaque = [&](OpaqueProblem& opaque) {
    for (Placed& output : opaque.outputs) accesses.writes.push_back(&output.view);
    for (Placed& input : opaque.inputs) accesses.other_reads.push_back(&input.view);
    for (const auto& [input, output] : updates_in_place(opaque.call))
      accesses.updates.emplace_back(&opaque.inputs[input].view, &opaque.outputs[output].view);
  };
  const auto of_fused = [&](auto& fused) {
    accesses.shape = fused.shape;
    accesses.scatters = !fused.expression.shifts.empty();
    for (View& output : fused.outputs) accesses.writes.push_back(&output);
    add_accesses(fused.inputs, accesses);
    for (View& table : fused.expression.tables) accesses.other_reads.push_back(&table);
  };
  std::visit(Overloaded{of_opaque, of_fused}, problem);
  if (auto* product = std::get_if<ContractProblem>(&problem)) {
    accesses.shape.resize(product->kept);
    for (GemmOperand& operand : product->operands) {
      if (operand.tensor.view.buffer != shared_buffer)
        accesses.gemm_operands.push_back(&operand.tensor.view);
    }
    if (product->prologue) {
      for (Load& load : product->prologue->inputs)
        accesses.other_reads.push_back(load.views.data());
    }
    if (product->twin) accesses.gemm_operands.push_back(&*product->twin);
  }
  if (auto* streamed = std::get_if<StreamedProblem>(&problem)) {
    accesses.shape.resize(streamed->k.begin);
    accesses.gemm_operands.push_back(&streamed->rows);
    for (Load& load : streamed->prologue_inputs) {
      if (!load.view().is_iota()) accesses.other_reads.push_back(load.views.data());
    }
  }
  return accesses;
}

}  // namespace kiln::passes
