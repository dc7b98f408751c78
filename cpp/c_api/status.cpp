#include "status.hpp"

#include <cstdio>
#include <new>
#include <system_error>

#include "vecshap/errors.hpp"

namespace vecshap::c_api {

// Of fixed size, so that running out of memory can be reported too. A whole path fits.
static thread_local char last_error[4608];

vecshap_status status_of_exception(const char* function) noexcept {
  const auto failure = [&](vecshap_status status, const char* cause) {
    std::snprintf(last_error, sizeof last_error, "%s: %s", function, cause);
    return status;
  };
  try {
    throw;
  } catch (const InvalidModel& error) {
    return failure(VECSHAP_INVALID_MODEL, error.what());
  } catch (const InvalidInput& error) {
    return failure(VECSHAP_INVALID_INPUT, error.what());
  } catch (const std::length_error& error) {
    return failure(VECSHAP_TOO_LARGE, error.what());
  } catch (const std::bad_alloc&) {
    return failure(VECSHAP_OUT_OF_MEMORY, "there is not enough memory for this job");
  } catch (const NotAdditive& error) {
    return failure(VECSHAP_NOT_ADDITIVE, error.what());
  } catch (const Cancelled& error) {
    return failure(VECSHAP_CANCELLED, error.what());
  } catch (const std::system_error& error) {
    return failure(VECSHAP_SYSTEM_ERROR, error.what());
  } catch (const std::exception& error) {
    return failure(VECSHAP_INTERNAL_ERROR, error.what());
  } catch (...) {
    return failure(VECSHAP_INTERNAL_ERROR, "an exception of an unknown type was thrown");
  }
}

}  // namespace vecshap::c_api

const char* vecshap_last_error() { return vecshap::c_api::last_error; }
