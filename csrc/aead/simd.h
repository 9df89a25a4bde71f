// The key streams and authenticators of ChaCha20-Poly1305 (RFC 8439) and AES-GCM (NIST SP 800-38D)
// on a CPU. The lanes of a vector hold neighbouring blocks of one row:
//   ChaCha20  Each of 16 vectors holds one word of the state, with a block in each 32-bit lane.
//   Poly1305  Each of five vectors holds one 26-bit limb, with a term in each 64-bit lane.
//             poly1305.h shows that the sums of products stay below 2^61.
//   AES       With the CPU's AES instructions, each 128 bits of eight vectors are a block. Without
//             them, each 32-bit lane has eight bitsliced blocks (aes.h). Neither uses a table.
//   GHASH     Each 128 bits are a term, with its bytes reversed as ghash.h explains.
// A row has at most 2^28 bytes, so the 32-bit counters stay below 2^25 and never wrap.
//
// cpu.cpp takes either cipher as a class with these members:
//   Mac, Lanes       The authenticator, and its vectors of Lanes::kWays terms.
//   point, pad       The point at which the authenticator is evaluated, and the tag's pad.
//   stream(out, at)  Writes kTileBytes of the key stream, from byte `at` on.
#pragma once

#include "aead/aes.h"
#include "aead/chacha.h"
#include "aead/ghash.h"
#include "aead/poly1305.h"
#include "common/simd.h"
#include "common/strings.h"

namespace torchpqc {
namespace {

template <class V>
V lane_numbers() {
  V numbers;
  for (int i = 0; i < kLanes<V>; ++i) numbers[i] = i;
  return numbers;
}

struct Poly1305Lanes {
  struct Multiplier {
    using Limb = U64;
    using Product = U64;
    static void add(U64& sum, U64 a, U64 b) { sum = in_register(sum + mul_wide(a, b)); }
  };
  using Vector = Residue1305<Multiplier>;
  static constexpr int kWays = kLanes<U64>;

  static Vector terms(const uint8_t* bytes) {
    constexpr uint64_t kMask = Vector::kMask;
    const U64 first = load<U64>(bytes), second = load<U64>(bytes + sizeof(U64));
    const U64 low = shuffle(first, second, [](int i) { return 2 * i; });
    const U64 high = shuffle(first, second, [](int i) { return 2 * i + 1; });
    return {{low & kMask, low >> 26 & kMask, (low >> 52 | high << 12) & kMask, high >> 14 & kMask,
             high >> 40 | 1 << 24}};
  }

  static Vector in_first_lane(Vector all) {
    for (U64& limb : all.limb) limb &= U64(lane_numbers<U64>() == 0);
    return all;
  }

  static Vector in_all_lanes(const Residue1305<ScalarLimbs>& value) {
    Vector all;
    for (int i = 0; i < 5; ++i) all.limb[i] = U64{} + value.limb[i];
    return all;
  }

  static Residue1305<ScalarLimbs> lane(const Vector& vector, int index) {
    Residue1305<ScalarLimbs> value;
    for (int i = 0; i < 5; ++i) value.limb[i] = vector.limb[i][index];
    return value;
  }
};

class ChaCha20Poly1305 {
 public:
  using Mac = Poly1305<ScalarLimbs>;
  using Lanes = Poly1305Lanes;
  static constexpr int kBlocks = kLanes<U32>, kTileBytes = 64 * kBlocks;

  ChaCha20Poly1305(const Aead& k, uint32_t row) : key_(k, row) {
    alignas(64) uint8_t first[kTileBytes];
    blocks(first, 0);
    point = load<Piece>(first), pad = load<Piece>(first + 16);
  }

  void stream(uint8_t* out, int at) const { blocks(out, 1 + (at >> 6)); }

  Piece point, pad;

 private:
  __attribute__((noinline)) void blocks(uint8_t* out, uint32_t counter) const {
    U32 x[16];
    key_.block(x, counter + lane_numbers<U32>(),
               [](U32 word, auto bits) { return rotated_left<bits.value>(word); });
#pragma GCC unroll 4
    for (int i = 0; i < 16; i += kBlocks) {
      U32 square[kBlocks];
#pragma GCC unroll 16
      for (int j = 0; j < kBlocks; ++j) square[j] = x[i + j];
      transpose(square);
#pragma GCC unroll 16
      for (int j = 0; j < kBlocks; ++j) store(out + 64 * j + 4 * i, square[j]);
    }
  }

  ChaChaKey key_;
};

using PairWords = uint32_t __attribute__((vector_size(sizeof(Pairs))));
using PairBytes = uint8_t __attribute__((vector_size(sizeof(Pairs))));

// Returns a vector with the same 16 bytes in every pair of words.
template <class Bytes>
Pairs repeated(const Bytes& bytes) {
  const Wide wide = load<Wide>(&bytes);
  Pairs pairs;
  for (int i = 0; i < kLanes<Pairs>; ++i) pairs[i] = i & 1 ? wide.high : wide.low;
  return pairs;
}

struct GhashLanes {
  struct Multiplier {
    using Pair = Pairs;
    template <int I, int J>
    static void add(Pairs& sum, Pairs a, Pairs b) {
      sum ^= carryless_pairs<I, J>(a, b);
    }
    static Pairs swapped(Pairs a) {
      return shuffle(a, a, [](int i) { return i ^ 1; });
    }
    static Pairs both(uint64_t x) { return Pairs{} + x; }
  };
  using Vector = Polyval<Multiplier>;
  static constexpr int kWays = kLanes<Pairs> / 2;

