// HQC's two samplers of vectors with `weight` ones among n bits. A vector fills whole 64-bit words.
#pragma once

#include "common/kernel.h"
#include "common/secret.h"

namespace torchpqc {

constexpr int kMaxWeight = 160;

struct FixedWeight : Batch {
  Rows<uint8_t> out;
  Rows<const uint8_t> in;
  int n, weight;
  int rows_in_warp;  // On a GPU.

  TORCHPQC_SHARED int words() const { return (n + 63) / 64; }

  // All ones if the position is among the others, else zero.
  static TORCHPQC_SHARED uint32_t mask_if_among(uint32_t position, const uint16_t* others,
                                                int count) {
    uint32_t borrows = 0;
    for (int i = 0; i < count; ++i) borrows |= (position ^ others[i]) - 1;
    return mask_if_zero(~borrows >> 31);
  }
};

// Two vectors, one after the other, by rejection from the stream SHAKE256(in).
struct SampleKey : FixedWeight {
  uint64_t tail;  // What follows the seed: a byte of the caller's, if any, and SHAKE's padding.
  uint32_t limit, reciprocal;  // n floor(2^24 / n) and floor((2^32 - 1) / n)
  TORCHPQC_BACKENDS

  template <class NextByte>
  TORCHPQC_SHARED void choose(uint16_t* first, uint16_t* second, NextByte next) const {
    for (int count = 0; count < 2 * weight;) {
      uint32_t candidate = 0;
      for (int shift = 0; shift < 24; shift += 8) candidate |= uint32_t(next()) << shift;
      uint32_t position = candidate - n * uint32_t(uint64_t(candidate) * reciprocal >> 32);
      position -= n & mask_if_zero((position - n) >> 31);
      uint16_t* const chosen = count < weight ? first : second;
      const int taken = count < weight ? count : count - weight;
      const uint32_t fresh = ~mask_if_among(position, chosen, taken);
      chosen[taken] = position;
      count += declassify(fresh & (candidate - limit) >> 31,
                          "whether a candidate is skipped says nothing of those that are kept");
    }
  }
};

// One vector from exactly four bytes for each one, so that its time depends on nothing.
struct SampleNoise : FixedWeight {
  TORCHPQC_BACKENDS

  TORCHPQC_SHARED void choose(uint16_t* chosen, const uint32_t* random) const {
    for (int i = 0; i < weight; ++i) chosen[i] = i + (uint64_t(random[i]) * uint32_t(n - i) >> 32);
    for (int i = weight - 2; i >= 0; --i) {
      chosen[i] ^= (chosen[i] ^ i) & mask_if_among(chosen[i], chosen + i + 1, weight - 1 - i);
    }
  }
};

}  // namespace torchpqc
