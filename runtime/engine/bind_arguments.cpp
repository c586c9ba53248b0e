#include "runtime/engine/bind_arguments.h"

#include <cstring>

#include "runtime/backends/signature.h"
#include "runtime/core/error.h"
#include "runtime/core/scalar.h"

namespace kiln {

void bind_arguments(KernelCall& call, const KernelSymbol& kernel,
                    std::span<const ParameterType> types) {
  constexpr std::size_t word_bytes = sizeof(std::uint64_t);
  const KernelCall::Unbound unbound = std::exchange(call.unbound, {});
  if (unbound.types.empty()) return;
  if (unbound.types.size() != types.size()) {
    reject("{}: arguments: it lists {}, and {} has {} parameter(s)", unbound.owner,
           unbound.types.size(), kernel.name, types.size());
  }
  std::vector<std::uint64_t> words((kernel.argument_bytes() + word_bytes - 1) / word_bytes);
  for (std::size_t i = 0; i < types.size(); ++i) {
    at_place(fmt::format("{}: arguments[{}]", unbound.owner, i), [&] {
      if (const std::optional<DType> dtype = unbound.types[i]) {
        const std::uint64_t bits = encode_argument(decode(call.words[i], *dtype), types[i]);
        std::memcpy(reinterpret_cast<std::byte*>(words.data()) + kernel.parameters[i].offset, &bits,
                    types[i].size);
      } else if (!types[i].is_pointer) {
        reject("it is a tensor, where {} takes no pointer", kernel.name);
      }
    });
  }
  call.words = std::move(words);
  for (KernelCall::AddressGap& gap : call.addresses)
    gap.word = kernel.parameters[gap.word].offset / word_bytes;
}

}  // namespace kiln
