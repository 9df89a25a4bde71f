// Reduction, compression and decompression modulo q on the GPU, with no division.
#pragma once

#include "encode/warp.cuh"

namespace torchpqc {
namespace {

// A multiple of q that makes every x positive, if |x| < 10^9.
constexpr uint32_t kLift = (1 << 30) / kQ * kQ;

// 1 / q in fixed point: the first 32 bits after the point, and the next 32.
constexpr uint32_t kReciprocal = (1ull << 32) / kQ, kReciprocalTail = uint32_t(UINT64_MAX / kQ);

// In: any x. Out: within |x| / 2^21 of [0, q].
TORCHPQC_DEVICE int32_t reduce(int32_t x) {
  return uint32_t(x) - uint32_t(__mulhi(x, kReciprocal)) * kQ;
}

TORCHPQC_DEVICE Poly reduced(const Poly& f) { return map(reduce, f); }

// In: |f| < 10^9. Out: 0 <= f < q.
// The multiplier times q exceeds 2^43 by e < 2^12, so n e < 2^43 and the quotient is exact.
TORCHPQC_DEVICE Poly canonical(const Poly& f) {
  const auto each = [](int32_t x) {
    const uint32_t n = x + kLift;
    return n - (__umulhi(n, (1ull << 43) / kQ + 1) >> 11) * kQ;
  };
  return map(each, f);
}

// Compress (FIPS 203, 4.2.1), packed. In: any f.
// The fractional part of x / q comes out within 2^-31, and is 1 / (2^(D + 1) q) or more from a tie.
template <int D>
TORCHPQC_DEVICE Fields<D, 8> compress(const Poly& f) {
  static_assert(kReciprocalTail < 1u << 31);
  const auto fraction = [](int32_t x) {
    return x * kReciprocal + (1u << (31 - D)) + __mulhi(x, kReciprocalTail);
  };
  return Fields<D, 8>::of_top_bits(map(fraction, f));
}

// In: 0 <= f < 2^D. Out: 0 <= f < q.
template <int D>
TORCHPQC_DEVICE Poly decompress(const Poly& f) {
  if constexpr (D == 1) return map([](int32_t y) { return y * (kQ / 2 + 1); }, f);
  return map([](int32_t y) { return (y * kQ + (1 << (D - 1))) >> D; }, f);
}

}  // namespace
}  // namespace torchpqc
