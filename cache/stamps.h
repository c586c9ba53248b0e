#pragma once

#include <string>
#include <string_view>

#include "cache/bytes.h"

namespace kiln::cache {

/// What some paths were like when they were looked at, so that anyone can tell later, without
/// reading a file, whether they still are.
///
///     stamps := (path:text, inode:number, size:number, change time in ns:number)*
///
/// The three numbers are 0 for a path that did not exist.
class Stamps {
 public:
  /// Call it before reading the file or listing the folder. True if it is a regular file.
  bool add(const std::string& path);

  /// False if one was changed so lately that a second change might get the same time.
  bool are_settled() const { return are_settled_; }
  std::string take() { return writer_.take(); }

  /// For what take() gave. Throws FormatError.
  static bool still_hold(std::string_view stamps);

 private:
  Writer writer_;
  bool are_settled_ = true;
};

}  // namespace kiln::cache
