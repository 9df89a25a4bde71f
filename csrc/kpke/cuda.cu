#include "encode/encode.cuh"
#include "kpke/kernels.h"
#include "ntt/ntt.cuh"
#include "sample/binomial.cuh"

namespace torchpqc {
namespace {

// Polynomial i of a vector of noise.
template <int Eta>
TORCHPQC_DEVICE Poly noise(const Team& team, const uint8_t* bytes, int i) {
  return binomial(fields<2 * Eta>(team, bytes + i * packed_bytes(2 * Eta)));
}

// The sum of a(j) b[j]. In: |a| <= 2^15 and 0 <= b < q. Out: |result| < 9q/4.
template <int K, class A>
TORCHPQC_DEVICE Poly dot(const Team& team, A a, const Poly (&b)[K]) {
  ProductSum sum;
#pragma unroll
  for (int j = 0; j < K; ++j) sum.add(a(j), b[j]);
  return sum.total(team);
}

template <int K>
__global__ void __launch_bounds__(kBlock) kpke_keygen(const KpkeKeygen k) {
  constexpr KpkeParams p(K);
  const Team team(k);
  const uint8_t* bytes = k.noise[team.row];
  const int16_t* matrix = k.matrix[team.row];
  uint8_t *s_out = k.s[team.row], *t_out = k.t[team.row];
  Poly s[K];
#pragma unroll
  for (int j = 0; j < K; ++j) {
    s[j] = canonical(ntt(team, noise<p.eta1>(team, bytes, j)));
    pack<12>(team, s_out + j * packed_bytes(12), s[j]);
  }
#pragma unroll 1
  for (int i = 0; i < K; ++i) {
    const Poly as = dot(team, [&](int j) { return team.load(matrix + (i * K + j) * kN); }, s);
    const Poly t = as + ntt(team, noise<p.eta1>(team, bytes, K + i));
    pack<12>(team, t_out + i * packed_bytes(12), canonical(t));
  }
}

template <int K>
__global__ void __launch_bounds__(kBlock) kpke_encrypt(const KpkeEncrypt k) {
  constexpr KpkeParams p(K);
  const Team team(k);
  const uint8_t *y_bytes = k.y[team.row], *e = k.e[team.row], *t = k.t[team.row];
  const int16_t* matrix = k.matrix[team.row];
  uint8_t* c = k.ciphertext[team.row];
  Poly y[K];
#pragma unroll
  for (int j = 0; j < K; ++j) y[j] = canonical(ntt(team, noise<p.eta1>(team, y_bytes, j)));
#pragma unroll 1
  for (int i = 0; i < K; ++i) {
    const Poly ay = dot(team, [&](int j) { return team.load(matrix + (i * K + j) * kN); }, y);
    const Poly u = intt(team, ay) + noise<p.eta2>(team, e, i);
    pack<p.du>(team, c + i * packed_bytes(p.du), compress<p.du>(u));
  }
  const Poly ty = dot(team, [&](int j) { return unpack<12>(team, t + j * packed_bytes(12)); }, y);
  const Poly mu = decompress<1>(unpack<1>(team, k.message[team.row]));
  const Poly v = intt(team, ty) + noise<p.eta2>(team, e, K) + mu;
  pack<p.dv>(team, c + p.u_bytes(), compress<p.dv>(v));
}

template <int K>
__global__ void __launch_bounds__(kBlock) kpke_decrypt(const KpkeDecrypt k) {
  constexpr KpkeParams p(K);
  const Team team(k);
  const uint8_t *c = k.ciphertext[team.row], *s = k.s[team.row];
  ProductSum su;  // 2 K 2^12 8q < 2^31.
#pragma unroll 1
  for (int j = 0; j < K; ++j) {
    const Poly u = decompress<p.du>(unpack<p.du>(team, c + j * packed_bytes(p.du)));
    su.add(unpack<12>(team, s + j * packed_bytes(12)), ntt(team, u));
  }
  const Poly v = decompress<p.dv>(unpack<p.dv>(team, c + p.u_bytes()));
  pack<1>(team, k.message[team.row], compress<1>(v - intt(team, su.total(team))));
}

}  // namespace

void KpkeKeygen::cuda(Stream stream) const {
  with_constant<kMinRank, kMaxRank>(
      k, [&](auto rank) { launch(kpke_keygen<rank.value>, *this, stream, kTeamPerRow); });
}

void KpkeEncrypt::cuda(Stream stream) const {
  with_constant<kMinRank, kMaxRank>(
      k, [&](auto rank) { launch(kpke_encrypt<rank.value>, *this, stream, kTeamPerRow); });
}

void KpkeDecrypt::cuda(Stream stream) const {
  with_constant<kMinRank, kMaxRank>(
      k, [&](auto rank) { launch(kpke_decrypt<rank.value>, *this, stream, kTeamPerRow); });
}

}  // namespace torchpqc
