// The ways in which a warp multiplies a polynomial a by a small one s, modulo x^N + 1 and 2^16, as
// Saber and Sable need. That product is a Toeplitz matrix-vector product (TMVP). The two-way split,
// and its use on tensor cores, follow Hafeez, Lee, Karmakar and Hwang, "Efficient TMVP-based
// Polynomial Convolution on GPU for Post-quantum Cryptography Targeting IoT Applications".
//
// Each lane holds N / 32 neighbouring coefficients. Every engine has the same three steps:
//   Small prepare(warp, s)     takes |s| <= 127, or |s| <= 63 for TwoWay, which adds two of them;
//   add(warp, sum, small, a)   does sum += s a, for any a;
//   total(warp, sum)           gives the sum as a polynomial.
// TensorCores also has add_wide, which takes any s and prepares it itself.
// Sums wrap around modulo 2^32, and only their low 16 bits are meaningful. Indices below run past 0
// and N, where f[i + N] = -f[i].
#pragma once

#include <cstring>

#include "common/ptx.cuh"
#include "encode/warp.cuh"

namespace torchpqc {
namespace {

// The product with x.
template <int Count>
TORCHPQC_DEVICE Fragment<Count> times_x(const auto& warp, const Fragment<Count>& f) {
  const int32_t last = __shfl_sync(kWholeWarp, f.c[Count - 1], warp.lane + kWarp - 1);
  Fragment<Count> result{{warp.lane == 0 ? -last : last}};
#pragma unroll
  for (int i = 1; i < Count; ++i) result.c[i] = f.c[i - 1];
  return result;
}

// One product is a matrix product: (s a)[16 I + r] is the sum over k < N of s[r - k] a[16 I + k].
// On the left are 16 rows of the Toeplitz matrix of s, which exist in registers alone. On the right
// are N / 16 overlapping windows of a, once for its low and once for its high bytes.
//
// The order of a sum is free, so lane 4g + q takes the N / 4 neighbouring k from N q / 4 on, the
// rows r = 2g and 2g + 1, and the windows I = kTiles g + tile.
template <int N>
struct TensorCores {
  static constexpr int kCount = N / kWarp, kTiles = N / 128, kSteps = N / 32;
  static constexpr int kLimbChunks = 20 * kTiles - 4;  // Of 16 bytes, with padding.
  static constexpr int kTileWords = 8 * kLimbChunks;
  using Poly = Fragment<kCount>;
  using Bytes = std::conditional_t<kCount == 8, uint2, uint32_t>;  // One of each coefficient.

  struct Small {
    uint32_t fragment[kSteps][4];
  };
  struct Sum {
    uint32_t fragment[kTiles][4] = {};
  };

  template <int Limb>
  static TORCHPQC_DEVICE Bytes bytes(const Poly& f) {
    if constexpr (kCount == 8) {
      return {gather_bytes(f.c, Limb), gather_bytes(f.c + 4, Limb)};
    } else {
      return gather_bytes(f.c, Limb);
    }
  }

  // Byte x of the tile is s[15 - x], so a row of the matrix is a run of it.
  // Limb 1 is what remains of a wide s, once its low byte is taken as signed.
  template <int Limb = 0>
  static TORCHPQC_DEVICE Small prepare(const auto& warp, const Poly& s) {
    Poly reversed;
#pragma unroll
    for (int i = 0; i < kCount; ++i) reversed.c[i] = s.c[kCount - 1 - i];
    const auto limbs = [](const Poly& f) {
      return bytes<Limb>(map([](uint32_t x) { return x + 128 * Limb; }, f));
    };
    Bytes* positions = reinterpret_cast<Bytes*>(warp.tile);
    const int position = 16 / kCount - 1 - warp.lane;
    positions[position + kWarp] = limbs(Poly{} - reversed);
    if (position >= 0) positions[position] = limbs(reversed);
    __syncwarp();
    const int start = N / 4 * (warp.lane % 4) + 14 - warp.lane / 4 * 2;  // Of row 2g + 1.
    const uint32_t* run = warp.tile + start / 4;
    Small small;
#pragma unroll
    for (int i = 0; i < 2 * kSteps; ++i) {
      uint32_t* pair = small.fragment[i / 2] + 2 * (i % 2);
      pair[0] = __funnelshift_r(run[i], run[i + 1], 8 * start + 8);
      pair[1] = __funnelshift_r(run[i], run[i + 1], 8 * start);
    }
    __syncwarp();
    return small;
  }

