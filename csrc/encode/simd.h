// Packing and compression on the CPU. Four coefficients, a quad, fill one 64-bit lane.
#pragma once

#include "encode/kernels.h"
#include "poly/simd.h"

namespace torchpqc {
namespace {

template <int D>
constexpr uint16_t kLowBits = (1 << D) - 1;

// Out: 0 <= f < 2^D.
template <int D>
inline Poly unpack(const uint8_t* bytes) {
  uint64_t quads[kN / 4];
#pragma GCC unroll 64
  for (int i = 0; i < kN / 4; ++i) {
    constexpr int kLastWord = packed_bytes(D) - 8;  // No load may pass the end.
    const int at = D * i / 2 < kLastWord ? D * i / 2 : kLastWord;
    quads[i] = load<uint64_t>(bytes + at) >> (4 * D * i - 8 * at);
  }
  const auto spread = [](I16 x) {
    const U32 pairs = U32((U64(x) & 0xffffffff) | U64(x) >> 2 * D << 32);
    return I16(U16((pairs & 0xffff) | pairs >> D << 16) & kLowBits<D>);
  };
  return map(spread, load<Poly>(quads));
}

// In: any f; the low D bits count.
template <int D>
inline void pack(uint8_t* bytes, const Poly& f) {
  const auto gather = [](I16 x) {
    const U32 singles = U32(U16(x) & kLowBits<D>);
    const U64 pairs = U64((singles & 0xffff) | singles >> 16 << D);
    return I16((pairs & 0xffffffff) | pairs >> 32 << 2 * D);
  };
  uint64_t quads[kN / 4], word = 0;
  store(quads, map(gather, f));
#pragma GCC unroll 64
  for (int i = 0; i < kN / 4; ++i) {
    const int filled = 4 * D * i % 64;
    word |= quads[i] << filled;
    if (filled + 4 * D < 64) continue;
    store(bytes + 4 * D * i / 64 * 8, word);
    word = quads[i] >> 1 >> (63 - filled);
  }
}

// In: any f. Out: 0 <= f <= 2^D, where 2^D stands for 0.
// The estimate of x 2^D / q is off by -1.2 to 0.2, so the remainder of the rounded division lies in
// (0, 2q) and one correction is enough.
template <int D>
inline Poly compress(const Poly& f) {
  constexpr int16_t kReciprocal = ((1 << (D + 13)) + kQ / 2) / kQ;
  const auto round = [](I16 x) {
    const I16 estimate = mul_high(x * 8, splat(kReciprocal));
    const I16 remainder = I16((U16(x) << D) + U16(splat(kQ / 2)) - U16(estimate) * U16(splat(kQ)));
    return estimate - ((splat(kQ - 1) - remainder) >> 15);
  };
  return map(round, canonical(f));
}

// In: 0 <= f < 2^D. Out: 0 <= f < q. The product is y q / 2^D with one bit to round by.
template <int D>
inline Poly decompress(const Poly& f) {
  return map([](I16 y) { return (mul_high(y << (15 - D), splat(4 * kQ)) + 1) >> 1; }, f);
}

}  // namespace
}  // namespace torchpqc
