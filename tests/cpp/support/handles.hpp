#pragma once

#include "vecshap/vecshap.h"

/// Frees a handle of the C interface at the end of a scope.
template <typename Handle, void (*Free)(Handle*)>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  ~Owned() { Free(handle_); }

  operator Handle*() const { return handle_; }
  Handle** operator&() { return &handle_; }

 private:
  Handle* handle_ = nullptr;
};

using OwnedEnsemble = Owned<vecshap_ensemble, vecshap_ensemble_free>;
using OwnedExplainer = Owned<vecshap_explainer, vecshap_explainer_free>;
