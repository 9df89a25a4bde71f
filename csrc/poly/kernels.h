// Arithmetic on polynomials. Inputs are any int16, read modulo q; outputs lie in [0, q).
#pragma once

#include "common/kernel.h"
#include "poly/field.h"

namespace torchpqc {

struct Ntt : Batch {
  Rows<int16_t> out;
  Rows<const int16_t> in;
  bool inverse;
  TORCHPQC_BACKENDS
};

// The sum of `terms` products in the NTT domain.
struct NttDot : Batch {
  Rows<int16_t> out;
  Rows<const int16_t> a, b;  // [terms, 256]
  int terms;
  TORCHPQC_BACKENDS
};

// a + sign * b.
struct PolyAdd : Batch {
  Rows<int16_t> out;
  Rows<const int16_t> a, b;
  int sign;
  TORCHPQC_BACKENDS
};

}  // namespace torchpqc
