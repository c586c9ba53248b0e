// `extern __shared__` on the host. Such an array is a thread-local variable that nothing defines,
// so the linker can make it another name for the module's dynamic shared memory.
#pragma once

#include <kiln/module.h>

#include <string>
#include <string_view>
#include <vector>

namespace kiln::host {

/// Goes by the text, so it may say yes of a source that has none.
bool may_have_extern_shared(const Source& source);

/// The linker's options that define each such array of an object file.
std::vector<std::string> shared_array_aliases(std::string_view object);

}  // namespace kiln::host
