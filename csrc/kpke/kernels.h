// The polynomial arithmetic of K-PKE (FIPS 203, 5), fused so that no secret polynomial reaches
// memory. Noise arrives as the bytes that SamplePolyCBD reads; hashing happens elsewhere.
#pragma once

#include "encode/kernels.h"

namespace torchpqc {

// Table 2.
struct KpkeParams {
  int k, eta1, eta2, du, dv;

  TORCHPQC_SHARED constexpr explicit KpkeParams(int k)
      : k(k), eta1(k == 2 ? 3 : 2), eta2(2), du(k == 4 ? 11 : 10), dv(k == 4 ? 5 : 4) {}
  TORCHPQC_SHARED constexpr int vector_bytes() const { return k * packed_bytes(12); }
  TORCHPQC_SHARED constexpr int u_bytes() const { return k * packed_bytes(du); }
  TORCHPQC_SHARED constexpr int ciphertext_bytes() const { return u_bytes() + packed_bytes(dv); }
};

constexpr int kMinRank = 2, kMaxRank = 4;

// s = NTT(noise[:k]) and t = A s + NTT(noise[k:]), both packed.
struct KpkeKeygen : Batch {
  Rows<uint8_t> t, s;
  Rows<const int16_t> matrix;  // [k, k, 256]
  Rows<const uint8_t> noise;   // [2k, 64 eta1]
  int k;
  TORCHPQC_BACKENDS
};

// u = INTT(matrix NTT(y)) + e[:k] and v = INTT(t NTT(y)) + e[k] + message, compressed and packed.
struct KpkeEncrypt : Batch {
  Rows<uint8_t> ciphertext;
  Rows<const int16_t> matrix;  // [k, k, 256], the transpose of A.
  Rows<const uint8_t> t, message;
  Rows<const uint8_t> y;  // [k, 64 eta1]
  Rows<const uint8_t> e;  // [k + 1, 64 eta2]
  int k;
  TORCHPQC_BACKENDS
};

// v - INTT(s NTT(u)), compressed to one bit and packed.
struct KpkeDecrypt : Batch {
  Rows<uint8_t> message;
  Rows<const uint8_t> s, ciphertext;
  int k;
  TORCHPQC_BACKENDS
};

}  // namespace torchpqc
