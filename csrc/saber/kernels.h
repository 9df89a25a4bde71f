// The polynomial arithmetic of Saber's and Sable's inner encryption, fused so that no secret
// polynomial reaches memory. The matrix and the noise arrive as bytes of SHAKE128.
#pragma once

#include "encode/kernels.h"

namespace torchpqc {

// The rank, the bits of the moduli q, p and T, and the bits that sample and store a secret.
struct SaberParams {
  int l, eq, ep, et, mu, es;

  TORCHPQC_SHARED constexpr int h1() const { return 1 << (eq - ep - 1); }
  TORCHPQC_SHARED constexpr int h2() const { return (1 << (ep - 2)) - (1 << (ep - et - 1)) + h1(); }
  TORCHPQC_SHARED constexpr int vector_bytes(int bits) const { return l * packed_bytes(bits); }
  TORCHPQC_SHARED constexpr int entry(int i, int j) const { return (i * l + j) * packed_bytes(eq); }
  TORCHPQC_SHARED constexpr int matrix_bytes() const { return l * vector_bytes(eq); }
  TORCHPQC_SHARED constexpr int ciphertext_bytes() const {
    return vector_bytes(ep) + packed_bytes(et);
  }
};

constexpr SaberParams kSaberSets[] = {
    {2, 13, 10, 3, 10, 13}, {3, 13, 10, 4, 8, 13}, {4, 13, 10, 6, 6, 13},  // Saber
    {2, 11, 9, 3, 2, 2},    {3, 11, 9, 5, 2, 2},   {4, 11, 10, 3, 2, 2},   // Sable
};

// Calls f(Index<set>).
template <class F>
void with_saber_set(int set, F f) {
  with_constant<0, 5>(set, f);
}

// s from the noise, and b = round(transpose(matrix) s), both packed.
struct SaberKeygen : Batch {
  Rows<uint8_t> b, s;
  Rows<const uint8_t> matrix, noise;
  int set;
  TORCHPQC_BACKENDS
};

// y from the noise, u = round(matrix y), and v from b y and the message.
struct SaberEncryption : Batch {
  Rows<const uint8_t> matrix, b, message, noise;
  int set;
};

struct SaberEncrypt : SaberEncryption {
  Rows<uint8_t> result;
  TORCHPQC_BACKENDS
};

struct SaberReencrypt : SaberEncryption {
  Selection result;
  TORCHPQC_BACKENDS
};

// The top bit of u s - v. It is exact for any s, small or not.
struct SaberDecrypt : Batch {
  Rows<uint8_t> message;
  Rows<const uint8_t> s, ciphertext;
  int set;
  TORCHPQC_BACKENDS
};

}  // namespace torchpqc
