// The two things that a CPU kernel can do with the ciphertext that write(bytes) computes for a row.
#pragma once

#include "bytes/simd.h"
#include "encode/kernels.h"

namespace torchpqc {
namespace {

template <int Bytes>
void deliver(const Rows<uint8_t>& ciphertext, uint32_t row, auto write) {
  write(ciphertext[row]);
}

template <int Bytes>
void deliver(const Selection& k, uint32_t row, auto write) {
  alignas(kVectorBytes) uint8_t computed[Bytes];
  write(computed);
  const uint8_t mask = mask_if_equal(computed, k.ciphertext[row], Bytes);
  select(mask, k.out[row], k.value[row], k.otherwise[row], Selection::kBytes);
}

}  // namespace
}  // namespace torchpqc
