// Polynomials to bytes and back (FIPS 203, 4.2.1).
#pragma once

#include "common/kernel.h"
#include "poly/field.h"

namespace torchpqc {

constexpr int kMaxPackedBits = 16;
constexpr int kMaxCompressedBits = 11;

// The bytes of a polynomial at `bits` bits a coefficient.
TORCHPQC_SHARED constexpr int packed_bytes(int bits) { return kN / 8 * bits; }

// What follows a re-encryption, in place of storing it: `out` gets `value` if the result equals
// `ciphertext`, and else `otherwise`. The outcome of the comparison never reaches memory.
struct Selection {
  static constexpr int kBytes = 32;
  Rows<uint8_t> out;
  Rows<const uint8_t> ciphertext, value, otherwise;
};

// The low `bits` bits of each coefficient, as one little-endian stream.
struct Pack : Batch {
  Rows<uint8_t> out;
  Rows<const int16_t> in;
  int bits;
  TORCHPQC_BACKENDS
};

struct Unpack : Batch {
  Rows<int16_t> out;
  Rows<const uint8_t> in;
  int bits;
  TORCHPQC_BACKENDS
};

// Compress reads any int16 modulo q; its inverse, Decompress, reads the low `bits` bits.
struct Compress : Batch {
  Rows<int16_t> out;
  Rows<const int16_t> in;
  int bits;
  bool inverse;
  TORCHPQC_BACKENDS
};

// Whether every 12-bit value of `polys` packed polynomials is below q.
struct IsReduced : Batch {
  Rows<bool> out;
  Rows<const uint8_t> in;
  int polys;
  TORCHPQC_BACKENDS
};

}  // namespace torchpqc
