// The base multipliers under the Karatsuba split of split.cuh. ByThreads uses carry-less products
// of 64-bit words, and ByWarps the 1-bit tensor cores.
//
// Each part is a Toeplitz matrix-vector product whose operands lie in shared memory: a vector v of
// m words, and the 2m words t of the diagonals. For every i and j below m, the low half of the
// carry-less product t[m + i - j] v[j] is added to word i of the result, and its high half to word
// i + 1. All addresses depend on the sizes alone.
#pragma once

#include "common/ptx.cuh"
#include "gf2/kernels.h"
#include "gf2/split.cuh"
#include "gf2/staged.cuh"

namespace torchpqc {
namespace {

// The words in a tile. The length m of a part is a multiple of it. With ten, the nine parts of
// HQC-1 have 63 tiles, which nearly fill two warps.
constexpr int kTile = 10;

struct Parts {
  uint64_t *t, *v, *results;
  int count, m, t_pitch;  // v has a pitch of m, and the results of m + 1.
};

// A multiplier adds the 128-bit carry-less product of a and b to (low, high). Software builds it
// from integer products, and Clmad uses the instruction of that name.
struct Software {
  static __device__ __noinline__ Wide product(uint64_t a, uint64_t b) { return carryless_64(a, b); }
  static TORCHPQC_DEVICE void add(uint64_t& low, uint64_t& high, uint64_t a, uint64_t b) {
    const Wide wide = product(a, b);
    low ^= wide.low, high ^= wide.high;
  }
};

struct Clmad {
  static TORCHPQC_DEVICE void add(uint64_t& low, uint64_t& high, uint64_t a, uint64_t b) {
    ptx::clmad(low, high, a, b);
  }
};

// Each thread computes one tile of one part's result, and walks along v a tile at a time. With
// Levels = 1, it applies one more level of Karatsuba to each pair of tiles, in its registers.
// Consecutive steps have half of their diagonals in common, which unrolled ones load only once.
template <class Multiplier, int Levels, int Unroll = 1>
struct ByThreads {
  static constexpr int kSide = kTile >> Levels;

  static constexpr int row_threads(int parts, int m) { return parts * m / kTile; }

  template <int Size>
  static TORCHPQC_DEVICE void load(uint64_t (&words)[Size], const uint64_t* from) {
#pragma unroll
    for (int i = 0; i < Size; i += 2) {
      const ulonglong2 pair = *reinterpret_cast<const ulonglong2*>(from + i);
      words[i] = pair.x, words[i + 1] = pair.y;
    }
  }

  // Writes a tile of the result, and returns the high half of its last products, which belongs to
  // the first word of the next tile.
  static TORCHPQC_DEVICE uint64_t tile(uint64_t* to, const uint64_t* t, const uint64_t* v, int m) {
    uint64_t sums[Split<Levels>::kParts][kSide + 1] = {};
#pragma unroll Unroll
    for (int first = 0; first < m; first += kTile) {
      uint64_t diagonals[2 * kTile], vector[kTile];
      load(diagonals, t + m - kTile - first);
      load(vector, v + first);
      for_each_part<Levels>([&](int part, Blocks blocks) {
#pragma unroll
        for (int j = 0; j < kSide; ++j) {
#pragma unroll
          for (int i = 0; i < kSide; ++i) {
            Multiplier::add(sums[part][i], sums[part][i + 1],
                            sum_of(blocks.diagonals, diagonals, kSide + i - j, kSide),
                            sum_of(blocks.vector, vector, j, kSide));
          }
        }
      });
    }
    uint64_t result[kTile + 1] = {};
    for_each_part<Levels>([&](int part, Blocks blocks) {
#pragma unroll
      for (int i = 0; i < Split<Levels>::kBlocks * (kSide + 1); ++i) {
        const int block = i / (kSide + 1), word = i % (kSide + 1);
        if (blocks.result >> block & 1) result[block * kSide + word] ^= sums[part][word];
      }
    });
#pragma unroll
    for (int i = 0; i < kTile; ++i) to[i] = result[i];
    return result[kTile];
  }

