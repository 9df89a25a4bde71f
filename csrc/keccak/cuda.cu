// The sponge of SHA-3 and SHAKE (FIPS 202) on a GPU, over the states of keccak.cuh and warp.cuh.
// Each batch row and stream has its own state, which absorbs the parts of a message from wherever
// they lie, with no copy. In sponge_by_thread a thread, or a pair of threads, reads whole blocks.
// In sponge_by_warp lane i reads and writes word i of each block.
#include "common/unaligned.cuh"
#include "keccak/kernels.h"
#include "keccak/warp.cuh"

namespace torchpqc {
namespace {

using namespace keccak;

// Bytes [at, at + 8) of a string of `size` bytes, with zeros where they fall outside it.
TORCHPQC_DEVICE uint64_t read_aligned(const uint8_t* string, int size, int at) {
  return unsigned(at) < unsigned(size) ? *reinterpret_cast<const uint64_t*>(string + at) : 0;
}

// Writes whole words of a block, in pairs from word First on.
template <int Rate, int First>
TORCHPQC_DEVICE void write_pairs(const uint64_t (&block)[Rate / 8], uint64_t* to, int words) {
  if (First) to[0] = block[0];
#pragma unroll
  for (int i = First; i < Rate / 8; i += 2) {
    if (i + 1 < Rate / 8 && i + 1 < words) {
      *reinterpret_cast<ulonglong2*>(to + i) = {block[i], block[i + 1]};
    } else if (i < words) {
      to[i] = block[i];
    }
  }
}

template <int Rate, class State>
TORCHPQC_DEVICE void squeeze(State& state, uint8_t* to, int length) {
  for (int left = length; left > 0; left -= Rate, to += Rate) {
    state.permute();
    uint64_t block[Rate / 8];
#pragma unroll
    for (int i = 0; i < Rate / 8; ++i) block[i] = state.whole(i);
    if (all_aligned(8, to, left) && all_aligned(16, to)) {
      write_pairs<Rate, 0>(block, reinterpret_cast<uint64_t*>(to), left / 8);
    } else if (all_aligned(8, to, left)) {
      write_pairs<Rate, 1>(block, reinterpret_cast<uint64_t*>(to), left / 8);
    } else {
#pragma unroll
      for (int i = 0; i < Rate / 8; ++i) write_unaligned(to, left, 8 * i, block[i]);
    }
  }
}

template <int Rate, class State>
TORCHPQC_DEVICE void absorb(State& state, const Sponge& sponge, uint32_t row, int at) {
#pragma unroll 1
  for (int p = 0, from = at - sponge.head_bytes; p < sponge.parts; from -= sponge.part_bytes[p++]) {
    const int size = sponge.part_bytes[p];
    if (from >= size || from <= -Rate) continue;
    const uint8_t* part = sponge.part[p][row];
    // The warps run in step, so all of them would otherwise wait for their next blocks together.
    if (from + Rate < size) {
      unrolled<2>([&](int i) { ptx::prefetch(part + umin(from + (3 + i) * Rate / 2, size - 1)); });
    }
    if (all_aligned(8, part, size, from)) {
#pragma unroll
      for (int i = 0; i < Rate / 8; ++i) state.add(i, read_aligned(part, size, from + 8 * i));
    } else if (from >= 8 && from + Rate + 8 <= size) {
      const int skew = uintptr_t(part + from) % 8;
      const auto* words = reinterpret_cast<const uint64_t*>(part + from - skew);
#pragma unroll
      for (int i = 0; i < Rate / 8; ++i) state.add(i, funnel(words[i], words[i + 1], 8 * skew));
    } else {
#pragma unroll
      for (int i = 0; i < Rate / 8; ++i) state.add(i, read_unaligned(part, size, from + 8 * i));
    }
  }
  if (at + Rate <= sponge.tail_at) return;
  // The tail reaches into two words at most, so it is shifted twice and not once for each word.
  const int first = (sponge.tail_at - at) >> 3;
  const uint64_t low = sponge.tail_word(blockIdx.y, at + 8 * first);
  const uint64_t high = sponge.tail_word(blockIdx.y, at + 8 * first + 8);
#pragma unroll
  for (int i = 0; i < Rate / 8; ++i) {
    state.add(i, i == first ? low : i == first + 1 ? high : 0);  // An index would spill it all.
  }
}

template <int Rate, class State>
__global__ void __launch_bounds__(kBlock) sponge_by_thread(const __grid_constant__ Sponge sponge) {
  const uint32_t row = row_of_thread(sponge, State::kShift);
  State state;
  state.add(0, sponge.head);
  absorb<Rate>(state, sponge, row, 0);
  for (int at = Rate; at < sponge.message_bytes; at += Rate) {
    state.permute();
    absorb<Rate>(state, sponge, row, at);
  }
  state.add(Rate / 8 - 1, kLastBit);
  squeeze<Rate>(state, sponge.digests[row] + blockIdx.y * sponge.length, sponge.length);
}

// Reads one lane's word of each block in turn. Its loads are under way during a permutation, as
// long as nothing looks at them, so a word is put together only when it is taken.
struct WordReader {
  const Sponge& sponge;
  const uint32_t row;
  const uint8_t* part = nullptr;  // The last part that the previous word reached.
  int part_at = 0, part_end = 0;  // Where it lies in the message.
  uint64_t low = 0, high = 0;
  int skew = 0;

