// The saved format, which docs/saved-format.md specifies. Every later release must read format 1.
#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <vector>

#include "model/model.hpp"
#include "runtime/files.hpp"
#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

constexpr std::string_view kSignature{"\x89VECSHAP", 8};
constexpr uint64_t kFormat = 1;
// After the signature come the format and the file's size; the checksum is last. No format may
// move these, so that any release can tell a newer file from a damaged one.
constexpr size_t kWord = 8, kFormatAt = 8, kSizeAt = 16, kHeaderSize = 24;

/// The CRC-32 of zlib, eight bytes at a time.
uint32_t crc32(std::string_view bytes) {
  static const auto tables = [] {
    std::array<std::array<uint32_t, 256>, 8> tables{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& table : tables) {
        for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
        table[byte] = crc;
      }
    }
    return tables;
  }();
  uint32_t crc = ~0u;
  for (; bytes.size() >= kWord; bytes.remove_prefix(kWord)) {
    uint64_t word;
    std::memcpy(&word, bytes.data(), kWord);
    word ^= crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) crc ^= tables[7 - i][word >> 8 * i & 0xff];
  }
  for (const unsigned char byte : bytes) crc = crc >> 8 ^ tables[0][(crc ^ byte) & 0xff];
  return ~crc;
}

/// The fields in file order, for writing and for reading.
template <typename Archive>
void exchange_fields(Archive& archive, TreeArrays& arrays, Span<char>& metadata) {
  EnsembleTraits& traits = arrays.traits;
  archive.numbers(traits.n_columns, traits.leaf_width, traits.float32, traits.strict,
                  traits.codes_round_toward_zero, traits.missing_low, traits.missing_high,
                  traits.averaged, traits.link, traits.link_scale);
  archive.arrays(arrays.base_value, arrays.tree_offsets, arrays.tree_output, arrays.tree_round,
                 arrays.left, arrays.right, arrays.column, arrays.threshold, arrays.cover,
                 arrays.value, arrays.missing_left, arrays.range_is_missing, arrays.category_set,
                 arrays.set_offsets, arrays.set_words, metadata);
}

struct Writer {
  template <typename... T>
  void numbers(T... values) {
    (append(&values, sizeof values), ...);
  }
  template <typename... T>
  void arrays(Span<T>... spans) {
    ((numbers(uint64_t{spans.size}), append(spans.data, spans.size * sizeof(T))), ...);
  }
  void append(const void* data, size_t size) {
    if (size) bytes.append(static_cast<const char*>(data), size);
    bytes.append(-size % kWord, '\0');
  }

  std::string bytes{kSignature};
};

uint64_t word_at(std::string_view bytes, size_t at) {
  uint64_t word;
  std::memcpy(&word, bytes.data() + at, kWord);
  return word;
}

class Reader {
 public:
  explicit Reader(std::string_view body) : rest_(body) {}

  template <typename... T>
  void numbers(T&... values) {
    (number(values), ...);
  }
  template <typename... T>
  void arrays(Span<T>&... spans) {
    (array(spans), ...);
  }
  bool at_end() const { return rest_.empty(); }

 private:
  std::string_view take(uint64_t count, size_t item_size) {
    if (count > rest_.size() / item_size) throw InvalidModel("a field runs past the end");
    const std::string_view taken = rest_.substr(0, count * item_size);
    rest_.remove_prefix(std::min(rest_.size(), taken.size() + -taken.size() % kWord));
    return taken;
  }

  template <typename T>
  void number(T& value) {
    const uint64_t word = word_at(take(1, kWord), 0);
    if (sizeof(T) == 1 && word > (std::is_same_v<T, bool> ? 1 : 255))
      throw InvalidModel(message("a setting has the unknown value ", word));
    std::memcpy(&value, &word, sizeof value);
  }

  template <typename T>
  void array(Span<T>& span) {
    uint64_t count;
    number(count);
    const std::string_view taken = take(count, sizeof(T));
    // Copied because the caller's bytes need not be aligned.
    const auto& copy = copies_.emplace_back(taken.begin(), taken.end());
    span = {reinterpret_cast<const T*>(copy.data()), count};
  }

  std::string_view rest_;
  std::deque<std::vector<char>> copies_;
};

/// `start` holds the header, or all of a shorter file.
void check_header(std::string_view start, uint64_t size) {
  if (!Ensemble::has_saved_signature(start)) throw InvalidModel("it is not a saved vecshap model");
  if (start.size() < kHeaderSize || size < kHeaderSize + kWord)
    throw InvalidModel(message("it is truncated: only ", size, " bytes are left"));
  if (const uint64_t stated = word_at(start, kSizeAt); stated != size)
    throw InvalidModel(message("it is ", size < stated ? "truncated" : "altered", ": it has ", size,
                               " bytes, but its header says ", stated));
}

std::string_view checked_body(std::string_view bytes) {
  check_header(bytes, bytes.size());
  const size_t end = bytes.size() - kWord;
  if (word_at(bytes, end) != crc32(bytes.substr(0, end)))
    throw InvalidModel("it is altered: its checksum does not match");
  if (const uint64_t format = word_at(bytes, kFormatAt); format != kFormat)
    throw InvalidModel(message("it is in format ", format, ", and this release reads format ",
                               kFormat, ": a newer vecshap saved it"));
  return bytes.substr(kHeaderSize, end - kHeaderSize);
}

}  // namespace

bool Ensemble::has_saved_signature(std::string_view bytes) {
  return bytes.substr(0, kSignature.size()) == kSignature;
}

std::string Ensemble::to_bytes() const {
  FlatModel flat(*model_);
  Span<char> metadata = metadata_;
  Writer writer;
  writer.numbers(kFormat, uint64_t{0});
  exchange_fields(writer, flat.arrays, metadata);
  const uint64_t size = writer.bytes.size() + kWord;
  std::memcpy(&writer.bytes[kSizeAt], &size, kWord);
  writer.numbers(crc32(writer.bytes));
  return std::move(writer.bytes);
}

Ensemble Ensemble::from_bytes(std::string_view bytes) {
  Reader reader(checked_body(bytes));
  TreeArrays arrays;
  Span<char> metadata;
  exchange_fields(reader, arrays, metadata);
  if (!reader.at_end()) throw InvalidModel("it has bytes after its last field");
  return Ensemble(arrays).with_metadata({metadata.data, metadata.data + metadata.size});
}

void Ensemble::save(const std::string& path) const { replace_file(path, to_bytes()); }

Ensemble Ensemble::load(const std::string& path) {
  const InputFile file(path);
  try {
    check_header(file.first_bytes(kHeaderSize), file.size());  // Before memory is taken for it all.
    return from_bytes(file.first_bytes(file.size()));
  } catch (const InvalidModel& error) {
    throw InvalidModel(message(path, ": ", error.what()));
  }
}

}  // namespace vecshap
