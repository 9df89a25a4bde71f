// The output of K-PKE's PRF (FIPS 203, 4.1) for the rows of one block, in shared memory.
//
// Keccak is fastest with a state in each thread, and the polynomial arithmetic with a row in each
// warp. So a block works in two phases. First thread i * Noise::kRows + r squeezes stream i of the
// block's row r. Then the warps share out those rows. Blocks that are in different phases keep the
// logic units and the memory busy at the same time.
#pragma once

#include <algorithm>

#include "encode/warp.cuh"
#include "keccak/keccak.cuh"
#include "kpke/kernels.h"
#include "sample/binomial.cuh"

namespace torchpqc {
namespace {

// A kernel's arguments, and how many rows each block has.
template <class Kernel>
struct InBlocks : Kernel {
  uint32_t rows_in_block;
};

template <NoiseShape Shape>
struct Noise {
  static constexpr int kRows = kBlock / Shape.polys;  // The most that a block can take.
  // An odd pitch keeps the threads' stores in different banks.
  using Words = uint64_t[Shape.wide_bytes / 8 + 1];
  const Words* streams;  // Stream i of this row is streams[i * kRows].

  // Polynomial i. Out: |f| <= Eta.
  template <int Eta>
  TORCHPQC_DEVICE Poly poly(const Warp<>& warp, int i) const {
    return binomial(warp.fields<2 * Eta>(streams[i * kRows]));
  }

  // The same in a form that the NTT takes.
  template <int Eta>
  TORCHPQC_DEVICE Poly positive_poly(const Warp<>& warp, int i) const {
    return map([](int32_t x) { return x + kQ; }, poly<Eta>(warp, i));
  }

  // SHAKE256(seed || i).
  static TORCHPQC_DEVICE void squeeze(Words& to, const uint8_t* seed, int i) {
    using namespace keccak;
    constexpr int kRateWords = kShake256Rate / 8;
    const auto* key = reinterpret_cast<const uint64_t*>(seed);
    ThreadState state{{key[0], key[1], key[2], key[3], i | kShakePad << 8}};
    state.word[kRateWords - 1] = kLastBit;
    const int words = (i < Shape.wide ? Shape.wide_bytes : Shape.narrow_bytes) / 8;
#pragma unroll 1
    for (int at = 0; at < words; at += kRateWords) {
      state.permute();
#pragma unroll
      for (int j = 0; j < kRateWords; ++j) {
        if (at + j < words) to[at + j] = state.word[j];
      }
    }
  }

  // Calls body(warp, noise) for each row of this block, in one of its warps. prefetch(warp) gets
  // the same rows one turn earlier.
  static TORCHPQC_DEVICE void for_each_row(const auto& k, auto prefetch, auto body) {
    constexpr uint32_t kWarps = kBlock / kWarp;
    __shared__ Words of_thread[kBlock];
    const uint32_t first = blockIdx.x * k.rows_in_block;
    const uint32_t rows = umin(k.rows_in_block, k.rows - first);
    // The warps that get one row more than the others differ from block to block.
    uint32_t mine = (warp_in_block() + blockIdx.x) % kWarps;
    if (mine < rows) prefetch(Warp(first + mine));
    if (const uint32_t r = threadIdx.x % kRows, i = threadIdx.x / kRows;
        r < rows && i < Shape.polys) {
      squeeze(of_thread[threadIdx.x], k.seed[first + r], i);
    }
    __syncthreads();
#pragma unroll 1
    for (; mine < rows; mine += kWarps) {
      if (mine + kWarps < rows) prefetch(Warp(first + mine + kWarps));
      body(Warp(first + mine), Noise{of_thread + mine});
    }
  }

  // A small batch is spread over all multiprocessors.
  template <class Kernel>
  static void launch(void (*function)(InBlocks<Kernel>), const Kernel& k, Stream stream) {
    const uint32_t rows = std::min<uint32_t>(kRows, (k.rows - 1) / multiprocessors(stream) + 1);
    torchpqc::launch(function, InBlocks<Kernel>{k, rows}, stream, {.rows_in_block = int(rows)});
  }
};

}  // namespace
}  // namespace torchpqc
