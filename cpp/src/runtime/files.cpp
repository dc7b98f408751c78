#include "runtime/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>

namespace vecshap {
namespace {

[[noreturn]] void fail(int error, const std::string& path) {
  throw std::system_error(error, std::generic_category(), path);
}

/// 0 for a regular file. Reading a pipe could take for ever, and a device must not be replaced.
int error_for_kind(const struct stat& status) {
  return S_ISREG(status.st_mode) ? 0 : S_ISDIR(status.st_mode) ? EISDIR : ENOTSUP;
}

}  // namespace

InputFile::InputFile(const std::string& path)
    : path_(path), file_(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (file_ < 0) fail(errno, path);
  struct stat status;
  if (const int error = ::fstat(file_, &status) == 0 ? error_for_kind(status) : errno) {
    ::close(file_);
    fail(error, path);
  }
  size_ = status.st_size;
}

InputFile::~InputFile() { ::close(file_); }

std::string InputFile::first_bytes(size_t count) const {
  std::string bytes(count, '\0');
  for (size_t n_read = 0; n_read < bytes.size();) {
    const ssize_t n = ::pread(file_, &bytes[n_read], count - n_read, n_read);
    if (n < 0 && errno != EINTR) fail(errno, path_);
    if (n == 0) bytes.resize(n_read);
    if (n > 0) n_read += n;
  }
  return bytes;
}

void replace_file(const std::string& path, std::string_view bytes) {
  namespace fs = std::filesystem;
  const fs::path target = fs::weakly_canonical(path);  // Follows a symbolic link.
  const fs::path temporary =
      target.parent_path() / (".vecshap-" + std::to_string(std::random_device{}()));
  struct stat old;
  const bool exists = ::stat(target.c_str(), &old) == 0;
  if (exists && error_for_kind(old)) fail(error_for_kind(old), path);
  // A private file must not become readable by being replaced, even for a moment.
  const mode_t mode = exists ? old.st_mode & 0777 : 0666;
  const int file = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (file < 0) fail(errno, path);
  int error = 0;
  const auto succeeds = [&](bool success) {
    if (!success && !error) error = errno;
    return !error;
  };
  if (exists) succeeds(::fchmod(file, mode) == 0);  // The umask may have narrowed it.
  while (!bytes.empty() && !error) {
    const ssize_t written = ::write(file, bytes.data(), bytes.size());
    if (succeeds(written >= 0 || errno == EINTR) && written > 0) bytes.remove_prefix(written);
  }
  succeeds(::fsync(file) == 0);
  if (succeeds(::close(file) == 0) && succeeds(::rename(temporary.c_str(), target.c_str()) == 0))
    return;
  ::unlink(temporary.c_str());
  fail(error, path);
}

}  // namespace vecshap
