// K-PKE's key generation, encryption and decryption (FIPS 203, Algorithms 13 to 15), given the
// matrix. A warp takes one batch row at a time, and keeps its polynomials in registers with eight
// neighbouring coefficients in each lane. noise.cuh says where the noise comes from. poly/ntt.cuh
// and encode/modular.cuh state the range that each step takes and gives.
#include "encode/ciphertext.cuh"
#include "kpke/kernels.h"
#include "kpke/noise.cuh"
#include "poly/ntt.cuh"

namespace torchpqc {
namespace {

// The sum of a(j) b[j]. In: |a| <= 2^15 and |b| < q + 16. Out: |result| < 0.9 * 10^9.
template <int K, class A>
TORCHPQC_DEVICE Poly dot(const Warp<>& warp, A a, const Poly (&b)[K]) {
  ProductSum sum;
#pragma unroll
  for (int j = 0; j < K; ++j) sum.add(a(j), b[j]);
  return sum.total(warp.lane);
}

// One row of a matrix in memory, as this lane reads it. Reading it a turn early hides the wait.
template <int K>
struct MatrixRow {
  Fields<16, 8> entry[K];

  TORCHPQC_DEVICE MatrixRow(const Warp<>& warp, const int16_t* matrix, int i) {
    unrolled<K>([&](int j) { entry[j] = warp.fields<16>(matrix + (i * K + j) * kN); });
  }

  TORCHPQC_DEVICE Poly operator()(int j) const { return as_int16(entry[j]); }
};

template <int K>
__global__ void __launch_bounds__(kBlock, 4) kpke_keygen(const InBlocks<KpkeKeygen> k) {
  using RowNoise = Noise<keygen_noise(K)>;
  const auto prefetch = [&](const Warp<>& warp) {
    warp.prefetch<K * K * packed_bytes(16)>(k.matrix);
  };
  RowNoise::for_each_row(k, prefetch, [&](const Warp<>& warp, RowNoise noise) {
    const int16_t* matrix = k.matrix[warp.row];
    const Transform ntt(warp.lane);
    const auto noise_hat = [&](int i) {
      return ntt(noise.template positive_poly<KpkeParams(K).eta1>(warp, i));
    };
    MatrixRow<K> a(warp, matrix, 0);
    Poly s[K];
#pragma unroll
    for (int j = 0; j < K; ++j) {
      s[j] = canonical(noise_hat(j));
      warp.pack<12>(k.s[warp.row] + j * packed_bytes(12), s[j]);
    }
#pragma unroll 1
    for (int i = 0; i < K; ++i) {
      const Poly as = dot(warp, a, s);
      if (i + 1 < K) a = MatrixRow<K>(warp, matrix, i + 1);
      warp.pack<12>(k.t[warp.row] + i * packed_bytes(12), canonical(as + noise_hat(K + i)));
    }
  });
}

// Kernel is KpkeEncrypt or KpkeReencrypt.
template <int K, class Kernel>
__global__ void __launch_bounds__(kBlock, 4)
    kpke_encrypt(const __grid_constant__ InBlocks<Kernel> k) {
  using RowNoise = Noise<encrypt_noise(K)>;
  const auto prefetch = [&](const Warp<>& warp) {
    warp.prefetch<K * K * packed_bytes(16)>(k.matrix);
    warp.prefetch<KpkeParams(K).vector_bytes()>(k.t);
    if constexpr (std::is_same_v<Kernel, KpkeReencrypt>) {
      warp.prefetch<KpkeParams(K).ciphertext_bytes()>(k.result.ciphertext);
    }
  };
  RowNoise::for_each_row(k, prefetch, [&](const Warp<>& warp, RowNoise noise) {
    constexpr KpkeParams p(K);
    const uint8_t* t = k.t[warp.row];
    const int16_t* matrix = k.matrix[warp.row];
    const Transform ntt(warp.lane);
    Poly y[K];
#pragma unroll
    for (int j = 0; j < K; ++j) y[j] = reduced(ntt(noise.template positive_poly<p.eta1>(warp, j)));
    const Poly ty = dot(warp, [&](int j) { return warp.unpack<12>(t + j * packed_bytes(12)); }, y);
    MatrixRow<K> a(warp, matrix, 0);
    const InverseTransform intt(warp.lane);
    const auto e = [&](int i) { return noise.template poly<KpkeParams(K).eta2>(warp, K + i); };
    const Poly mu = decompress<1>(warp.unpack<1>(k.message[warp.row]));
    Destination<decltype(k.result)> c(warp, k.result);
    c.template put<p.dv>(warp, p.u_bytes(), compress<p.dv>(intt(ty) + e(K) + mu));
#pragma unroll 1
    for (int i = 0; i < K; ++i) {
      const Poly ay = dot(warp, a, y);
      if (i + 1 < K) a = MatrixRow<K>(warp, matrix, i + 1);
      c.template put<p.du>(warp, i * packed_bytes(p.du), compress<p.du>(intt(ay) + e(i)));
    }
    c.finish(warp);
  });
}

template <class Kernel>
void launch_encryption(const Kernel& k, Stream stream) {
  with_constant<kMinRank, kMaxRank>(k.k, [&](auto rank) {
    Noise<encrypt_noise(rank.value)>::launch(kpke_encrypt<rank.value, Kernel>, k, stream);
  });
}

template <int K>
__global__ void __launch_bounds__(kBlock, 4) kpke_decrypt(const KpkeDecrypt k) {
  constexpr KpkeParams p(K);
  const Warp warp;
  if (warp.row >= k.rows) return;
  const uint8_t *c = k.ciphertext[warp.row], *s = k.s[warp.row];
  const Transform ntt(warp.lane);
  Poly u[K];
#pragma unroll
  for (int j = 0; j < K; ++j) {
    u[j] = reduced(ntt(decompress<p.du>(warp.unpack<p.du>(c + j * packed_bytes(p.du)))));
  }
  const Poly su = dot(warp, [&](int j) { return warp.unpack<12>(s + j * packed_bytes(12)); }, u);
  const Poly v = decompress<p.dv>(warp.unpack<p.dv>(c + p.u_bytes()));
  const InverseTransform intt(warp.lane);
  warp.pack<1>(k.message[warp.row], compress<1>(v - intt(su)));
}

}  // namespace

void KpkeKeygen::cuda(Stream stream) const {
  with_constant<kMinRank, kMaxRank>(k, [&](auto rank) {
    Noise<keygen_noise(rank.value)>::launch(kpke_keygen<rank.value>, *this, stream);
  });
}

void KpkeEncrypt::cuda(Stream stream) const { launch_encryption(*this, stream); }
void KpkeReencrypt::cuda(Stream stream) const { launch_encryption(*this, stream); }

void KpkeDecrypt::cuda(Stream stream) const {
  with_constant<kMinRank, kMaxRank>(
      k, [&](auto rank) { launch(kpke_decrypt<rank.value>, *this, stream, kWarpPerRow); });
}

}  // namespace torchpqc
