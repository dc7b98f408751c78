// Compiled once per instruction set, with VECSHAP_TARGET naming its namespace. The kernels call
// no inline code from outside that namespace, the standard library's included.
#include "cpu/kernels/leaf_matches.hpp"
#include "cpu/kernels/leaf_search.hpp"
#include "cpu/kernels/pattern_tables.hpp"
#include "cpu/kernels/routing.hpp"
#include "cpu/kernels/row_matches.hpp"
#include "cpu/kernels/soft_levels.hpp"
#include "cpu/kernels/soft_row.hpp"
#include "cpu/kernels/soft_tree.hpp"
#include "cpu/kernels/subset_counts.hpp"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "vecshap needs a little-endian CPU");

namespace vecshap::VECSHAP_TARGET {

template <typename Real>
constexpr SoftKernel kSoftKernel = {kLanesOf<Real>, soft_tree<Real>};

extern const Kernels kKernels = {
    VECSHAP_TARGET_NAME, kLanes,         kSoftKernel<double>, kSoftKernel<float>, route,
    route_row,           follow_edges,   find_leaves,         soft_row<>,         soft_levels<>,
    gather_patterns<>,   add_leaf_terms, sum_subsets,         add_lookups,        count_subsets,
    find_matches,        credit_matches, match_row<>,
};

}  // namespace vecshap::VECSHAP_TARGET
