// The index family: inputs of a map whose place in memory is not a matter of strides alone.
#pragma once

#include <kiln/fault.h>
#include <kiln/view.h>

namespace kiln {

/// An input that is in no memory: its elements are its layout's offsets. With `InRows`, no pack
/// spans two rows.
template <bool InRows, class Layout, class Index>
struct Counter {
  Index data;
  Layout layout;

  KILN_DEVICE i64 operator[](Index flat) const { return data + layout.offset(flat); }

  template <int Width>
  KILN_DEVICE Pack<i64, Width> open(Index flat) const {
    // Widened before the additions, or the compiler loses sight of the bits that the elements
    // share.
    const i64 first = data + layout.offset(flat);
    return make_pack<Width>(
        [&](int i) KILN_INLINE { return InRows ? first + i * layout.step() : (*this)[flat + i]; });
  }
};

/// A counter, divided by `Size`. With `Aligned`, each pack counts up from a multiple of its width.
/// Elements of one group are then visibly equal, and the compiler does their work once.
template <int Size, bool Aligned, class Counts>
struct Grouped : Counts {
  template <class Index>
  KILN_DEVICE i64 operator[](Index flat) const {
    return static_cast<i64>(static_cast<u64>(Counts::operator[](flat)) / Size);
  }

  template <int Width, class Index>
  KILN_DEVICE Pack<i64, Width> open(Index flat) const {
    return make_pack<Width>(
        [&](int i) KILN_INLINE { return Aligned ? (*this)[flat] + i / Size : (*this)[flat + i]; });
  }
};

/// `source`, moved along one more axis by the index that `indices` has at each place. With
/// `Uniform`, a pack has one index; without it, that is found out for each.
template <bool Uniform, class Source, class Indices, class Index>
struct Gathered {
  Source source;
  Indices indices;
  Index stride;
  Index extent;
  Fault* fault;

  /// A bad index is reported, and reads the first element instead.
  KILN_DEVICE Source moved(Index flat) const {
    const auto given = indices[flat];
    i64 index = static_cast<i64>(given);
    if (is_signed_integer<decltype(+given)> && index < 0) index += extent;
    if (static_cast<u64>(index) >= static_cast<u64>(extent)) {
      fault->report(Fault::bad_index, static_cast<i64>(given), extent);
      index = 0;
    }
    return {source.data + static_cast<Index>(index) * stride, source.layout};
  }

  KILN_DEVICE auto operator[](Index flat) const { return moved(flat)[flat]; }

  template <int Width>
  KILN_DEVICE auto open(Index flat) const {
    if (Uniform || indices.layout.repeats(flat, Width))
      return moved(flat).template open<Width>(flat);
    return make_pack<Width>([&](int i) KILN_INLINE { return (*this)[flat + i]; });
  }
};

/// `first` where the position is below `end`, and `rest` from there on: an input, or more Pieces.
template <class First, class Rest, class Index>
struct Pieces {
  Index end;
  First first;
  Rest rest;
};

/// Inputs laid end to end. `positions` gives each place's position along them. With `Uniform`, no
/// pack spans two of them.
template <bool Uniform, class Positions, class AllPieces>
struct Joined {
  Positions positions;
  AllPieces pieces;

  template <class Index>
  KILN_DEVICE auto operator[](Index flat) const {
    return *choose(pieces, position(flat), [&](const auto& piece) KILN_INLINE {
      return piece.data + piece.layout.offset(flat);
    });
  }

  template <int Width, class Index>
  KILN_DEVICE auto open(Index flat) const {
    const auto whole = [&](const auto& piece)
                           KILN_INLINE { return piece.template open<Width>(flat); };
    if (Uniform || (positions.layout.in_one_row(flat, Width) &&
                    !parts(pieces, position(flat), position(flat + (Width - 1))))) {
      return choose(pieces, position(flat), whole);
    }
    return make_pack<Width>([&](int i) KILN_INLINE { return (*this)[flat + i]; });
  }

 private:
  template <class Index>
  KILN_DEVICE Index position(Index flat) const {
    return static_cast<Index>(positions[flat]);
  }

  template <class First, class Rest, class Index, class Use>
  KILN_DEVICE static auto choose(const Pieces<First, Rest, Index>& all, Index at, const Use& use) {
    if (at < all.end) return use(all.first);
    return choose(all.rest, at, use);
  }
  template <class T, Access How, class Layout, class Index, class Use>
  KILN_DEVICE static auto choose(const Input<T, How, Layout>& last, Index /*at*/, const Use& use) {
    return use(last);
  }

  /// Whether a piece ends between two positions.
  template <class First, class Rest, class Index>
  KILN_DEVICE static bool parts(const Pieces<First, Rest, Index>& all, Index a, Index b) {
    return (a < all.end) != (b < all.end) || parts(all.rest, a, b);
  }
  template <class T, Access How, class Layout, class Index>
  KILN_DEVICE static bool parts(const Input<T, How, Layout>& /*last*/, Index /*a*/, Index /*b*/) {
    return false;
  }
};

}  // namespace kiln
