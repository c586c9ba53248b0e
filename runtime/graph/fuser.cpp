#include "runtime/graph/fuser.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"

namespace kiln::graph {
namespace {

using Term = Expression::Term;

constexpr std::size_t most_terms = 8192;

/// The item's index, once it is in the list.
template <class T>
std::size_t intern(std::vector<T>& list, T item) {
  const auto index = static_cast<std::size_t>(std::ranges::find(list, item) - list.begin());
  if (index == list.size()) list.push_back(std::move(item));
  return index;
}

void apply_view(View& view, const Restride& how) {
  for (std::size_t axis = 0; axis < how.origin.size(); ++axis)
    view.offset += how.origin[axis] * view.strides[axis];
  Dims strides;
  for (const Restride::Axis& axis : how.axes)
    strides.push_back(axis.step == 0 ? 0 : axis.step * view.strides[axis.axis]);
  view.strides = std::move(strides);
}

}  // namespace

void Fuser::add_result(Value value, DType dtype) {
  expression_.results.push_back(convert(term_for(value, {}), dtype));
}

std::size_t Fuser::term_for(Value value, const Path& path) {
  if (const auto found = built_.find({value, path}); found != built_.end()) return found->second;
  if (built_.size() > most_terms)
    fail(ErrorKind::limit, "a kernel would have more than {} terms", most_terms);
  const std::size_t term = build(value, path);
  return built_[{value, path}] = term;
}

std::size_t Fuser::build(Value value, const Path& path) {
  if (const std::optional<View>& placed = placements_[value]) return load(*placed, path);
  const Node& node = graph_[value];
  if (node.step) steps_.insert(*node.step);
  if (const auto* number = std::get_if<Number>(&node.what)) {
    // Equal numbers are not merged: the source must not depend on their values.
    expression_.numbers.push_back(*number);
    return intern(expression_.terms,
                  {Term::Kind::number, node.dtype, expression_.numbers.size() - 1});
  }
  if (const auto* apply = std::get_if<Apply>(&node.what)) {
    Term term{
        .kind = Term::Kind::apply, .dtype = compute_type(node.dtype), .functor = apply->functor};
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      term.operands.push_back(
          convert(term_for(node.operands[i], path), compute_type(apply->types[i])));
    }
    return intern(expression_.terms, std::move(term));
  }
  if (std::holds_alternative<Cast>(node.what))
    return convert(term_for(node.operands[0], path), node.dtype);
  Path longer = path;
  longer.push_back(value);
  return term_for(node.operands[0], longer);
}

std::size_t Fuser::load(View view, const Path& path) {
  for (auto step = path.rbegin(); step != path.rend(); ++step)
    apply_view(view, std::get<Restride>(graph_[*step].what));
  const DType dtype = view.dtype;
  return intern(expression_.terms, {Term::Kind::load, dtype, intern(inputs_, std::move(view))});
}

std::size_t Fuser::convert(std::size_t term, DType dtype) {
  if (expression_.terms[term].dtype == dtype) return term;
  return intern(expression_.terms,
                {.kind = Term::Kind::convert, .dtype = dtype, .operands = {term}});
}

}  // namespace kiln::graph
