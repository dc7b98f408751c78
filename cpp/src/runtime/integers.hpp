// The integer types, which the core writes without `std::`.
#pragma once

#include <cstddef>
#include <cstdint>

namespace vecshap {

using std::int32_t, std::int64_t, std::ptrdiff_t, std::size_t;
using std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t;

}  // namespace vecshap
