// The ring of ML-KEM, Z_q[X] / (X^256 + 1), and the constants of its NTT (FIPS 203, 4.3).
#pragma once

#include "common/base.h"

namespace torchpqc {

constexpr int kQ = 3329;
constexpr int kN = 256;

// These run while compiling only.
constexpr int mod_q(int64_t x) { return int((x % kQ + kQ) % kQ); }

constexpr int power(int base, int exponent) {
  int result = 1;
  for (; exponent > 0; exponent /= 2, base = mod_q(base * base)) {
    if (exponent % 2) result = mod_q(result * base);
  }
  return result;
}

// zeta^BitRev7(i), for zeta = 17.
constexpr int zeta(int i) {
  int reversed = 0;
  for (int bit = 0; bit < 7; ++bit) reversed |= (i >> bit & 1) << (6 - bit);
  return power(17, reversed);
}

// The factor of block `block` in the layer whose butterflies span `half` coefficients.
constexpr int forward_twiddle(int half, int block) { return zeta(128 / half + block); }
constexpr int inverse_twiddle(int half, int block) { return zeta(256 / half - 1 - block); }

// Pair i of a transform is a residue modulo X^2 - gamma(i).
constexpr int gamma(int i) { return i % 2 ? kQ - zeta(64 + i / 2) : zeta(64 + i / 2); }

constexpr int kInverse128 = power(128, kQ - 2);
static_assert(kInverse128 == 3303 && gamma(1) == power(17, 2 * 64 + 1));

}  // namespace torchpqc
