// GF(2^255 - 19) on a CPU, with a row in each 64-bit lane of a vector.
//
// An element is ten limbs of 26 and 25 bits in turn, so that sums of products fit a lane and no
// carry flag is needed. A tight limb is below 1.01 times its nominal size, and a loose one below
// 3.1 times.
#pragma once

#include "common/simd.h"
#include "x25519/curve.h"

namespace torchpqc {
namespace {

struct VectorField {
  using Word = U64;
  static constexpr int kLimbs = 10;
  U64 limb[kLimbs];

  static constexpr int bits(int i) { return 26 - (i & 1); }
  static constexpr int position(int i) { return (51 * i + 1) >> 1; }
  static constexpr uint64_t ones(int i) { return (uint64_t(1) << bits(i)) - 1; }
  static U64 times19(U64 x) { return (x << 4) + (x << 1) + x; }

  static VectorField small(uint32_t n) { return {U64{} + n}; }
  static U64 mask(U64 bit) { return in_register(-bit); }

  // Bit 255 is left out.
  static VectorField of(const U64 (&words)[kCurveWords]) {
    VectorField r;
    unrolled<kLimbs>([&](int i) {
      const int at = position(i) >> 5;
      const U64 next = at + 1 < kCurveWords ? words[at + 1] : U64{};
      r.limb[i] = (words[at] | next << 32) >> (position(i) & 31) & ones(i);
    });
    return r;
  }

  static VectorField select(U64 mask, const VectorField& yes, const VectorField& no) {
    VectorField r;
    unrolled<kLimbs>([&](int i) { r.limb[i] = (yes.limb[i] & mask) | (no.limb[i] & ~mask); });
    return r;
  }

  VectorField operator+(const VectorField& b) const {
    VectorField r;
    unrolled<kLimbs>([&](int i) { r.limb[i] = limb[i] + b.limb[i]; });
    return r;
  }

  // Adds 2p, whose limbs exceed those of a tight value.
  VectorField operator-(const VectorField& b) const {
    VectorField r;
    unrolled<kLimbs>(
        [&](int i) { r.limb[i] = limb[i] + (2 * ones(i) - (i ? 0 : 36)) - b.limb[i]; });
    return r;
  }

  // Moves a limb's excess to the next one. That of the last counts 19 times in the first.
  TORCHPQC_SHARED void carry(int i) {
    const U64 excess = limb[i] >> bits(i);
    limb[i] &= ones(i);
    if (i + 1 < kLimbs) {
      limb[i + 1] += excess;
    } else {
      limb[0] += times19(excess);
    }
  }

  // In: limbs below 2^63. Two chains run side by side. At their ends, limbs 1 and 6 exceed their
  // width by less than 2^17.
  TORCHPQC_SHARED VectorField tight() {
    unrolled<5>([&](int i) { carry(i), carry(i + 5); });
    carry(5), carry(0);
    return *this;
  }

  // The product of two odd limbs has twice the weight of its column. With loose operands 19 b fits
  // 32 bits, and a column is at most 1,200 * 2^52.
  template <bool Square>
  TORCHPQC_SHARED VectorField product(const VectorField& b) const {
    U64 wrapped[kLimbs];
    unrolled<kLimbs>([&](int j) { wrapped[j] = mul_wide(b.limb[j], U64{} + 19); });
    VectorField r{};
    unrolled<kLimbs>([&](auto i) __attribute__((always_inline)) {
      unrolled<kLimbs>([&](auto j) __attribute__((always_inline)) {
        if constexpr (!Square || j >= i) {
          constexpr int kColumn = (i + j) % kLimbs, kDoublings = (i & j & 1) + (Square && i != j);
          const U64 term = mul_wide(limb[i] << kDoublings, i + j < kLimbs ? b.limb[j] : wrapped[j]);
          r.limb[kColumn] = in_register(r.limb[kColumn] + term);
        }
      });
    });
    return r.tight();
  }
  [[gnu::noinline, gnu::flatten]] VectorField operator*(const VectorField& b) const {
    return product<false>(b);
  }
  [[gnu::noinline, gnu::flatten]] VectorField square() const { return product<true>(*this); }

  [[gnu::flatten]] VectorField times_a24_plus(const VectorField& b) const {
    VectorField r;
    unrolled<kLimbs>([&](int i) { r.limb[i] = mul_wide(limb[i], U64{} + kA24) + b.limb[i]; });
    return r.tight();
  }

  // The words of the value in [0, p), from a loose one. Once tight it is below 2p, and it is p or
  // more exactly if adding 19 reaches bit 255.
  void reduce_into(U64 (&words)[kCurveWords]) const {
    VectorField r = VectorField(*this).tight();
    U64 excess = U64{} + 19;
    unrolled<kLimbs>([&](int i) { excess = (r.limb[i] + excess) >> bits(i); });
    r.limb[0] += times19(excess);
    unrolled<kLimbs - 1>([&](int i) { r.carry(i); });
    r.limb[kLimbs - 1] &= ones(kLimbs - 1);
    for (U64& word : words) word = U64{};
    unrolled<kLimbs>([&](int i) { words[position(i) >> 5] |= r.limb[i] << (position(i) & 31); });
    unrolled<kCurveWords - 1>([&](int i) { words[i + 1] |= words[i] >> 32; });
  }
};

}  // namespace
}  // namespace torchpqc
