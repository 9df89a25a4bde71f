#include "kpke/kernels.h"
#include "sample/simd.h"

namespace torchpqc {
namespace {

// The product of a packed vector and K multipliers.
template <int K>
Poly dot_packed(const uint8_t* bytes, const Multiplier* multipliers) {
  Poly vector[K];
  for (int j = 0; j < K; ++j) vector[j] = unpack<12>(bytes + j * packed_bytes(12));
  return dot<K>(vector, multipliers);
}

template <int K>
void keygen(const KpkeKeygen& k, uint32_t row) {
  constexpr KpkeParams p(K);
  const auto noise = [&](int i) {
    return ntt(binomial<p.eta1>(k.noise[row] + i * packed_bytes(2 * p.eta1)));
  };
  Multiplier s[K];
  for (int j = 0; j < K; ++j) {
    const Poly s_hat = canonical(noise(j));
    pack<12>(k.s[row] + j * packed_bytes(12), s_hat);
    s[j] = Multiplier(s_hat);
  }
  for (int i = 0; i < K; ++i) {
    const Poly t = dot<K>(k.matrix[row] + i * K * kN, s) + reduce(noise(K + i));
    pack<12>(k.t[row] + i * packed_bytes(12), canonical(t));
  }
}

template <int K>
void encrypt(const KpkeEncrypt& k, uint32_t row) {
  constexpr KpkeParams p(K);
  const auto e = [&](int i) { return binomial<p.eta2>(k.e[row] + i * packed_bytes(2 * p.eta2)); };
  Multiplier y[K];
  for (int j = 0; j < K; ++j) {
    y[j] = Multiplier(ntt(binomial<p.eta1>(k.y[row] + j * packed_bytes(2 * p.eta1))));
  }
  for (int i = 0; i < K; ++i) {
    const Poly u = intt(dot<K>(k.matrix[row] + i * K * kN, y)) + e(i);
    pack<p.du>(k.ciphertext[row] + i * packed_bytes(p.du), compress<p.du>(u));
  }
  const Poly v = intt(dot_packed<K>(k.t[row], y)) + e(K) + decompress<1>(unpack<1>(k.message[row]));
  pack<p.dv>(k.ciphertext[row] + p.u_bytes(), compress<p.dv>(v));
}

template <int K>
void decrypt(const KpkeDecrypt& k, uint32_t row) {
  constexpr KpkeParams p(K);
  const uint8_t* c = k.ciphertext[row];
  Multiplier u[K];
  for (int j = 0; j < K; ++j) {
    u[j] = Multiplier(ntt(decompress<p.du>(unpack<p.du>(c + j * packed_bytes(p.du)))));
  }
  const Poly v = decompress<p.dv>(unpack<p.dv>(c + p.u_bytes()));
  pack<1>(k.message[row], compress<1>(v - intt(dot_packed<K>(k.s[row], u))));
}

template <class Body>
void for_each_row(int k, Range range, Body body) {
  with_constant<kMinRank, kMaxRank>(k, [&](auto rank) {
    for (uint32_t row = range.begin; row < range.end; ++row) body(rank, row);
  });
}

}  // namespace

template <>
void KpkeKeygen::cpu<kIsa>(Range range) const {
  for_each_row(k, range, [&](auto rank, uint32_t row) { keygen<rank.value>(*this, row); });
}

template <>
void KpkeEncrypt::cpu<kIsa>(Range range) const {
  for_each_row(k, range, [&](auto rank, uint32_t row) { encrypt<rank.value>(*this, row); });
}

template <>
void KpkeDecrypt::cpu<kIsa>(Range range) const {
  for_each_row(k, range, [&](auto rank, uint32_t row) { decrypt<rank.value>(*this, row); });
}

}  // namespace torchpqc
