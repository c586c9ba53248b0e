#include "runtime/families/kernel_writer.h"

#include <algorithm>
#include <bit>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"
#include "runtime/families/access.h"
#include "runtime/user/user_source.h"

namespace kiln {
namespace {

/// A few words are enough to recognise a kernel in a profile.
constexpr std::size_t words_in_name = 5;
/// With so many blocks for each multiprocessor, it matters little where the first ones go.
constexpr std::uint64_t blocks_that_even_out = 4;

/// The compiler may not fuse a multiplication with an addition. It would choose differently once an
/// extent is a constant, and the exact and dynamic kernels must give the same bits.
std::vector<std::string> options_for(const Target& target) {
  if (target.backend == Backend::cuda) return {"--fmad=false", "--minimal"};
  return {"-ffp-contract=off", "-fno-strict-aliasing"};
}

/// A kernel's parameter list, and the lines by which a block finds its sibling's `a` and maps.
std::pair<std::string, std::string> parameters_for(const KernelCall& kernel, std::size_t siblings) {
  const std::size_t words = kernel.words.size();
  std::string list = fmt::format("Arguments<{}> a", words);
  std::string lines;
  if (siblings > 1) {
    list = fmt::format("const __grid_constant__ SiblingArguments<{}, {}> all", words, siblings);
    lines = "  const auto& a = all.own();\n";
  }
  const std::size_t maps = kernel.maps.size();
  for (std::size_t i = 0; i < siblings * maps; ++i) {
    list += fmt::format(", const __grid_constant__ native::TensorMap {}{}",
                        siblings > 1 ? "m" : "map", i);
  }
  for (std::size_t i = 0; siblings > 1 && i < maps; ++i) {
    lines += fmt::format("  const auto& map{} = ", i);
    for (std::size_t sibling = 1; sibling < siblings; ++sibling)
      lines += fmt::format("blockIdx.y == {} ? m{} : ", sibling, sibling * maps + i);
    lines += fmt::format("m{};\n", i);
  }
  return {list, lines};
}

}  // namespace

std::string_view stored_name(DType dtype) {
  return short_name(dtype == DType::boolean ? DType::uint8 : dtype);
}

KernelWriter::KernelWriter(const Planning& planning, bool narrow_indices)
    : planning_(planning), narrow_indices_(narrow_indices) {}

std::size_t KernelWriter::add_word(std::uint64_t word) {
  kernel_.words.push_back(word);
  return kernel_.words.size() - 1;
}

std::string KernelWriter::integer(std::int64_t value, bool narrow, bool literal) {
  if (literal) return fmt::format("{}{}", value, narrow ? "" : "LL");
  return fmt::format("a.value<{}>({})", narrow ? "i32" : "i64",
                     add_word(static_cast<std::uint64_t>(value)));
}

Typed KernelWriter::divisor(std::int64_t size, bool narrow, bool literal) {
  // Granlund and Montgomery's division by an invariant integer, rounding the multiplier up.
  const auto bits = static_cast<std::uint64_t>(size);
  const auto shift = static_cast<int>(std::bit_width(bits - 1));
  const __uint128_t excess = (std::uint64_t{1} << shift) - bits;
  const auto multiplier = static_cast<std::uint64_t>((excess << (narrow ? 32 : 64)) / bits + 1);
  const std::vector fields = {
      integer(size, narrow, literal),
      literal ? fmt::format("{}U", multiplier)
              : fmt::format("a.value<{}>({})", narrow ? "u32" : "u64", add_word(multiplier)),
      integer(shift, narrow, literal)};
  return {narrow ? "Extent<i32>" : "Extent<i64>", "{" + join(fields) + "}"};
}

std::string KernelWriter::pointer(const View& view, std::string_view element) {
  if (view.buffer == shared_buffer) return fmt::format("dynamic_shared<{}>()", element);
  const std::size_t word = add_word(0);
  kernel_.addresses.push_back({word, view.buffer, view.offset * bytes_per_element(view.dtype)});
  return fmt::format("a.pointer<{}>({})", element, word);
}

std::string KernelWriter::target(const View& view) { return pointer(view, short_name(view.dtype)); }

std::string KernelWriter::tensor_map(const View& view, const TensorMap& map) {
  source(view);
  kernel_.maps.push_back({kernel_.words.size() - 1, map});
  return fmt::format("map{}", kernel_.maps.size() - 1);
}

std::string KernelWriter::fault() { return pointer({.buffer = fault_buffer}, "Fault"); }

std::string KernelWriter::may_read_early(std::span<const View> views) {
  if (!planning_.target.dependent_launch) return "false";
  KernelCall::EarlyRead read{{add_word(0)}, {}};
  for (std::size_t i = 0; i < kernel_.addresses.size(); ++i) {
    if (std::ranges::count(views, kernel_.addresses[i].buffer, &View::buffer) > 0)
      read.addresses.push_back(i);
  }
  kernel_.early_read = read;
  return fmt::format("a.value<u32>({}) != 0", read.words[0]);
}

std::string KernelWriter::number(const Number& number) {
  const std::size_t word = add_word(number.bits);
  if (number.input) kernel_.numbers.push_back({word, number});
  return fmt::format("a.value<{}>({})", short_name(number.dtype), word);
}

Typed KernelWriter::layout(const std::vector<Run>& runs) {
  if (runs.size() == 1 && runs[0].stride == 1) return {"Dense", "{}"};
  std::vector<std::string> strides;
  std::vector<std::string> extents;
  for (const Run& run : runs) {
    // An innermost stride of -1, 0 or 1 decides how packs move, so even a dynamic kernel knows it.
    const bool known = strides.empty() && std::abs(run.stride) <= 1;
    strides.push_back(known ? std::to_string(run.stride) : index(run.stride));
    if (&run == &runs.back()) break;
    std::string& shared = extents_[{run.begin, run.end, run.extent}];
    if (shared.empty()) shared = extent(run.extent).value;
    extents.push_back(shared);
  }
  return {fmt::format("Strided<{}, {}>", index_type(), runs.size()),
          fmt::format("{{{{{}}}, {{{}}}}}", join(strides), join(extents))};
}

Typed KernelWriter::input(const View& view, const std::vector<Run>& runs, std::int64_t width,
                          bool skewed) {
  if (view.is_iota()) {
    include("index");
    const Typed where = layout(runs);
    Typed iota{fmt::format("Iota<{}, {}, {}>",
                           packs_stay_in_rows(runs, width) && !(skewed && runs.size() > 1),
                           where.type, index_type()),
               fmt::format("{{{}, {}}}", view.offset == 0 ? "0" : index(view.offset), where.value)};
    if (view.group == 1) return iota;
    const auto is_uneven = [&](std::int64_t stride) { return stride % width != 0; };
    const bool aligned = !skewed && runs[0].stride == 1 && !is_uneven(view.offset) &&
                         packs_stay_in_rows(runs, width) &&
                         std::ranges::count_if(view.strides, is_uneven) <= 1;
    return {fmt::format("GroupedIota<{}, {}, {}>", view.group, aligned, iota.type),
            "{" + iota.value + "}"};
  }
  const std::string data = source(view);
  const Typed where = layout(runs);
  const std::string_view access =
      skewed && runs.size() > 1 && width > 1 ? "scattered" : access_for(view, runs, width);
  return {fmt::format("Input<{}, Access::{}, {}>", stored_name(view.dtype), access, where.type),
          fmt::format("{{{}, {}}}", data, where.value)};
}

Typed KernelWriter::output(const View& view, const std::vector<Run>& runs, std::int64_t width,
                           bool skewed) {
  const std::string data = target(view);
  const Typed where = layout(runs);
  const bool wide = has_aligned_packs(view, runs, width) && !(skewed && runs.size() > 1);
  return {fmt::format("{}<{}, {}>", wide ? "Output" : "ScatteredOutput", short_name(view.dtype),
                      where.type),
          wide ? fmt::format("{{{}, {}}}", data, where.value)
               : fmt::format("{{{{{}, {}}}}}", data, where.value)};
}

void KernelWriter::mention(std::string_view word) {
  if (name_parts_.size() < words_in_name && std::ranges::count(name_parts_, word) == 0)
    name_parts_.emplace_back(word);
}

std::string KernelWriter::callee(const Functor& functor) {
  mention(functor.name);
  if (functor.definition.empty()) {
    include("functors/" + functor.header);
    return "op::" + functor.name;
  }
  const auto number =
      std::ranges::find(user_definitions_, functor.definition) - user_definitions_.begin();
  if (number == std::ssize(user_definitions_)) user_definitions_.push_back(functor.definition);
  return fmt::format("user{}::{}", number, functor.name);
}

std::string KernelWriter::definition(const Expression& expression, std::size_t number) {
  using Kind = Expression::Term::Kind;
  const Expression::Term& term = expression.terms[number];
  if (term.kind == Kind::table || term.kind == Kind::fault) {
    return fmt::format("auto* t{} = {};", number,
                       term.kind == Kind::table ? source(expression.tables[term.index]) : fault());
  }
  const std::string_view type = short_name(term.dtype);
  std::string value;
  if (term.kind == Kind::load) value = fmt::format("x{}", term.index);
  if (term.kind == Kind::number) value = this->number(expression.numbers[term.index]);
  if (term.kind == Kind::convert) value = fmt::format("convert<{}>(t{})", type, term.operands[0]);
  if (term.kind == Kind::reduce) value = fmt::format("convert<{}>(r{}.result())", type, number);
  if (term.kind == Kind::apply)
    value = fmt::format("{}(t{})", callee(term.functor), join(term.operands, ", t"));
  if (!term.functor.definition.empty()) value = fmt::format("convert<{}>({})", type, value);
  return fmt::format("const {} t{} = {};", type, number, value);
}

std::string KernelWriter::function(const Expression& expression, std::span<const Load> inputs,
                                   std::span<const View> outputs) {
  std::vector<std::string> parameters;
  std::string body;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    parameters.push_back(fmt::format("{} x{}", short_name(inputs[i].dtype()), i));
  for (std::size_t i = 0; i < expression.terms.size(); ++i)
    body += fmt::format("        {}\n", definition(expression, i));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    std::string type(short_name(outputs[i].dtype));
    std::string value = fmt::format("t{}", expression.results[i]);
    if (!expression.shifts.empty()) {
      type = fmt::format("Shifted<{}>", type);
      value = fmt::format("{{{}, t{}}}", value, expression.shifts[i].term);
    }
    parameters.push_back(fmt::format("{}& y{}", type, i));
    body += fmt::format("        y{} = {};\n", i, value);
  }
  if (name_parts_.empty()) mention("copy");
  mention(short_name(outputs[0].dtype));
  return fmt::format("[&]({}) KILN_INLINE {{\n{}      }}", join(parameters), body);
}

