// A thread chooses the positions of a row. Then its warp turns those of each row into bits.
#include <algorithm>

#include "keccak/keccak.cuh"
#include "weight/kernels.h"

namespace torchpqc {
namespace {

using namespace keccak;

constexpr int kSteps = kMaxWeight / 32;

// The 32-bit words that a thread has for one vector's positions: whole steps, and an odd number.
TORCHPQC_SHARED int position_words(int weight) { return (weight + 31) / 32 * 16 + 1; }

// Setting a bit must not touch a secret address, so it is done as a product on tensor cores. See
// the vector as rows of 32 bytes. Position k contributes the outer product of a column that is -1
// in its row, and a row that holds its bit in its byte. The positions differ, so no sum carries.
TORCHPQC_DEVICE void scatter(const FixedWeight& k, uint64_t* to, const uint32_t* positions) {
  constexpr uint32_t kEach = 0x01010101;
  const int lane = threadIdx.x % kWarp, g = lane / 4, q = lane % 4;
  uint32_t rows[kSteps][2], bits[kSteps][4][2];  // Four positions to a word.
#pragma unroll
  for (int i = 0; i < 2 * kSteps; ++i) {
    if (i / 2 * 32 >= k.weight) break;
    const int first = 16 * i + 4 * q;
    const uint32_t a = positions[first / 2], b = positions[first / 2 + 1];
    const uint32_t low = __byte_perm(a, b, 0x6420), column = low >> 3 & 31 * kEach;
    uint32_t bit = 0;
#pragma unroll
    for (int j = 0; j < 4; ++j)
      bit |= uint32_t(first + j < k.weight) << (8 * j + (low >> 8 * j & 7));
    rows[i / 2][i % 2] = __byte_perm(a, b, 0x7531);
#pragma unroll
    for (int tile = 0; tile < 4; ++tile) {  // In this order a lane ends up with a whole word.
      bits[i / 2][tile][i % 2] = bit & __vcmpeq4(column, (g / 2 * 8 + 2 * tile + g % 2) * kEach);
    }
  }
#pragma unroll 1
  for (int first = 0; first < k.words(); first += 2 * kWarp) {
    const uint32_t upper = (first / 4 + g) * kEach, lower = upper + 8 * kEach;
    uint32_t sums[4][4] = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if (32 * step >= k.weight) break;
      const uint32_t matches[] = {__vcmpeq4(rows[step][0], upper), __vcmpeq4(rows[step][0], lower),
                                  __vcmpeq4(rows[step][1], upper), __vcmpeq4(rows[step][1], lower)};
#pragma unroll
      for (int tile = 0; tile < 4; ++tile) {
        ptx::mma_s8_u8(sums[tile], matches, bits[step][tile][0], bits[step][tile][1]);
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      uint32_t negated[2] = {};
#pragma unroll
      for (int i = 0; i < 8; ++i) negated[i / 4] += sums[i / 2][2 * half + i % 2] << 8 * (i % 4);
      const int word = first + kWarp * half + lane;
      if (word < k.words()) to[word] = Bits::join(-negated[0], -negated[1]);
    }
  }
}

// A block is one warp. Threads without a row of their own go through the motions with its first.
TORCHPQC_DEVICE const uint8_t* input_of_thread(const FixedWeight& k) {
  const uint32_t first = blockIdx.x * k.rows_in_warp, row = first + threadIdx.x;
  return k.in[int(threadIdx.x) < k.rows_in_warp && row < k.rows ? row : first];
}

// Thread i has `vectors` lists of positions from word i * pitch on.
TORCHPQC_DEVICE void scatter_all(const FixedWeight& k, int vectors, const uint32_t* lists,
                                 int pitch) {
  __syncwarp();
#pragma unroll 1
  for (uint32_t i = 0, row = blockIdx.x * k.rows_in_warp; int(i) < k.rows_in_warp && row < k.rows;
       ++i, ++row) {
#pragma unroll 1
    for (int j = 0; j < vectors; ++j) {
      scatter(k, reinterpret_cast<uint64_t*>(k.out[row]) + j * k.words(),
              lists + i * pitch + j * position_words(k.weight));
    }
  }
}

// Two lists and a block of the stream.
TORCHPQC_SHARED int key_pitch(int weight) {
  return 2 * position_words(weight) + kShake256Rate / 4 + 1;
}

__global__ void __launch_bounds__(kWarp) sample_key(const __grid_constant__ SampleKey k) {
  auto* const lists = reinterpret_cast<uint32_t*>(ptx::dynamic_shared());
  uint32_t* const first = lists + threadIdx.x * key_pitch(k.weight);
  uint32_t *const second = first + position_words(k.weight), *const block =
                                                                 second + position_words(k.weight);
  const auto* seed = reinterpret_cast<const uint64_t*>(input_of_thread(k));
  ThreadState state{{seed[0], seed[1], seed[2], seed[3], k.tail}};
  state.word[kShake256Rate / 8 - 1] = kLastBit;
  int at = kShake256Rate;
  k.choose(reinterpret_cast<uint16_t*>(first), reinterpret_cast<uint16_t*>(second), [&] {
    if (at == kShake256Rate) {
      state.permute();
#pragma unroll
      for (int i = 0; i < kShake256Rate / 4; ++i) block[i] = state.word[i / 2] >> 32 * (i % 2);
      at = 0;
    }
    return reinterpret_cast<const uint8_t*>(block)[at++];
  });
  scatter_all(k, 2, lists, key_pitch(k.weight));
}

__global__ void __launch_bounds__(kWarp) sample_noise(const __grid_constant__ SampleNoise k) {
  auto* const lists = reinterpret_cast<uint32_t*>(ptx::dynamic_shared());
  const int pitch = position_words(k.weight);
  k.choose(reinterpret_cast<uint16_t*>(lists + threadIdx.x * pitch),
           reinterpret_cast<const uint32_t*>(input_of_thread(k)));
  scatter_all(k, 1, lists, pitch);
}

// A warp scatters its rows in turn, so it takes fewer of them while the GPU has warps to spare.
template <class Kernel>
void launch_sampler(void (*function)(Kernel), Kernel k, Stream stream, int pitch) {
  k.rows_in_warp = std::min<uint32_t>((k.rows + 1023) / 1024, kWarp);
  launch(function, k, stream,
         {.block = kWarp, .rows_in_block = k.rows_in_warp, .shared_bytes = 4 * kWarp * pitch});
}

}  // namespace

void SampleKey::cuda(Stream stream) const {
  launch_sampler(sample_key, *this, stream, key_pitch(weight));
}

void SampleNoise::cuda(Stream stream) const {
  launch_sampler(sample_noise, *this, stream, position_words(weight));
}

}  // namespace torchpqc
