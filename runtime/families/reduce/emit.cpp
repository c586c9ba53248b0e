#include "runtime/families/reduce/emit.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/load_writer.h"

namespace kiln {
namespace {

/// Writes one kernel. Its body names a term `t<number>`, and a term's reducer `r<number>`.
class ReduceWriter {
 public:
  ReduceWriter(const ConfiguredReduce& reduce, KernelWriter& writer)
      : problem_(reduce.problem),
        sweeps_(reduce.sweeps),
        shape_(reduce.shape),
        config_(reduce.config),
        writer_(writer),
        defined_(sweeps_.after.size()) {}

  Kernel whole();
  std::string in_block();
  Kernel partial(const Partials& partials);
  Kernel merge(const Partials& partials);

 private:
  using TermKind = Expression::Term::Kind;

  static std::string rows_of(const Typed& view, const Typed& layout) {
    return fmt::format("Rows<{}, {}>{{{}, {}}}", view.type, layout.type, view.value, layout.value);
  }
  static std::string kept_definition(std::size_t term) {
    return fmt::format("const auto t{0} = each{0}[which];", term);
  }
  std::vector<Run> row_runs(const View& view) const {
    return runs_of(problem_.shape, view.strides, 0, problem_.kept_rank());
  }
  /// What the body calls its first parameter.
  std::string_view self() const { return config_.band > 1 ? "band" : "row"; }
  void line(const std::string& text) { body_ += "        " + text + "\n"; }

  /// What a sweep is given for one of the problem's inputs.
  std::string swept_input(std::size_t index);
  std::string input(const Load& load);
  std::string per_row_input(Load load, std::int64_t width = 1);
  std::string operand(const View& view, bool is_input);
  std::string operand_across(View view, bool is_input, const std::vector<Run>& rows,
                             const std::vector<Run>& inner);
  std::string reducer_type(std::size_t term) const;
  /// Defines the per-row terms that these need and that are not yet there.
  void define_per_row(const std::vector<std::size_t>& roots);
  /// Opens a loop over a band's rows, in which these per-row terms are defined.
  void begin_each_row(const std::vector<std::size_t>& roots);
  /// Keeps the per-row terms that these need, for each of a band's rows. Gives their definitions.
  std::vector<std::string> keep_for_band(const std::vector<std::size_t>& roots);
  /// Keeps every per-row input, from one pack of each.
  void read_band();
  void sweep(std::size_t number);
  void write_per_row_outputs();
  void write_whole_body();
  /// The space, the body and the held inputs.
  std::vector<std::string> write_arguments();
  std::string config_type() const;
  Kernel finish();
  Kernel finish_outer();