std::size_t KernelWriter::siblings_in_launch() const {
  const std::size_t count = planning_.siblings;
  const std::size_t maps = count * kernel_.maps.size();
  // The maps may start after some padding.
  const std::size_t bytes =
      count * kernel_.words.size() * sizeof(std::uint64_t) + (maps + 1) * tensor_map_bytes;
  return kernel_.persistent && maps <= most_tensor_maps && bytes <= limits::argument_bytes ? count
                                                                                           : 1;
}

Kernel KernelWriter::finish(std::string_view family, std::string_view function,
                            std::string_view parameters, const std::vector<std::string>& arguments,
                            const Geometry& geometry) {
  if (kernel_.words.size() * sizeof(std::uint64_t) > limits::argument_bytes) {
    fail(ErrorKind::limit, "a kernel would need {} arguments, past the limit of {}",
         kernel_.words.size(), limits::argument_bytes / sizeof(std::uint64_t));
  }
  const std::string name = fmt::format("kiln_{}_{}", function, join(name_parts_, "_"));
  std::string opening;
  if (planning_.target.dependent_launch) {
    include("platform/dependent_launch");
    opening = "  allow_next_kernel();\n";
    if (!template_waits_) opening += "  wait_for_earlier_kernels();\n";
    const auto multiprocessors = static_cast<std::uint64_t>(planning_.target.multiprocessors);
    kernel_.may_start_early =
        !spreads_blocks_ || volume(geometry.grid) >= blocks_that_even_out * multiprocessors;
  }
  std::string text = fmt::format("#include <kiln/{}.h>\n", family);
  for (const std::string& header : headers_) text += fmt::format("#include <kiln/{}.h>\n", header);
  std::map<std::string, std::string> user_headers;
  for (std::size_t i = 0; i < user_definitions_.size(); ++i) {
    const std::string scope = fmt::format("user{}", i);
    user_headers[scope + ".h"] = user_definitions_[i];
    text += enclosed(user_definitions_[i], scope);
  }
  Dims bounds = {geometry.block[0]};
  if (resident_blocks_ > 0) bounds.push_back(resident_blocks_);
  const std::size_t siblings = siblings_in_launch();
  const auto [parameter_list, own_part] = parameters_for(kernel_, siblings);
  text += fmt::format(
      "using namespace kiln;\n"
      "extern \"C\" __global__ void __launch_bounds__({}) {}({}) {{\n"
      "{}  {}<{}>(\n      {});\n"
      "}}\n",
      join(bounds), name, parameter_list, own_part + opening, function, parameters,
      join(arguments, ",\n      "));
  kernel_.source = {.source = std::move(text),
                    .kernels = {name},
                    .headers = std::move(user_headers),
                    .options = options_for(planning_.target)};
  kernel_.geometry = geometry;
  kernel_.geometry.grid[1] *= static_cast<std::uint32_t>(siblings);
  return std::move(kernel_);
}

}  // namespace kiln
