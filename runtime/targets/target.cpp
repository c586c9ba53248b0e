#include "runtime/targets/target.h"

#include <algorithm>
#include <charconv>

#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/targets/architectures.h"

namespace kiln {
namespace {

/// The first compute capabilities with clusters, dependent launch and the suffix a, and with the
/// suffix f.
constexpr int first_specific = 90;
constexpr int first_in_a_family = 100;

/// Whether code for the family of `first` runs on `capability`.
bool is_in_family(int capability, int first) {
  constexpr int thor = 101;  // Since renamed sm_110, as it is of another family.
  return first >= first_in_a_family && first / 10 == capability / 10 && first <= capability &&
         (first == thor) == (capability == thor);
}

/// Shuffles need ds_bpermute, and LLVM aborts where a target lacks it.
bool is_too_old(std::string_view name) {
  return name.starts_with("gfx6") || name.starts_with("gfx7");
}

}  // namespace

std::string_view name_of(Backend backend) {
  return backend == Backend::cuda ? "cuda" : backend == Backend::hip ? "hip" : "host";
}

int compute_capability(std::string_view name) {
  int number = 0;
  if (name.starts_with("sm_")) std::from_chars(name.data() + 3, name.data() + name.size(), number);
  return number;
}

Target Target::of_device(std::string_view architecture) {
  std::string name = lower_case(architecture);
  const int capability = compute_capability(name);
  std::string suffix = capability >= first_specific ? "a" : "";
  Backend backend = Backend::host;
  if (name.starts_with("sm_")) {
    backend = Backend::cuda;
    if (name.ends_with('f') && capability >= first_in_a_family) suffix = "f";
    if (name.ends_with('a') || suffix == "f") name.pop_back();
  } else if (name.starts_with("gfx")) {
    backend = Backend::hip;
    name = name.substr(0, name.find(':'));
    if (is_too_old(name))
      reject("the target {} is too old; Kiln needs AMD's gfx8 or later", quote(name));
  }
  const Architecture row = architecture_of(name);
  return {.backend = backend,
          .name = name,
          .suffix = suffix,
          .wave_size = row.wave_size,
          .shared_bytes = row.shared_kibibytes * 1024,
          .multiprocessors = row.multiprocessors,
          .threads_per_multiprocessor = row.threads,
          .registers_per_multiprocessor = row.register_kibibytes * 1024 / 4,
          .l2_bytes = row.l2_mebibytes << 20,
          .cluster_blocks = capability >= first_specific ? 8 : 1,
          .dependent_launch = capability >= first_specific || backend == Backend::host,
          .unaligned_loads = backend == Backend::hip || name == "host64",
          .matrix = row.matrix,
          .rates = row.rates};
}

Target Target::parse(std::string_view name) {
  Target target = of_device(name);
  const std::vector<std::string>& known = known_target_names();
  if (!target.is_known()) reject_unknown("target", name, {known.begin(), known.end()});
  return target;
}

bool Target::is_known() const { return std::ranges::count(known_target_names(), name) > 0; }

std::vector<Target> Target::families() const {
  if (const std::string_view generic = generic_target_of(name); !generic.empty())
    return {of_device(generic)};
  std::vector<Target> found;
  for (const std::string& first : known_target_names()) {
    if (is_in_family(compute_capability(name), compute_capability(first)))
      found.push_back(of_device(first + "f"));
  }
  return found;
}

}  // namespace kiln
