#include "encode/ciphertext.h"
#include "keccak/simd.h"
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

// Calls body(row, noise), where noise[i] is stream i of the PRF. It squeezes for as many rows at a
// time as fill the vectors.
template <NoiseShape Shape>
void for_each_noisy_row(const Rows<const uint8_t>& seed, Range range, auto body) {
  using namespace keccak;
  alignas(kVectorBytes) uint8_t noise[kStates][Shape.polys][Shape.wide_bytes];
  for (uint32_t first = range.begin; first < range.end; first += kStates) {
    const Range tile{first, range.end - first < kStates ? range.end : first + kStates};
    const auto squeeze = [&](int first_stream, int streams, int bytes) {
      for_each_group(tile, streams, [&](const Job* jobs, int count) {
        States states;
        uint8_t* to[kStates];
        for (int s = 0; s < count; ++s) {
          const int stream = first_stream + jobs[s].stream;
          for (int i = 0; i < 4; ++i) states.word[i][s] = load<uint64_t>(seed[jobs[s].row] + 8 * i);
          states.word[4][s] = stream | kShakePad << 8;
          to[s] = noise[jobs[s].row - first][stream];
        }
        states.word[kShake256Rate / 8 - 1] ^= kLastBit;
        squeeze_all(states, kShake256Rate, to, count, bytes);
      });
    };
    const int wide = Shape.wide_bytes == Shape.narrow_bytes ? Shape.polys : Shape.wide;
    squeeze(0, wide, Shape.wide_bytes);
    squeeze(wide, Shape.polys - wide, Shape.narrow_bytes);
    for (uint32_t row = tile.begin; row < tile.end; ++row) body(row, noise[row - first]);
  }
}

// Neither this nor encrypt is inlined, since one frame could not hold the noise as well.
template <int K>
__attribute__((noinline)) void keygen(const KpkeKeygen& k, uint32_t row, const auto& noise) {
  constexpr KpkeParams p(K);
  const auto noise_hat = [&](int i) { return ntt(binomial<p.eta1>(noise[i])); };
  Multiplier s[K];
  for (int j = 0; j < K; ++j) {
    const Poly s_hat = canonical(noise_hat(j));
    pack<12>(k.s[row] + j * packed_bytes(12), s_hat);
    s[j] = Multiplier(s_hat);
  }
  for (int i = 0; i < K; ++i) {
    const Poly t = dot<K>(k.matrix[row] + i * K * kN, s) + reduce(noise_hat(K + i));
    pack<12>(k.t[row] + i * packed_bytes(12), canonical(t));
  }
}

template <int K>
__attribute__((noinline)) void encrypt(const KpkeEncryption& k, uint32_t row, const auto& noise,
                                       uint8_t* c) {
  constexpr KpkeParams p(K);
  const auto e = [&](int i) { return binomial<p.eta2>(noise[K + i]); };
  Multiplier y[K];
  for (int j = 0; j < K; ++j) y[j] = Multiplier(ntt(binomial<p.eta1>(noise[j])));
  for (int i = 0; i < K; ++i) {
    const Poly u = intt(dot<K>(k.matrix[row] + i * K * kN, y)) + e(i);
    pack<p.du>(c + i * packed_bytes(p.du), compress<p.du>(u));
  }
  const Poly v = intt(dot_packed<K>(k.t[row], y)) + e(K) + decompress<1>(unpack<1>(k.message[row]));
  pack<p.dv>(c + p.u_bytes(), compress<p.dv>(v));
}

// For KpkeEncrypt and KpkeReencrypt.
void encrypt_rows(const auto& k, Range range) {
  with_constant<kMinRank, kMaxRank>(k.k, [&](auto rank) {
    constexpr int K = rank.value;
    for_each_noisy_row<encrypt_noise(K)>(k.seed, range, [&](uint32_t row, const auto& noise) {
      deliver<KpkeParams(K).ciphertext_bytes()>(k.result, row,
                                                [&](uint8_t* c) { encrypt<K>(k, row, noise, c); });
    });
  });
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

}  // namespace

template <>
void KpkeKeygen::cpu<kIsa>(Range range) const {
  with_constant<kMinRank, kMaxRank>(k, [&](auto rank) {
    constexpr int K = rank.value;
    for_each_noisy_row<keygen_noise(K)>(
        seed, range, [&](uint32_t row, const auto& noise) { keygen<K>(*this, row, noise); });
  });
}

template <>
void KpkeEncrypt::cpu<kIsa>(Range range) const {
  encrypt_rows(*this, range);
}

template <>
void KpkeReencrypt::cpu<kIsa>(Range range) const {
  encrypt_rows(*this, range);
}

template <>
void KpkeDecrypt::cpu<kIsa>(Range range) const {
  with_constant<kMinRank, kMaxRank>(k, [&](auto rank) {
    for (uint32_t row = range.begin; row < range.end; ++row) decrypt<rank.value>(*this, row);
  });
}

}  // namespace torchpqc
