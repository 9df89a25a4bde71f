// Several sums of products that share their small factors, as in a matrix times Saber's secret:
// sum c gains s a[c] modulo x^256 + 1 and 2^16, for |s| <= 127 and any a. Each lane gives and gets
// eight neighbouring coefficients.
//
// One step is a matrix product on the int8 tensor cores. On the left is the Toeplitz matrix of s,
// whose entry (i, k) is s[i - k], where s[i - 256] = -s[i]. On the right are eight columns: the low
// and the high bytes of four polynomials. Unlike the windows of engines.cuh, those columns pass
// through shared memory only once.
//
// The order of rows and of terms is free. In instruction (t, u), for t < 16 and u < 8, lane 4g + q
// has the terms k from 64q + 8u to 64q + 8u + 7, and the rows i = 128 (g / 4) + 8t + g % 4 and
// i + 4. So its fragment of the matrix depends on u - t alone, and 23 fragments serve all 128
// instructions. Of the result it has both bytes' sums for polynomial q, in those rows. Sums wrap
// around modulo 2^32, which keeps their low 16 bits.
#pragma once

#include "toeplitz/engines.cuh"

namespace torchpqc {
namespace {

template <int Count>
struct Products {
  static constexpr int kColumns = Count < 4 ? Count : 4;  // A fifth sum goes to the other engine.
  static_assert(Count <= 5);
  using Single = TensorCores<kN>;
  // The tile is in blocks of 64 coefficients, each of four uint4 and one of padding for the banks.
  // The first eight blocks are s, and a polynomial's two limbs take eight more.
  static constexpr int kPitch = 5, kTileWords = 4 * kPitch * 8 * (1 + kColumns);
  static_assert(kTileWords >= Single::kTileWords);

  uint32_t sums[16][4] = {};
  Single::Sum fifth;

  // The block of a polynomial's coefficients from 64q on, in an order that shares no bank.
  static TORCHPQC_DEVICE int block_of(int poly, int limb, int q) {
    return 8 * (1 + poly) + 4 * (q % 2) + 2 * (q / 2) + limb;
  }

  TORCHPQC_DEVICE void add(const auto& warp, const Poly& s, const Poly (&a)[Count]) {
    if constexpr (Count > kColumns) Single::add(warp, fifth, Single::prepare(warp, s), a[kColumns]);
    uint4* const tile = reinterpret_cast<uint4*>(warp.tile);
    const auto eighths = [&](int block) { return reinterpret_cast<uint2*>(tile + kPitch * block); };
    // Byte x of the first eight blocks is s[255 - x], so a row of the matrix is a run of them.
    Poly reversed;
    unrolled<8>([&](int i) { reversed.c[i] = s.c[7 - i]; });
    const int mirrored = kWarp - 1 - warp.lane;
    eighths(mirrored / 8)[mirrored % 8] = Single::bytes<0>(reversed);
    eighths(4 + mirrored / 8)[mirrored % 8] = Single::bytes<0>(Poly{} - reversed);
    unrolled<kColumns>([&](int c) {
      eighths(block_of(c, 0, warp.lane / 8))[warp.lane % 8] = Single::bytes<0>(a[c]);
      eighths(block_of(c, 1, warp.lane / 8))[warp.lane % 8] = Single::bytes<1>(a[c]);
    });
    __syncwarp();

    const int g = warp.lane / 4, q = warp.lane % 4;
    const auto read = [&](uint32_t* words, int block) {
      unrolled<4>([&](int i) {
        const uint4 four = tile[kPitch * block + i];
        words[4 * i] = four.x, words[4 * i + 1] = four.y;
        words[4 * i + 2] = four.z, words[4 * i + 3] = four.w;
      });
    };
    uint32_t column[16], run[48];
    read(column, block_of(umin(g / 2, kColumns - 1), g % 2, q));  // Spare columns repeat the last.
    unrolled<3>([&](int i) { read(run + 16 * i, 2 - 2 * (g / 4) + q + i); });
    // Most words feed two operands, which need separate registers, and shifting twice takes fewer
    // instructions than copying. These two shifts are equal modulo 32, which the compiler does not
    // see.
    const int shifts[] = {8 * (7 - g), 8 * (11 - g)};
    const auto word = [&](int w, int i) { return __funnelshift_r(run[w], run[w + 1], shifts[i]); };
#pragma unroll
    for (int d = -15; d < 8; ++d) {
      const int w = 31 + 2 * d;  // Entry (i, k) is byte 255 - i + k.
      const uint32_t fragment[4] = {word(w, 0), word(w - 1, 0), word(w + 1, 1), word(w, 1)};
#pragma unroll
      for (int u = 0; u < 8; ++u) {
        const int t = u - d;
        if (0 <= t && t < 16) ptx::mma_s8_u8(sums[t], fragment, column[2 * u], column[2 * u + 1]);
      }
    }
    __syncwarp();
  }

  // Only the low 16 bits of each coefficient are meaningful.
  TORCHPQC_DEVICE void totals(const auto& warp, Poly (&f)[Count]) const {
    // Where the lane with coefficients 8n to 8n + 7 finds them. A polynomial is 128 words, with 16
    // of padding after its first half and 20 after its second, so that no two writers share a bank.
    const auto words = [&](int poly, int n) {
      return warp.tile + 164 * poly + 4 * n + n / 16 * 16;
    };
    static_assert(kTileWords >= 164 * kColumns);
    const int g = warp.lane / 4, q = warp.lane % 4;
    if (q < kColumns) {
      uint32_t* const mine = words(q, 16 * (g / 4)) + g % 4;
      unrolled<16>([&](int t) {
        const uint32_t* sum = sums[t];
        mine[4 * t] = __byte_perm(sum[0] + 256 * sum[1], sum[2] + 256 * sum[3], 0x5410);
      });
    }
    __syncwarp();
    unrolled<kColumns>([&](int c) {
      const int4 four = *reinterpret_cast<const int4*>(words(c, warp.lane));
      f[c] = {
          {four.x, four.y, four.z, four.w, four.x >> 16, four.y >> 16, four.z >> 16, four.w >> 16}};
    });
    __syncwarp();
    if constexpr (Count > kColumns) f[kColumns] = Single::total(warp, fifth);
  }
};

}  // namespace
}  // namespace torchpqc
