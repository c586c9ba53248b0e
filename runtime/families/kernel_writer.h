#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/families/kernel.h"
#include "runtime/families/space.h"

namespace kiln {

/// Writes a kernel's source and its arguments together. Each method returns a C++ expression, and
/// adds whatever argument that expression reads. The text is only ever an expression and one call
/// of a template, and nothing in it is the user's.
class KernelWriter {
 public:
  KernelWriter(const Planning& planning, bool narrow_indices);

  std::string_view index_type() const { return narrow_indices_ ? "i32" : "i64"; }

  /// An extent or a stride: a literal in an exact kernel, an argument in a dynamic one.
  std::string index(std::int64_t value);
  /// An Extent, which can be divided by.
  std::string extent(std::int64_t size);
  std::string pointer(const View& view);

  /// An Input that is loaded `width` elements at a time, and an Output.
  std::string input(const View& view, const std::vector<Run>& runs, std::int64_t width);
  std::string output(const View& view, const std::vector<Run>& runs);

  /// A lambda that takes each input's element, then a reference to each output's.
  std::string function(const Expression& expression, std::span<const View> inputs,
                       std::span<const View> outputs);

  /// The kernel that calls `family<parameters>(arguments)` from the family's header.
  Kernel finish(std::string_view family, std::string_view parameters,
                const std::vector<std::string>& arguments, const Geometry& geometry);

 private:
  struct Typed {
    std::string type;
    std::string value;
  };

  std::size_t add_word(std::uint64_t word);
  std::string constant(std::string_view type, std::uint64_t bits, std::string literal);
  std::string number(const Number& number);
  std::string term(const Expression& expression, const Expression::Term& term);
  Typed layout(const std::vector<Run>& runs);

  Planning planning_;
  bool narrow_indices_;
  Kernel kernel_;
  std::set<std::string_view> functor_headers_;
  std::vector<std::string_view> name_parts_;
  /// By range of axes, so that operands share divisions whatever the extents turn out to be.
  std::map<std::pair<std::size_t, std::size_t>, std::string> extents_;
};

}  // namespace kiln
