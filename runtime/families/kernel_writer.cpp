#include "runtime/families/kernel_writer.h"

#include <algorithm>
#include <bit>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"
#include "runtime/families/access.h"

namespace kiln {
namespace {

/// A profiler shows the kernel's name; a few functors are enough to know it by.
constexpr std::size_t functors_in_name = 4;

/// Contraction is off because compilers contract differently once an extent is a constant, and the
/// exact and dynamic kernels must give the same bits.
std::vector<std::string> options_for(const Target& target) {
  if (target.backend == Backend::cuda) return {"--fmad=false", "--minimal", "-default-device"};
  return {"-ffp-contract=off", "-fno-strict-aliasing"};
}

}  // namespace

KernelWriter::KernelWriter(const Planning& planning, bool narrow_indices)
    : planning_(planning), narrow_indices_(narrow_indices) {}

std::size_t KernelWriter::add_word(std::uint64_t word) {
  kernel_.words.push_back(word);
  return kernel_.words.size() - 1;
}

std::string KernelWriter::constant(std::string_view type, std::uint64_t bits, std::string literal) {
  if (planning_.exact) return literal;
  return fmt::format("a.value<{}>({})", type, add_word(bits));
}

std::string KernelWriter::index(std::int64_t value) {
  return constant(index_type(), static_cast<std::uint64_t>(value),
                  fmt::format("{}{}", value, narrow_indices_ ? "" : "LL"));
}

std::string KernelWriter::extent(std::int64_t size) {
  // Granlund and Montgomery's division by an invariant integer, rounding the multiplier up.
  const auto divisor = static_cast<std::uint64_t>(size);
  const auto shift = static_cast<int>(std::bit_width(divisor - 1));
  const __uint128_t excess = (std::uint64_t{1} << shift) - divisor;
  const auto multiplier =
      static_cast<std::uint64_t>((excess << (narrow_indices_ ? 32 : 64)) / divisor + 1);
  const std::vector fields = {
      index(size),
      constant(narrow_indices_ ? "u32" : "u64", multiplier, fmt::format("{}U", multiplier)),
      index(shift)};
  return "{" + join(fields) + "}";
}

std::string KernelWriter::pointer(const View& view) {
  const std::size_t word = add_word(0);
  kernel_.addresses.push_back({word, view.buffer, view.offset * bytes_per_element(view.dtype)});
  return fmt::format("a.pointer<{}>({})", short_name(view.dtype), word);
}

std::string KernelWriter::number(const Number& number) {
  const std::size_t word = add_word(number.bits);
  if (number.input) kernel_.numbers.push_back({word, number});
  return fmt::format("a.value<{}>({})", short_name(number.dtype), word);
}

KernelWriter::Typed KernelWriter::layout(const std::vector<Run>& runs) {
  if (runs.size() == 1 && runs[0].stride == 1) return {"Dense", "{}"};
  std::vector<std::string> strides;
  std::vector<std::string> extents;
  for (const Run& run : runs) {
    // These inner strides are part of the layout's class, so even a dynamic kernel knows them.
    const bool known = strides.empty() && std::abs(run.stride) <= 1;
    strides.push_back(known ? std::to_string(run.stride) : index(run.stride));
    if (&run == &runs.back()) break;
    std::string& shared = extents_[{run.begin, run.end}];
    if (shared.empty()) shared = extent(run.extent);
    extents.push_back(shared);
  }
  return {fmt::format("Strided<{}, {}>", index_type(), runs.size()),
          fmt::format("{{{{{}}}, {{{}}}}}", join(strides), join(extents))};
}

std::string KernelWriter::input(const View& view, const std::vector<Run>& runs,
                                std::int64_t width) {
  View stored = view;
  if (view.dtype == DType::boolean) stored.dtype = DType::uint8;
  const std::string data = pointer(stored);
  const Typed where = layout(runs);
  return fmt::format("Input<{}, Access::{}, {}>{{{}, {}}}", short_name(stored.dtype),
                     access_for(view, runs, width), where.type, data, where.value);
}

std::string KernelWriter::output(const View& view, const std::vector<Run>& runs) {
  const std::string data = pointer(view);
  const Typed where = layout(runs);
  return fmt::format("Output<{}, {}>{{{}, {}}}", short_name(view.dtype), where.type, data,
                     where.value);
}

std::string KernelWriter::term(const Expression& expression, const Expression::Term& term) {
  using Kind = Expression::Term::Kind;
  if (term.kind == Kind::load) return fmt::format("x{}", term.index);
  if (term.kind == Kind::number) return number(expression.numbers[term.index]);
  if (term.kind == Kind::convert)
    return fmt::format("convert<{}>(t{})", short_name(term.dtype), term.operands[0]);
  functor_headers_.insert(term.functor.header);
  if (name_parts_.size() < functors_in_name &&
      std::ranges::count(name_parts_, term.functor.name) == 0) {
    name_parts_.push_back(term.functor.name);
  }
  return fmt::format("op::{}(t{})", term.functor.name, join(term.operands, ", t"));
}

std::string KernelWriter::function(const Expression& expression, std::span<const View> inputs,
                                   std::span<const View> outputs) {
  std::vector<std::string> parameters;
  std::string body;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    parameters.push_back(fmt::format("{} x{}", short_name(inputs[i].dtype), i));
  for (std::size_t i = 0; i < expression.terms.size(); ++i) {
    const Expression::Term& each = expression.terms[i];
    body += fmt::format("        const {} t{} = {};\n", short_name(each.dtype), i,
                        term(expression, each));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    parameters.push_back(fmt::format("{}& y{}", short_name(outputs[i].dtype), i));
    body += fmt::format("        y{} = t{};\n", i, expression.results[i]);
  }
  if (name_parts_.empty()) name_parts_.emplace_back("copy");
  name_parts_.push_back(short_name(outputs[0].dtype));
  return fmt::format("[&]({}) {{\n{}      }}", join(parameters), body);
}

Kernel KernelWriter::finish(std::string_view family, std::string_view parameters,
                            const std::vector<std::string>& arguments, const Geometry& geometry) {
  if (kernel_.words.size() * sizeof(std::uint64_t) > limits::argument_bytes) {
    fail(ErrorKind::limit, "a kernel would need {} arguments, past the limit of {}",
         kernel_.words.size(), limits::argument_bytes / sizeof(std::uint64_t));
  }
  const std::string name = fmt::format("kiln_{}_{}", family, join(name_parts_, "_"));
  std::string text = fmt::format("#include <kiln/{}.h>\n", family);
  for (const std::string_view header : functor_headers_)
    text += fmt::format("#include <kiln/functors/{}.h>\n", header);
  text += fmt::format(
      "using namespace kiln;\n"
      "extern \"C\" __global__ void __launch_bounds__({}) {}(Arguments<{}> a) {{\n"
      "  {}<{}>(\n      {});\n"
      "}}\n",
      geometry.block[0], name, kernel_.words.size(), family, parameters,
      join(arguments, ",\n      "));
  kernel_.source = {
      .source = std::move(text), .kernels = {name}, .options = options_for(planning_.target)};
  kernel_.geometry = geometry;
  return std::move(kernel_);
}

}  // namespace kiln
