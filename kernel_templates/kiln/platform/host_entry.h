// Gives a kernel the entry point that the host driver calls. The host compiler appends one
// KILN_HOST_ENTRY for each kernel that a module names.
#pragma once

#include <kiln/platform.h>

namespace kiln::host {

template <class Signature>
struct Parameters;

template <class... Ts>
struct Parameters<void (*)(Ts...)> {
  /// What the compiler back end reads out of the binary: each parameter's size and alignment.
  struct Layout {
    u32 count = sizeof...(Ts);
    u32 each[sizeof...(Ts) + 1][2] = {{sizeof(Ts), alignof(Ts)}...};
  };

  template <class T>
  static const T& next(const unsigned char* arguments, u64& offset) {
    offset = (offset + alignof(T) - 1) / alignof(T) * alignof(T) + sizeof(T);
    return *reinterpret_cast<const T*>(arguments + offset - sizeof(T));
  }

  template <void (*Kernel)(Ts...)>
  static void call([[maybe_unused]] const unsigned char* arguments) {
    // Braces evaluate left to right, as the running offset needs; a call's parentheses do not.
    struct InOrder {
      explicit InOrder(const Ts&... values) { Kernel(values...); }
    };
    [[maybe_unused]] u64 offset = 0;
    InOrder{next<Ts>(arguments, offset)...};
  }
};

}  // namespace kiln::host

#define KILN_HOST_ENTRY(number, ...)                                                             \
  constexpr auto kiln_kernel_##number = &__VA_ARGS__;                                            \
  using KilnParameters##number = kiln::host::Parameters<decltype(+kiln_kernel_##number)>;        \
  __attribute__((used,                                                                           \
                 section(".kiln.parameters." #number))) constexpr KilnParameters##number::Layout \
      kiln_layout_##number;                                                                      \
  extern "C" __attribute__((visibility("default"))) void kiln_entry_##number(                    \
      kiln::host_abi::Block* block, const unsigned char* arguments) {                            \
    kiln::host::block = block;                                                                   \
    KilnParameters##number::call<kiln_kernel_##number>(arguments);                               \
  }
