// The key streams and one-time keys of ChaCha20-Poly1305 (RFC 8439) and AES-GCM (NIST SP 800-38D)
// on a GPU. Both ciphers encrypt a counter, so every lane can make its own 16-byte pieces of the
// stream.
//
// A group of lanes works through a row one tile at a time, and neighbouring lanes end up with
// neighbouring pieces. For ChaCha20 a lane computes one 64-byte block, and the group then trades
// pieces. For AES a lane encrypts the counters of its own eight pieces at once, bitsliced (aes.h).
// A row has at most 2^28 bytes, so the 32-bit counters stay below 2^25 and never wrap.
//
// cuda.cu takes either cipher as a class with these members:
//   Mac                 The authenticator, from poly1305.h or ghash.h.
//   kPieces             The number of pieces that a lane makes at once.
//   derive(k, row)      One thread calls it to write the keys into the row's work area.
//   stream(out, at, g)  Gives the lane's pieces of the key stream, in the tile that starts at byte
//                       `at`. All lanes of a warp call it together.
#pragma once

#include "aead/aes.h"
#include "aead/chacha.h"
#include "aead/ghash.h"
#include "aead/poly1305.h"
#include "common/launch.cuh"
#include "common/ptx.cuh"
#include "common/strings.h"

namespace torchpqc {
namespace {

// The 2^shift neighbouring lanes that share a row. A tile has kPieces pieces for each of them, and
// piece i of a tile belongs to lane i modulo 2^shift.
struct Group {
  int shift;

  TORCHPQC_DEVICE int lane() const { return threadIdx.x & ((1 << shift) - 1); }
  TORCHPQC_DEVICE int step() const { return 16 << shift; }  // From a lane's piece to its next.
};

// The first slot of a work area: the point at which the polynomial is evaluated, and the tag's pad.
struct MacKeys {
  Piece point, pad;
};
static_assert(sizeof(MacKeys) == Aead::kSlotBytes);

TORCHPQC_DEVICE MacKeys& mac_keys(const Aead& k, uint32_t row) {
  return *reinterpret_cast<MacKeys*>(k.work[row]);
}

// Given `sum += a * b`, the compilers move the additions to the logic units, which ChaCha20 needs.
struct WideMultiplier : ScalarLimbs {
  static TORCHPQC_DEVICE void add(uint64_t& sum, uint32_t a, uint32_t b) {
    uint32_t low = sum, high = sum >> 32;
    ptx::mad_carrying<false>(low, high, a, b);
    sum = uint64_t(high) << 32 | low;
  }
};

class ChaCha20Poly1305 {
 public:
  using Mac = Poly1305<WideMultiplier>;
  static constexpr int kPieces = 4;

  TORCHPQC_DEVICE ChaCha20Poly1305(const Aead& k, uint32_t row) : key_(k, row) {}

  static TORCHPQC_DEVICE void derive(const Aead& k, uint32_t row) {
    uint32_t x[16];
    ChaChaKey(k, row).block(x, 0u);
    mac_keys(k, row) = {{{x[0], x[1], x[2], x[3]}}, {{x[4], x[5], x[6], x[7]}}};
  }

  // A lane computes four neighbouring pieces, and the group trades them through shared memory.
  TORCHPQC_DEVICE void stream(Piece (&out)[kPieces], int at, Group group) const {
    __shared__ Piece pieces[kPieces * kBlock];
    // The XOR spreads the lanes' accesses over the banks.
    const auto slot = [](int i) -> Piece& { return pieces[i ^ (i >> 3 & 3)]; };
    uint32_t x[16];
    key_.block<uint32_t>(x, 1 + (at >> 6) + group.lane());
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      slot(kPieces * threadIdx.x + i) = {{x[4 * i], x[4 * i + 1], x[4 * i + 2], x[4 * i + 3]}};
    }
    __syncwarp();
    const int first = kPieces * (threadIdx.x - group.lane()) + group.lane();
#pragma unroll
    for (int i = 0; i < kPieces; ++i) out[i] = slot(first + (i << group.shift));
  }

