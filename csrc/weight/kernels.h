// Samplers of vectors with `weight` ones among n bits. A vector fills whole 64-bit words.
#pragma once

#include "common/kernel.h"
#include "common/secret.h"
#include "keccak/keccak.h"

namespace torchpqc {

constexpr int kMaxWeight = 160;

struct FixedWeight : Batch {
  Rows<uint8_t> out;
  Rows<const uint8_t> in;
  int n, weight;
  int rows_in_warp;  // On a GPU.

  TORCHPQC_SHARED int words() const { return (n + 63) / 64; }
};

// HQC's two vectors of a key, one after the other, by rejection from the stream SHAKE256(in).
struct SampleWeightPair : FixedWeight {
  uint64_t tail;  // What follows the seed: a byte of the caller's, if any, and SHAKE's padding.
  uint32_t limit, reciprocal;  // n floor(2^24 / n) and floor((2^32 - 1) / n)
  TORCHPQC_BACKENDS

  // mask_if_among(position, list, count) is all ones if the list has that position, and else zero.
  template <class Among, class NextByte>
  TORCHPQC_SHARED void choose(Among mask_if_among, uint16_t* first, uint16_t* second,
                              NextByte next) const {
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

// HQC's noise, from exactly four bytes for each one, so that its time depends on nothing. Going
// from the last to the first, position i is its candidate, or i itself if a later position is that
// already.
struct SampleWeight : FixedWeight {
  TORCHPQC_BACKENDS

  TORCHPQC_SHARED uint32_t candidate(const uint32_t* random, int i) const {
    return i + (uint64_t(random[i]) * uint32_t(n - i) >> 32);
  }
};

// Classic McEliece's FixedWeight. An attempt takes the first `weight` of its 16-bit values whose
// low bits lie below n, and fails if they are too few or repeat. The attempts are given, and the
// vector is zero if all fail. Or there is no end of them: SHAKE256(0x41 || in || i), with i in four
// bytes.
struct SampleError : FixedWeight {
  int attempts;  // 0 for those of a seed.
  int attempt_bytes;
  uint32_t value_mask;
  TORCHPQC_BACKENDS

  // Five words with the message of an attempt and SHAKE's padding.
  template <class Put>
  static TORCHPQC_SHARED void spell(const uint8_t* seed, uint32_t attempt, Put put) {
    uint64_t carried = 0x41;
    TORCHPQC_UNROLLED
    for (int i = 0; i < 4; ++i) {
      const uint64_t word = reinterpret_cast<const uint64_t*>(seed)[i];
      put(i, carried | word << 8), carried = word >> 56;
    }
    put(4, carried | uint64_t(attempt) << 8 | keccak::kShakePad << 40);
  }

  // The list has room for one more than the weight.
  TORCHPQC_SHARED void take(uint32_t value, uint16_t* chosen, int& count) const {
    chosen[count < weight ? count : weight] = value &= value_mask;
    count += declassify((value - n) >> 31, "a value that is out of range is thrown away");
  }

  TORCHPQC_SHARED int take_all(const uint8_t* attempt, uint16_t* chosen) const {
    int count = 0;
    for (int at = 0; at < attempt_bytes; at += 2)
      take(attempt[at] | attempt[at + 1] << 8, chosen, count);
    return count;
  }

  // Repeated positions leave fewer ones.
  TORCHPQC_SHARED bool succeeded(uint32_t ones) const {
    return declassify(mask_if_zero(ones ^ weight), "an attempt that fails is thrown away whole");
  }
};

}  // namespace torchpqc
