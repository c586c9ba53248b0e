// What the unit tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <kiln/kiln.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/backends/workshop.h"

namespace kiln::test {

using testing::ElementsAre;
using testing::HasSubstr;

/// An empty folder, gone at the end.
class Folder : public Workshop {
 public:
  /// The files at any depth whose names end so.
  std::vector<std::filesystem::path> files(std::string_view ending = "") const;
};

/// An environment variable with another value for a while. Null unsets it.
class Setting {
 public:
  Setting(const char* name, const char* value);
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

/// The kind and message of the Error that `work` throws, as in "limit: rank 9...".
std::string error_of(const std::function<void()>& work);

/// Options for a device, with a cache that the whole run shares.
Options options_for(const std::string& device);

/// Runs on each device in KILN_TEST_DEVICES, or on all. One that is missing is skipped.
class OnDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  const Runtime& runtime() const { return *runtime_; }
  static bool on_host() { return GetParam().starts_with("host"); }

 private:
  std::optional<Runtime> runtime_;
};

std::vector<std::string> devices();

#define KILN_ON_EVERY_DEVICE(suite)                               \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(devices()), \
                           [](const auto& each) { return each.param; })

}  // namespace kiln::test
