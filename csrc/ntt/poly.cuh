// Polynomials on the GPU. A team of 16 lanes, half a warp, holds one: lane t has coefficients
// 16t to 16t + 15, as 32-bit integers. Both teams of a warp must run the same steps.
#pragma once

#include "common/share.cuh"
#include "ntt/field.h"

namespace torchpqc {
namespace {

constexpr int kTeam = 16;
constexpr int kShare = kN / kTeam;

using Poly = Share<kShare>;

// A team's row of the batch, and its tile of shared memory.
struct Team {
  // Padded so that neither side of a transposition, nor the two teams of a warp, share a bank.
  static constexpr int kPitch = 20, kTileWords = kTeam * kPitch + kTeam;

  uint32_t row;
  int lane;
  int32_t* tile;

  TORCHPQC_DEVICE explicit Team(const Batch& batch)
      : row(row_of_thread(batch, 4)), lane(threadIdx.x % kTeam) {
    __shared__ int4 tiles[kBlock / kTeam][kTileWords / 4];
    tile = reinterpret_cast<int32_t*>(tiles[threadIdx.x / kTeam]);
  }

  // Coefficient i of lane t becomes coefficient t of lane i.
  TORCHPQC_DEVICE void transpose(Poly& f) const {
#pragma unroll
    for (int i = 0; i < kShare; ++i) tile[i * kPitch + lane] = f.c[i];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kShare; i += 4) {
      const int4 four = *reinterpret_cast<const int4*>(tile + lane * kPitch + i);
      f.c[i] = four.x, f.c[i + 1] = four.y, f.c[i + 2] = four.z, f.c[i + 3] = four.w;
    }
    __syncwarp();
  }

  // 256 int16 at an address that is a multiple of 16.
  TORCHPQC_DEVICE Poly load(const int16_t* from) const {
    const auto* mine = reinterpret_cast<const int4*>(from + kShare * lane);
    const int4 a = mine[0], b = mine[1];
    const int32_t pairs[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
    Poly f;
#pragma unroll
    for (int i = 0; i < kShare; ++i) f.c[i] = i % 2 ? pairs[i / 2] >> 16 : int16_t(pairs[i / 2]);
    return f;
  }

  TORCHPQC_DEVICE void store(int16_t* to, const Poly& f) const {
    const auto pair = [&](int i) { return uint16_t(f.c[i]) | uint32_t(f.c[i + 1]) << 16; };
    auto* mine = reinterpret_cast<uint4*>(to + kShare * lane);
    mine[0] = {pair(0), pair(2), pair(4), pair(6)};
    mine[1] = {pair(8), pair(10), pair(12), pair(14)};
  }
};

constexpr Grid kTeamPerRow{.threads = kTeam};

// A constant to multiply by is kept as the fraction w / q, rounded to 32 bits.
constexpr uint32_t fraction(int w) { return uint32_t(((uint64_t(w) << 32) + kQ / 2) / kQ); }

template <int W>
constexpr uint32_t kFraction = fraction(W);

// x w mod q. In: |x| < 2^20. Out: 0 <= result < q.
// The wrapping product is (x w mod q) / q in 32-bit fixed point, off by at most |x| / 2 < 2^31 / q.
// Adding 2^31 / q, which is half a step, therefore makes the product with q round down correctly.
TORCHPQC_DEVICE int32_t multiply(int32_t x, uint32_t w) {
  return __umulhi(uint32_t(x) * w + (1u << 31) / kQ, kQ);
}

// The same for |x| < 2^19, where the top 16 bits of the fraction do: they lose a 19th of a step.
// It trades the slow upper product for shifts, of which the last joins a following addition.
TORCHPQC_DEVICE int32_t multiply_by_halves(int32_t x, uint32_t w) {
  return ((uint32_t(x) * w + (1u << 31) / kQ) >> 16) * kQ >> 16;
}

// In: |f| < 2^20. Out: 0 <= f < q.
TORCHPQC_DEVICE Poly canonical(const Poly& f) {
  return map([](int32_t x) { return multiply(x, kFraction<1>); }, f);
}

// In: any x. Out: -q/4 < result < 5q/4, as the fraction is off by 0.4 and the quotient by 0.2.
TORCHPQC_DEVICE int32_t reduce(int32_t x) {
  return uint32_t(x) - uint32_t(__mulhi(x, kFraction<1>)) * kQ;
}

}  // namespace
}  // namespace torchpqc
