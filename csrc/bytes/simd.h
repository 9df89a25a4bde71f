// Comparing and selecting strings on the CPU, in time that depends on their sizes alone.
#pragma once

#include "common/secret.h"
#include "common/simd.h"

namespace torchpqc {
namespace {

// All ones if the strings are equal, else zero.
inline uint32_t mask_if_equal(const uint8_t* a, const uint8_t* b, int bytes) {
  U32 lanes{};
  uint32_t difference = 0;
  int at = 0;
  for (; at + kVectorBytes <= bytes; at += kVectorBytes)
    lanes |= load<U32>(a + at) ^ load<U32>(b + at);
  for (; at < bytes; ++at) difference |= a[at] ^ b[at];
  for (int i = 0; i < kLanes<U32>; ++i) difference |= lanes[i];
  return mask_if_zero(difference);
}

// Copies `yes` if the mask is all ones, and `no` if it is zero.
inline void select(uint8_t mask, uint8_t* to, const uint8_t* yes, const uint8_t* no, int bytes) {
  for (int i = 0; i < bytes; ++i) to[i] = (yes[i] & mask) | (no[i] & ~mask);
}

}  // namespace
}  // namespace torchpqc
