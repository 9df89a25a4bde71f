// Blocks with several rows of a batch, which their warps take in turn.
#pragma once

#include <algorithm>

#include "encode/warp.cuh"

namespace torchpqc {
namespace {

// A kernel's arguments, and how many rows each block has.
template <class Kernel>
struct InBlocks : Kernel {
  uint32_t rows_in_block;
  // ceil(2^16 / rows_in_block). For t < kBlock, (t reciprocal) >> 16 is floor(t / rows_in_block),
  // since t rows_in_block < 2^16.
  uint32_t reciprocal;
};

// Blocks take fewer rows where that is needed to give each multiprocessor two blocks.
template <class Kernel>
void launch_in_blocks(void (*function)(InBlocks<Kernel>), const Kernel& k, Stream stream,
                      uint32_t max_rows) {
  const uint32_t rows = std::min(max_rows, (k.rows - 1) / (2 * multiprocessors(stream)) + 1);
  launch(function, InBlocks<Kernel>{k, rows, 0xffff / rows + 1}, stream,
         {.rows_in_block = int(rows)});
}

struct BlockRows {
  static constexpr uint32_t kWarps = kBlock / kWarp;
  const uint32_t first, count;
  // Starting with another warp in each block spreads the leftover rows over all of them.
  const uint32_t first_of_warp = (warp_in_block() + blockIdx.x) % kWarps;

  TORCHPQC_DEVICE explicit BlockRows(const auto& k)
      : first(blockIdx.x * k.rows_in_block), count(umin(k.rows_in_block, k.rows - first)) {}

  // Calls body(warp, r) for each of the block's rows r that this warp has. Before that,
  // prefetch(warp) gets the warp's next row.
  TORCHPQC_DEVICE void in_turn(auto prefetch, auto body) const {
#pragma unroll 1
    for (uint32_t r = first_of_warp; r < count; r += kWarps) {
      if (r + kWarps < count) prefetch(Warp(first + r + kWarps));
      body(Warp(first + r), r);
    }
  }
};

}  // namespace
}  // namespace torchpqc
