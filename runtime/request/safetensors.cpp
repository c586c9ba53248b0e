#include "runtime/request/safetensors.h"

#include <kiln/requests.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "runtime/core/layout.h"
#include "runtime/core/scope_exit.h"
#include "runtime/core/text.h"
#include "runtime/request/json.h"
#include "runtime/request/reading.h"

namespace kiln::request {
namespace {

namespace fs = std::filesystem;

/// The header's length comes first, as a little-endian integer.
constexpr std::uint64_t prefix_bytes = sizeof(std::uint64_t);

std::optional<DType> stored_dtype(std::string_view type) {
  using enum DType;
  constexpr std::pair<std::string_view, DType> types[] = {
      {"BOOL", boolean},       {"I8", int8},
      {"I16", int16},          {"I32", int32},
      {"I64", int64},          {"U8", uint8},
      {"U16", uint16},         {"U32", uint32},
      {"U64", uint64},         {"F16", float16},
      {"BF16", bfloat16},      {"F32", float32},
      {"F64", float64},        {"F8_E4M3", float8_e4m3fn},
      {"F8_E5M2", float8_e5m2}};
  for (const auto& [name, dtype] : types) {
    if (name == type) return dtype;
  }
  return std::nullopt;
}

/// What people have in place of the weights that they meant.
void refuse_other_formats(std::string_view start) {
  if (start.starts_with("version https://git-lfs"))
    reject("it is a pointer of Git LFS, and not the weights; run git lfs pull");
  if (start.find('{') == prefix_bytes) return;
  if (start.starts_with("PK\3\4") || start.starts_with("\x80\2"))
    reject("it is a zip archive or a pickle, as torch.save writes; save it as safetensors");
  if (start.starts_with("GGUF") || start.starts_with("\x93NUMPY") || start.starts_with('<'))
    reject("it is not a .safetensors file: it starts with {}", quote(start.substr(0, 6)));
}

SafetensorsEntry parse_entry(const Field& field, std::uint64_t data_start) {
  const Dims offsets = field.at("data_offsets").integers();
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0])
    field.reject("its data_offsets {} are not a start and an end", to_string(offsets));
  const std::string& type = field.at("dtype").text();
  SafetensorsEntry entry{type, stored_dtype(type), field.at("shape").integers(),
                         data_start + static_cast<std::uint64_t>(offsets[0]),
                         data_start + static_cast<std::uint64_t>(offsets[1])};
  // One that Kiln cannot hold is refused only if it is asked for.
  if (!entry.dtype || entry.shape.size() > limits::rank) return entry;
  at_place(field.place(), [&] { check_shape(entry.shape, *entry.dtype); });
  const std::uint64_t needed = element_bytes({*entry.dtype, entry.shape});
  if (entry.end - entry.begin != needed) {
    field.reject("it has {} bytes, where {} {} needs {}", entry.end - entry.begin,
                 name_of(*entry.dtype), to_string(entry.shape), needed);
  }
  return entry;
}

void check_coverage(const SafetensorsHeader& header, std::uint64_t data_start,
                    std::uint64_t file_size) {
  std::vector<std::tuple<std::uint64_t, std::uint64_t, std::string_view>> spans;
  for (const auto& [name, entry] : header) spans.emplace_back(entry.begin, entry.end, name);
  std::ranges::sort(spans);
  std::uint64_t covered = data_start;
  for (const auto& [begin, end, name] : spans) {
    if (begin < covered) reject("the tensor {} overlaps another", quote(name));
    if (begin > covered)
      reject("{} bytes before {} belong to no tensor", begin - covered, quote(name));
    covered = end;
  }
  if (file_size < covered)
    reject("it is cut short: it has {} bytes, and its header describes {}", file_size, covered);
  if (file_size > covered)
    reject("it is too long: it has {} bytes, and its header describes {}", file_size, covered);
}

template <class Map>
const auto& tensor_in(const Map& map, const fs::path& path, std::string_view name) {
  if (const auto found = map.find(name); found != map.end()) return found->second;
  std::vector<std::string_view> names;
  for (const auto& each : map) names.push_back(each.first);
  return at_place(path.string(), [&]() -> const typename Map::mapped_type& {
    reject_unknown("tensor", name, names);
  });
}

}  // namespace

