// How the persistent kernel's producer brings an operand's k tiles to shared memory: by TMA where a
// tensor map describes it, and else by cp.async.
#pragma once

#include <kiln/contract/shared_tile.h>
#include <kiln/platform/tma.h>

namespace kiln {

constexpr int producer_threads = native::warpgroup_threads;

/// An operand that TMA loads. A Location has the map's `Rank` coordinates, and then, in im2col
/// mode, a tap's `Offsets`. A box must not run from one of a group's runs into the next, except
/// along the pixels, which im2col mode walks by itself.
template <class Index, int Rank, int Offsets, int BatchRank, int MnRank, int KRank>
struct TmaOperand {
  static constexpr int guards = Rank + Offsets - 1;

  const native::TensorMap& map;
  /// For a K-major tile: the same with a shorter box, which ends at the operand's last row.
  const native::TensorMap& edge_map;
  Location<Index, guards> origin;
  AxisGroup<Index, guards, BatchRank> batch;
  AxisGroup<Index, guards, MnRank> mn;
  AxisGroup<Index, guards, KRank> k;
};

/// Starts the copies of a work tile's k tiles. For a GemmOperand, every producer thread takes part.
template <class Tile, int Sharers, class Operand, class Index>
struct ProducerLoader : TileLoader<Tile, producer_threads, Operand, Index> {
  static_assert(Sharers == 1);
  static constexpr bool uses_tma = false;
  using TileLoader<Tile, producer_threads, Operand, Index>::TileLoader;

  KILN_DEVICE static void prepare(const Operand& /*operand*/) {}
  KILN_DEVICE u32 tma_bytes() const { return 0; }
  KILN_DEVICE void start_tma(typename Tile::Element* /*tile*/, Index /*k*/,
                             native::Mbarrier& /*full*/) const {}
  KILN_DEVICE void start_copies(typename Tile::Element* tile, Index k, Index k_extent) const {
    this->load(tile, k, k_extent);
  }
};

/// One thread issues a load for each panel. Where the cluster's `Sharers` blocks all need the tile,
/// each loads a part of the lines for all of them.
///
/// TMA takes twice as long to fill a line with zeros as to load it, and no result needs what lies
/// beyond mn. So that part of the tile keeps whatever it held.
template <class Tile, int Sharers, class Index, int Rank, int Offsets, int... Ranks>
class ProducerLoader<Tile, Sharers, TmaOperand<Index, Rank, Offsets, Ranks...>, Index> {
 public:
  using Operand = TmaOperand<Index, Rank, Offsets, Ranks...>;
  using T = typename Tile::Element;
  static constexpr bool uses_tma = true;

  KILN_DEVICE ProducerLoader(const Operand& operand, Index batch, Index first_mn, Index mn_extent)
      : operand_(operand),
        mn_(static_cast<u32>(greatest<Index>(least<Index>(mn_extent - first_mn, Tile::mn), 0))) {
    const auto matrix = operand.batch.locate(batch, operand.origin);
    KILN_UNROLL
    for (u32 i = 0; i < panels; ++i)
      panels_[i] = operand.mn.locate(first_mn + static_cast<Index>(mn_of(i)), matrix);
  }

  KILN_DEVICE static void prepare(const Operand& operand) { native::prefetch_map(operand.map); }
  KILN_DEVICE void start_copies(T* /*tile*/, Index /*k*/, Index /*k_extent*/) const {}

  /// That come to this block, from all the sharers.
  KILN_DEVICE u32 tma_bytes() const {
    const u32 mn = Tile::mn_major ? (mn_ + Tile::panel - 1) / Tile::panel * Tile::panel : mn_;
    return mn * Tile::k * sizeof(T);
  }

  KILN_DEVICE void start_tma(T* tile, Index k, native::Mbarrier& full) const {
    const auto along_k =
        operand_.k.locate(k + static_cast<Index>(Tile::mn_major ? first_line() : 0));
    const bool is_cut = !Tile::mn_major && mn_ < first_line() + box_lines;
    KILN_UNROLL
    for (u32 i = 0; i < panels; ++i) {
      if (mn_of(i) >= mn_) break;
      const auto at = panels_[i].plus(along_k);
      native::tma_load<Sharers, Rank>(
          tile + (i * Tile::lines + first_line()) * Tile::panel,
          is_cut ? operand_.edge_map : operand_.map,
          make_pack<Rank + Offsets>([&](int j) { return static_cast<i32>(at.values[j]); }), full);
    }
  }

 private:
  static constexpr u32 panels = Tile::line_length / Tile::panel;
  static constexpr u32 box_lines = Tile::lines / Sharers;

  KILN_DEVICE static u32 first_line() { return blockIdx.x % Sharers * box_lines; }
  KILN_DEVICE static u32 mn_of(u32 panel) {
    return Tile::mn_major ? panel * Tile::panel : first_line();
  }

  const Operand& operand_;
  /// How much of the tile's mn the operand has.
  u32 mn_;
  Location<Index, Operand::guards> panels_[panels];
};

/// The B operands of two products that have one A. Each is a TmaOperand, and fills half of a tile.
template <class First, class Second>
struct Twins {
  First first;
  Second second;
};

template <class Tile, int Sharers, class First, class Second, class Index>
class ProducerLoader<Tile, Sharers, Twins<First, Second>, Index> {
  using T = typename Tile::Element;
  using Half = SharedTile<T, Tile::mn / 2, Tile::k, Tile::mn_major>;

 public:
  static constexpr bool uses_tma = true;

  KILN_DEVICE ProducerLoader(const Twins<First, Second>& twins, Index batch, Index first_mn,
                             Index mn_extent)
      : first_(twins.first, batch, first_mn, mn_extent),
        second_(twins.second, batch, first_mn, mn_extent) {}

  KILN_DEVICE static void prepare(const Twins<First, Second>& twins) {
    native::prefetch_map(twins.first.map);
    native::prefetch_map(twins.second.map);
  }
  KILN_DEVICE void start_copies(T* /*tile*/, Index /*k*/, Index /*k_extent*/) const {}

  KILN_DEVICE u32 tma_bytes() const { return 2 * first_.tma_bytes(); }

  KILN_DEVICE void start_tma(T* tile, Index k, native::Mbarrier& full) const {
    first_.start_tma(tile, k, full);
    second_.start_tma(tile + Half::size, k, full);
  }

 private:
  ProducerLoader<Half, Sharers, First, Index> first_;
  ProducerLoader<Half, Sharers, Second, Index> second_;
};

}  // namespace kiln