  static TORCHPQC_DEVICE void multiply(const Parts& p, const auto& threads) {
    const bool active = threads.active;
    int part = 0, first = kTile * threads.thread;
    for (; active && first >= p.m; first -= p.m) ++part;
    uint64_t* to = p.results + part * (p.m + 1) + first;
    uint64_t carry = 0;
    if (active) carry = tile(to, p.t + part * p.t_pitch + first, p.v + part * p.m, p.m);
    __syncthreads();
    if (active) to[kTile] = carry ^ (first + kTile < p.m ? to[kTile] : 0);
  }
};

// The product as a binary matrix product, by the mma that computes popcount(a & b). With t and v
// indexed by bit, bit r of result word x is the parity of the sum over k of v[r + 64m - k]
// t[64x + k]. The left operand is thus 64 rows of the Toeplitz matrix of v, and column x of the
// right operand is a window of t. This gives whole words of the result, with no high halves left to
// add.
//
// A part has at most 260 words, so a sum of popcounts stays below 2^15. Only its lowest bit is
// used.
struct ByWarps {
  static constexpr int kColumnTiles = 9;  // Of eight words of the result each, for a warp.

  static constexpr int row_threads(int, int m) {
    return (m + 8 * kColumnTiles - 1) / (8 * kColumnTiles) * kWarp;
  }

  // Computes kColumnTiles tiles of eight result words, of which tile n starts at word
  // first + gap n. Lane 4g + q loads every fourth word along k, from word q on. It gets bits g,
  // g + 8 and so on of words 2q and 2q + 1 of each tile, and shuffles then gather the words.
  static TORCHPQC_DEVICE void columns(uint64_t* to, const uint64_t* t, const uint64_t* v, int m,
                                      int first, int gap) {
    const int g = threadIdx.x % kWarp / 4, q = threadIdx.x % 4;
    uint32_t sums[4][kColumnTiles][4] = {};
#pragma unroll 2
    for (int step = 0; step <= m; step += 4) {
      const int k = step + q;
      const auto word = [&](int j) { return unsigned(j) < unsigned(m) ? v[j] : 0; };
      const uint64_t upper = word(m - k), lower = word(m - k - 1);
      const uint32_t reversed[] = {__brev(upper >> 32), __brev(upper), __brev(lower >> 32),
                                   __brev(lower)};
      uint32_t rows[4][4];
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const int eighth = 7 - (i / 4 * 2 + i % 2), at = eighth / 4 + i / 2 % 2;
        rows[i / 4][i % 4] = __funnelshift_r(reversed[at], reversed[at + 1], 8 * eighth + 7 - g);
      }
#pragma unroll
      for (int n = 0; n < kColumnTiles; ++n) {
        // A read past the part's diagonals meets only zeros of v or unused columns. It stays within
        // shared memory, since it never passes the end of the last part's v.
        const uint64_t window = t[first + gap * n + g + k];
#pragma unroll
        for (int i = 0; i < 4; ++i) ptx::mma_bits(sums[i][n], rows[i], window, window >> 32);
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * kColumnTiles; ++i) {
      const int n = i / 4, column = i / 2 % 2, half = i % 2;
      const auto two = [&](const uint32_t* sum) {
        return __byte_perm(sum[column], sum[2 + column], 0x40);
      };
      const uint32_t bytes =
          __byte_perm(two(sums[2 * half][n]), two(sums[2 * half + 1][n]), 0x5410);
      uint32_t bits = (bytes & 0x01010101) << g;
#pragma unroll
      for (int lanes = 4; lanes < kWarp; lanes *= 2)
        bits |= __shfl_xor_sync(kWholeWarp, bits, lanes);
      const int x = first + gap * n + 2 * q + column;
      if (g == 0 && x < m) reinterpret_cast<uint32_t*>(to + x)[half] = bits;
    }
  }

  static TORCHPQC_DEVICE void multiply(const Parts& p, const auto& threads) {
#pragma unroll 1
    for (int part = 0; threads.active && part < p.count; ++part) {
      uint64_t* to = p.results + part * (p.m + 1);
      if (threads.thread == 0) to[p.m] = 0;
      columns(to, p.t + part * p.t_pitch, p.v + part * p.m, p.m, threads.thread / kWarp * 8,
              threads.size / kWarp * 8);
    }
  }
};

}  // namespace
}  // namespace torchpqc
