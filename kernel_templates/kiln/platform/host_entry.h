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

// KILN_HOST_ENTRY follows the user's source and its macros, so it uses only names such as these.
template <auto Kernel>
using KilnLayout = typename kiln::host::Parameters<decltype(+Kernel)>::Layout;

template <auto Kernel>
[[gnu::always_inline]] inline void kiln_run_lane(void* running, const unsigned char* arguments,
                                                 bool is_strict) {
  kiln::host_abi::Block& block = *static_cast<kiln::host_abi::Block*>(running);
  block.is_strict = is_strict;
  block.thread_variable = &threadIdx;
  kiln::host::block = &block;
  __builtin_memcpy(&threadIdx, &block.thread_index, sizeof threadIdx);
  __builtin_memcpy(&blockIdx, &block.block_index, sizeof blockIdx);
  __builtin_memcpy(static_cast<void*>(&blockDim), &block.block_size, sizeof blockDim);
  __builtin_memcpy(static_cast<void*>(&gridDim), &block.grid_size, sizeof gridDim);
  kiln::host::Parameters<decltype(+Kernel)>::template call<Kernel>(arguments);
}

#define KILN_HOST_ENTRY(number, ...)                                                        \
  constexpr auto kiln_kernel_##number = &__VA_ARGS__;                                       \
  __attribute__((                                                                           \
      __used__,                                                                             \
      __section__(".kiln.parameters." #number))) constexpr KilnLayout<kiln_kernel_##number> \
      kiln_layout_##number;                                                                 \
  extern "C" __attribute__((__visibility__("default"))) void kiln_entry_##number(           \
      void* kiln_block, const unsigned char* kiln_arguments) {                              \
    kiln_run_lane<kiln_kernel_##number>(kiln_block, kiln_arguments, KILN_IS_STRICT);        \
  }
