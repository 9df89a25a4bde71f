// K-PKE's key generation, encryption and decryption (FIPS 203, Algorithms 13 to 15), given the
// matrix. A warp keeps its polynomials in registers, with eight neighbouring coefficients in each
// lane. In a large batch it takes one row at a time. In a small one a row has a block, with a warp
// for each polynomial of noise. noise.cuh says where the noise comes from. poly/ntt.cuh and
// encode/modular.cuh state the range that each step takes and gives.
#include "encode/ciphertext.cuh"
#include "kpke/blocks.cuh"
#include "kpke/kernels.h"
#include "kpke/noise.cuh"
#include "poly/ntt.cuh"

namespace torchpqc {
namespace {

// K polynomials in memory, at D bits a coefficient, as this lane reads them. Those of the matrix
// are int16. Reading them early hides the wait.
template <int K, int D>
struct Vector {
  Fields<D, 8> entry[K];

  TORCHPQC_DEVICE Vector(const Warp<>& warp, const void* from) {
    const auto* bytes = static_cast<const uint8_t*>(from);
    unrolled<K>([&](int j) { entry[j] = warp.fields<D>(bytes + j * packed_bytes(D)); });
  }

  // The dot product. In: |b| < q + 16. Out: |result| < 0.9 * 10^9.
  TORCHPQC_DEVICE Poly dot(const Warp<>& warp, const Poly (&b)[K]) const {
    ProductSum sum;
    unrolled<K>([&](int j) {
      if constexpr (D == 16) {
        sum.add(as_int16(entry[j]), b[j]);
      } else {
        sum.add(low_bits<D>(entry[j].unmasked()), b[j]);
      }
    });
    return sum.total(warp.lane);
  }
};

template <int K>
TORCHPQC_DEVICE Vector<K, 16> matrix_row(const Warp<>& warp, const int16_t* matrix, int i) {
  return {warp, matrix + i * K * kN};
}

TORCHPQC_DEVICE Poly message_poly(const Warp<>& warp, const KpkeEncryption& k) {
  return decompress<1>(warp.unpack<1>(k.message[warp.row]));
}

// Hands the polynomial of each of a block's first K warps to all of its warps.
template <int K>
TORCHPQC_DEVICE void all_gather(const Warp<>& warp, const Poly& mine, Poly (&all)[K]) {
  __shared__ uint4 polys[K][kWarp];
  if (warp_in_block() < K) warp.store(reinterpret_cast<int16_t*>(polys[warp_in_block()]), mine);
  __syncthreads();
  unrolled<K>([&](int j) { all[j] = warp.load(reinterpret_cast<int16_t*>(polys[j])); });
}

template <int K>
__global__ void __launch_bounds__(kBlock, 3)
    kpke_keygen(const __grid_constant__ InBlocks<KpkeKeygen> k) {
  using Noise = Streams<keygen_noise(K)>;
  const Transform ntt(threadIdx.x % kWarp);
  const auto prefetch = [&](const Warp<>& warp) {
    warp.prefetch<K * K * packed_bytes(16)>(k.matrix);
  };
  Noise::for_each_row(k, prefetch, [&](const Warp<>& warp, Noise noise) {
    const int16_t* matrix = k.matrix[warp.row];
    uint8_t *const s_out = k.s[warp.row], *const t_out = k.t[warp.row];
    const auto noise_hat = [&](int i) {
      return ntt(positive_noise<KpkeParams(K).eta1>(warp, noise[i]));
    };
    auto a = matrix_row<K>(warp, matrix, 0);
    Poly s[K];
#pragma unroll
    for (int j = 0; j < K; ++j) {
      s[j] = canonical(noise_hat(j));
      warp.pack<12>(s_out + j * packed_bytes(12), s[j]);
    }
#pragma unroll
    for (int i = 0; i < K; ++i) {
      const Poly as = a.dot(warp, s);
      if (i + 1 < K) a = matrix_row<K>(warp, matrix, i + 1);
      warp.pack<12>(t_out + i * packed_bytes(12), canonical(as + noise_hat(K + i)));
    }
  });
}

// Warp j computes s[j], and warp K + i computes e[i] and then t[i].
template <int K>
__global__ void __launch_bounds__(2 * K * kWarp) kpke_keygen_by_block(const KpkeKeygen k) {
  __shared__ Warp<>::Tile tiles[2 * K];
  const int mine = warp_in_block(), i = mine < K ? mine : mine - K;
  const Warp<> warp(blockIdx.x, tiles[mine]);
  const auto a = matrix_row<K>(warp, k.matrix[warp.row], i);
  const Transform ntt(warp.lane);
  const void* stream = squeeze_by_warp(warp, keygen_noise(K), k.seed[warp.row], mine);
  const Poly noise_hat = canonical(ntt(positive_noise<KpkeParams(K).eta1>(warp, stream)));
  Poly s[K];
  all_gather(warp, noise_hat, s);
  if (mine < K) return warp.pack<12>(k.s[warp.row] + i * packed_bytes(12), noise_hat);
  warp.pack<12>(k.t[warp.row] + i * packed_bytes(12), canonical(a.dot(warp, s) + noise_hat));
}

// Kernel is KpkeEncrypt or KpkeReencrypt.
template <int K, class Kernel>
__global__ void __launch_bounds__(kBlock, 3)
    kpke_encrypt(const __grid_constant__ InBlocks<Kernel> k) {
  using Noise = Streams<encrypt_noise(K)>;
  const auto prefetch = [&](const Warp<>& warp) {
    warp.prefetch<K * K * packed_bytes(16)>(k.matrix);
    warp.prefetch<KpkeParams(K).vector_bytes()>(k.t);
    if constexpr (std::is_same_v<Kernel, KpkeReencrypt>) {
      warp.prefetch<KpkeParams(K).ciphertext_bytes()>(k.result.ciphertext);
    }
  };
  Noise::for_each_row(k, prefetch, [&](const Warp<>& warp, Noise noise) {
    constexpr KpkeParams p(K);
    const int16_t* matrix = k.matrix[warp.row];
    const Transform ntt(warp.lane);
    Poly y[K];
#pragma unroll
    for (int j = 0; j < K; ++j) y[j] = reduced(ntt(positive_noise<p.eta1>(warp, noise[j])));
    const Poly ty = Vector<K, 12>(warp, k.t[warp.row]).dot(warp, y);
    auto a = matrix_row<K>(warp, matrix, 0);
    const InverseTransform intt(warp.lane);
    Destination<decltype(k.result)> c(warp, k.result);
    const Poly v = plus_noise(warp, intt(ty), noise[2 * K]) + message_poly(warp, k);
    c.put(warp, p.u_bytes(), compress<p.dv>(v));
#pragma unroll
    for (int i = 0; i < K; ++i) {
      const Poly ay = a.dot(warp, y);
      if (i + 1 < K) a = matrix_row<K>(warp, matrix, i + 1);
      c.put(warp, i * packed_bytes(p.du), compress<p.du>(plus_noise(warp, intt(ay), noise[K + i])));
    }
    c.finish(warp);
  });
}

// Warp j computes y[j], warp K + i computes e1[i] and then u[i], and the last one e2 and then v.
template <int K, class Kernel>
__global__ void __launch_bounds__((2 * K + 1) * kWarp)
    kpke_encrypt_by_block(const __grid_constant__ Kernel k) {
  constexpr KpkeParams p(K);
  __shared__ Warp<>::Tile tiles[2 * K + 1];
  const int mine = warp_in_block(), i = mine - K;
  const Warp<> warp(blockIdx.x, tiles[mine]);
  const auto a = matrix_row<K>(warp, k.matrix[warp.row], 0 < i && i < K ? i : 0);
  const Vector<K, 12> t(warp, k.t[warp.row]);
  const Transform ntt(warp.lane);
  const InverseTransform intt(warp.lane);
  const void* stream = squeeze_by_warp(warp, encrypt_noise(K), k.seed[warp.row], mine);
  const Poly noise = mine < K ? reduced(ntt(positive_noise<p.eta1>(warp, stream)))
                              : plus_noise(warp, i == K ? message_poly(warp, k) : Poly{}, stream);
  Poly y[K];
  all_gather(warp, noise, y);
  Destination<decltype(k.result)> c(warp, k.result);
  if (i == K) {
    c.put(warp, p.u_bytes(), compress<p.dv>(intt(t.dot(warp, y)) + noise));
  } else if (i >= 0) {
    c.put(warp, i * packed_bytes(p.du), compress<p.du>(intt(a.dot(warp, y)) + noise));
  }
  c.template finish<2 * K + 1>(warp);
}

template <NoiseShape Shape, class Kernel>
void launch_with_noise(void (*by_warp)(InBlocks<Kernel>), void (*by_block)(Kernel), const Kernel& k,
                       Stream stream) {
  if (!k.block_per_row) return launch_in_blocks(by_warp, k, stream, Streams<Shape>::kRows);
  launch(by_block, k, stream, {.block = Shape.polys * kWarp, .rows_in_block = 1});
}

template <class Kernel>
void launch_encryption(const Kernel& k, Stream stream) {
  with_constant<kMinRank, kMaxRank>(k.k, [&](auto rank) {
    launch_with_noise<encrypt_noise(rank.value)>(
        kpke_encrypt<rank.value, Kernel>, kpke_encrypt_by_block<rank.value, Kernel>, k, stream);
  });
}

// A block takes many rows of a large batch, so that a warp loads the transforms' tables only once.
constexpr int kDecryptionRows = 16;

template <int K>
__global__ void __launch_bounds__(kBlock, 4)
    kpke_decrypt(const __grid_constant__ InBlocks<KpkeDecrypt> k) {
  const Transform ntt(threadIdx.x % kWarp);
  const InverseTransform intt(threadIdx.x % kWarp);
  const auto prefetch = [&](const Warp<>& warp) {
    warp.prefetch<KpkeParams(K).ciphertext_bytes()>(k.ciphertext);
    warp.prefetch<KpkeParams(K).vector_bytes()>(k.s);
  };
  BlockRows(k).in_turn(prefetch, [&](const Warp<>& warp, uint32_t) {
    constexpr KpkeParams p(K);
    const uint8_t* c = k.ciphertext[warp.row];
    Poly u[K];
#pragma unroll
    for (int j = 0; j < K; ++j) {
      u[j] = reduced(ntt(decompress<p.du>(warp.unpack<p.du>(c + j * packed_bytes(p.du)))));
    }
    const Poly su = Vector<K, 12>(warp, k.s[warp.row]).dot(warp, u);
    const Poly v = decompress<p.dv>(warp.unpack<p.dv>(c + p.u_bytes()));
    warp.write(k.message[warp.row], compress<1>(v - intt(su)));
  });
}

}  // namespace

void KpkeKeygen::cuda(Stream stream) const {
  with_constant<kMinRank, kMaxRank>(k, [&](auto rank) {
    launch_with_noise<keygen_noise(rank.value)>(kpke_keygen<rank.value>,
                                                kpke_keygen_by_block<rank.value>, *this, stream);
  });
}

void KpkeEncrypt::cuda(Stream stream) const { launch_encryption(*this, stream); }
void KpkeReencrypt::cuda(Stream stream) const { launch_encryption(*this, stream); }

void KpkeDecrypt::cuda(Stream stream) const {
  with_constant<kMinRank, kMaxRank>(k, [&](auto rank) {
    launch_in_blocks(kpke_decrypt<rank.value>, *this, stream, kDecryptionRows);
  });
}

}  // namespace torchpqc