 private:
  ChaChaKey key_;
};

struct CarrylessMultiplier : WidePairs {
  static __device__ __noinline__ Wide product(uint64_t a, uint64_t b) { return carryless_64(a, b); }

  template <int I, int J>
  static TORCHPQC_DEVICE void add(Wide& sum, const Wide& a, const Wide& b) {
    if constexpr (ptx::kHasClmad) {
      ptx::clmad(sum.low, sum.high, I ? a.high : a.low, J ? b.high : b.low);
    } else {
      sum = sum ^ product(I ? a.high : a.low, J ? b.high : b.low);
    }
  }
};

class AesGcm {
 public:
  using Mac = Ghash<CarrylessMultiplier>;
  static constexpr int kPieces = aes::kBlocks;

  TORCHPQC_DEVICE AesGcm(const Aead& k, uint32_t row)
      : keys_(reinterpret_cast<Piece*>(k.work[row] + k.round_keys_at)),
        nonce_(reinterpret_cast<const uint32_t*>(k.nonce[row])),
        rounds_(aes::rounds_for(k.key.size)) {}

  // Block 0 is zeros, for GHASH's key, and block 1 has the counter 1, for the pad.
  static TORCHPQC_DEVICE void derive(const Aead& k, uint32_t row) {
    const AesGcm cipher(k, row);
    aes::expand_key(
        reinterpret_cast<const uint32_t*>(k.key[row]), k.key.size,
        [](uint32_t word) { return aes::substitute_word(word); },
        [&](int round, const Piece& key) { cipher.keys_[round] = aes::by_rows(key); });
    uint32_t x[32] = {};
    for (int c = 0; c < 3; ++c) x[8 * c + 1] = cipher.nonce_[c];
    x[8 * 3 + 1] = byte_swapped(1);
    cipher.encrypt(x);
    mac_keys(k, row) = {{{x[0], x[8], x[16], x[24]}}, {{x[1], x[9], x[17], x[25]}}};
  }

  TORCHPQC_DEVICE void stream(Piece (&out)[kPieces], int at, Group group) const {
    const uint32_t first = 2 + (at >> 4) + group.lane();
    uint32_t x[32];
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      x[i] = i < 24 ? nonce_[i >> 3] : byte_swapped(first + ((i & 7) << group.shift));
    }
    encrypt(x);
#pragma unroll
    for (int j = 0; j < kPieces; ++j) out[j] = {{x[j], x[8 + j], x[16 + j], x[24 + j]}};
  }

 private:
  // Does what transpose_bits does, in half the instructions that the compiler finds for that.
  static TORCHPQC_DEVICE void transpose(uint32_t (&x)[32]) {
#pragma unroll
    for (int level = 4; level >= 0; --level) {
      const int gap = 1 << level;
#pragma unroll
      for (int i = 0; i < 32; ++i) {
        if (i & gap) continue;
        const uint32_t low = x[i], high = x[i | gap];
        if (gap >= 8) {
          x[i] = __byte_perm(low, high, gap == 8 ? 0x6240 : 0x5410);
          x[i | gap] = __byte_perm(low, high, gap == 8 ? 0x7351 : 0x7632);
        } else {
          constexpr int kSelect = 0xca;  // a ? b : c
          x[i] = ptx::lop3<kSelect>(positions_without(level), low, high << gap);
          x[i | gap] = ptx::lop3<kSelect>(positions_without(level), low >> gap, high);
        }
      }
    }
  }

  TORCHPQC_DEVICE void encrypt(uint32_t (&x)[32]) const {
    transpose(x);
    aes::encrypt(x, keys_, rounds_,
                 [](uint32_t word, int b) { return ptx::signs(word << (7 - b)); });
    transpose(x);
  }

  Piece* keys_;
  const uint32_t* nonce_;
  int rounds_;
};

}  // namespace
}  // namespace torchpqc
