// Sampling of polynomials (FIPS 203, 4.2.2).
#pragma once

#include "common/kernel.h"
#include "common/secret.h"
#include "poly/field.h"

namespace torchpqc {

constexpr int kMaxEta = 8;
constexpr int kMaxMatrixSide = 16;

// A k by k matrix whose entry (i, j) is SampleNTT(seed || j || i), or its transpose.
struct SampleUniform : Batch {
  Rows<int16_t> out;  // [k, k, 256]
  Rows<const uint8_t> seed;
  int k;
  bool transposed, warp_per_state;
  TORCHPQC_BACKENDS

  template <class T>
  static TORCHPQC_SHARED T public_seed(T bytes) {
    return declassify(bytes, "the seed of a matrix is part of a public key");
  }

  // The two bytes that follow the seed.
  TORCHPQC_SHARED uint64_t position(int i, int j) const {
    return transposed ? i | j << 8 : j | i << 8;
  }
};

// SamplePolyCBD, with coefficients from -eta to eta.
struct SampleBinomial : Batch {
  Rows<int16_t> out;
  Rows<const uint8_t> in;  // [64 eta]
  int eta;
  TORCHPQC_BACKENDS
};

// Turns each of the first Fields fields of 2 Eta bits in x into Eta + (the ones in its lower half)
// - (the ones in its upper half), which lies in [0, 2 Eta]. Word is an integer or a SIMD vector.
template <int Eta, int Fields, class Lane, class Word>
TORCHPQC_SHARED Word biased_binomial(Word x) {
  constexpr Lane kOnes = ((1ull << 2 * Eta * Fields) - 1) / ((1 << 2 * Eta) - 1);  // One a field.
  constexpr Lane kHalves = kOnes | kOnes << Eta, kLower = kOnes * ((1 << Eta) - 1);
  constexpr Lane kBias = kOnes * Eta;
  Word counts = x & kHalves;
  for (int bit = 1; bit < Eta; ++bit) counts += (x >> bit) & kHalves;
  return (counts & kLower) + kBias - ((counts >> Eta) & kLower);
}

}  // namespace torchpqc