  TORCHPQC_DEVICE void start(int at) {
    // The previous word reached this part a block ago, so an aligned load cannot start before it.
    if (at + 16 <= part_end) {
      const uint8_t* bytes = part + (at - part_at);
      skew = uintptr_t(bytes) % 8;
      const auto* words = reinterpret_cast<const uint64_t*>(bytes - skew);
      low = words[0], high = words[1];
      return;
    }
    low = sponge.tail_word(blockIdx.y, at), skew = 0;
#pragma unroll 1
    for (int p = 0, from = at - sponge.head_bytes; p < sponge.parts && from > -8;
         from -= sponge.part_bytes[p++]) {
      const int size = sponge.part_bytes[p];
      if (from >= size) continue;
      part = sponge.part[p][row], part_at = at - from, part_end = part_at + size;
      low ^= all_aligned(8, part, size, from) ? read_aligned(part, size, from)
                                              : read_unaligned(part, size, from);
    }
  }

  TORCHPQC_DEVICE uint64_t take() const { return funnel(low, high, 8 * skew); }
};

// A block is one warp, so that few states spread over all multiprocessors.
__global__ void __launch_bounds__(kWarp) sponge_by_warp(const __grid_constant__ Sponge sponge) {
  const uint32_t row = blockIdx.x;
  WarpState state;
  const int mine = 8 * state.lane;
  WordReader reader{sponge, row};
  state.word = mine ? 0 : sponge.head;
#pragma unroll 1
  for (int at = 0; at < sponge.message_bytes; at += sponge.rate) {
    if (mine < sponge.rate) reader.start(at + mine);
    if (at > 0) state.permute();
    state.word ^= reader.take();
  }
  if (mine + 8 == sponge.rate) state.word ^= kLastBit;
  uint8_t* digest = sponge.digests[row] + blockIdx.y * sponge.length;
  for (int at = 0; at < sponge.length; at += sponge.rate) {
    state.permute();
    const int left = sponge.length - at - mine;
    if (mine >= sponge.rate || left <= 0) continue;
    if (left >= 8 && all_aligned(8, digest)) {
      *reinterpret_cast<uint64_t*>(digest + at + mine) = state.word;
    } else {
      write_unaligned(digest + at + mine, left, 0, state.word);
    }
  }
  if (sponge.keeps_state && state.lane < kWords) {
    *reinterpret_cast<uint64_t*>(sponge.last_state[row] + mine) = state.word;
  }
}

__global__ void __launch_bounds__(kBlock) random_rows(const RandomRows random) {
  const uint32_t i = blockIdx.x * kBlock + threadIdx.x;
  if (i >= random.streams_before(random.rows)) return;
  ThreadState state{{random.key[0], random.key[1], random.key[2], random.key[3], i, kShakePad}};
  state.word[kShake256Rate / 8 - 1] = kLastBit;
  squeeze<kShake256Rate>(state, random.start_of(i), random.bytes_of(i));
}

}  // namespace

void Sponge::cuda(Stream stream) const {
  if (spread == Spread::kWarp) {
    // Kernels run side by side only if they split the L1 cache and shared memory alike. With this
    // many rows, the one beside a hash is sample_uniform by threads, which takes all it can get.
    const int unused_bytes = int64_t(rows) * streams > 3 * multiprocessors(stream) ? 6000 : 0;
    return launch(sponge_by_warp, *this, stream,
                  {.threads = kWarp, .y = streams, .block = kWarp, .shared_bytes = unused_bytes});
  }
  with_choice<kSha3_512Rate, kShake256Rate, kShake128Rate>(rate, [&](auto r) {
    if (spread == Spread::kPair) {
      launch(sponge_by_thread<r.value, PairState>, *this, stream, {.threads = 2, .y = streams});
    } else {
      launch(sponge_by_thread<r.value, ThreadState>, *this, stream, {.y = streams});
    }
  });
}

void RandomRows::cuda(Stream stream) const {
  launch(random_rows, *this, unrecorded(stream), {.rows_in_block = kBlock << log_rows()});
}

}  // namespace torchpqc
