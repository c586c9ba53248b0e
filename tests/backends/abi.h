// Whether two declarations of a C function pass their arguments alike.
#pragma once

#include <type_traits>

namespace kiln::test {

/// comgr wraps each of its handles in a struct.
template <class T>
constexpr bool is_scalar_or_handle = std::is_scalar_v<T> || requires(T wrapper) {
  wrapper.handle % 2;
};

/// Pointers, handles and integers all travel in integer registers.
template <class Ours, class Theirs>
constexpr bool passed_alike =
    sizeof(Ours) == sizeof(Theirs) &&
    std::is_scalar_v<Ours>&& is_scalar_or_handle<Theirs>&& std::is_floating_point_v<Ours> ==
        std::is_floating_point_v<Theirs>;

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool called_alike(OurResult (* /*ours*/)(Ours...),
                            TheirResult (* /*theirs*/)(Theirs...)) {
  if constexpr (sizeof...(Ours) == sizeof...(Theirs)) {
    return passed_alike<OurResult, TheirResult> && (passed_alike<Ours, Theirs> && ...);
  } else {
    return false;
  }
}

/// A null pointer, so that the vendor's library need not be linked.
#define KILN_EXPECT_ABI(ours, theirs) \
  EXPECT_TRUE(called_alike(ours, static_cast<decltype(&::theirs)>(nullptr))) << #theirs;

}  // namespace kiln::test
