// Calling the core without the GIL, while still handling Ctrl-C.
#pragma once

#include <chrono>
#include <thread>

#include "views.hpp"

namespace vecshap::bindings {

/// At exit, Python before 3.14 ends a daemon thread that wants the GIL by unwinding it, which
/// aborts the process in an OpenMP region or a destructor. Such a thread waits here instead.
template <typename Call>
auto call_or_block_at_exit(Call&& c_api_call) {
  try {
    return c_api_call();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

template <typename Call>
auto without_gil(Call&& call) {
  struct Released {
    PyThreadState* state = PyEval_SaveThread();
    ~Released() {
      call_or_block_at_exit([&] { PyEval_RestoreThread(state); });
    }
  } released;
  return call();
}

/// `progress` must outlive a call made `without_gil`.
inline RunOptions run_options(int n_threads, PyObject* progress) {
  return {n_threads, [progress, state = PyThreadState_Get()](double fraction) {
            const bool goes_on = call_or_block_at_exit([&] {
              PyEval_RestoreThread(state);
              if (PyErr_CheckSignals() != 0) return false;
              if (progress == Py_None) return true;
              PyObject* answer = PyObject_CallFunction(progress, "d", fraction);
              Py_XDECREF(answer);
              return answer != nullptr;
            });
            // Python's error stays with the thread, and `translate_error` leaves it in place.
            PyEval_SaveThread();
            return goes_on;
          }};
}

/// From the tuple (n_threads, progress).
inline RunOptions run_options(const py::tuple& run) {
  return run_options(run[0].cast<int>(), py::object(run[1]).ptr());
}

/// From the tuple (banzhaf, positions, n_positions, targets, run).
inline Request request_of(const py::tuple& request, size_t n_targets) {
  return {request[0].cast<bool>() ? Index::banzhaf : Index::shapley, span_of<int32_t>(request[1]),
          request[2].cast<size_t>(), doubles_or_null(request[3], n_targets),
          run_options(request[4])};
}

}  // namespace vecshap::bindings
