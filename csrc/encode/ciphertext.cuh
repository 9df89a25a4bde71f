// The two things that a warp can do with the ciphertext that it computes: store it, or compare it
// with a given one. Each takes the polynomials through put, in any order, and is told to finish.
#pragma once

#include "common/secret.h"
#include "encode/warp.cuh"

namespace torchpqc {
namespace {

struct Storing {
  uint8_t* const ciphertext;

  TORCHPQC_DEVICE Storing(const auto& warp, const Rows<uint8_t>& rows)
      : ciphertext(rows[warp.row]) {}

  // The polynomial that starts at byte `at`.
  template <int D>
  TORCHPQC_DEVICE void put(const auto& warp, int at, const Fields<D, 8>& computed) {
    warp.write(ciphertext + at, computed);
  }

  template <int Warps = 1>
  TORCHPQC_DEVICE void finish(const auto&) {}
};

struct Comparing {
  const Selection& selection;
  const uint8_t* const ciphertext;
  uint32_t difference = 0;  // In this lane's bytes.

  TORCHPQC_DEVICE Comparing(const auto& warp, const Selection& selection)
      : selection(selection), ciphertext(selection.ciphertext[warp.row]) {}

  template <int D>
  TORCHPQC_DEVICE void put(const auto& warp, int at, const Fields<D, 8>& computed) {
    const Fields<D, 8> given = warp.template fields<D>(ciphertext + at);
    unrolled<(D + 3) / 4>([&](int i) {
      const int spare_bytes = 4 * i + 4 > D ? 4 * i + 4 - D : 0;  // They are the next lane's.
      difference |= (computed.word[i] ^ given.word[i]) & ~0u >> 8 * spare_bytes;
    });
  }

  // If several warps have shared the row, they must be a whole block, and all must call this.
  template <int Warps = 1>
  TORCHPQC_DEVICE void finish(const auto& warp) {
    if constexpr (Warps > 1) {
      __shared__ uint32_t of_threads[Warps * kWarp];
      of_threads[threadIdx.x] = difference;
      __syncthreads();
      if (threadIdx.x >= kWarp) return;
      unrolled<Warps>([&](int i) { difference |= of_threads[kWarp * i + warp.lane]; });
    }
    static_assert(Selection::kBytes == kWarp, "each lane selects one byte");
    const uint8_t yes = selection.value[warp.row][warp.lane];
    const uint8_t no = selection.otherwise[warp.row][warp.lane];
    const uint32_t mask = mask_if_zero(or_lanes(difference, 5));  // Over all 2^5 lanes.
    selection.out[warp.row][warp.lane] = (yes & mask) | (no & ~mask);
  }
};

// What a kernel does with its ciphertext, by the type of its operand.
template <class Operand>
using Destination = std::conditional_t<std::is_same_v<Operand, Selection>, Comparing, Storing>;

}  // namespace
}  // namespace torchpqc
