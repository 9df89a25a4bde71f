// Packing and compression on the GPU. A lane's 16 coefficients are 2D bytes of a packed polynomial,
// whose first byte is at a multiple of 16.
#pragma once

#include <cstring>

#include "encode/kernels.h"
#include "ntt/poly.cuh"

namespace torchpqc {
namespace {

// The widest piece that is aligned in every lane.
template <int D>
using Piece = std::conditional_t<
    D % 8 == 0, uint4,
    std::conditional_t<D % 4 == 0, uint2, std::conditional_t<D % 2 == 0, uint32_t, uint16_t>>>;

template <int D>
constexpr int kPieces = 2 * D / sizeof(Piece<D>);

template <int D>
TORCHPQC_DEVICE Fields<D, kShare> fields(const Team& team, const uint8_t* bytes) {
  const Piece<D>* mine = reinterpret_cast<const Piece<D>*>(bytes) + kPieces<D> * team.lane;
  Fields<D, kShare> packed;
#pragma unroll
  for (int i = 0; i < kPieces<D>; ++i) {
    const Piece<D> piece = mine[i];
    if constexpr (D % 2) {
      packed.word[i / 2] |= uint32_t(piece) << 16 * (i % 2);
    } else {
      memcpy(packed.word + i * sizeof piece / 4, &piece, sizeof piece);
    }
  }
  return packed;
}

// Out: 0 <= f < 2^D.
template <int D>
TORCHPQC_DEVICE Poly unpack(const Team& team, const uint8_t* bytes) {
  return low_bits<D>(fields<D>(team, bytes).unmasked());
}

// In: 0 <= f < 2^D. Pieces pass through the tile, so that memory is written in whole sectors.
template <int D>
TORCHPQC_DEVICE void pack(const Team& team, uint8_t* bytes, const Poly& f) {
  const Fields<D, kShare> packed(f);
  constexpr bool kDirect = kPieces<D> == 1;
  void* const to = kDirect ? static_cast<void*>(bytes) : team.tile;
  Piece<D>* mine = static_cast<Piece<D>*>(to) + kPieces<D> * team.lane;
#pragma unroll
  for (int i = 0; i < kPieces<D>; ++i) {
    Piece<D> piece;
    if constexpr (D % 2) {
      piece = packed.word[i / 2] >> 16 * (i % 2);
    } else {
      memcpy(&piece, packed.word + i * sizeof piece / 4, sizeof piece);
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
