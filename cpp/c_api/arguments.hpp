// Checks what a C caller passes, and views it as the C++ interface's types.
#pragma once

#include <cstddef>
#include <initializer_list>

#include "vecshap/ensemble.hpp"
#include "vecshap/request.hpp"
#include "vecshap/vecshap.h"

struct vecshap_ensemble {
  vecshap::Ensemble trees;
};

namespace vecshap::c_api {

using Shape = std::initializer_list<std::size_t>;

[[noreturn]] void refuse_null(const char* name);

template <typename T>
T& required(T* pointer, const char* name) {
  if (!pointer) refuse_null(name);
  return *pointer;
}

template <typename Options>
Options or_default(const Options* options) {
  return options ? *options : Options{};
}

/// Where a call puts the handle that it makes, which is null until it succeeds.
template <typename Handle>
Handle*& cleared(Handle** made) {
  return required(made, "made") = nullptr;
}

/// Throws `TooLarge` for more entries than memory can address.
std::size_t size_of(Shape shape, const char* name);

template <typename T>
Span<T> span_of(const T* data, Shape shape, const char* name) {
  const std::size_t size = size_of(shape, name);
  if (size && !data) refuse_null(name);
  return {data, size};
}

/// Checks an array whose length the caller states.
void check_array(const void* data, std::size_t size, Shape shape, const char* name);

/// `number` as an enumerator from 0 to `last`.
int checked_choice(int number, int last, const char* name);

MatrixView view_of(const vecshap_rows& rows);
Background background_of(const vecshap_background& background);
RunOptions options_of(const vecshap_run& run);
/// `target_shape` applies only if there are targets.
Request request_of(const vecshap_request& request, Shape target_shape);

}  // namespace vecshap::c_api
