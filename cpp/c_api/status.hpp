// Turns exceptions into the C interface's statuses.
#pragma once

#include "vecshap/vecshap.h"

namespace vecshap::c_api {

/// Only within a `catch`. Keeps the exception's message for `vecshap_last_error`.
vecshap_status status_of_exception(const char* function) noexcept;

template <typename Body>
vecshap_status guarded(const char* function, Body&& body) noexcept {
  try {
    body();
    return VECSHAP_OK;
  } catch (...) {
    return status_of_exception(function);
  }
}

}  // namespace vecshap::c_api
