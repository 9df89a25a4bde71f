// SHA-2 (FIPS 180-4), HMAC (RFC 2104) and HKDF-Expand (RFC 5869) on a GPU. Each thread runs the
// Hasher of sha2.h on one row, and holds that row's whole state and block. This file supplies the
// loads and stores, which convert between bytes and big-endian words.
//
// Sums of words wrap modulo 2^32 or 2^64, as the standard defines them.
#include "common/unaligned.cuh"
#include "sha2/sha2.h"

namespace torchpqc {
namespace {

TORCHPQC_DEVICE uint64_t byte_swapped(uint64_t x) {
  return uint64_t(__byte_perm(x, 0, 0x0123)) << 32 | __byte_perm(x >> 32, 0, 0x0123);
}

// The `Lanes` of sha2.h for a thread, which reads and writes its row eight bytes at a time.
template <class WordType>
struct ThreadLanes {
  using Word = WordType;
  using Value = Word;
  static constexpr bool kHalves = sizeof(Word) == 4;

  uint32_t row;

  TORCHPQC_DEVICE void read(Word (&block)[16], const Strings<const uint8_t>& strings,
                            int at) const {
    const uint8_t* string = strings[row];
    const bool aligned = all_aligned(8, string, at);
#pragma unroll
    for (int i = 0; i < int(2 * sizeof(Word)); ++i, at += 8) {
      if (at <= -8 || at >= strings.size) continue;
      const uint64_t word = byte_swapped(aligned && at + 8 <= strings.size
                                             ? *reinterpret_cast<const uint64_t*>(string + at)
                                             : read_unaligned(string, strings.size, at));
      if constexpr (kHalves) {
        block[2 * i] ^= word >> 32, block[2 * i + 1] ^= word;
      } else {
        block[i] ^= word;
      }
    }
  }

  TORCHPQC_DEVICE void write(const Word (&state)[8], const Strings<uint8_t>& strings, int at,
                             int bytes) const {
#pragma unroll
    for (int i = 0; i < int(sizeof(Word)); ++i) {
      uint64_t word = state[i];
      if constexpr (kHalves) word = uint64_t(state[2 * i]) << 32 | state[2 * i + 1];
      if (8 * i < bytes) write_unaligned(strings[row] + at, bytes, 8 * i, byte_swapped(word));
    }
  }
};

template <class Word>
__global__ void __launch_bounds__(kBlock) sha2(const __grid_constant__ Sha2 k) {
  const ThreadLanes<Word> lanes{row_of_thread(k)};
  Hasher<ThreadLanes<Word>>{k, lanes}.hash();
}

template <class Word>
__global__ void __launch_bounds__(kBlock) hmac(const __grid_constant__ Sha2 k) {
  const ThreadLanes<Word> lanes{row_of_thread(k)};
  Hasher<ThreadLanes<Word>>{k, lanes}.hmac();
}

}  // namespace

void Sha2::cuda(Stream stream) const {
  const bool narrow = digest_bytes == 32;
  if (use == Use::kHash) return launch(narrow ? sha2<uint32_t> : sha2<uint64_t>, *this, stream, {});
  launch(narrow ? hmac<uint32_t> : hmac<uint64_t>, *this, stream, {});
}

}  // namespace torchpqc
