#pragma once

#include <vector>

#include "game/pair_index.hpp"
#include "game/plan.hpp"

namespace vecshap {

/// Walks a piece depth first, keeping the distinct players of the current path.
class PathWalker {
 public:
  explicit PathWalker(SlotLayout layout = {}) : layout_(layout) {}

  /// Starts at the root, with an empty path.
  void start(const Piece& piece) {
    piece_ = &piece;
    n_players_ = 0;
    slots_.resize(piece.max_players);
    edges_.resize(piece.max_players);
    position_.resize(piece.splits.size);
    above_.clear();
    if (layout_.pairs) pair_slots_.resize(triangle(piece.max_players));
  }

  /// Calls `visit(edge)` for the edges below `split`, which must end the current path, and goes
  /// on below an edge if `visit` returns true. `visit` may itself walk below its edge.
  template <typename Visit>
  void walk_below(int32_t split, Visit&& visit) {
    const size_t base = above_.size();
    for (int32_t edge = 2 * split;; ++edge) {
      for (enter(edge); visit(edge) && piece_->child(edge) >= 0; enter(edge)) {
        above_.push_back(edge);
        edge = 2 * piece_->child(edge);
      }
      for (; edge % 2; above_.pop_back()) {
        leave(edge / 2);
        if (above_.size() == base) return;
        edge = above_.back();
      }
    }
  }

  /// Calls `visit(edge)` at each leaf below `split` whose value is not zero.
  template <typename Visit>
  void walk_leaves(int32_t split, Visit&& visit) {
    walk_below(split, [&](int32_t edge) {
      if (piece_->value(edge) != 0) visit(edge);
      return true;
    });
  }

  int32_t n_players() const { return n_players_; }
  /// By position on the path: each player's slot, and the last edge on it.
  const int32_t* slots() const { return slots_.data(); }
  const int32_t* edges() const { return edges_.data(); }
  /// The position of the player of a split on the path.
  int32_t position(int32_t split) const { return position_[split]; }
  /// The slot of the pair at two different positions, or -1 if the job does not want it.
  int32_t pair_slot(int32_t i, int32_t j) const {
    return pair_slots_[i > j ? triangle(i) + j : triangle(j) + i];
  }

 private:
  static size_t triangle(size_t n) { return n * (n - 1) / 2; }

  void enter(int32_t edge) {
    const Split& split = piece_->splits[edge / 2];
    int32_t& position = position_[edge / 2];
    if (edge % 2 == 0 && split.previous_edge >= 0) {
      position = position_[split.previous_edge / 2];
    } else if (edge % 2 == 0) {
      position = n_players_++;
      slots_[position] = split.slot;
      for (int32_t i = 0; layout_.pairs && i < position; ++i)
        pair_slots_[triangle(position) + i] = layout_.pair_slot(slots_[i], split.slot);
    }
    edges_[position] = edge;
  }

  void leave(int32_t split) {
    const int32_t previous = piece_->splits[split].previous_edge;
    edges_[position_[split]] = previous;
    n_players_ -= previous < 0;
  }

  SlotLayout layout_;
  const Piece* piece_ = nullptr;
  int32_t n_players_ = 0;
  std::vector<int32_t> slots_, edges_, position_, above_, pair_slots_;
};

}  // namespace vecshap
