// Reads Universal Binary JSON, the format of XGBoost's .ubj files, as Python objects. Every value
// takes at least one byte and every length is checked against the bytes that are left, so time and
// memory stay in proportion to the input, whatever it claims.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "views.hpp"

namespace vecshap::bindings {

class UbjsonReader {
 public:
  explicit UbjsonReader(const py::bytes& content)
      : content_(content), owner_(py::module_::import("numpy").attr("frombuffer")(content, "u1")) {}

  /// Typed arrays become big-endian, read-only views of the content.
  py::object document() {
    py::object read = value(0);
    if (position_ != content_.size())
      corrupt(position_, "more bytes follow the end of the document");
    return read;
  }

 private:
  static constexpr int kMaxDepth = 64;
  static constexpr std::string_view kMarkers = "iUIlLdD", kCodes = "bBhiqfd";

  [[noreturn]] static void corrupt(size_t position, const std::string& cause) {
    throw InvalidModel("the UBJSON is corrupt at byte " + std::to_string(position) + ": " + cause);
  }

  /// Refuses the byte just read.
  [[noreturn]] void refuse_marker(const std::string& what) const {
    const py::str marker(py::bytes(&content_[position_ - 1], 1).attr("decode")("latin-1"));
    corrupt(position_ - 1, std::string(py::repr(marker)) + " starts no " + what);
  }

  const char* take(size_t size) {
    if (size > content_.size() - position_)
      throw InvalidModel("the UBJSON is truncated: it ends at byte " +
                         std::to_string(content_.size()));
    return content_.data() + std::exchange(position_, position_ + size);
  }

  bool skip(char marker) {
    const bool is_next = *take(1) == marker;
    position_ -= !is_next;
    return is_next;
  }

  template <typename T>
  T number() {
    const char* big_endian = take(sizeof(T));
    char bytes[sizeof(T)];
    std::reverse_copy(big_endian, big_endian + sizeof(T), bytes);
    T read;
    std::memcpy(&read, bytes, sizeof read);
    return read;
  }

  int64_t integer(char marker, const char* what) {
    if (marker == 'L') return number<int64_t>();
    if (marker == 'l') return number<int32_t>();
    if (marker == 'I') return number<std::int16_t>();
    if (marker == 'U') return number<std::uint8_t>();
    if (marker == 'i') return number<std::int8_t>();
    refuse_marker(what);
  }

  size_t length(size_t item_size) {
    const size_t start = position_;
    const int64_t count = integer(*take(1), "length");
    const size_t n_left = content_.size() - position_;
    if (count < 0 || size_t(count) > n_left / item_size)
      throw InvalidModel("the UBJSON is truncated or corrupt: byte " + std::to_string(start) +
                         " gives a length of " + std::to_string(count) + ", and " +
                         std::to_string(n_left) + " bytes are left");
    return count;
  }

  py::object text() {
    const size_t start = position_, size = length(1);
    if (PyObject* decoded = PyUnicode_DecodeUTF8(take(size), size, nullptr))
      return py::reinterpret_steal<py::object>(decoded);
    if (!PyErr_ExceptionMatches(PyExc_UnicodeDecodeError)) throw py::error_already_set();
    PyErr_Clear();
    corrupt(start, "the text there is not UTF-8");
  }

  py::object value(int depth) {
    const char marker = *take(1);
    if (marker == '[' || marker == '{') {
      if (depth == kMaxDepth)
        corrupt(position_ - 1, "it nests more than " + std::to_string(kMaxDepth) + " deep");
      return marker == '{' ? object(depth + 1) : skip('$') ? typed_array() : list(depth + 1);
    }
    if (marker == 'S') return text();
    if (marker == 'd') return py::float_(number<float>());
    if (marker == 'D') return py::float_(number<double>());
    if (marker == 'Z') return py::none();
    if (marker == 'T' || marker == 'F') return py::bool_(marker == 'T');
    return py::int_(integer(marker, "value"));
  }

  py::object typed_array() {
    const size_t start = position_ - 1, kind = kMarkers.find(*take(1));
    if (kind == kMarkers.npos || !skip('#'))
      corrupt(start, "a typed array must hold a stated count of numbers");
    py::dtype& dtype = dtypes_[kind];
    if (!dtype) dtype = py::dtype(std::string{'>', kCodes[kind]});
    const size_t item_size = dtype.itemsize(), count = length(item_size);
    return py::array(dtype, {count}, {item_size}, take(count * item_size), owner_);
  }

  py::object list(int depth) {
    py::list items;
    if (skip('#')) {
      for (size_t count = length(1); count > 0; --count) items.append(value(depth));
    } else {
      while (!skip(']')) items.append(value(depth));
    }
    return items;
  }

  py::object object(int depth) {
    py::dict fields;
    while (!skip('}')) {
      const py::object key = text();
      fields[key] = value(depth);
    }
    return fields;
  }

  const std::string_view content_;
  const py::array owner_;  ///< Views of it are read-only, as it is.
  py::dtype dtypes_[kMarkers.size()];
  size_t position_ = 0;
};

}  // namespace vecshap::bindings
