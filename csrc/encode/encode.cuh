// Packing and compression on the GPU. A lane's 16 coefficients are 2D bytes of a packed polynomial.
#pragma once

#include <cstring>

#include "encode/kernels.h"
#include "ntt/poly.cuh"

namespace torchpqc {
namespace {

// A lane's share of a polynomial packed at D bits, whose first byte is at a multiple of 16.
template <int D>
struct Packed {
  // The widest piece that is aligned in every lane.
  using Piece = std::conditional_t<
      D % 8 == 0, uint4,
      std::conditional_t<D % 4 == 0, uint2, std::conditional_t<D % 2 == 0, uint32_t, uint16_t>>>;
  static constexpr int kPieces = 2 * D / sizeof(Piece);

  uint32_t word[D / 2 + 1] = {};

  Packed() = default;

  TORCHPQC_DEVICE Packed(const Team& team, const uint8_t* bytes) {
    const Piece* mine = reinterpret_cast<const Piece*>(bytes) + kPieces * team.lane;
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      const Piece piece = mine[i];
      if constexpr (D % 2) {
        word[i / 2] |= uint32_t(piece) << 16 * (i % 2);
      } else {
        memcpy(word + i * sizeof piece / 4, &piece, sizeof piece);
      }
    }
  }

  // The 32 bits from `bit` on.
  TORCHPQC_DEVICE uint32_t from(int bit, int needed) const {
    const uint32_t low = word[bit / 32];
    return bit % 32 + needed <= 32 ? low >> bit % 32
                                   : __funnelshift_r(low, word[bit / 32 + 1], bit);
  }

  // Pieces pass through the tile, so that global memory is written in whole sectors.
  TORCHPQC_DEVICE void store(const Team& team, uint8_t* bytes) const {
    constexpr bool kDirect = kPieces == 1;
    Piece* mine =
        (kDirect ? reinterpret_cast<Piece*>(bytes) : reinterpret_cast<Piece*>(team.tile)) +
        kPieces * team.lane;
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      Piece piece;
      if constexpr (D % 2) {
        piece = word[i / 2] >> 16 * (i % 2);
      } else {
        memcpy(&piece, word + i * sizeof piece / 4, sizeof piece);
      }
      mine[i] = piece;
    }
    if constexpr (!kDirect) {
      __syncwarp();
#pragma unroll
      for (int first = 0; first < 2 * D; first += kTeam) {
        const int i = first + team.lane;
        if (i < 2 * D) reinterpret_cast<uint4*>(bytes)[i] = reinterpret_cast<uint4*>(team.tile)[i];
      }
      __syncwarp();
    }
  }
};

template <int D>
TORCHPQC_DEVICE Poly low_bits(const Poly& f) {
  return map([](int32_t x) { return x & ((1 << D) - 1); }, f);
}

// Out: 0 <= f < 2^D.
template <int D>
TORCHPQC_DEVICE Poly unpack(const Team& team, const uint8_t* bytes) {
  const Packed<D> packed(team, bytes);
  Poly f;
#pragma unroll
  for (int i = 0; i < kShare; ++i) f.c[i] = packed.from(D * i, D);
  return low_bits<D>(f);
}

// In: 0 <= f < 2^D.
template <int D>
TORCHPQC_DEVICE void pack(const Team& team, uint8_t* bytes, const Poly& f) {
  Packed<D> packed;
#pragma unroll
  for (int i = 0; i < kShare; ++i) {
    const int word = D * i / 32, shift = D * i % 32;
    packed.word[word] += uint32_t(f.c[i]) << shift;
    if (shift + D > 32) packed.word[word + 1] = uint32_t(f.c[i]) >> (32 - shift);
  }
  packed.store(team, bytes);
}

// In: |f| < 3q. Out: 0 <= f < 2^D.
// Adding 4q changes the quotient by a multiple of 2^D, and leaves 0 < n < 2^26. The reciprocal
// times q exceeds 2^43 by e < 2^12, so n e < 2^43 and the quotient is exact.
template <int D>
TORCHPQC_DEVICE Poly compress(const Poly& f) {
  constexpr uint32_t kReciprocal = (1ull << 43) / kQ + 1;
  const auto round = [](int32_t x) {
    const uint32_t n = x * (1 << D) + ((4 * kQ << D) + kQ / 2);
    return __umulhi(n, kReciprocal) >> 11;
  };
  return low_bits<D>(map(round, f));
}

// In: 0 <= f < 2^D. Out: 0 <= f < q.
template <int D>
TORCHPQC_DEVICE Poly decompress(const Poly& f) {
  return map([](int32_t y) { return (y * kQ + (1 << (D - 1))) >> D; }, f);
}

}  // namespace
}  // namespace torchpqc
