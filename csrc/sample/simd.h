#pragma once

#include "encode/simd.h"
#include "sample/kernels.h"

namespace torchpqc {
namespace {

// Algorithm 8. Out: |f| <= Eta.
template <int Eta>
inline Poly binomial(const uint8_t* bytes) {
  const auto sample = [](I16 x) {
    return I16(biased_binomial<Eta, 1, uint16_t>(U16(x))) - splat(Eta);
  };
  return map(sample, unpack<2 * Eta>(bytes));
}

}  // namespace
}  // namespace torchpqc
