#pragma once

#include "codes/kernels.h"

namespace torchpqc {

// Bit p is bit i of p.
TORCHPQC_SHARED constexpr uint64_t index_bit(int i) {
  return ~0ull / ((1ull << (1 << i)) + 1) << (1 << i);
}

// The row's nth 128 bits, which are one copy of a word.
TORCHPQC_SHARED void rm_encode(const ReedMuller& k, uint32_t row, int n) {
  const uint32_t byte = k.in[row][n * k.reciprocal >> 32];
  const auto mask = [&](int i) { return -uint64_t(byte >> i & 1); };
  uint64_t low = mask(7);
  unrolled<7>([&](auto i) {
    if (k.flip >> i & 1) low ^= mask(i);
    if constexpr (i < 6) low ^= mask(i) & std::integral_constant<uint64_t, index_bit(i)>::value;
  });
  const auto* error = reinterpret_cast<const uint64_t*>(k.error[row]) + 2 * n;
  auto* word = reinterpret_cast<uint64_t*>(k.out[row]) + 2 * n;
  const uint64_t first = error[0] ^ low, second = error[1] ^ low ^ mask(6);
  word[0] = first, word[1] = second;
}

// The nearest word, by the Walsh-Hadamard transform of the copies' votes. Ties go to the lowest
// seven bits.
TORCHPQC_SHARED void rm_decode(const ReedMuller& k, uint32_t row, int symbol) {
  const auto* word = reinterpret_cast<const uint64_t*>(k.in[row]) + 2 * k.copies * symbol;
  uint64_t votes[2][4] = {};  // Nibble n of [half][j] counts the ones at bit 64 half + 4n + j.
  for (int copy = 0; copy < k.copies; ++copy, word += 2) {
    unrolled<8>([&](auto i) { votes[i / 4][i % 4] += word[i / 4] >> i % 4 & 0x1111111111111111; });
  }
  int32_t pairs[64];  // Entries p and p + 64, as low + 2^16 high.
  unrolled<64>([&](auto p) {
    pairs[p] = (votes[0][p % 4] >> p / 4 * 4 & 15) | (votes[1][p % 4] >> p / 4 * 4 & 15) << 16;
  });
  unrolled<6>([&](auto layer) {
    unrolled<32>([&](auto i) {
      constexpr int kSpan = 1 << decltype(layer)::value, kLow = i / kSpan * 2 * kSpan + i % kSpan;
      const int32_t a = pairs[kLow], b = pairs[kLow + kSpan];
      pairs[kLow] = a + b, pairs[kLow + kSpan] = a - b;
    });
  });
  int32_t best = 0;  // The size of an entry, then its index reversed, then whether it is negative.
  unrolled<64>([&](auto a) {
    const int32_t low = int16_t(pairs[a]), high = (pairs[a] - low) >> 16;
    for (int upper = 0; upper < 2; ++upper) {
      const int32_t t = upper ? low - high : low + high - (a == 0 ? 64 * k.copies : 0);
      const int32_t sign = t >> 31,
                    rank = ((t ^ sign) - sign) * 256 + 2 * (127 - a - 64 * upper) - sign;
      best -= (best - rank) & (best - rank) >> 31;
    }
  });
  // Flipping the bits of p changes only the signs of the transform.
  const uint32_t index = 127 - (best >> 1 & 127);
  uint32_t negative = best;
  for (int i = 0; i < 7; ++i) negative ^= (index & k.flip) >> i;
  const uint32_t nonzero = uint32_t(255 - best) >> 31;
  k.out[row][symbol] = index | (nonzero & ~negative) << 7;
}

}  // namespace torchpqc
