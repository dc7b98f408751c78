#pragma once

#include <deque>

#include "game/plan.hpp"
#include "runtime/lazy.hpp"

namespace vecshap {

/// Keeps something for each piece between blocks and calls, for as many pieces as fit.
template <typename T>
class PieceCache {
 public:
  template <typename BytesOf>
  PieceCache(const Plan& plan, size_t budget, BytesOf&& bytes_of) : plan_(plan) {
    size_t bytes = 0;
    for (const Piece& piece : plan.pieces) {
      if (bytes >= budget || (bytes += bytes_of(piece)) > budget) break;
      kept_.emplace_back();
    }
  }

  bool keeps(const Piece& piece) const { return place_of(piece) < kept_.size(); }
  bool keeps_all() const { return kept_.size() == plan_.pieces.size(); }

  /// Requires `keeps(piece)`. Two threads may both call `fill`, which takes no longer than
  /// waiting for the other would.
  template <typename Fill>
  const T& get(const Piece& piece, Fill&& fill) const {
    const Lazy<T>& kept = kept_[place_of(piece)];
    if (const T* found = kept.find()) return *found;
    auto made = std::make_unique<T>();
    fill(*made);
    return *kept.offer(std::move(made));
  }

 private:
  size_t place_of(const Piece& piece) const { return &piece - plan_.pieces.data(); }

  const Plan& plan_;
  std::deque<Lazy<T>> kept_;
};

}  // namespace vecshap
