// Squeezing the noise and hashing the ciphertext are each a long chain of permutations. Here the
// two run side by side. A block has a row, and its three warps are the stages of a pipeline: in
// each turn, one squeezes a block, one packs what was squeezed, and one absorbs what was packed.
#include "common/unaligned.cuh"
#include "frodo/kernels.h"
#include "keccak/warp.cuh"

namespace torchpqc {
namespace {

using namespace keccak;

enum Stage { kSqueeze, kPack, kAbsorb, kStages };

__global__ void __launch_bounds__(kStages* kWarp)
    frodo_finish(const __grid_constant__ FrodoFinish k) {
  constexpr int kMaxWords = 2 * (k.kMaxN + k.kItemsOfV) + 2 * k.kMaxBytes / 8 + 2 * kWords;
  __shared__ uint64_t stream[kMaxWords], message[kMaxWords];
  const uint32_t row = blockIdx.x;
  const int stage = threadIdx.x / kWarp, lane = threadIdx.x % kWarp, block_words = k.rate >> 3;
  uint8_t *const bytes = reinterpret_cast<uint8_t*>(message), *const ciphertext = k.ciphertext[row];

  // What follows the packed items: the salt, k and the padding.
  const int salt_at = k.items() * k.bits, k_at = k.ciphertext.size, pad_at = k_at + k.k.size;
#pragma unroll 1
  for (int at = salt_at + threadIdx.x; at < pad_at + k.rate; at += kStages * kWarp) {
    if (at < k_at) {
      ciphertext[at] = bytes[at] = k.salt[row][at - salt_at];
    } else {
      bytes[at] = at < pad_at ? k.k[row][at - k_at] : at == pad_at ? kShakePad : 0;
    }
  }
  WarpState state;
  if (stage == kSqueeze && lane < kWords) {
    stream[lane] = state.word = reinterpret_cast<const uint64_t*>(k.state[row])[lane];
  }

  // Counts of words, items and bytes, which every thread keeps alike.
  int squeezed = block_words, packed = 0, absorbed = 0;
#pragma unroll 1
  while (absorbed <= pad_at) {
    __syncthreads();
    const int can_pack = umin((squeezed - k.words_used) >> 1, k.items());
    const bool squeezes = can_pack < k.items();
    const bool absorbs = absorbed + k.rate <= packed * k.bits || packed == k.items();
    if (stage == kPack) {
      if (const int i = packed + lane; i < can_pack) {
        const uint64_t* const words = stream + k.words_used + 2 * i;
        k.pack(row, i, words[0], words[1],
               [&](int at, uint8_t byte) { ciphertext[at] = bytes[at] = byte; });
      }
    } else if (stage == kSqueeze ? squeezes : absorbs) {
      if (stage == kAbsorb && lane < block_words) {
        const bool is_last = absorbed + k.rate > pad_at && lane == block_words - 1;
        state.word ^= message[(absorbed >> 3) + lane] ^ (is_last ? kLastBit : 0);
      }
      state.permute();
      if (stage == kSqueeze && lane < block_words) stream[squeezed + lane] = state.word;
    }
    squeezed += squeezes * block_words, packed = can_pack, absorbed += absorbs * k.rate;
  }
  if (stage == kAbsorb) {
    write_unaligned(k.shared_secret[row], k.shared_secret.size, 8 * lane, state.word);
  }
}

}  // namespace

void FrodoFinish::cuda(Stream stream) const {
  launch(frodo_finish, *this, stream, {.block = kStages * kWarp, .rows_in_block = 1});
}

}  // namespace torchpqc