SafetensorsHeader parse_safetensors_header(const ReadBytes& read, std::uint64_t file_size) {
  const std::string start = read(0, 32);
  refuse_other_formats(start);
  if (start.size() < prefix_bytes || file_size < prefix_bytes)
    reject("it is cut short: its {} bytes hold no header", file_size);
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), prefix_bytes);
  if (length > max_request_bytes) {
    fail(ErrorKind::limit,
         "its header of {} bytes is past the limit of {}, or it is not a .safetensors file", length,
         max_request_bytes);
  }
  if (length > file_size - prefix_bytes)
    reject("it is cut short: it has {} bytes, and its header alone has {}", file_size, length);

  // Writers pad it, so as to align the data.
  std::string text = read(prefix_bytes, length);
  text.erase(text.find_last_not_of(std::string_view(" \0", 2)) + 1);
  SafetensorsHeader header;
  at_place("its header", [&] {
    for (const auto& [name, field] : Field::parse(text).members(limits::tensors)) {
      if (name != "__metadata__") header.emplace(name, parse_entry(field, prefix_bytes + length));
    }
  });
  check_coverage(header, prefix_bytes + length, file_size);
  return header;
}

ShardIndex parse_shard_index(std::string_view text) {
  ShardIndex index;
  for (const auto& [name, field] : Field::parse(text).at("weight_map").members(limits::tensors)) {
    const fs::path shard = field.text();
    if (shard.empty() || shard.is_absolute() || std::count(shard.begin(), shard.end(), "..") > 0 ||
        field.text().find('\0') != std::string::npos)
      field.reject("{} is not a file in the index's folder", quote(field.text()));
    index.emplace(name, field.text());
  }
  return index;
}

std::pair<fs::path, const SafetensorsEntry&> SafetensorsFiles::find(const StoredTensor& tensor) {
  fs::path path = tensor.path;
  if (lower_case(path.extension().string()) == ".json") {
    const auto parse = [](const cache::File& file) { return parse_shard_index(json_in(file)); };
    if (!indexes_.contains(path)) indexes_.emplace(path, reading(path, parse));
    // Beside the index as it was named. In Hugging Face's cache, it is a link to another folder.
    path = path.parent_path() / tensor_in(indexes_.at(path), path, tensor.name);
  }
  const auto parse = [](const cache::File& file) {
    return parse_safetensors_header(std::bind_front(&cache::File::read, &file), file.size());
  };
  if (!headers_.contains(path)) headers_.emplace(path, reading(path, parse));
  return {path, tensor_in(headers_.at(path), path, tensor.name)};
}

TensorSpec SafetensorsFiles::spec_of(const StoredTensor& tensor) {
  const auto found = find(tensor);
  const SafetensorsEntry& entry = found.second;
  return at_place(fmt::format("{}: {}", found.first.string(), quote(tensor.name)), [&] {
    if (!entry.dtype) reject("Kiln has no dtype for its elements, {}", quote(entry.type));
    return normalise({*entry.dtype, entry.shape});
  });
}

void SafetensorsFiles::with_elements(const StoredTensor& tensor,
                                     const std::function<void(std::span<const std::byte>)>& use) {
  const auto found = find(tensor);
  const SafetensorsEntry& entry = found.second;
  if (entry.begin == entry.end) return use({});
  reading(found.first, [&](const cache::File& file) {
    if (file.size() < entry.end) reject("it has shrunk since its header was read");
    const std::uint64_t skipped = entry.begin % static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
    const std::uint64_t bytes = skipped + entry.end - entry.begin;
    void* mapped = ::mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file.descriptor(),
                          static_cast<off_t>(entry.begin - skipped));
    if (mapped == MAP_FAILED)
      throw std::system_error(errno, std::generic_category(), file.path().string());
    const ScopeExit unmap([&] { ::munmap(mapped, bytes); });
    use(std::span(static_cast<const std::byte*>(mapped), bytes).subspan(skipped));
  });
}

}  // namespace kiln::request