  // Where a limb keeps its nth chunk, so that neither writers nor readers share a bank.
  static TORCHPQC_DEVICE int chunk(unsigned n) { return n % kTiles * 20 + n / kTiles; }

  // Like add, but for any s. Of the four products of limbs, that of the upper ones is 0 modulo
  // 2^16.
  static TORCHPQC_DEVICE void add_wide(const auto& warp, Sum& sum, const Poly& s, const Poly& a) {
    const Small lower = prepare<0>(warp, s), upper = prepare<1>(warp, s);
    add(warp, sum, lower, a, &upper);
  }

  // `upper` is limb 1 of a wide s.
  static TORCHPQC_DEVICE void add(const auto& warp, Sum& sum, const Small& s, const Poly& a,
                                  const Small* upper = nullptr) {
    constexpr int kPerChunk = 16 / kCount;
    uint4* const chunks = reinterpret_cast<uint4*>(warp.tile);
#pragma unroll
    for (int turn = 0; turn < 2; ++turn) {
      const Poly f = turn ? Poly{} - a : a;
      uint4* mine = chunks + chunk(warp.lane / kPerChunk) + 8 * turn;
      reinterpret_cast<Bytes*>(mine)[warp.lane % kPerChunk] = bytes<0>(f);
      reinterpret_cast<Bytes*>(mine + kLimbChunks)[warp.lane % kPerChunk] = bytes<1>(f);
    }
    __syncwarp();
    const uint4* first = chunks + warp.lane / 4 + warp.lane % 4 * 2;
    Sum high;
#pragma unroll
    for (int i = 0; i < kSteps / 2 + kTiles - 1; ++i) {
#pragma unroll
      for (int limb = 0; limb < 2; ++limb) {
        const uint4 b = first[limb * kLimbChunks + chunk(i)];
#pragma unroll
        for (int tile = 0; tile < kTiles; ++tile) {
          const int step = 2 * (i - tile);
          if (step < 0 || step >= kSteps) continue;
          const auto multiply = [&](Sum& into, const Small& by) {
            ptx::mma_s8_u8(into.fragment[tile], by.fragment[step], b.x, b.y);
            ptx::mma_s8_u8(into.fragment[tile], by.fragment[step + 1], b.z, b.w);
          };
          multiply(limb ? high : sum, s);
          if (upper && limb == 0) multiply(high, *upper);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * kTiles; ++i) {
      sum.fragment[i / 4][i % 4] += high.fragment[i / 4][i % 4] << 8;
    }
    __syncwarp();
  }

  static TORCHPQC_DEVICE Poly total(const auto& warp, const Sum& sum) {
    const auto pair = [&](int n) { return warp.tile + n + n / 32 * 8; };  // Padded, for the banks.
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i) {
      const uint32_t* column = sum.fragment[i % kTiles] + i / kTiles;
      pair(16 * kTiles * (warp.lane % 4))[8 * i + warp.lane / 4] =
          __byte_perm(column[0], column[2], 0x5410);
    }
    __syncwarp();
    Fields<16, kCount> mine;
    using Pairs = std::conditional_t<kCount == 8, uint4, uint2>;
    const Pairs pairs = *reinterpret_cast<const Pairs*>(pair(kCount / 2 * warp.lane));
    memcpy(mine.word, &pairs, sizeof pairs);
    __syncwarp();
    return mine.unmasked();
  }
};

// The schoolbook product on the ordinary cores. One instruction takes Terms terms of a sum: 1 with
// a multiply-add, or 2 with the dot product of two 16-bit and two 8-bit values.
template <int N, int Terms>
struct Cores {
  static constexpr int kCount = N / kWarp, kTileWords = 3 * N;
  using Poly = Fragment<kCount>;
  using Small = Poly;
  struct Sum : Poly {};

  static TORCHPQC_DEVICE Small prepare(const auto&, const Poly& s) { return s; }
  static TORCHPQC_DEVICE Poly total(const auto&, const Sum& sum) { return sum; }

  // The tile holds -s, s and a, each as vectors of four: the first of every lane, then the second.
  static TORCHPQC_DEVICE int4& vector(const auto& warp, int block, int i) {
    return reinterpret_cast<int4*>(warp.tile)[3 * kWarp * (i / 4) + block];
  }

