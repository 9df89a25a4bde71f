// Vectors of n bits, packed into bytes from the lowest bit on, at any address.
#pragma once

#include "common/carryless.h"
#include "common/kernel.h"

namespace torchpqc {

constexpr int kMaxBits = 1 << 16;

TORCHPQC_SHARED constexpr int words_for(int bits) { return (bits + 63) / 64; }

// On a GPU. The first four are levels of Karatsuba over the carry-less multiplier.
enum class Gf2Method {
  kSchoolbook,
  kOneLevel,
  kTwoLevels,
  kThreeLevels,
  kSoftware,
  kTensor,
  kBest
};

// The first `out_bytes` bytes of a b + addend in GF(2)[x] / (x^n - 1). Spare bits count as zero.
//
// With b written twice, on either side of bit 0, the product is that of a Toeplitz matrix and a,
// and needs no reduction. On 64-bit words, the upper half of each product carries into the next.
struct Gf2Mul : Batch {
  Rows<uint8_t> out;
  Rows<const uint8_t> a, b, addend;
  int n, out_bytes, addend_bytes;  // The addend is as long as the result, or absent.
  Gf2Method method;
  TORCHPQC_BACKENDS

  TORCHPQC_SHARED int bytes() const { return (n + 7) / 8; }
  TORCHPQC_SHARED int words() const { return words_for(n); }
};

// Whether all of a row's vectors have zeros after their n bits.
struct SpareBitsClear : Batch {
  Rows<bool> out;
  Rows<const uint8_t> in;
  int n, vectors;
  TORCHPQC_BACKENDS

  TORCHPQC_SHARED int bytes() const { return (n + 7) / 8; }

  // The OR of the last bytes of every `step`th vector from `first` on.
  TORCHPQC_SHARED uint32_t ends(uint32_t row, int first = 0, int step = 1) const {
    const uint8_t* data = in[row];
    uint32_t all = 0;
    for (int i = first; i < vectors; i += step) all |= data[(i + 1) * bytes() - 1];
    return all;
  }

  TORCHPQC_SHARED bool clear(uint32_t ends) const {
    return ((ends >> ((n - 1) % 8 + 1)) - 1) >> 31;
  }
};

// The bits of a word that starts at bit `at` which lie below bit n.
TORCHPQC_SHARED uint64_t bits_below(int n, int at) {
  return n - at >= 64 ? ~0ull : n > at ? (1ull << (n - at)) - 1 : 0;
}

}  // namespace torchpqc
