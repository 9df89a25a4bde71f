// K-PKE's noise on a GPU: the streams of the PRF (FIPS 203, 4.1) go to shared memory, and a warp
// makes a polynomial of each by SamplePolyCBD (Algorithm 8).
#pragma once

#include "encode/warp.cuh"
#include "keccak/warp.cuh"
#include "kpke/blocks.cuh"
#include "kpke/kernels.h"
#include "sample/kernels.h"

namespace torchpqc {
namespace {

// The noise of a stream in a form that the NTT takes. Out: 0 < f < 2^14.
template <int Eta>
TORCHPQC_DEVICE Poly positive_noise(const Warp<>& warp, const void* stream) {
  constexpr int kBits = 2 * Eta;
  const auto bits = warp.fields<kBits>(stream);
  // The NTT pairs coefficient n with n + 4. biased_binomial gives the noise plus Eta, and adding
  // Eta (q - 1) makes that a multiple of q. That term's low byte is zero, so an OR adds it.
  const auto pair = [&](int n) {
    constexpr uint32_t kBoth = 0x10001, kField = (1 << kBits) - 1;
    if constexpr (Eta == 2) {
      return biased_binomial<Eta, 8, uint32_t>(bits.word[0]) >> kBits * n & kField * kBoth;
    } else {
      const auto field = [&](int first) {
        return biased_binomial<Eta, 4, uint32_t>(bits.from(kBits * first, 4 * kBits)) >> kBits * n;
      };
      return __byte_perm(field(0), field(4), 0x5410) & kField * kBoth;
    }
  };
  Poly f;
  unrolled<4>([&](int n) {
    const uint32_t both = pair(n) | Eta * (kQ - 1) * 0x10001;
    f.c[n] = both & 0xffff, f.c[4 + n] = both >> 16;
  });
  return f;
}

// f plus the noise of a stream for eta = 2, which every set uses for e1 and e2.
TORCHPQC_DEVICE Poly plus_noise(const Warp<>& warp, Poly f, const void* stream) {
  const uint32_t biased = biased_binomial<2, 8, uint32_t>(warp.fields<4>(stream).word[0]);
  unrolled<8>([&](int i) {
    // The nibbles select from the signed bytes -2 to 2, and a dot product adds one of those.
    const uint32_t four = __byte_perm(0x0100fffe, 0x02, biased >> 16 * (i / 4));
    f.c[i] = __dp4a(int32_t(four), 1 << 8 * (i % 4), f.c[i]);
  });
  return f;
}

// The input of the PRF is seed || i. This is its word j, with the padding of SHAKE256.
TORCHPQC_DEVICE uint64_t prf_input(const uint8_t* seed, int i, int j) {
  using namespace keccak;
  if (j < 4) return reinterpret_cast<const uint64_t*>(seed)[j];
  return j == 4 ? i | kShakePad << 8 : j == kShake256Rate / 8 - 1 ? kLastBit : 0;
}

// For a small batch: the whole warp squeezes stream i into its tile, which it returns.
TORCHPQC_DEVICE const void* squeeze_by_warp(const Warp<>& warp, NoiseShape shape,
                                            const uint8_t* seed, int i) {
  constexpr int kRateWords = keccak::kShake256Rate / 8;
  keccak::WarpState state;
  state.word = prf_input(seed, i, warp.lane);
#pragma unroll 1
  for (int at = 0; at < shape.words(i); at += kRateWords) {
    state.permute();
    if (warp.lane < kRateWords) reinterpret_cast<uint64_t*>(warp.tile)[at + warp.lane] = state.word;
  }
  __syncwarp();
  return warp.tile;
}

// For a large batch: the streams of one of a block's rows.
//
// Keccak is fastest with a state in each thread, and the polynomial arithmetic with a row in each
// warp. So a block works in two phases. First thread i * rows_in_block + r squeezes stream i of the
// block's row r. Then the warps divide those rows.
template <NoiseShape Shape>
struct Streams {
  static constexpr int kRows = kBlock / Shape.polys;  // The maximum for a block.
  // An odd pitch keeps the threads' stores in different banks.
  using Words = uint64_t[Shape.wide_bytes / 8 + 1];
  const Words* first;

  TORCHPQC_DEVICE const void* operator[](int i) const { return first[i * kRows]; }

  static TORCHPQC_DEVICE void squeeze(Words& to, const uint8_t* seed, int i) {
    constexpr int kRateWords = keccak::kShake256Rate / 8;
    constexpr NoiseShape kShape = Shape;
    keccak::ThreadState state;
    unrolled<kRateWords>([&](int j) { state.word[j] = prf_input(seed, i, j); });
#pragma unroll 1
    for (int at = 0; at < kShape.words(i); at += kRateWords) {
      state.permute();
#pragma unroll
      for (int j = 0; j < kRateWords; ++j) {
        if (at + j < kShape.words(i)) to[at + j] = state.word[j];
      }
    }
  }

  // Calls body(warp, streams) for each row of this block, as BlockRows::in_turn does.
  static TORCHPQC_DEVICE void for_each_row(const auto& k, auto prefetch, auto body) {
    __shared__ Words squeezed[Shape.polys * kRows];
    const BlockRows rows(k);
    if (rows.first_of_warp < rows.count) prefetch(Warp(rows.first + rows.first_of_warp));
    const uint32_t i = threadIdx.x * k.reciprocal >> 16, r = threadIdx.x - i * k.rows_in_block;
    if (r < rows.count && i < Shape.polys) {
      squeeze(squeezed[i * kRows + r], k.seed[rows.first + r], i);
    }
    __syncthreads();
    rows.in_turn(prefetch,
                 [&](const Warp<>& warp, uint32_t r) { body(warp, Streams{squeezed + r}); });
  }
};

}  // namespace
}  // namespace torchpqc
