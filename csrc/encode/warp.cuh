// Polynomials on the GPU. A warp holds one, with eight neighbouring coefficients in each lane.
#pragma once

#include "common/fragment.cuh"
#include "common/ptx.cuh"
#include "encode/kernels.h"

namespace torchpqc {
namespace {

using Poly = Fragment<kN / kWarp>;

// The low D bits, in two's complement.
template <int D>
TORCHPQC_DEVICE Poly signed_bits(const Poly& f) {
  return map([](uint32_t x) { return int32_t(x << (32 - D)) >> (32 - D); }, f);
}

TORCHPQC_DEVICE Poly as_int16(const Fields<16, 8>& pairs) {
  Poly f;
  unrolled<4>([&](int i) {
    f.c[2 * i] = int16_t(pairs.word[i]), f.c[2 * i + 1] = int32_t(pairs.word[i]) >> 16;
  });
  return f;
}

// A warp's row of the batch, and its tile of shared memory. Whoever writes the tile calls
// __syncwarp before it is read, and again before returning.
template <int TileWords = packed_bytes(kMaxPackedBits) / 4>
struct Warp {
  using Tile = uint4[TileWords / 4];
  const uint32_t row;
  const int lane = threadIdx.x % kWarp;
  uint32_t* tile;

  TORCHPQC_DEVICE explicit Warp(uint32_t row = row_of_warp()) : row(row) {
    __shared__ Tile tiles[kBlock / kWarp];
    tile = reinterpret_cast<uint32_t*>(tiles[threadIdx.x / kWarp]);
  }

  // For a block of another size, which has to bring its own tiles.
  TORCHPQC_DEVICE Warp(uint32_t row, Tile& mine)
      : row(row), tile(reinterpret_cast<uint32_t*>(mine)) {}

  // Asks early for this row of an operand. One that many rows share is in the cache already, and
  // would only queue up there.
  template <int Bytes>
  TORCHPQC_DEVICE void prefetch(const RowLayout& operand) const {
    if (operand.stride == 0) return;
    const char* mine = operand.address(row) + 128 * lane;
    unrolled<(Bytes - 1) / (128 * kWarp) + 1>([&](int i) {
      if (128 * (kWarp * i + lane) < Bytes) ptx::prefetch(mine + 128 * kWarp * i);
    });
  }

  // This lane's D bytes of a packed polynomial, which starts at a multiple of 4, or of 16 if D
  // is 16.
  template <int D>
  TORCHPQC_DEVICE Fields<D, 8> fields(const void* from) const {
    Fields<D, 8> packed;
    if constexpr (D == 16) {
      const uint4 mine = static_cast<const uint4*>(from)[lane];
      packed.word[0] = mine.x, packed.word[1] = mine.y;
      packed.word[2] = mine.z, packed.word[3] = mine.w;
    } else {
      constexpr int kWords = (D + 3) / 4, kMaxSkew = D % 2 ? 3 : D % 4;
      const uint32_t* words = static_cast<const uint32_t*>(from) + D * lane / 4;
      const int skew = D * lane % 4;
      uint32_t read[kWords + 1] = {};
#pragma unroll
      for (int i = 0; i < kWords; ++i) read[i] = words[i];
      if (kMaxSkew + D > 4 * kWords && skew + D > 4 * kWords) read[kWords] = words[kWords];
#pragma unroll
      for (int i = 0; i < kWords; ++i) {
        packed.word[i] = __funnelshift_r(read[i], read[i + 1], 8 * skew);
      }
    }
    return packed;
  }

  // Out: 0 <= f < 2^D.
  template <int D>
  TORCHPQC_DEVICE Poly unpack(const void* from) const {
    return low_bits<D>(fields<D>(from).unmasked());
  }

  // What is no single store passes through the tile, to fill whole sectors.
  template <int D>
  TORCHPQC_DEVICE void write(void* to, const Fields<D, 8>& packed) const {
    if constexpr (D == 16) {
      const uint32_t* word = packed.word;
      static_cast<uint4*>(to)[lane] = {word[0], word[1], word[2], word[3]};
    } else {
      using Unit =
          std::conditional_t<D % 2, uint8_t, std::conditional_t<D % 4, uint16_t, uint32_t>>;
      constexpr int kUnits = D / sizeof(Unit), kBits = 8 * sizeof(Unit);
      Unit* mine = static_cast<Unit*>(kUnits == 1 ? to : tile) + kUnits * lane;
#pragma unroll
      for (int i = 0; i < kUnits; ++i) mine[i] = packed.from(kBits * i, kBits);
      if (kUnits == 1) return;
      __syncwarp();
      if (lane < 2 * D) static_cast<uint4*>(to)[lane] = reinterpret_cast<uint4*>(tile)[lane];
      __syncwarp();
    }
  }

  // In: 0 <= f < 2^D.
  template <int D>
  TORCHPQC_DEVICE void pack(void* to, const Poly& f) const {
    write(to, Fields<D, 8>(f));
  }

  TORCHPQC_DEVICE Poly load(const int16_t* from) const { return as_int16(fields<16>(from)); }

  TORCHPQC_DEVICE void store(int16_t* to, const Poly& f) const { pack<16>(to, low_bits<16>(f)); }
};

}  // namespace
}  // namespace torchpqc
