// A warp holds a polynomial of N coefficients, N / 32 neighbours in each lane.
#pragma once

#include "common/share.cuh"
#include "encode/kernels.h"

namespace torchpqc {
namespace {

using WarpPoly = Share<kN / kWarp>;

// A warp's row of the batch, and its tile of shared memory. Whoever writes the tile calls
// __syncwarp before it is read, and again before returning.
template <int TileWords>
struct Warp {
  const uint32_t row = blockIdx.x * (kBlock / kWarp) + threadIdx.x / kWarp;  // May be past the end.
  const int lane = threadIdx.x % kWarp;
  uint32_t* tile;

  TORCHPQC_DEVICE Warp() {
    __shared__ uint4 tiles[kBlock / kWarp][TileWords / 4];
    tile = reinterpret_cast<uint32_t*>(tiles[threadIdx.x / kWarp]);
  }

  // This lane's D bytes of a packed polynomial, which starts at a multiple of 16.
  template <int D>
  TORCHPQC_DEVICE Fields<D, 8> fields(const void* from) const {
    Fields<D, 8> packed;
    if constexpr (D == 16) {
      const uint4 mine = static_cast<const uint4*>(from)[lane];
      packed.word[0] = mine.x, packed.word[1] = mine.y;
      packed.word[2] = mine.z, packed.word[3] = mine.w;
    } else {
      constexpr int kWords = (D + 3) / 4, kMostSkew = D % 2 ? 3 : D % 4;
      const uint32_t* words = static_cast<const uint32_t*>(from) + D * lane / 4;
      const int skew = D * lane % 4;
      uint32_t read[kWords + 1] = {};
#pragma unroll
      for (int i = 0; i < kWords; ++i) read[i] = words[i];
      if (kMostSkew + D > 4 * kWords && skew + D > 4 * kWords) read[kWords] = words[kWords];
#pragma unroll
      for (int i = 0; i < kWords; ++i) {
        packed.word[i] = __funnelshift_r(read[i], read[i + 1], 8 * skew);
      }
    }
    return packed;
  }

  // In: 0 <= f < 2^D.
  template <int D>
  TORCHPQC_DEVICE void pack(void* to, const WarpPoly& f) const {
    const Fields<D, 8> packed(f);
    if constexpr (D == 16) {
      const uint32_t* word = packed.word;
      static_cast<uint4*>(to)[lane] = {word[0], word[1], word[2], word[3]};
    } else {
      using Unit = std::conditional_t<D % 2, uint8_t, uint16_t>;
      constexpr int kUnits = D / sizeof(Unit), kBits = 8 * sizeof(Unit);
      Unit* mine = reinterpret_cast<Unit*>(tile) + kUnits * lane;
#pragma unroll
      for (int i = 0; i < kUnits; ++i) mine[i] = packed.from(kBits * i, kBits);
      __syncwarp();
      if (lane < 2 * D) static_cast<uint4*>(to)[lane] = reinterpret_cast<uint4*>(tile)[lane];
      __syncwarp();
    }
  }
};

constexpr Grid kWarpPerRow{.threads = kWarp};

// The product with x.
template <int Count>
TORCHPQC_DEVICE Share<Count> times_x(const auto& warp, const Share<Count>& f) {
  const int32_t last = __shfl_sync(kWholeWarp, f.c[Count - 1], warp.lane + kWarp - 1);
  Share<Count> result{{warp.lane == 0 ? -last : last}};
#pragma unroll
  for (int i = 1; i < Count; ++i) result.c[i] = f.c[i - 1];
  return result;
}

// The low D bits, in two's complement.
template <int D>
TORCHPQC_DEVICE WarpPoly signed_bits(const WarpPoly& f) {
  return map([](uint32_t x) { return int32_t(x << (32 - D)) >> (32 - D); }, f);
}

}  // namespace
}  // namespace torchpqc
