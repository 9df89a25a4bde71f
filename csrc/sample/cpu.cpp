#include "keccak/simd.h"
#include "sample/simd.h"

namespace torchpqc {
namespace {

using namespace keccak;

constexpr int kGroup = 8;  // Candidates taken at a time: 12 bytes.

#ifdef __AVX2__
// For each set of accepted candidates, the byte shuffle that moves them to the front.
constexpr auto kCompaction = tabulate<uint8_t, 256 * 16>([](int i) {
  const int accepted = i / 16;
  for (int from = 0, rank = i % 16 / 2; from < kGroup; ++from) {
    if ((accepted >> from & 1) && rank-- == 0) return 2 * from + i % 2;
  }
  return 0;
});

// Writes a group's candidates below q, and junk up to kGroup values. Returns how many are good.
int accept_vartime(const uint8_t* bytes, int16_t* to) {
  const __m128i spread = _mm_setr_epi8(0, 1, 1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 10, 11);
  __m128i x = _mm_shuffle_epi8(load<__m128i>(bytes), spread);
  x = _mm_blend_epi16(_mm_and_si128(x, _mm_set1_epi16(0xfff)), _mm_srli_epi16(x, 4), 0xaa);
  const __m128i good = _mm_cmplt_epi16(x, _mm_set1_epi16(kQ));
  const int accepted = _mm_movemask_epi8(_mm_packs_epi16(good, _mm_setzero_si128()));
  store(to, _mm_shuffle_epi8(x, load<__m128i>(kCompaction.at + 16 * accepted)));
  return __builtin_popcount(accepted);
}
#else
int accept_vartime(const uint8_t* bytes, int16_t* to) {
  int count = 0;
  for (int i = 0; i < kGroup; ++i) {
    const int16_t x = load<uint16_t>(bytes + 3 * i / 2) >> 4 * (i % 2) & 0xfff;
    to[count] = x;
    count += x < kQ;
  }
  return count;
}
#endif

}  // namespace

template <>
void SampleUniform::cpu<kIsa>(Range range) const {
  uint16_t positions[kMaxMatrixSide * kMaxMatrixSide];
  for (int i = 0; i < k; ++i) {
    for (int j = 0; j < k; ++j) positions[i * k + j] = position(i, j);
  }
  for_each_group(range, k * k, [&](const Job* jobs, int count) {
    Blocks blocks{};
    for (int s = 0; s < count; ++s) {
      store(blocks.of[s], public_seed(load<Table<uint8_t, 32>>(seed[jobs[s].row])));
      store(blocks.of[s] + 32, positions[jobs[s].stream] | kShakePad << 16);
    }
    States states;
    states.absorb(blocks, 40);
    states.word[kShake128Rate / 8 - 1] ^= kLastBit;

    int16_t polys[kStates][kN + kGroup];
    int filled[kStates] = {};
    for (bool more = true; more;) {
      states.permute();
      states.squeeze(blocks, kShake128Rate);
      more = false;
      for (int s = 0; s < count; ++s) {
        int n = filled[s];
        for (int at = 0; at < kShake128Rate && n < kN; at += 12) {
          n += accept_vartime(blocks.of[s] + at, polys[s] + n);
        }
        filled[s] = n;
        more |= n < kN;
      }
    }
    for (int s = 0; s < count; ++s) {
      store(out[jobs[s].row] + jobs[s].stream * kN, load<Poly>(polys[s]));
    }
  });
}

template <>
void SampleBinomial::cpu<kIsa>(Range range) const {
  with_constant<1, kMaxEta>(eta, [&](auto e) {
    for (uint32_t row = range.begin; row < range.end; ++row) {
      store(out[row], binomial<e.value>(in[row]));
    }
  });
}

}  // namespace torchpqc