  static Vector terms(const uint8_t* bytes) {
    const PairBytes x = load<PairBytes>(bytes);
    return {Pairs(shuffle(x, x, [](int i) { return i ^ 15; }))};
  }

  static Vector in_first_lane(Vector all) { return {all.pair & Pairs(lane_numbers<Pairs>() < 2)}; }
  static Vector in_all_lanes(const Polyval<WidePairs>& value) { return {repeated(value.pair)}; }
  static Polyval<WidePairs> lane(const Vector& vector, int index) {
    return {{vector.pair[2 * index], vector.pair[2 * index + 1]}};
  }
};

// Both forms of AES encrypt kTileBytes of the blocks nonce || counter, nonce || counter + 1 and so
// on.
class HardwareAes {
 public:
  static constexpr int kInFlight = 8, kTileBytes = kInFlight * sizeof(Pairs);

  // The key schedule needs SubWord. On four equal columns ShiftRows changes nothing, so the last
  // round with a key of zeros computes just that.
  HardwareAes(const uint32_t* key, int key_bytes) : rounds_(aes::rounds_for(key_bytes)) {
    aes::expand_key(
        key, key_bytes,
        [](uint32_t word) {
          return uint32_t(aes_round<true>(Pairs(PairWords{} + word), Pairs{})[0]);
        },
        [&](int round, const Piece& round_key) { keys_[round] = repeated(round_key); });
  }

  void encrypt(uint8_t* out, const uint32_t (&nonce)[3], uint32_t counter) const {
    const PairWords last_word = PairWords((lane_numbers<PairWords>() & 3) == 3);
    PairWords next = PairWords(repeated(Piece{{nonce[0], nonce[1], nonce[2], counter}})) +
                     (lane_numbers<PairWords>() >> 2 & last_word);
    Pairs x[kInFlight];
#pragma GCC unroll 8
    for (Pairs& blocks : x) {
      const auto big_endian_counter = [](int i) { return (i & 12) == 12 ? i ^ 3 : i; };
      blocks = Pairs(shuffle(PairBytes(next), PairBytes(next), big_endian_counter)) ^ keys_[0];
      next += last_word & uint32_t(sizeof(Pairs) / 16);
    }
    for (int round = 1; round < rounds_; ++round) {
#pragma GCC unroll 8
      for (Pairs& blocks : x) blocks = aes_round<false>(blocks, keys_[round]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kInFlight; ++i) {
      store(out + i * sizeof(Pairs), aes_round<true>(x[i], keys_[rounds_]));
    }
  }

 private:
  int rounds_;
  Pairs keys_[15];
};

class BitslicedAes {
 public:
  static constexpr int kTileBytes = 16 * aes::kBlocks * kLanes<U32>;

  BitslicedAes(const uint32_t* key, int key_bytes) : rounds_(aes::rounds_for(key_bytes)) {
    aes::expand_key(
        key, key_bytes, [](uint32_t word) { return aes::substitute_word(word); },
        [&](int round, const Piece& round_key) { keys_[round] = aes::by_rows(round_key); });
  }

  __attribute__((noinline)) void encrypt(uint8_t* out, const uint32_t (&nonce)[3],
                                         uint32_t counter) const {
    U32 x[32];
    for (int j = 0; j < aes::kBlocks; ++j) {
      for (int c = 0; c < 3; ++c) x[8 * c + j] = U32{} + nonce[c];
      for (int lane = 0; lane < kLanes<U32>; ++lane) x[24 + j][lane] = byte_swapped(counter++);
    }
    transpose_bits(x);
    aes::encrypt(x, keys_, rounds_,
                 [](uint32_t word, int b) { return (word >> b & 0x01010101) * 255; });
    transpose_bits(x);
    for (int j = 0; j < aes::kBlocks; ++j) {
      for (int lane = 0; lane < kLanes<U32>; ++lane, out += 16) {
        store(out, Piece{{x[j][lane], x[8 + j][lane], x[16 + j][lane], x[24 + j][lane]}});
      }
    }
  }

 private:
  int rounds_;
  Piece keys_[15];
};

class AesGcm {
 public:
  using Mac = Ghash<WidePairs>;
  using Lanes = GhashLanes;
  using Aes = std::conditional_t<kHasAes, HardwareAes, BitslicedAes>;
  static constexpr int kTileBytes = Aes::kTileBytes;

  AesGcm(const Aead& k, uint32_t row)
      : aes_(reinterpret_cast<const uint32_t*>(k.key[row]), k.key.size) {
    std::memcpy(nonce_, k.nonce[row], sizeof nonce_);
    alignas(64) uint8_t blocks[kTileBytes];
    aes_.encrypt(blocks, {0, 0, 0}, 0), point = load<Piece>(blocks);
    aes_.encrypt(blocks, nonce_, 1), pad = load<Piece>(blocks);
  }

  void stream(uint8_t* out, int at) const { aes_.encrypt(out, nonce_, 2 + (at >> 4)); }

  Piece point, pad;

 private:
  Aes aes_;
  uint32_t nonce_[3];
};

}  // namespace
}  // namespace torchpqc
