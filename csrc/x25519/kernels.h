// X25519 (RFC 7748). Scalars, points and results are 32 little-endian bytes at a multiple of four.
#pragma once

#include "common/kernel.h"
#include "common/secret.h"

namespace torchpqc {

constexpr int kCurveBytes = 32, kCurveWords = 8;

struct BaseTable;

// What a row gets on a GPU. kBest is a warp in a small batch, and otherwise a thread.
enum class CurveMethod { kThread, kWarp, kBest };

// The u-coordinate of the clamped scalar times the point, or times the base point.
struct X25519 : Batch {
  // On a GPU, the work area holds the numerator and the denominator of the result.
  static constexpr int kWorkBytes = 2 * kCurveBytes;
  Rows<uint8_t> out, work;
  Rows<const uint8_t> scalar, point;
  bool fixed_base;
  const BaseTable* host_table;
  CurveMethod method;
  TORCHPQC_BACKENDS
};

// Whether a point is none of the 14 encodings for which X25519 gives zero with every scalar.
struct HasLargeOrder : Batch {
  Rows<bool> out;
  Rows<const uint8_t> point;
  TORCHPQC_BACKENDS

  TORCHPQC_SHARED bool passes(uint32_t row) const {
    constexpr uint32_t kOnes = 0xffffffff, kTop = 0x7fffffff;
    // 0, 1, the two points of order 8, p - 1, p and p + 1. Bit 255 of a point is ignored.
    constexpr uint32_t kLowOrder[7][kCurveWords] = {
        {0},
        {1},
        {0x7c7aebe0, 0xaeb8413b, 0xfae35616, 0x6ac49ff1, 0xeb8d09da, 0xfdb1329c, 0x16056286,
         0x00b8495f},
        {0xbc959c5f, 0x248c50a3, 0x55b1d0b1, 0x5bef839c, 0xc45c4404, 0x868e1c58, 0xdd4e22d8,
         0x57119fd0},
        {kOnes - 19, kOnes, kOnes, kOnes, kOnes, kOnes, kOnes, kTop},
        {kOnes - 18, kOnes, kOnes, kOnes, kOnes, kOnes, kOnes, kTop},
        {kOnes - 17, kOnes, kOnes, kOnes, kOnes, kOnes, kOnes, kTop}};
    const auto* words = reinterpret_cast<const uint32_t*>(point[row]);
    uint32_t found = 0;
    TORCHPQC_UNROLLED
    for (int n = 0; n < 7; ++n) {
      uint32_t difference = 0;
      TORCHPQC_UNROLLED
      for (int i = 0; i < kCurveWords; ++i) {
        difference |= (words[i] & (i == 7 ? kTop : kOnes)) ^ kLowOrder[n][i];
      }
      found |= mask_if_zero(difference);
    }
    return ~found & 1;
  }
};

// One step of field arithmetic on limbs that the caller chooses, since no input of X25519 reaches
// the rare carries. Only tests launch it. A row is ten limbs of 32 bits, of which a GPU's thread
// takes the first eight, and the result is fully reduced.
struct FieldStep : Batch {
  static constexpr int kLimbs = 10;
  enum class Operation { kEncode, kAdd, kSubtract, kMultiply, kSquare, kScale, kChain } operation;
  Rows<uint8_t> out;
  Rows<const int32_t> a, b;
  CurveMethod method;
  TORCHPQC_BACKENDS

  template <class F>
  TORCHPQC_SHARED F apply(const F& x, const F& y) const {
    if (operation == Operation::kEncode) return x;
    if (operation == Operation::kAdd) return x + y;
    if (operation == Operation::kSubtract) return x - y;
    if (operation == Operation::kSquare) return x.square();
    if (operation == Operation::kScale) return x.times_a24_plus(y);
    const F product = x * y;
    if (operation == Operation::kMultiply) return product;
    return (F::small(0) - product) * (product + product);  // Which needs the product to be tight.
  }
};

}  // namespace torchpqc
