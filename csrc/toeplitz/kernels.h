// Arithmetic in Z_(2^k)[x] / (x^256 + 1) for k up to 16, where sums may simply wrap around.
#pragma once

#include "common/kernel.h"
#include "poly/field.h"

namespace torchpqc {

// A small coefficient is its low bits, in two's complement. The sum of two, or its negative, then
// fits the signed byte that tensor cores take.
constexpr int kSmallBits = 6;

enum class TmvpMethod { kTensorSchoolbook, kTensorTmvp, kCoreTmvp, kDp2a };

// out[i] is the sum over j of matrix[i][j] vector[j], modulo 2^bits. The vector is small.
struct Tmvp : Batch {
  Rows<int16_t> out;           // [height, 256]
  Rows<const int16_t> matrix;  // [height, terms, 256], or the transpose of that.
  Rows<const int16_t> vector;  // [terms, 256]
  int height, terms, bits;
  bool transposed;
  TmvpMethod method;  // On a GPU.
  TORCHPQC_BACKENDS

  TORCHPQC_SHARED int entry(int i, int j) const {
    return kN * (transposed ? j * height + i : i * terms + j);
  }
};

// ((a + scale b + offset) mod 2^bits) >> drop.
struct Affine : Batch {
  Rows<int16_t> out;
  Rows<const int16_t> a, b;
  int scale, offset, bits, drop;
  TORCHPQC_BACKENDS
};

}  // namespace torchpqc
