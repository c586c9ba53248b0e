// What every emitter writes with: the source of one kernel, and its arguments.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "runtime/families/kernel.h"
#include "runtime/families/space.h"

namespace kiln {

/// An aggregate in device code, as its type and its initialiser.
struct Typed {
  std::string type;
  /// In braces.
  std::string value;

  std::string text() const { return type + value; }
};

/// For a template that needs a pointer's type, and does not use the pointer.
constexpr std::string_view no_positions = "static_cast<i64*>(nullptr)";

/// The type that an input's elements are read as.
std::string_view stored_name(DType dtype);

/// Writes a kernel's source and its arguments together. Each method returns a C++ expression, and
/// adds whatever argument that expression reads. The text is only ever an expression and one call
/// of a template. A user's function appears in it only by name, and that name has been checked.
class KernelWriter {
 public:
  KernelWriter(const Planning& planning, bool narrow_indices);

  std::string_view index_type() const { return narrow_indices_ ? "i32" : "i64"; }

  /// An extent or a stride: a literal in an exact kernel, an argument in a dynamic one.
  std::string index(std::int64_t value) { return integer(value, narrow_indices_, planning_.exact); }
  /// An Extent, which can be divided by.
  Typed extent(std::int64_t size) { return divisor(size, narrow_indices_, planning_.exact); }
  /// The same two for counts of threads, which always have 32 bits. A `fixed` one is always a
  /// literal.
  std::string small(std::int64_t value) { return integer(value, true, planning_.exact); }
  std::string small_extent(std::int64_t size, bool fixed) {
    return divisor(size, true, fixed || planning_.exact).value;
  }

  std::string pointer(const View& view, std::string_view element);
  /// Pointers for reading and for writing. They differ for bool, which is read as a byte.
  std::string source(const View& view) { return pointer(view, stored_name(view.dtype)); }
  std::string target(const View& view);
  /// The name of a parameter that describes the view to TMA.
  std::string tensor_map(const View& view, const TensorMap& map);
  std::string fault();
  std::string number(const Number& number);
  Typed layout(const std::vector<Run>& runs);

  /// An Input, Iota or Output whose packs have `width` elements. With `skewed`, a pack may start
  /// at any index.
  Typed input(const View& view, const std::vector<Run>& runs, std::int64_t width,
              bool skewed = false);
  Typed output(const View& view, const std::vector<Run>& runs, std::int64_t width,
               bool skewed = false);

  /// The statement that defines `t<term>`, from `x<input>`, `r<term>` or earlier terms.
  std::string definition(const Expression& expression, std::size_t term);
  /// A lambda that takes each input's element, then a reference to each output's.
  std::string function(const Expression& expression, std::span<const Load> inputs,
                       std::span<const View> outputs);

  /// A header of kernel_templates/kiln/, besides the family's own.
  void include(const std::string& header) { headers_.insert(header); }
  /// Adds a word to the kernel's name, which a profiler shows.
  void mention(std::string_view word);

  /// See KernelCall::persistent.
  void make_persistent() {
    kernel_.persistent = true;
    keep_resident(1);
  }
  /// Has NVIDIA's compiler leave the registers for so many blocks on a multiprocessor.
  void keep_resident(std::int64_t blocks) { resident_blocks_ = blocks; }

  /// Where the target has dependent launch, a kernel's first act is to wait for the earlier ones.
  /// After this it is not, and the template must call wait_for_earlier_kernels().
  void leave_wait_to_template() { template_waits_ = true; }
  /// A bool: whether the template may read these, which have been written as arguments, before it
  /// waits. See KernelCall::EarlyRead.
  std::string may_read_early(std::span<const View> views);
  /// For a kernel that is bound by arithmetic, and whose blocks could share a multiprocessor. An
  /// early start would crowd them onto the first that are free, so with few blocks it has none.
  void spread_blocks() { spreads_blocks_ = true; }

  /// The kernel that calls `function<parameters>(arguments)` from the family's header. The function
  /// has the family's name unless it is given.
  Kernel finish(std::string_view family, std::string_view function, std::string_view parameters,
                const std::vector<std::string>& arguments, const Geometry& geometry);
  Kernel finish(std::string_view family, std::string_view parameters,
                const std::vector<std::string>& arguments, const Geometry& geometry) {
    return finish(family, family, parameters, arguments, geometry);
  }

 private:
  std::size_t add_word(std::uint64_t word);
  std::string integer(std::int64_t value, bool narrow, bool literal);
  Typed divisor(std::int64_t size, bool narrow, bool literal);
  std::string callee(const Functor& functor);

  /// All of the problem's, if one launch has room for their arguments, and else 1.
  std::size_t siblings_in_launch() const;

  Planning planning_;
  bool narrow_indices_;
  Kernel kernel_;
  std::int64_t resident_blocks_ = 0;
  bool template_waits_ = false;
  bool spreads_blocks_ = false;
  std::set<std::string> headers_;
  std::vector<std::string> user_definitions_;
  std::vector<std::string> name_parts_;
  /// Operands with a run over the same axes use one Extent, so the compiler divides by it once.
  std::map<std::tuple<std::size_t, std::size_t, std::int64_t>, std::string> extents_;
};

}  // namespace kiln
