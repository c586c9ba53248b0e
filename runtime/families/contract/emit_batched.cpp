// The kernel sums in the order of k whatever its configuration, so all of that may depend on the
// addresses, and is chosen here. The rules of thumb are for an H100.

#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/contract/emit.h"
#include "runtime/families/contract/epilogue.h"

namespace kiln::contraction {
namespace {

constexpr std::int64_t batched_block_threads = 128;
/// So that a multiprocessor has room for several blocks.
constexpr std::int64_t most_batched_block_bytes = 32 << 10;
/// A thread's tile: along m, and along n in bytes of B.
constexpr std::int64_t most_thread_rows = 4;
constexpr std::int64_t thread_row_bytes = 16;
constexpr std::int64_t most_k_step = 4;

/// See MatrixStack in kernel_templates/kiln/contract/batched.h.
class MatrixStack {
 public:
  MatrixStack(const Gemm& gemm, std::size_t number, std::int64_t most_count)
      : gemm_(gemm), addressing_(gemm.addressing(number)), pack_(widest_pack(gemm.dtype())) {
    const StepRun mn = addressing_.runs(gemm.mn(number))[0];
    const StepRun k = addressing_.runs(gemm.k)[0];
    k_major_ = mn.extent == 1 || (k.extent > 1 && std::abs(k.step[0]) <= std::abs(mn.step[0]));
    along_ = k_major_ ? gemm.k : gemm.mn(number);
    line_ = k_major_ ? k : mn;
    lines_ = k_major_ ? mn : k;
    threads_ = ceil_div(mn.extent, most_count);
    count_ = ceil_div(mn.extent, threads_);
    vector_ = std::gcd(std::gcd(line_.extent, pack_), k_major_ ? most_k_step : count_);
    line_pitch_ = padded(line_.extent);
    matrix_pitch_ = padded(lines_.extent * line_pitch_);
  }

  /// That share a matrix's mn.
  std::int64_t threads() const { return threads_; }
  std::int64_t matrix_pitch() const { return matrix_pitch_; }
  /// The fewest matrices that are whole packs.
  std::int64_t matrices_in_packs() const { return pack_ / std::gcd(elements(), pack_); }
  bool fits_32_bits() const { return addressing_.fits_32_bits(); }

  std::string write(KernelWriter& writer, std::int64_t matrices) const {
    const View& data = addressing_.data();
    const std::string pointer = writer.source(data);
    const Typed batch = writer.layout(batch_runs());
    const std::vector fields = {pointer,
                                batch.value,
                                writer.index(lines_.step[0]),
                                line_.step[0] == 1 ? "1" : writer.index(line_.step[0]),
                                writer.small_extent(line_.extent, false),
                                writer.small_extent(lines_.extent, false),
                                writer.small(line_pitch_),
                                writer.small(matrix_pitch_)};
    return fmt::format("MatrixStack<{}, {}, {}, {}, {}, {}, {}>{{{}}}", short_name(data.dtype),
                       writer.index_type(), batch.type, width(matrices), k_major_, count_, vector_,
                       join(fields));
  }

 private:
  /// To an odd number of packs, if it is a whole number, so that those side by side are in
  /// different banks.
  std::int64_t padded(std::int64_t count) const {
    return count % (2 * pack_) == 0 ? count + pack_ : count;
  }
  std::int64_t elements() const { return line_.extent * lines_.extent; }
  std::vector<Run> batch_runs() const {
    return runs_of(gemm_.shape, addressing_.data().strides, gemm_.batch.begin, gemm_.batch.end);
  }

  /// Of its packs: the widest that fit in a line, in a matrix, or in a block's matrices.
  std::int64_t width(std::int64_t matrices) const {
    const bool is_dense = (line_.extent == 1 || line_.step[0] == 1) &&
                          (lines_.extent == 1 || lines_.step[0] == line_.extent);
    if (!is_dense) return std::gcd(addressing_.width_along(along_), line_.extent);
    const View& data = addressing_.data();
    const std::int64_t aligned = std::gcd(
        std::gcd(static_cast<std::int64_t>(data.align) / bytes_per_element(data.dtype), pack_),
        data.offset);
    const std::vector<Run> batch = batch_runs();
    if (batch.size() == 1 && batch[0].stride == elements())
      return std::gcd(aligned, matrices * elements());
    std::int64_t width = std::gcd(aligned, elements());
    for (const Run& run : batch) width = std::gcd(width, run.stride);
    return width;
  }

  const Gemm& gemm_;
  Addressing addressing_;
  std::int64_t pack_;
  bool k_major_;
  AxisGroup along_;
  StepRun line_, lines_;
  std::int64_t threads_, count_, vector_;
  std::int64_t line_pitch_, matrix_pitch_;
};

}  // namespace

Kernels emit_batched(const Gemm& gemm, const Planning& planning, Scratch& scratch) {
  const std::int64_t bytes = bytes_per_element(gemm.dtype());
  const std::int64_t sum_bytes = bytes_per_element(accumulator_type(gemm.dtype()));
  const std::int64_t pack = widest_pack(gemm.dtype());
  const MatrixStack a(gemm, 0, most_thread_rows);
  const MatrixStack b(gemm, 1, std::clamp<std::int64_t>(thread_row_bytes / bytes, 4, 8));
  const std::int64_t batch = gemm.size(gemm.batch);
  const std::int64_t results = gemm.size(gemm.m) * gemm.size(gemm.n);
  const std::int64_t threads = a.threads() * b.threads();

  const std::int64_t unit = std::max(a.matrices_in_packs(), b.matrices_in_packs());
  const std::int64_t fitting =
      std::min(batched_block_threads / threads,
               most_batched_block_bytes / ((a.matrix_pitch() + b.matrix_pitch()) * bytes));
  const std::int64_t matrices = std::max(fitting / unit, std::int64_t{1}) * unit;
  const std::int64_t first_of_b = round_up(matrices * a.matrix_pitch(), pack);
  const std::int64_t blocks = ceil_div(batch, matrices);
  Geometry geometry = linear_geometry(blocks, round_up(matrices * threads, batched_block_threads));
  // See batched_result().
  const std::int64_t padded_results = ceil_div(matrices * results, 32) * 36;
  geometry.shared_bytes = static_cast<std::uint32_t>(
      std::max((first_of_b + round_up(matrices * b.matrix_pitch(), pack)) * bytes,
               padded_results * sum_bytes));

  const Epilogue epilogue(gemm, 1, scratch);
  const std::int64_t width = epilogue.width_within(matrices * results);
  KernelWriter writer(planning, epilogue.fits_32_bits() && a.fits_32_bits() && b.fits_32_bits() &&
                                    fits_32_bits(blocks * geometry.block[0]));
  writer.mention(short_name(gemm.dtype()));
  std::vector shape = {writer.index(batch)};
  for (const std::int64_t size :
       {gemm.size(gemm.m), gemm.size(gemm.n), gemm.size(gemm.k), matrices, first_of_b})
    shape.push_back(writer.small(size));
  for (const std::int64_t size : {threads, b.threads()})
    shape.push_back(writer.small_extent(size, false));
  std::vector arguments = {fmt::format("BatchedShape<{}>{{{}}}", writer.index_type(), join(shape)),
                           a.write(writer, matrices), b.write(writer, matrices)};
  epilogue.write(writer, width, arguments);
  return {writer.finish("contract/batched", "contract_batched",
                        fmt::format("{}, {}, {}", geometry.block[0], width, results % width != 0),
                        arguments, geometry)};
}

}  // namespace kiln::contraction
