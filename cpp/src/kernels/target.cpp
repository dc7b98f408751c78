// Compiled once per instruction set, with VECSHAP_TARGET naming its namespace. The kernels call
// no inline code from outside that namespace, the standard library's included.
#include "kernels/leaf_matches.hpp"
#include "kernels/pattern_tables.hpp"
#include "kernels/routing.hpp"
#include "kernels/soft_row.hpp"
#include "kernels/soft_tree.hpp"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "vecshap needs a little-endian CPU");

namespace vecshap::VECSHAP_TARGET {

extern const Kernels kKernels = {
    VECSHAP_TARGET_NAME, kLanes,      route,       follow_edges,
    find_leaves,         soft_tree<>, soft_row,    gather_patterns<>,
    add_leaf_terms,      sum_subsets, add_lookups, find_matches,
    credit_matches,
};

}  // namespace vecshap::VECSHAP_TARGET
