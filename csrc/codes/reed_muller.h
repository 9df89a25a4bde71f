// HQC's inner code, the first-order Reed-Muller code RM(1, 7) with each codeword repeated. Decoding
// is by maximum likelihood: it adds up the copies, takes a fast Walsh-Hadamard transform, and finds
// its largest entry with no branch. One GPU thread, or one lane of a CPU's vector, decodes a whole
// codeword.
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

// The byte of the nearest codeword. A tie goes to the byte whose low seven bits are smallest.
// quarter(i) gives the ith 32 bits of the copies. max_with(best, t, rank) is the largest of best,
// t + rank and -t + rank + 1.
// In: at most 15 copies, so that a count fits four bits. After six layers an entry is at most
// 64 * 15 in absolute value, so two share a word. The seventh layer joins those two.
template <class Int, class Word, class Quarter, class MaxWith>
TORCHPQC_SHARED Int rm_decode(const ReedMuller& k, Quarter quarter, MaxWith max_with) {
  Word votes[4][4] = {};  // Nibble n of [i][j] counts the ones at bit 32 i + 4n + j.
  for (int copy = 0; copy < k.copies; ++copy) {
    unrolled<4>([&](auto i) {
      const Word bits = quarter(4 * copy + i);
      unrolled<4>([&](auto j) { votes[i.value][j.value] += bits >> j.value & 0x11111111; });
    });
  }
  Int pairs[64];  // Entries p and p + 64, as low + 2^16 high.
  unrolled<64>([&](auto p) {
    const Word low = votes[p / 32][p % 4], high = votes[2 + p / 32][p % 4];
    const Word both = p % 32 < 16 ? (low & 0xffff) | high << 16 : low >> 16 | (high & 0xffff0000);
    pairs[p] = Int(both >> p % 16 / 4 * 4 & 0x000f000f);
  });
  unrolled<6>([&](auto layer) {
    unrolled<32>([&](auto i) {
      constexpr int kSpan = 1 << decltype(layer)::value, kLow = i / kSpan * 2 * kSpan + i % kSpan;
      const Int a = pairs[kLow], b = pairs[kLow + kSpan];
      pairs[kLow] = a + b, pairs[kLow + kSpan] = a - b;
    });
  });
  // Of the largest entry so far: 2^16 times its absolute value, then its index reversed, then
  // whether it is negative.
  Int best = {};
  unrolled<64>([&](auto a) {
    const Int low = Int(Word(pairs[a]) << 16), high = pairs[a] - (low >> 16);
    unrolled<2>([&](int upper) {
      const Int t = upper ? low - high : low + high - (a == 0 ? 64 * k.copies << 16 : 0);
      best = max_with(best, t, 2 * (127 - a - 64 * upper));
    });
  });
  // Flipping the bits of p changes only the signs of the transform.
  const Int index = 127 - (best >> 1 & 127), nonzero = (0xffff - best) >> 31 & 1;
  Int negative = best;
  for (int i = 0; i < 7; ++i) negative ^= (index & k.flip) >> i;
  return index | (nonzero & ~negative) << 7;
}

}  // namespace torchpqc
