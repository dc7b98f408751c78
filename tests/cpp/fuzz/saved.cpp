#include <zlib.h>

#include <cstring>
#include <optional>

#include "support.hpp"

static void load_and_exercise(const std::vector<char>& bytes, unsigned choices) {
  std::optional<vecshap::Ensemble> ensemble;
  try {
    ensemble = vecshap::Ensemble::from_bytes({bytes.data(), bytes.size()});
  } catch (const vecshap::InvalidModel&) {
    return;
  }
  exercise(*ensemble, choices);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t kWord = 8, kSizeAt = 16;
  std::vector<char> bytes(data, data + size);
  load_and_exercise(bytes, 0);
  if (size < kSizeAt + 2 * kWord) return 0;
  // With the size and the checksum put right, the damage reaches the parser.
  const uint64_t stated_size = size;
  std::memcpy(&bytes[kSizeAt], &stated_size, kWord);
  const uint64_t checksum = crc32_z(0, reinterpret_cast<Bytef*>(bytes.data()), size - kWord);
  std::memcpy(&bytes[size - kWord], &checksum, kWord);
  load_and_exercise(bytes, checksum);
  return 0;
}
