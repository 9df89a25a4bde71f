// The end of a FrodoKEM encapsulation, for few rows.
#pragma once

#include "keccak/keccak.h"
#include "residues/kernels.h"

namespace torchpqc {

// Squeezes the noise E' and E'', packs the ciphertext (u + E', v + E'' + mu, salt), and hashes it
// with k. As in residues/, an item is eight entries. It takes two words of the stream.
struct FrodoFinish : Batch {
  static constexpr int kMaxN = 1344, kMaxBytes = 64;  // The latter of the salt, k and the secret.
  static constexpr int kItemsOfV = 8;
  Strings<uint8_t> shared_secret, ciphertext;
  Rows<const uint8_t> state;  // Of the SHAKE that has given S'.
  Rows<const int32_t> u, v;
  Strings<const uint8_t> mu, salt, k;
  NoiseTable table;
  int n, bits, rate;
  int words_used;  // Those of the state's block that went to S'.
  TORCHPQC_BACKENDS

  TORCHPQC_SHARED int items() const { return n + kItemsOfV; }

  // Calls write(at, byte) for the bytes of the ciphertext that item i fills.
  template <class Write>
  TORCHPQC_SHARED void pack(uint32_t row, int i, uint64_t low, uint64_t high, Write write) const {
    const int32_t* const values = i < n ? u[row] + 8 * i : v[row] + 8 * (i - n);
    const int message_bits = mu.size >> 3;
    const uint32_t message = i < n ? 0 : read_word(mu[row], mu.size, (i - n) * message_bits);
    uint32_t x[8];
    unrolled<8>([&](int j) { x[j] = (j < 4 ? low : high) >> 16 * (j % 4) & 0xffff; });
    table.draw(x);
    uint64_t first = 0, last = 0;  // The fields, most significant first.
    unrolled<8>([&](int j) {
      const uint32_t part = message >> (7 - j) * message_bits & low_ones(message_bits);
      const uint64_t field = x[7 - j] + values[7 - j] + (part << (bits - message_bits));
      last = last >> bits | first << (64 - bits), first = first >> bits | field << (64 - bits);
    });
    unrolled<16>([&](int j) {
      if (j < bits) write(i * bits + j, uint8_t((j < 8 ? first : last) >> (56 - 8 * (j % 8))));
    });
  }
};

}  // namespace torchpqc
