#pragma once

#include "encode/encode.cuh"
#include "sample/kernels.h"

namespace torchpqc {
namespace {

// Algorithm 8, on as many coefficients at a time as fit a word. Out: |f| <= Eta.
template <int Eta>
TORCHPQC_DEVICE Poly binomial(const Team& team, const uint8_t* bytes) {
  constexpr int kBits = 2 * Eta, kFields = Eta <= 2 ? 8 : Eta <= 4 ? 4 : 2;
  const Packed<kBits> packed(team, bytes);
  Poly f;
#pragma unroll
  for (int first = 0; first < kShare; first += kFields) {
    const uint32_t fields =
        biased_binomial<Eta, kFields, uint32_t>(packed.from(kBits * first, kBits * kFields));
#pragma unroll
    for (int i = 0; i < kFields; ++i) {
      f.c[first + i] = int32_t(fields >> kBits * i & ((1 << kBits) - 1)) - Eta;
    }
  }
  return f;
}

}  // namespace
}  // namespace torchpqc
