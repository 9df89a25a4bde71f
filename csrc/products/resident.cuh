// The product for a stored matrix that many small rows share, as FrodoKEM's does under one key. It
// runs on the int8 tensor cores, and needs a q that is a power of two.
//
// Block (x, y, z) keeps slab x, which is 32 or 64 columns of the matrix of group z, in shared
// memory. Each eight columns form a left operand of the tensor cores, with their low bytes in rows
// 0 to 7 and their high bytes in rows 8 to 15. The block's warps then take 32 small rows at a time,
// as four right operands, and never wait for each other. Of every eight small rows, lane 4g + q
// loads row g. It gets the results of rows 2q and 2q + 1, in columns 4g to 4g + 3 of every 32.
//
// A slab fits only up to a depth of 1,536, so the absolute value of the sum for either byte is at
// most 1,536 * 255 * 128 < 2^26. Joining them as low + 256 high may wrap modulo 2^32, and an
// entry's bits above the lowest 16 are never read. Neither changes the result, because q divides
// 2^16.
#pragma once

#include <algorithm>

#include "common/ptx.cuh"
#include "products/listed.cuh"

namespace torchpqc {
namespace {

// Two blocks fill the registers of a multiprocessor.
TORCHPQC_SHARED constexpr int threads_for(int columns) { return 8192 / columns; }

// On compute capability 12, the narrow form would spill if it left room for a second block. The
// shared memory there holds only one slab of the sets that need this form anyway.
#if __CUDA_ARCH__ >= 1200
constexpr int kMinBlocks = 1;
#else
constexpr int kMinBlocks = 2;
#endif

template <int Columns>
__global__ void __launch_bounds__(threads_for(Columns), kMinBlocks)
    multiply_resident(const __grid_constant__ Listed k) {
  constexpr int kTiles = Columns / 8, kThreads = threads_for(Columns);
  const int lane = threadIdx.x % kWarp, g = lane / 4, q = lane % 4;
  const int first_column = Columns * blockIdx.x;
  // The slab is indexed by step / 32, tile and lane. Of every 64 steps, lane 4g + q has the 16 from
  // 16q on. Its columns in four consecutive tiles are neighbours in the matrix.
  auto* const slab = reinterpret_cast<uint4(*)[kTiles][kWarp]>(ptx::dynamic_shared());
  const int c = threadIdx.x % Columns;
  const int32_t* const column = k.stored[k.first_row()] + umin(first_column + c, k.width - 1);
#pragma unroll 2
  for (int step = threadIdx.x / Columns * 16; step < k.depth; step += kThreads / Columns * 16) {
    uint32_t x[16];
    unrolled<16>([&](int i) { x[i] = column[(step + i) * k.width]; });
    unrolled<2>([&](int half) {
      const uint32_t* const y = x + 8 * half;
      slab[step / 64 * 2 + half][c / 32 * 4 + c % 4][c % 32 / 4 * 4 + step / 16 % 4] = {
          gather_bytes(y, 0), gather_bytes(y, 1), gather_bytes(y + 4, 0), gather_bytes(y + 4, 1)};
    });
  }
  __syncthreads();

#pragma unroll 1
  for (int64_t first = blockIdx.y * kThreads + threadIdx.x / kWarp * kWarp;
       first < k.total_height(); first += gridDim.y * kThreads) {
    // The blocks of all slabs will soon read the next small rows, so each prefetches some of them.
    if (const int64_t ahead = first + gridDim.y * kThreads + lane; ahead < k.total_height()) {
      const uint2 at = k.locate(ahead);
#pragma unroll 1
      for (int step = 128 * blockIdx.x; step < k.depth; step += 128 * gridDim.x)
        ptx::prefetch(k.small[at.x] + at.y * k.depth + step);
    }
    const auto eight = [&](int v) {
      return k.locate(first + 8 * v < k.total_height() ? first + 8 * v : first);
    };
    const int8_t* small_rows[4];
    unrolled<4>(
        [&](int v) { small_rows[v] = k.small[eight(v).x] + (eight(v).y + g) * k.depth + 16 * q; });
    const auto fetch = [&](uint4(&b)[4], int step) {
      unrolled<4>([&](int v) {
        b[v] = step + 16 * q < k.depth ? *reinterpret_cast<const uint4*>(small_rows[v] + step)
                                       : uint4{};
      });
    };
    uint32_t sums[4][kTiles][4] = {};
    const auto multiply = [&](const uint4(&b)[4], int step) {
      unrolled<2 * kTiles>([&](int n) {
        const int half = n / kTiles, tile = n % kTiles;
        const uint4 a = slab[step / 32 + half][tile][lane];
        unrolled<4>([&](int v) {
          ptx::mma_u8_s8(sums[v][tile], {a.x, a.y, a.z, a.w}, half ? b[v].z : b[v].x,
                         half ? b[v].w : b[v].y);
        });
      });
    };
    uint4 even[4], odd[4];  // One is being loaded while the other is multiplied.
    fetch(even, 0);
#pragma unroll 1
    for (int step = 0; step < k.depth; step += 128) {
      fetch(odd, step + 64), multiply(even, step);
      if (step + 64 >= k.depth) break;
      fetch(even, step + 128), multiply(odd, step + 64);
    }
    unrolled<4>([&](int v) {
      if (first + 8 * v >= k.total_height()) return;
      int32_t* const out = k.out[eight(v).x] + (eight(v).y + 2 * q) * k.width;
      unrolled<Columns / 16>([&](int n) {
        const int small_row = n % 2, j = first_column + n / 2 * 32 + 4 * g;
        const auto residue = [&](int i) {
          const uint32_t* limbs = sums[v][n / 2 * 4 + i] + small_row;
          return (limbs[0] + 256 * limbs[2]) & (k.modulus.q - 1);
        };
        if (j >= k.width) return;
        *reinterpret_cast<uint4*>(out + small_row * k.width + j) = {residue(0), residue(1),
                                                                    residue(2), residue(3)};
      });
    });
  }
}

int slab_bytes(const Product& k, int columns) { return 2 * columns * ((k.depth + 63) / 64 * 64); }
bool slab_fits(const Product& k, int columns) { return slab_bytes(k, columns) <= kMaxSharedBytes; }

bool can_reside(const Listed& k) {
  const auto aligned = [](const RowLayout& rows) {
    return (uintptr_t(rows.first) | rows.stride | rows.jump) % 16 == 0;
  };
  return k.total_height() >= kBlock && k.modulus.wraps() && !k.transposed && slab_fits(k, 32) &&
         k.height % 8 == 0 && k.depth % 16 == 0 && k.width % 4 == 0 && aligned(k.small) &&
         aligned(k.out);
}

void launch_resident(const Product& product, Stream stream) {
  Listed k(product);
  const int columns = k.width > 32 && slab_fits(k, 64) ? 64 : 32;
  const int64_t groups = k.rows / k.group;
  k.rows = (k.width - 1) / columns + 1;
  const int pieces = std::clamp<int64_t>(2 * multiprocessors(stream) / (groups * k.rows), 1,
                                         (k.total_height() - 1) / threads_for(columns) + 1);
  for (; k.first_group < groups; k.first_group += kMaxBlocks) {
    launch(columns == 64 ? multiply_resident<64> : multiply_resident<32>, k, stream,
           {.y = pieces,
            .z = int(std::min(groups - k.first_group, kMaxBlocks)),
            .block = threads_for(columns),
            .rows_in_block = 1,
            .shared_bytes = slab_bytes(k, columns)});
  }
}

}  // namespace
}  // namespace torchpqc
