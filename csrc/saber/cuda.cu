// The inner encryption of Saber and Sable, without its hashing. A warp takes one batch row, with
// eight neighbouring coefficients of a polynomial in each lane. Products run on the int8 tensor
// cores (toeplitz/products.cuh and engines.cuh). Both moduli are powers of two, so sums may wrap
// around, and the bits above a modulus are dropped only when a result is packed.
#include "encode/ciphertext.cuh"
#include "saber/kernels.h"
#include "sample/binomial.cuh"
#include "toeplitz/products.cuh"

namespace torchpqc {
namespace {

using Engine = TensorCores<kN>;

// Polynomial j of a vector packed at D bits.
template <int D>
TORCHPQC_DEVICE Fields<D, 8> element(const auto& warp, const uint8_t* vector, int j) {
  return warp.template fields<D>(vector + j * packed_bytes(D));
}

// The top Kept of the low Bits bits of f + offset, packed.
template <int Bits, int Kept>
TORCHPQC_DEVICE Fields<Kept, 8> rounded(const Poly& f, int offset) {
  const auto to_top = [&](uint32_t x) { return (x + offset) << (32 - Bits); };
  return Fields<Kept, 8>::of_top_bits(map(to_top, f));
}

TORCHPQC_DEVICE Poly shifted(const Poly& f, int bits) {
  return map([&](uint32_t x) { return x << bits; }, f);
}

// Packs round(transpose(matrix) s) for the s of this noise, one product at a time. Products is
// slower for that at ranks 2 and 3, which leave columns empty, and gains little at rank 4.
// visit(j, s[j]) makes its own use of each polynomial, and returns it prepared.
template <int Set, class Visit>
TORCHPQC_DEVICE void round_product(const Warp<Engine::kTileWords>& warp, uint8_t* to,
                                   const uint8_t* matrix, const uint8_t* noise, Visit visit) {
  constexpr SaberParams p = kSaberSets[Set];
  Engine::Sum sums[p.l];
#pragma unroll 1
  for (int j = 0; j < p.l; ++j) {
    const auto bits = element<p.mu>(warp, noise, j);
    Fields<p.eq, 8> column[p.l];  // Loaded ahead, so that the waits overlap.
#pragma unroll
    for (int i = 0; i < p.l; ++i) column[i] = warp.fields<p.eq>(matrix + p.entry(j, i));
    const Poly s = binomial(bits);
    const Engine::Small small = visit(j, s);
#pragma unroll
    for (int i = 0; i < p.l; ++i) Engine::add(warp, sums[i], small, column[i].unmasked());
  }
#pragma unroll
  for (int i = 0; i < p.l; ++i) {
    const Poly b = Engine::total(warp, sums[i]);
    warp.write(to + i * packed_bytes(p.ep), rounded<p.eq, p.ep>(b, p.h1()));
  }
}

template <int Set>
__global__ void __launch_bounds__(kBlock) saber_keygen(const SaberKeygen k) {
  constexpr SaberParams p = kSaberSets[Set];
  constexpr int kEs = p.es;
  const Warp<Engine::kTileWords> warp;
  if (warp.row >= k.rows) return;
  warp.prefetch<p.matrix_bytes()>(k.matrix);
  uint8_t* stored = k.s[warp.row];
  const auto keep = [&](int j, const Poly& s) {
    warp.pack<kEs>(stored + j * packed_bytes(kEs), low_bits<kEs>(s));
    return Engine::prepare(warp, s);
  };
  round_product<Set>(warp, k.b[warp.row], k.matrix[warp.row], k.noise[warp.row], keep);
}

// Kernel is SaberEncrypt or SaberReencrypt. The key's b is one more row under the matrix. At rank 4
// that fifth sum needs so many registers that only three blocks fit a multiprocessor.
template <int Set, class Kernel>
__global__ void __launch_bounds__(kBlock, kSaberSets[Set].l == 4 ? 3 : 4)
    saber_encrypt(const __grid_constant__ Kernel k) {
  constexpr SaberParams p = kSaberSets[Set];
  Products<p.l + 1> products;
  const Warp<products.kTileWords> warp;
  if (warp.row >= k.rows) return;
  warp.template prefetch<p.matrix_bytes()>(k.matrix);
  warp.template prefetch<p.vector_bytes(p.ep)>(k.b);
  warp.template prefetch<p.vector_bytes(p.mu)>(k.noise);
  if constexpr (std::is_same_v<Kernel, SaberReencrypt>) {
    warp.template prefetch<p.ciphertext_bytes()>(k.result.ciphertext);
  }
  const uint8_t *matrix = k.matrix[warp.row], *b = k.b[warp.row], *noise = k.noise[warp.row];
  const auto m = element<1>(warp, k.message[warp.row], 0);
  Poly f[p.l + 1];
#pragma unroll 1
  for (int j = 0; j < p.l; ++j) {
    const Poly y = binomial(element<p.mu>(warp, noise, j));
#pragma unroll
    for (int i = 0; i < p.l; ++i) f[i] = element<p.eq>(warp, matrix, i * p.l + j).unmasked();
    f[p.l] = element<p.ep>(warp, b, j).unmasked();
    products.add(warp, y, f);
  }
  products.totals(warp, f);
  Destination<decltype(k.result)> c(warp, k.result);
#pragma unroll
  for (int i = 0; i < p.l; ++i) {
    c.put(warp, i * packed_bytes(p.ep), rounded<p.eq, p.ep>(f[i], p.h1()));
  }
  const Poly v = f[p.l] - shifted(m.unmasked(), p.ep - 1);
  c.put(warp, p.vector_bytes(p.ep), rounded<p.ep, p.et>(v, p.h1()));
  c.finish(warp);
}

template <int Set>
__global__ void __launch_bounds__(kBlock, 4) saber_decrypt(const SaberDecrypt k) {
  constexpr SaberParams p = kSaberSets[Set];
  const Warp<Engine::kTileWords> warp;
  if (warp.row >= k.rows) return;
  const uint8_t *c = k.ciphertext[warp.row], *stored = k.s[warp.row];
  const auto v = warp.fields<p.et>(c + p.vector_bytes(p.ep));
  Engine::Sum us;
#pragma unroll 1
  for (int j = 0; j < p.l; ++j) {
    const Poly u = element<p.ep>(warp, c, j).unmasked();
    const Poly s = element<p.es>(warp, stored, j).unmasked();
    if constexpr (p.es < 8) {  // Both s and -s fit a signed byte.
      Engine::add(warp, us, Engine::prepare(warp, signed_bits<p.es>(s)), u);
    } else {  // An honest key is small, but whether this one is must stay secret.
      static_assert(p.es >= p.ep, "the bits above s must not reach the result");
      Engine::add_wide(warp, us, s, u);
    }
  }
  const Poly w = Engine::total(warp, us) - shifted(v.unmasked(), p.ep - p.et);
  warp.write(k.message[warp.row], rounded<p.ep, 1>(w, p.h2()));
}

template <class Kernel>
void launch_encryption(const Kernel& k, Stream stream) {
  with_saber_set(k.set,
                 [&](auto s) { launch(saber_encrypt<s.value, Kernel>, k, stream, kWarpPerRow); });
}

}  // namespace

void SaberKeygen::cuda(Stream stream) const {
  with_saber_set(set, [&](auto s) { launch(saber_keygen<s.value>, *this, stream, kWarpPerRow); });
}

void SaberEncrypt::cuda(Stream stream) const { launch_encryption(*this, stream); }
void SaberReencrypt::cuda(Stream stream) const { launch_encryption(*this, stream); }

void SaberDecrypt::cuda(Stream stream) const {
  with_saber_set(set, [&](auto s) { launch(saber_decrypt<s.value>, *this, stream, kWarpPerRow); });
}

}  // namespace torchpqc
