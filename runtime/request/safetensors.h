// Hugging Face's .safetensors files, alone or as the shards of an index.
#pragma once

#include <kiln/tensor.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>

namespace kiln::request {

struct SafetensorsEntry {
  /// As the file spells it. The `dtype` is absent if Kiln has no such one.
  std::string type;
  std::optional<DType> dtype;
  Dims shape;
  /// From the start of the file. The elements are row-major, at any alignment.
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

using SafetensorsHeader = std::map<std::string, SafetensorsEntry, std::less<>>;

/// Gives up to `count` bytes of a file.
using ReadBytes = std::function<std::string(std::uint64_t offset, std::uint64_t count)>;

/// Refuses a file unless its tensors fill the rest of it exactly.
SafetensorsHeader parse_safetensors_header(const ReadBytes& read, std::uint64_t file_size);

/// The name of each tensor's shard.
using ShardIndex = std::map<std::string, std::string, std::less<>>;
ShardIndex parse_shard_index(std::string_view text);

/// A tensor in a .safetensors file, or in one that the index at this path lists.
struct StoredTensor {
  std::filesystem::path path;
  std::string name;

  bool operator<(const StoredTensor& other) const {
    return std::tie(path, name) < std::tie(other.path, other.name);
  }
};

/// Reads each header and index once. Its refusals name the file.
class SafetensorsFiles {
 public:
  TensorSpec spec_of(const StoredTensor& tensor);
  /// Maps its elements into memory, for as long as `use` takes.
  void with_elements(const StoredTensor& tensor,
                     const std::function<void(std::span<const std::byte>)>& use);

 private:
  std::pair<std::filesystem::path, const SafetensorsEntry&> find(const StoredTensor& tensor);

  std::map<std::filesystem::path, ShardIndex> indexes_;
  std::map<std::filesystem::path, SafetensorsHeader> headers_;
};

}  // namespace kiln::request