  const ReduceProblem& problem_;
  const ReduceSweeps& sweeps_;
  const ReduceShape& shape_;
  const ReduceConfig& config_;
  KernelWriter& writer_;
  std::string body_;
  std::vector<bool> defined_;
  /// The reductions of the sweeps so far.
  std::vector<std::size_t> combined_;
  /// The per-row terms that a band has an array for, each with its definition from that.
  std::map<std::size_t, std::string> kept_;
  /// By number: the inputs that stay on chip, and those that each sweep reads from memory.
  std::map<std::size_t, std::string> held_;
  std::map<std::size_t, std::string> reread_;
};

std::string ReduceWriter::swept_input(std::size_t index) {
  const Load& load = problem_.inputs[index];
  const bool streamed = is_streamed(problem_, load.likeness());
  if (load.is_plain() && !streamed) return fmt::format("{}.of({})", self(), input(load));
  // These take many arguments, so all the sweeps use one set.
  const bool held = streamed && config_.holds_rows();
  std::string& text = (held ? held_ : reread_)[index];
  if (text.empty()) text = input(load);
  return held ? fmt::format("in{}", index) : fmt::format("{}.of({})", self(), text);
}

std::string ReduceWriter::input(const Load& load) {
  if (load.is_plain()) return operand(load.view(), true);
  const bool packed = !shape_.is_ragged();
  const Typed all = write_load(writer_, load, problem_.shape, packed ? shape_.width : 1);
  return fmt::format("FlatRows<{}, {}>{{{}}}", packed, all.type, all.value);
}

std::string ReduceWriter::per_row_input(Load load, std::int64_t width) {
  Dims rows = problem_.shape;
  rows.resize(problem_.kept_rank());
  for (View& view : load.views) view.strides.resize(rows.size());
  return write_load(writer_, load, rows, width).text();
}

std::string ReduceWriter::operand(const View& view, bool is_input) {
  const std::vector<Run> rows = row_runs(view);
  const std::vector<Run> inner =
      runs_of(problem_.shape, view.strides, problem_.kept_rank(), problem_.shape.size());
  if (config_.band > 1 && !config_.is_outer) return operand_across(view, is_input, rows, inner);
  // Each row's packs start where the skew puts them, which is aligned only if its stride agrees.
  View each_row = view;
  for (const Run& run : rows) {
    const std::int64_t drift = run.extent == 1 ? 0
                               : rows.size() > 1 && shape_.skew != 0
                                   ? 1
                                   : run.stride - shape_.skew * inner[0].stride;
    each_row.align =
        std::min(each_row.align,
                 alignment_of(static_cast<std::uint64_t>(drift * bytes_per_element(view.dtype))));
  }
  const std::int64_t width = shape_.width;
  const Typed first = is_input ? writer_.input(each_row, inner, width, shape_.skew != 0)
                               : writer_.output(each_row, inner, width, shape_.skew != 0);
  const Typed starts = writer_.layout(rows);
  if (!config_.is_outer) return rows_of(first, starts);
  const std::int64_t step = view.strides[problem_.kept_rank() - 2];
  return fmt::format("OuterRows<Rows<{}, {}>, {}>{{{}, {}}}", first.type, starts.type,
                     writer_.index_type(), rows_of(first, starts),
                     step == 0 ? "0" : writer_.index(step));
}

std::string ReduceWriter::operand_across(View view, bool is_input, const std::vector<Run>& rows,
                                         const std::vector<Run>& inner) {
  for (const Run& run : inner)
    view.align = std::min(
        view.align,
        alignment_of(static_cast<std::uint64_t>(run.stride * bytes_per_element(view.dtype))));
  const Typed firsts =
      is_input ? writer_.input(view, rows, config_.band) : writer_.output(view, rows, config_.band);
  return rows_of(firsts, writer_.layout(inner));
}

std::string ReduceWriter::reducer_type(std::size_t term) const {
  const auto& terms = problem_.expression.terms;
  return fmt::format("{}<{}, {}>", terms[term].functor.name,
                     short_name(terms[terms[term].operands[0]].dtype), writer_.index_type());
}

void ReduceWriter::define_per_row(const std::vector<std::size_t>& roots) {
  const auto is_reduction = [&](std::size_t term) {
    return problem_.expression.terms[term].kind == TermKind::reduce;
  };
  for (const std::size_t number : sweeps_.needed_by(
           roots, [&](std::size_t term) { return defined_[term] || is_reduction(term); })) {
    if (!sweeps_.per_row[number]) continue;
    const Expression::Term& term = problem_.expression.terms[number];
    line(term.kind == TermKind::load
             ? fmt::format("const {} t{} = row.read({});", short_name(term.dtype), number,
                           per_row_input(problem_.inputs[term.index]))
             : writer_.definition(problem_.expression, number));
    defined_[number] = true;
  }
}

void ReduceWriter::begin_each_row(const std::vector<std::size_t>& roots) {
  line(fmt::format("KILN_UNROLL for (int which = 0; which < {}; ++which) {{", config_.band));
  line("const auto row = band.row(which);");
  defined_.assign(defined_.size(), false);
  for (const auto& [term, definition] : kept_) {
    line(definition);
    defined_[term] = true;
  }
  for (const std::size_t term : combined_) {
    if (kept_.contains(term)) continue;
    line(fmt::format("const auto& r{0} = all{0}[which];", term));
    line(writer_.definition(problem_.expression, term));
  }
  define_per_row(roots);
}

std::vector<std::string> ReduceWriter::keep_for_band(const std::vector<std::size_t>& roots) {
  const auto is_per_row = [&](std::size_t term) -> bool { return sweeps_.per_row[term]; };
  std::set<std::size_t> needed(roots.begin(), roots.end());
  for (const std::size_t term : sweeps_.needed_by(roots, is_per_row)) {
    const std::vector<std::size_t>& operands = problem_.expression.terms[term].operands;
    needed.insert(operands.begin(), operands.end());
  }
  std::vector<std::string> definitions;
  std::map<std::size_t, std::string> added;
  std::vector<std::size_t> missing;
  for (const std::size_t number : needed) {
    if (!is_per_row(number)) continue;
    definitions.push_back(kept_definition(number));
    if (kept_.contains(number)) continue;
    const Expression::Term& term = problem_.expression.terms[number];
    const std::string_view type = term.kind == TermKind::fault ? "Fault*" : short_name(term.dtype);
    line(fmt::format("{} each{}[{}];", type, number, config_.band));
    added[number] = definitions.back();
    missing.push_back(number);
  }
  if (missing.empty()) return definitions;
  begin_each_row(missing);
  for (const std::size_t term : missing) line(fmt::format("each{0}[which] = t{0};", term));
  line("}");
  kept_.merge(added);
  return definitions;
}

void ReduceWriter::read_band() {
  for (std::size_t number = 0; number < defined_.size(); ++number) {
    const Expression::Term& term = problem_.expression.terms[number];
    if (!sweeps_.per_row[number] || term.kind != TermKind::load) continue;
    line(fmt::format("{} each{}[{}];", short_name(term.dtype), number, config_.band));
    line(fmt::format("band.read({}, each{});",
                     per_row_input(problem_.inputs[term.index], config_.band), number));
    kept_[number] = kept_definition(number);
  }
}

void ReduceWriter::sweep(std::size_t number) {
  const Expression& expression = problem_.expression;
  const std::vector<std::size_t> reductions = sweeps_.reductions_of(number);
  std::vector<std::size_t> roots;
  std::vector<std::size_t> outputs;
  for (const std::size_t term : reductions) roots.push_back(expression.terms[term].operands[0]);
  for (std::size_t i = 0; i < problem_.outputs.size() && number + 1 == sweeps_.count; ++i) {
    if (problem_.is_per_row(problem_.outputs[i])) continue;
    outputs.push_back(i);
    roots.push_back(expression.results[i]);
  }
  // A band has an accumulator, and a value of each per-row term, for each of its rows.
  const std::int64_t band = config_.band;
  std::vector<std::string> statements;
  if (band > 1) {
    statements = keep_for_band(roots);
  } else {
    define_per_row(roots);
  }
  for (const std::size_t term : reductions)
    line(fmt::format(fmt::runtime(band > 1 ? "{} all{}[{}];" : "{} r{};"), reducer_type(term), term,
                     band));

  std::string parameters =
      fmt::format("{}{} i", band > 1 ? "int which, " : "", writer_.index_type());
  std::string operands;
  for (const std::size_t term :
       sweeps_.needed_by(roots, [&](std::size_t each) { return sweeps_.per_row[each]; })) {
    statements.push_back(writer_.definition(expression, term));
    if (expression.terms[term].kind != TermKind::load) continue;
    const std::size_t index = expression.terms[term].index;
    parameters += fmt::format(", {} x{}", short_name(problem_.inputs[index].view().dtype), index);
    operands += ", " + swept_input(index);
  }
  for (const std::size_t term : reductions) {
    writer_.mention(lower_case(expression.terms[term].functor.name));
    statements.push_back(
        fmt::format(fmt::runtime(band > 1 ? "all{}[which].add(t{}, i);" : "r{}.add(t{}, i);"), term,
                    expression.terms[term].operands[0]));
  }
  for (const std::size_t output : outputs) {
    parameters += fmt::format(", {}& y{}", short_name(problem_.outputs[output].dtype), output);
    operands += fmt::format(", {}.of({})", self(), operand(problem_.outputs[output], false));
    statements.push_back(fmt::format("y{} = t{};", output, expression.results[output]));
  }
  line(fmt::format("{}.sweep([&]({}) KILN_INLINE {{", self(), parameters));
  for (const std::string& statement : statements) line("  " + statement);
  line(fmt::format("}}{});", operands));
  for (const std::size_t term : reductions) {
    combined_.push_back(term);
    line(fmt::format(fmt::runtime(band > 1 ? "band.combine(all{});" : "row.combine(r{});"), term));
    if (band == 1) line(writer_.definition(expression, term));
  }
}

void ReduceWriter::write_per_row_outputs() {
  for (std::size_t i = 0; i < problem_.outputs.size(); ++i) {
    const View& view = problem_.outputs[i];
    if (!problem_.is_per_row(view)) continue;
    define_per_row({problem_.expression.results[i]});
    line(fmt::format("row.write({}, t{});", writer_.output(view, row_runs(view), 1).text(),
                     problem_.expression.results[i]));
  }
}

void ReduceWriter::write_whole_body() {
  // These loads are in flight with those of the held inputs, so that no later sweep waits for them.
  if (config_.band > 1 && config_.holds_rows()) read_band();
  for (std::size_t number = 0; number < sweeps_.count; ++number) sweep(number);
  if (config_.band > 1) begin_each_row({});
  write_per_row_outputs();
}

Kernel ReduceWriter::whole() {
  write_whole_body();
  return config_.is_outer ? finish_outer() : finish();
}

std::string ReduceWriter::in_block() {
  write_whole_body();
  writer_.include("reduce_in_block");
  return fmt::format("\n      reduce_in_block<{}>({});", config_type(),
                     join(write_arguments(), ",\n      "));
}

Kernel ReduceWriter::partial(const Partials& partials) {
  sweep(0);
  if (config_.band > 1) begin_each_row({});
  std::vector<Run> runs = {{.stride = partials.row_stride}};
  if (shape_.run > 1) runs.insert(runs.begin(), {.extent = shape_.run, .stride = 0});
  for (const auto& [term, view] : partials.views) {
    const Typed rows = writer_.layout(runs);
    const std::string pointer = writer_.pointer(view, reducer_type(term));
    line(fmt::format("row.write(Output<{}, {}>{{{}, {}}}, r{}, {});", reducer_type(term), rows.type,
                     pointer, rows.value, term, writer_.index(partials.segment_stride)));
  }
  return finish();
}

Kernel ReduceWriter::merge(const Partials& partials) {
  writer_.mention("merge");
  for (const auto& [term, view] : partials.views) {
    const std::string type = reducer_type(term);
    const Typed segments = writer_.layout({{.stride = partials.segment_stride}});
    const Typed rows = writer_.layout({{.stride = partials.row_stride}});
    line(fmt::format("{} r{};", type, term));
    line(fmt::format("row.sweep([&]({}, const {}& part) {{ r{}.merge(part); }},",
                     writer_.index_type(), type, term));
    line(fmt::format(
        "          row.of(Rows<Input<{}, Access::aligned, {}>, {}>{{{{{}, {}}}, {}}}));", type,
        segments.type, rows.type, writer_.pointer(view, type), segments.value, rows.value));
    line(fmt::format("row.combine(r{});", term));
    line(writer_.definition(problem_.expression, term));
  }
  write_per_row_outputs();
  return finish();
}

std::vector<std::string> ReduceWriter::write_arguments() {
  // Along rows, the last two follow from the template's parameters, and so are always literals.
  const bool across = shape_.is_across();
  const std::vector space = {writer_.index(shape_.rows / config_.band),
                             writer_.index(shape_.length),
                             writer_.index(shape_.skew),
                             writer_.index(config_.segment),
                             writer_.small_extent(config_.rows_per_block, !across),
                             across ? writer_.small(config_.lanes) : std::to_string(config_.lanes)};
  if (config_.band > 1) line("}");
  std::string parameters(self());
  for (const auto& held : held_) parameters += fmt::format(", const auto& in{}", held.first);
  std::vector arguments = {
      fmt::format("ReduceSpace<{}>{{{}}}", writer_.index_type(), join(space)),
      fmt::format("[&](const auto& {}) KILN_INLINE {{\n{}      }}", parameters, body_)};
  for (const auto& held : held_) arguments.push_back(held.second);
  return arguments;
}

std::string ReduceWriter::config_type() const {
  std::set<std::string> reducers;
  for (std::size_t sweep = 0; sweep < sweeps_.count; ++sweep) {
    for (const std::size_t term : sweeps_.reductions_of(sweep)) reducers.insert(reducer_type(term));
  }
  constexpr std::array holds = {"nowhere", "registers", "shared"};
  return fmt::format("ReduceConfig<{}, Hold::{}, {}, {}>",
                     join(Dims{config_.threads, shape_.is_across() ? 0 : config_.lanes,
                               shape_.width, config_.count, config_.repeat}),
                     holds.at(static_cast<std::size_t>(config_.hold)), shape_.is_ragged(),
                     join(reducers));
}

Kernel ReduceWriter::finish() {
  std::vector arguments = write_arguments();
  writer_.mention(short_name(problem_.outputs[0].dtype));
  std::string config = config_type();
  if (config_.cluster() > 1) {
    writer_.include("clustered");
    const std::int64_t rows = config_.rows_per_block * config_.band / shape_.run;
    config =
        fmt::format("Clustered<{}, {}, {}>", config_.cluster(), power_of_two_above(rows), config);
  }
  if (config_.band == 1) return writer_.finish("reduce", config, arguments, config_.geometry);
  if (shape_.run == 1) {
    return writer_.finish("columns", fmt::format("{}, {}", config_.band, config), arguments,
                          config_.geometry);
  }
  const std::int64_t piece = std::gcd(shape_.run, config_.band);
  arguments.insert(arguments.begin(),
                   "Extent<i32>" + writer_.small_extent(shape_.run / piece, false));
  return writer_.finish("strips", fmt::format("{}, {}, {}", config_.band, piece, config), arguments,
                        config_.geometry);
}

Kernel ReduceWriter::finish_outer() {
  line("}");
  const std::int64_t down = problem_.shape[problem_.kept_rank() - 2];
  const std::int64_t bands = ceil_div(down, config_.band);
  const std::vector space = {writer_.index(shape_.rows / down * bands),
                             writer_.index(shape_.length),
                             writer_.extent(problem_.shape[problem_.kept_rank() - 1]).value,
                             writer_.extent(bands).value, writer_.index(down)};
  writer_.mention(short_name(problem_.outputs[0].dtype));
  return writer_.finish("outer", join(Dims{config_.threads, config_.band, shape_.width}),
                        {fmt::format("OuterSpace<{}>{{{}}}", writer_.index_type(), join(space)),
                         fmt::format("[&](const auto& band) KILN_INLINE {{\n{}      }}", body_)},
                        config_.geometry);
}

}  // namespace

Kernel emit_reduce(const ConfiguredReduce& reduce, const Planning& planning) {
  KernelWriter writer(planning, reduce.narrow_indices);
  return ReduceWriter(reduce, writer).whole();
}

std::string emit_reduce_in_block(KernelWriter& writer, const ConfiguredReduce& reduce) {
  return ReduceWriter(reduce, writer).in_block();
}

Kernel emit_partial_reduce(const ConfiguredReduce& reduce, const Partials& partials,
                           const Planning& planning) {
  KernelWriter writer(planning, reduce.narrow_indices);
  return ReduceWriter(reduce, writer).partial(partials);
}

Kernel emit_merge(const ConfiguredReduce& merge, const Partials& partials,
                  const Planning& planning) {
  KernelWriter writer(planning, merge.narrow_indices);
  return ReduceWriter(merge, writer).merge(partials);
}

}  // namespace kiln
