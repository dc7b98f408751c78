// The nodes of a plan. Kernels include this file, so it must define no function.
#pragma once

#include "runtime/integers.hpp"

namespace vecshap {

/// Side 0 is the child of smaller cover (the light one), and edge 2 * split + side leads to a
/// child. A row *follows* an edge if it takes that edge and every earlier one on the same player.
/// In the piece of a lone leaf, side 0 is instead the one towards the leaf.
struct Split {
  double share;           ///< The fraction of the cover that side 0 has.
  double z;               ///< Product of the shares taken at earlier splits on this player.
  double value[2];        ///< [side]: the child's value if it is a leaf, else 0.
  int32_t child[2];       ///< -1 at a leaf.
  int32_t slot;           ///< The slot of the player that it splits on.
  int32_t literal;        ///< 2 * its condition's index, plus 1 if side 0 is the right child.
  int32_t previous_edge;  ///< The nearest edge above it on the same player, or -1.
  int32_t frame;          ///< Its entry in a depth-first stack: 2 * depth + its own side.
};

/// A stump is a split with two leaves. The soft tree handles it within its parent's step.
enum ChildKind { kLeaf, kStump, kDeep };

/// A step is split << kStepBits | operation. Going up, the operation is 3 * kind of side 0 + kind
/// of side 1. Going down it is kDown + (side 0 is deep) + 2 * (side 1 is deep).
constexpr int kStepBits = 4;
constexpr int kDown = 8;

}  // namespace vecshap
