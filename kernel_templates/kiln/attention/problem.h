// What every attention kernel is given, and how it is divided into work tiles.
//
// A row is one query of one head. A work tile has the rows of adjacent queries, for some heads that
// share their keys, with the head varying first. It goes over the key tiles that any of its rows
// can see, or over one split of those.
#pragma once

#include <kiln/arguments.h>
#include <kiln/layout.h>

namespace kiln {

struct RowPlace {
  i32 batch, head, query;
};

/// A tensor of [batch, heads, positions, columns].
template <class T, class Index>
struct Heads {
  T* data;
  Index strides[4];

  KILN_DEVICE T* at(i32 batch, i32 head, i32 position, i32 column = 0) const {
    return data + (batch * strides[0] + head * strides[1] + position * strides[2]) +
           column * strides[3];
  }
  KILN_DEVICE T* at(const RowPlace& row, i32 column = 0) const {
    return at(row.batch, row.head, row.query, column);
  }
  /// For a column that differs from score to score in no fixed way. One sum saves two instructions.
  KILN_DEVICE T* look_up(i32 batch, i32 head, i32 position, i32 column) const {
    return data +
           (batch * strides[0] + head * strides[1] + position * strides[2] + column * strides[3]);
  }
};

/// The keys that the queries of one sequence see: those from `start` up to `end`, where key - query
/// is from `lowest` to `highest`.
struct KeyBand {
  i32 start, end, lowest, highest;

  KILN_DEVICE i32 begin_for(i32 query) const { return greatest(start, query + lowest); }
  KILN_DEVICE i32 end_for(i32 query) const { return least(end, query + highest + 1); }
};

/// The generated part of a kernel.
///
///   score(product, batch, head, query, key)    before the softmax
///   band(batch, start, end, lowest, highest)   sets those of the four that it has
///
/// With `Scaled`, a score has yet to be multiplied by `factor`. Without `Starts`, no band has a
/// `start` or a `lowest`.
template <bool Scaled, bool Starts, class Score, class Bounds>
struct Scoring {
  static constexpr bool scaled = Scaled;
  static constexpr bool starts = Starts;

  Score score;
  Bounds band;
  f32 factor;
};

template <bool Scaled, bool Starts, class Score, class Bounds>
KILN_DEVICE Scoring<Scaled, Starts, Score, Bounds> scoring(Score score, Bounds band, f32 factor) {
  return {score, band, factor};
}

struct AttentionWork {
  /// `head` is the first of its heads.
  i32 batch, head, key_head;
  i32 first_row, split;
  KeyBand band;
  i32 first_key, key_tiles;
  /// Every one of its rows sees all the keys between these.
  i32 inner_begin, inner_end;

  KILN_DEVICE bool sees_all(i32 key, i32 count) const {
    return key >= inner_begin && key + count <= inner_end;
  }
};

template <class Index>
struct AttentionShape {
  i32 heads, queries, keys;
  /// The d of q and k, and that of v.
  i32 key_size, value_size;
  /// How many heads share a key head, and how many of those share a work tile.
  i32 group;
  Extent<i32> packed;
  i32 splits;
  /// A strip is one split of all the rows of some packed heads. Those of a section have few enough
  /// keys for L2.
  Index strips, section_strips;
  Index work_tiles;

  KILN_DEVICE i32 strip_rows() const { return queries * packed.size; }

  /// A row past the last stands for the last query.
  KILN_DEVICE RowPlace place_of(const AttentionWork& work, i32 row_in_tile) const {
    const i32 row = work.first_row + row_in_tile;
    const i32 query = packed.divide(row);
    return {work.batch, work.head + row - query * packed.size, least(query, queries - 1)};
  }

  template <class Scoring>
  KILN_DEVICE KeyBand band_of(const Scoring& scoring, i32 batch) const {
    i64 start = 0;
    i64 end = keys;
    i64 lowest = -queries;
    i64 highest = keys;
    scoring.band(batch, start, end, lowest, highest);
    const auto cut = [&](i64 bound, i64 floor) KILN_INLINE {
      return static_cast<i32>(least<i64>(greatest(bound, floor), keys));
    };
    return {cut(start, 0), cut(end, 0), cut(lowest, -queries), cut(highest, -queries)};
  }

  struct StripTile {
    Index strip, tile;
  };

  /// Work tiles come a section at a time, and within one by their queries, which decide how long
  /// causal work takes. Sections rise and fall in turn, and the last falls. So neighbours take
  /// about as long as each other, and the shortest come last.
  KILN_DEVICE StripTile in_order(Index number, Index tiles) const {
    const Index section = number / (section_strips * tiles);
    const Index strips_left = strips - section * section_strips;
    const Index width = least(section_strips, strips_left);
    number -= section * section_strips * tiles;
    const bool falls = (strips_left - 1) / section_strips % 2 == 0;
    return {section * section_strips + number % width,
            falls ? tiles - 1 - number / width : number / width};
  }

  /// With `FromEnd`, key tiles are counted back from the band's end, so that none reaches past it.
  /// The first may then start below 0.
  template <int Rows, int Keys, bool FromEnd, class Scoring>
  KILN_DEVICE AttentionWork work_tile(const Scoring& scoring, Index number) const {
    const auto [strip, row_tile] = in_order(number, (strip_rows() + Rows - 1) / Rows);
    const Index first_head = strip / splits * packed.size;

    AttentionWork work;
    work.batch = static_cast<i32>(first_head / heads);
    work.head = static_cast<i32>(first_head % heads);
    work.key_head = work.head / group;
    work.first_row = static_cast<i32>(row_tile) * Rows;
    work.split = static_cast<i32>(strip % splits);
    work.band = band_of(scoring, work.batch);
    find_keys<Rows, Keys, FromEnd>(work);
    return work;
  }

 private:
  template <int Rows, int Keys, bool FromEnd>
  KILN_DEVICE void find_keys(AttentionWork& work) const {
    const i32 first_query = place_of(work, 0).query;
    const i32 last_query = place_of(work, Rows - 1).query;
    work.inner_begin = work.band.begin_for(last_query);
    work.inner_end = work.band.end_for(first_query);
    const i32 begin = work.band.begin_for(first_query);
    const i32 end = work.band.end_for(last_query);
    const i32 origin = FromEnd ? work.band.end % Keys - Keys : 0;
    const i32 first_key = begin - (begin - origin) % Keys;
    const i32 tiles = end > begin ? (end - first_key + Keys - 1) / Keys : 0;
    const i32 per_split = (tiles + splits - 1) / splits;
    work.first_key = first_key + least(work.split * per_split, tiles) * Keys;
    work.key_tiles = greatest(least(per_split, tiles - work.split * per_split), 0);
  }
};

}  // namespace kiln
