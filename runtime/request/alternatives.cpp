#include "runtime/request/alternatives.h"

#include <kiln/warm.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "runtime/core/limits.h"

namespace kiln::request {
namespace {

using nlohmann::json;

/// Lists that advance together, each with the place in the request where its item goes.
class Axis {
 public:
  explicit Axis(std::string_view what) : what_(what) {}

  std::size_t size() const { return lists_.empty() ? 1 : lists_[0].second.size(); }

  void add(json& place) {
    if (place.empty()) reject("a list of {} is empty", what_);
    if (!lists_.empty() && place.size() != size()) {
      reject("the lists of {} advance together, but one has {} items and another {}", what_, size(),
             place.size());
    }
    lists_.emplace_back(&place, place);
  }

  /// Leaves their places empty, and returns the length of their text.
  std::size_t take_out() {
    std::size_t bytes = 0;
    for (auto& [place, list] : lists_) bytes += std::exchange(*place, nullptr).dump().size();
    return bytes;
  }

  void choose(std::size_t index) {
    for (auto& [place, list] : lists_) *place = list[index];
  }

 private:
  std::string_view what_;
  std::vector<std::pair<json*, json>> lists_;
};

/// Calls `found(list, whether it is of dtypes)`. `names` is for an object whose keys are the user's
/// own.
template <class Json, class Found>
void find_lists(Json& value, bool names, const Found& found) {
  for (const auto& item : value.items()) {
    Json& member = item.value();
    if (!member.is_structured()) continue;
    const std::string key = names || value.is_array() ? "" : item.key();
    if (key == "data" || key == "id" || key == "headers" || key == "lengths" || key == "define")
      continue;
    const bool has_shapes = (key == "shape" || key == "strides") && member.is_array() &&
                            !member.empty() && member[0].is_array();
    if (has_shapes || (key == "dtype" && member.is_array())) {
      found(member, !has_shapes);
    } else {
      find_lists(member, key == "inputs", found);
    }
  }
}

}  // namespace

void for_each_alternative(const Field& root, const std::function<void(const Field&)>& visit) {
  bool has_lists = false;
  if (root.is_object())
    find_lists(root.json(), false, [&](const json&, bool) { has_lists = true; });
  if (!has_lists) return visit(root.as_document());

  const auto request = std::make_shared<json>(root.json());
  Axis dtypes("dtypes");
  Axis shapes("shapes");
  find_lists(*request, false,
             [&](json& list, bool of_dtypes) { (of_dtypes ? dtypes : shapes).add(list); });
  if (dtypes.size() * shapes.size() > limits::list_items) {
    fail(ErrorKind::limit, "{} dtypes by {} shapes are past the limit of {}", dtypes.size(),
         shapes.size(), limits::list_items);
  }
  // A few lists must not stand for more work than the longest manifest does.
  if (dtypes.size() * shapes.size() > 1) {
    const std::size_t listed =
        dtypes.take_out() * shapes.size() + shapes.take_out() * dtypes.size();
    if (listed + request->dump().size() * dtypes.size() * shapes.size() > max_manifest_bytes) {
      fail(ErrorKind::limit, "written out, {} dtypes by {} shapes are past the limit of {} bytes",
           dtypes.size(), shapes.size(), max_manifest_bytes);
    }
  }
  for (std::size_t dtype = 0; dtype < dtypes.size(); ++dtype) {
    for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
      dtypes.choose(dtype);
      shapes.choose(shape);
      visit(Field(request));
    }
  }
}

}  // namespace kiln::request
