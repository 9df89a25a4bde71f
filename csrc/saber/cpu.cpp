#include <concepts>

#include "encode/ciphertext.h"
#include "saber/kernels.h"
#include "sample/simd.h"
#include "toeplitz/simd.h"

namespace torchpqc {
namespace {

template <SaberParams P>
struct Secret {
  Poly s[P.l];

  static Secret sampled(const uint8_t* noise) {
    Secret secret;
    for (int j = 0; j < P.l; ++j) secret.s[j] = binomial<P.mu / 2>(noise + j * packed_bytes(P.mu));
    return secret;
  }

  // The inner product with polynomials of D bits that lie `step` bytes apart.
  template <int D>
  Poly dot(const uint8_t* bytes, int step = packed_bytes(D)) const {
    Poly sum{};
    for (int j = 0; j < P.l; ++j) add_product(sum, s[j], unpack<D>(bytes + j * step));
    return sum;
  }

  void round_product(uint8_t* to, const uint8_t* matrix, bool transposed) const {
    const int down = P.entry(1, 0), across = P.entry(0, 1);
    for (int i = 0; i < P.l; ++i) {
      const Poly sum =
          transposed ? dot<P.eq>(matrix + i * across, down) : dot<P.eq>(matrix + i * down);
      pack<P.ep>(to + i * packed_bytes(P.ep), affine(sum, 0, sum, P.h1(), P.eq, P.eq - P.ep));
    }
  }
};

template <SaberParams P>
void run(const SaberKeygen& k, uint32_t row) {
  const auto secret = Secret<P>::sampled(k.noise[row]);
  for (int j = 0; j < P.l; ++j) pack<P.es>(k.s[row] + j * packed_bytes(P.es), secret.s[j]);
  secret.round_product(k.b[row], k.matrix[row], true);
}

template <SaberParams P>
void encrypt(const SaberEncryption& k, uint32_t row, uint8_t* c) {
  const auto y = Secret<P>::sampled(k.noise[row]);
  y.round_product(c, k.matrix[row], false);
  const Poly by = y.template dot<P.ep>(k.b[row]), m = unpack<1>(k.message[row]);
  pack<P.et>(c + P.vector_bytes(P.ep),
             affine(by, -(1 << (P.ep - 1)), m, P.h1(), P.ep, P.ep - P.et));
}

template <SaberParams P, std::derived_from<SaberEncryption> Kernel>
void run(const Kernel& k, uint32_t row) {
  deliver<P.ciphertext_bytes()>(k.result, row, [&](uint8_t* c) { encrypt<P>(k, row, c); });
}

template <SaberParams P>
void run(const SaberDecrypt& k, uint32_t row) {
  Secret<P> secret;
  for (int j = 0; j < P.l; ++j) {
    secret.s[j] = signed_bits<P.es>(unpack<P.es>(k.s[row] + j * packed_bytes(P.es)));
  }
  const uint8_t* c = k.ciphertext[row];
  const Poly us = secret.template dot<P.ep>(c), v = unpack<P.et>(c + P.vector_bytes(P.ep));
  pack<1>(k.message[row], affine(us, -(1 << (P.ep - P.et)), v, P.h2(), P.ep, P.ep - 1));
}

void run_rows(const auto& k, Range range) {
  with_saber_set(k.set, [&](auto set) {
    for (uint32_t row = range.begin; row < range.end; ++row) run<kSaberSets[set.value]>(k, row);
  });
}

}  // namespace

template <>
void SaberKeygen::cpu<kIsa>(Range range) const {
  run_rows(*this, range);
}

template <>
void SaberEncrypt::cpu<kIsa>(Range range) const {
  run_rows(*this, range);
}

template <>
void SaberReencrypt::cpu<kIsa>(Range range) const {
  run_rows(*this, range);
}

template <>
void SaberDecrypt::cpu<kIsa>(Range range) const {
  run_rows(*this, range);
}

}  // namespace torchpqc
