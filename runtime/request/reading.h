#pragma once

#include <filesystem>
#include <system_error>

#include "cache/file.h"
#include "runtime/core/error.h"

namespace kiln::request {

/// Opens a file that a request names. Any failure of `read` is a refusal that names the file.
template <class Read>
auto reading(const std::filesystem::path& path, Read read) {
  try {
    return at_place(path.string(), [&] { return read(cache::open_to_read(path)); });
  } catch (const std::system_error& error) {
    reject("cannot read {}", error.what());
  }
}

/// All of a file of JSON. One that is past the limit of a request is refused unread.
std::string json_in(const cache::File& file);

}  // namespace kiln::request
