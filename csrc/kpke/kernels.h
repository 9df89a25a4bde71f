// K-PKE (FIPS 203, 5) from its matrix on, fused so that no noise and no secret polynomial reaches
// memory. Polynomial i of the noise is SamplePolyCBD(PRF(seed, i)).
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
constexpr int kNoiseSeedBytes = 32;

// How much of the PRF a row needs: `polys` streams, of which the first `wide` are for eta1 and the
// others for eta2.
struct NoiseShape {
  int polys, wide, wide_bytes, narrow_bytes;

  TORCHPQC_SHARED constexpr NoiseShape(KpkeParams p, int polys, int wide)
      : polys(polys),
        wide(wide),
        wide_bytes(packed_bytes(2 * p.eta1)),
        narrow_bytes(packed_bytes(2 * p.eta2)) {}

  TORCHPQC_SHARED constexpr int words(int stream) const {
    return (stream < wide ? wide_bytes : narrow_bytes) / 8;
  }
};

// s, and then e.
TORCHPQC_SHARED constexpr NoiseShape keygen_noise(int k) { return {KpkeParams(k), 2 * k, 2 * k}; }
// y, then e1, and then e2.
TORCHPQC_SHARED constexpr NoiseShape encrypt_noise(int k) { return {KpkeParams(k), 2 * k + 1, k}; }

// s = NTT(noise[:k]) and t = A s + NTT(noise[k:]), both packed.
struct KpkeKeygen : Batch {
  Rows<uint8_t> t, s;
  Rows<const int16_t> matrix;  // [k, k, 256]
  Rows<const uint8_t> seed;
  int k;
  bool block_per_row;  // On a GPU.
  TORCHPQC_BACKENDS
};

// u = INTT(matrix NTT(y)) + e1 and v = INTT(t NTT(y)) + e2 + message, compressed and packed.
struct KpkeEncryption : Batch {
  Rows<const int16_t> matrix;  // [k, k, 256], the transpose of A.
  Rows<const uint8_t> t, message, seed;
  int k;
  bool block_per_row;  // On a GPU.
};

struct KpkeEncrypt : KpkeEncryption {
  Rows<uint8_t> result;
  TORCHPQC_BACKENDS
};

struct KpkeReencrypt : KpkeEncryption {
  Selection result;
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