  static TORCHPQC_DEVICE void put(const auto& warp, int block, const Poly& f) {
#pragma unroll
    for (int i = 0; i < kCount; i += 4) {
      vector(warp, block, i) = {f.c[i], f.c[i + 1], f.c[i + 2], f.c[i + 3]};
    }
  }

  static TORCHPQC_DEVICE Poly get(const auto& warp, int block) {
    Poly f;
#pragma unroll
    for (int i = 0; i < kCount; i += 4) {
      const int4 four = vector(warp, block, i);
      f.c[i] = four.x, f.c[i + 1] = four.y, f.c[i + 2] = four.z, f.c[i + 3] = four.w;
    }
    return f;
  }

  static TORCHPQC_DEVICE void add(const auto& warp, Sum& sum, const Small& small, Poly a) {
    Poly s = small, negated = Poly{} - small;
    if constexpr (Terms == 2) {  // Entry i gets s[i - 1] as its second byte, and a[i + 1] on top.
      const auto join = [](int32_t x, int32_t y) { return __byte_perm(x, y, 0x40); };
      const Poly previous = times_x(warp, small);
      s = map(join, s, previous), negated = map(join, negated, Poly{} - previous);
#pragma unroll
      for (int i = 0; i < kCount; i += 2) a.c[i] = __byte_perm(a.c[i], a.c[i + 1], 0x5410);
    }
    put(warp, warp.lane, negated);
    put(warp, kWarp + warp.lane, s);
    put(warp, 2 * kWarp + warp.lane, a);
    __syncwarp();
#pragma unroll 4
    for (int block = 0; block < kWarp; ++block) {
      const Poly below = get(warp, kWarp + warp.lane - block - 1), b = get(warp, 2 * kWarp + block);
#pragma unroll
      for (int k = 0; k < kCount; k += Terms) {
#pragma unroll
        for (int i = 0; i < kCount; ++i) {
          const int32_t t = i >= k ? s.c[i - k] : below.c[kCount + i - k];
          sum.c[i] = Terms == 2 ? __dp2a_lo(b.c[k], t, sum.c[i]) : sum.c[i] + uint32_t(t) * b.c[k];
        }
      }
      s = below;
    }
    __syncwarp();
  }
};

// The two-way Toeplitz matrix-vector product: three products of half the size in place of four.
// With even indices before odd ones, the matrix of s is [T1 T0; T2 T1], where T1, T2 and T0 are
// the matrices of its even half, its odd half and x times the odd half. Then
//   [T1 T0] [V0]   [P1 + P2]        P1 = (T0 + T1) V1
//   [T2 T1] [V1] = [P3 - P2],  for  P2 = T1 (V0 - V1)  and  P3 = (T1 + T2) V0.
template <class Half>
struct TwoWay {
  static constexpr int kTileWords = Half::kTileWords;
  using Part = typename Half::Poly;

  struct Small {
    typename Half::Small part[3];
  };
  struct Sum {
    typename Half::Sum part[3];
  };

  static TORCHPQC_DEVICE Part half(const Poly& f, int parity) {
    return {{f.c[parity], f.c[2 + parity], f.c[4 + parity], f.c[6 + parity]}};
  }

  static TORCHPQC_DEVICE Small prepare(const auto& warp, const Poly& s) {
    const Part t1 = half(s, 0), t2 = half(s, 1), t0 = times_x(warp, t2);
    return {{Half::prepare(warp, t0 + t1), Half::prepare(warp, t1), Half::prepare(warp, t1 + t2)}};
  }

  static TORCHPQC_DEVICE void add(const auto& warp, Sum& sum, const Small& s, const Poly& a) {
    const Part v0 = half(a, 0), v1 = half(a, 1);
    Half::add(warp, sum.part[0], s.part[0], v1);
    Half::add(warp, sum.part[1], s.part[1], v0 - v1);
    Half::add(warp, sum.part[2], s.part[2], v0);
  }

  static TORCHPQC_DEVICE Poly total(const auto& warp, const Sum& sum) {
    const Part p2 = Half::total(warp, sum.part[1]);
    const Part even = Half::total(warp, sum.part[0]) + p2;
    const Part odd = Half::total(warp, sum.part[2]) - p2;
    Poly f;
#pragma unroll
    for (int i = 0; i < 8; ++i) f.c[i] = (i % 2 ? odd : even).c[i / 2];
    return f;
  }
};

}  // namespace
}  // namespace torchpqc
