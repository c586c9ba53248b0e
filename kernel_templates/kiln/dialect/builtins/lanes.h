// The two ways in which the lanes of a wave talk, on AMD and on the host: a vote, and a read.
#pragma once

#include <kiln/dialect/builtins/core.h>

namespace kiln::dialect {

/// The lanes that take part in a collective.
struct Party {
  u64 lanes;
  /// 0 if all of `lanes` will come. Otherwise the party is whoever comes to this line of source.
  int line;
};

#if defined(KILN_HOST_WAVE_SIZE)

template <class = void>
const host_abi::Exchange& meet(Party party, u64 word) {
  return *host::block->exchange(host::block, party.lanes, party.line, word);
}

KILN_BUILTIN int own_lane() { return lane_index(); }

KILN_BUILTIN void synchronize(Party party) { meet(party, 0); }

KILN_BUILTIN u64 vote(Party party, bool aye) {
  const host_abi::Exchange& met = meet(party, aye);
  u64 ayes = 0;
  for (int lane = 0; lane < wave_size; ++lane) ayes |= (met.words[lane] & 1) << lane;
  return ayes & met.present;
}

using Word = u64;

KILN_BUILTIN Word read_word(Party party, Word word, int lane) {
  const host_abi::Exchange& met = meet(party, word);
  return (met.present >> lane & 1) != 0 ? met.words[lane] : 0;
}

#else

KILN_BUILTIN int own_lane() { return static_cast<int>(__lane_id()); }

/// A wave's lanes run in step, so this only orders their accesses to memory.
KILN_BUILTIN void synchronize(Party /*party*/) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

KILN_BUILTIN u64 vote(Party party, bool aye) { return __ballot(aye) & party.lanes; }

using Word = u32;

KILN_BUILTIN Word read_word(Party /*party*/, Word word, int lane) {
  return __builtin_amdgcn_ds_bpermute(lane * 4, word);
}

#endif

/// The `value` that `lane` passed, or zero bytes if it is not running.
template <class T>
KILN_DEVICE T read_lane(Party party, T value, int lane) {
  Word words[(sizeof(T) + sizeof(Word) - 1) / sizeof(Word)] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  KILN_UNROLL
  for (Word& word : words) word = read_word(party, word, lane);
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

}  // namespace kiln::dialect
