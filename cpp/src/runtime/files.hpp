// Reading and replacing regular files. A failure throws `std::system_error`, naming the path.
#pragma once

#include <string>
#include <string_view>

#include "runtime/integers.hpp"

namespace vecshap {

/// An open file, whose content stays the same even if its path is replaced.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  InputFile(const InputFile&) = delete;
  ~InputFile();

  size_t size() const { return size_; }
  /// Returns fewer bytes if the file ends first.
  std::string first_bytes(size_t count) const;

 private:
  std::string path_;
  int file_;
  size_t size_;
};

/// Leaves the old content or the new, whenever the process ends and however full the disk is.
void replace_file(const std::string& path, std::string_view bytes);

}  // namespace vecshap
