// Products modulo x^256 + 1 and 2^16 on the CPU, by the two-way Toeplitz split down to a size whose
// sums fit the registers. Both operands may be any 16-bit values.
#pragma once

#include "poly/simd.h"

namespace torchpqc {
namespace {

// As measured. The widest vectors come with twice the registers, and add as they multiply.
constexpr int kDirectVectors = kVectorBytes == 64 ? 4 : 2;

// out[i] = the sum over k of t[i - k] v[k ^ 1], for i and k below Vectors * kWidth. Neighbours in v
// come swapped, since one instruction multiplies a pair of them by a pair that ascends in t.
template <int Vectors>
void toeplitz_product(U16* out, const uint16_t* t, const U16* v) {
  if constexpr (Vectors == kDirectVectors) {
    I32 sums[Vectors][2] = {};  // Of the even and the odd outputs.
#pragma GCC unroll 1
    for (int k = 0; k < kWidth; k += 2) {
      I16 pairs[Vectors];
      for (int j = 0; j < Vectors; ++j) {
        pairs[j] = I16(U32{} + load<uint32_t>(reinterpret_cast<const uint16_t*>(v + j) + k));
      }
#pragma GCC unroll 16
      for (int n = 0; n < 2 * (2 * Vectors - 1); ++n) {
        const int diagonal = n / 2 - (Vectors - 1), odd = n % 2;
        const I16 run = in_register(load<I16>(t + diagonal * kWidth + odd - k - 1));
#pragma GCC unroll 4
        for (int j = 0; j < Vectors; ++j) {
          const int i = j + diagonal;
          if (i < 0 || i >= Vectors) continue;
          sums[i][odd] = in_register(add_pair_products(sums[i][odd], run, pairs[j]));
        }
      }
    }
    for (int i = 0; i < Vectors; ++i) {
      out[i] = U16((U32(sums[i][0]) & 0xffff) | U32(sums[i][1]) << 16);
    }
  } else {  // The formula of TwoWay in engines.cuh, on the first and second halves.
    constexpr int kHalf = Vectors / 2, kSize = kHalf * kWidth;
    U16 sums[3 * kHalf], difference[kHalf], p2[kHalf];
    for (int i = 0; i < 3 * kHalf; ++i) {
      const uint16_t* at = t + i * kWidth - 2 * kSize;
      sums[i] = load<U16>(at) + load<U16>(at + kSize);
    }
    for (int i = 0; i < kHalf; ++i) difference[i] = v[i] - v[kHalf + i];
    const auto* neighbours = reinterpret_cast<const uint16_t*>(sums);
    toeplitz_product<kHalf>(p2, t, difference);
    toeplitz_product<kHalf>(out, neighbours + kSize, v + kHalf);
    toeplitz_product<kHalf>(out + kHalf, neighbours + 2 * kSize, v);
    for (int i = 0; i < kHalf; ++i) out[i] += p2[i], out[kHalf + i] -= p2[i];
  }
}

// sum += s a.
__attribute__((noinline)) void add_product(Poly& sum, const Poly& s, const Poly& a) {
  U16 t[2 * kVectors], v[kVectors], product[kVectors];
  for (int i = 0; i < kVectors; ++i) {
    t[i] = -U16(s.v[i]), t[kVectors + i] = U16(s.v[i]);
    v[i] = U16(U32(a.v[i]) << 16 | U32(a.v[i]) >> 16);
  }
  toeplitz_product<kVectors>(product, reinterpret_cast<const uint16_t*>(t) + kN, v);
  for (int i = 0; i < kVectors; ++i) sum.v[i] = I16(U16(sum.v[i]) + product[i]);
}

// The low D bits, in two's complement.
template <int D>
inline Poly signed_bits(const Poly& f) {
  return map([](I16 x) { return I16(U16(x) << (16 - D)) >> (16 - D); }, f);
}

// ((a + scale b + offset) mod 2^bits) >> drop.
inline Poly affine(const Poly& a, int scale, const Poly& b, int offset, int bits, int drop) {
  const auto each = [&](I16 x, I16 y) {
    const U16 sum = U16(x) + uint16_t(scale) * U16(y) + uint16_t(offset);
    return I16((sum & uint16_t((1 << bits) - 1)) >> drop);
  };
  return map(each, a, b);
}

}  // namespace
}  // namespace torchpqc
