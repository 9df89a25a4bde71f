// Keccak-f[1600] of FIPS 202. Word x + 5y of a state is the standard's lane (x, y).
#pragma once

#include "common/base.h"

namespace torchpqc::keccak {

constexpr int kRounds = 24;
constexpr int kWords = 25;

// Rates in bytes. SHA3-256 has that of SHAKE256.
constexpr int kShake128Rate = 168, kShake256Rate = 136, kSha3_512Rate = 72;
constexpr uint64_t kShakePad = 0x1f;       // Follows the message.
constexpr uint64_t kLastBit = 1ull << 63;  // Ends the last block.

// Algorithms 5 and 6.
constexpr auto kRoundConstants = tabulate<uint64_t, kRounds>([](int round) {
  uint64_t constant = 0;
  uint8_t lfsr = 1;
  for (int t = 0; t < 7 * (round + 1); ++t) {
    if (t >= 7 * round && (lfsr & 1)) constant |= 1ull << ((1 << (t - 7 * round)) - 1);
    lfsr = (lfsr << 1) ^ ((lfsr >> 7) * 0x71);
  }
  return constant;
});

// Algorithm 3: where pi moves a word.
TORCHPQC_SHARED constexpr int pi(int word) {
  return word / 5 + 5 * ((2 * (word % 5) + 3 * (word / 5)) % 5);
}

// Algorithm 2: the rotations of rho, which follow pi's orbit from word 1.
constexpr auto kRho = tabulate<int, kWords>([](int word) {
  for (int t = 0, at = 1; t < 24; ++t, at = pi(at)) {
    if (at == word) return (t + 1) * (t + 2) / 2 % 64;
  }
  return 0;
});

// One round. Bits supplies xor3 and rotate for the type of a word: an integer or a SIMD vector.
template <class Bits, class Word, int... I>
TORCHPQC_SHARED void round(Word (&a)[kWords], uint64_t constant, std::integer_sequence<int, I...>) {
  const auto parity = [&](int x) {
    return Bits::xor3(Bits::xor3(a[x], a[x + 5], a[x + 10]), a[x + 15], a[x + 20]);
  };
  const Word c[5] = {parity(0), parity(1), parity(2), parity(3), parity(4)};
  const auto turn = [&](int x) { return Bits::rotate(c[x], 1); };
  const Word turned[5] = {turn(0), turn(1), turn(2), turn(3), turn(4)};
  Word b[kWords];
  ((b[pi(I)] = Bits::rotate(Bits::xor3(a[I], c[(I + 4) % 5], turned[(I + 1) % 5]),
                            std::integral_constant<int, kRho.at[I]>::value)),
   ...);
  ((a[I] = b[I] ^ (~b[I / 5 * 5 + (I + 1) % 5] & b[I / 5 * 5 + (I + 2) % 5])), ...);
  a[0] ^= constant;
}

using AllWords = std::make_integer_sequence<int, kWords>;

}  // namespace torchpqc::keccak
