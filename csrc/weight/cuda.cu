// The fixed-weight samplers of HQC and Classic McEliece on a GPU. Each works in two phases. First a
// thread chooses the positions of one batch row's ones, by the rules in kernels.h. Then its whole
// warp turns each row's positions into a bit vector, with no address that depends on them.
#include <algorithm>
#include <cstring>

#include "common/strings.h"
#include "keccak/keccak.cuh"
#include "weight/kernels.h"

namespace torchpqc {
namespace {

using namespace keccak;

constexpr int kSteps = kMaxWeight / 32;

// The 32-bit words that a thread has for one vector's positions: whole steps, and an odd number.
TORCHPQC_SHARED int position_words(int weight) { return (weight + 31) / 32 * 16 + 1; }

// Whether a position is among others, which come two in a word. Each half of min_difference keeps
// the smallest difference from the position.
struct Search {
  uint32_t negated, min_difference;

  static TORCHPQC_DEVICE Search of(uint32_t position) {
    return {__byte_perm(-position, 0, 0x1010), ~0u};
  }
  TORCHPQC_DEVICE void among(uint32_t pair) {
    min_difference = __viaddmin_u16x2(pair, negated, min_difference);
  }
  TORCHPQC_DEVICE uint32_t mask_if_found() const {
    return mask_if_zero(umin(min_difference & 0xffff, min_difference >> 16));
  }
};

// The list is aligned to 4 bytes. Its last entry is compared alone, since it may have no partner.
TORCHPQC_DEVICE uint32_t mask_if_among(uint32_t position, const uint16_t* list, int count) {
  if (count == 0) return 0;
  auto search = Search::of(position);
  search.among(list[count - 1] * 0x10001u);
#pragma unroll 4
  for (int i = 0; i < count >> 1; ++i) {
    uint32_t pair;
    memcpy(&pair, __builtin_assume_aligned(list + 2 * i, 4), 4);
    search.among(pair);
  }
  return search.mask_if_found();
}

// SampleWeight's rule, for eight positions at a time, so that they share the reading of the later
// ones. The last position stays as it is, and copies of it pad the last group of eight.
TORCHPQC_DEVICE void choose(const SampleWeight& k, uint32_t* pairs, const uint32_t* random) {
  const int last = k.weight - 1;
#pragma unroll 1
  for (int first = last & ~7; first >= 0; first -= 8) {
    uint32_t positions[8];
    Search searches[8];
    unrolled<8>([&](int i) {
      searches[i] = Search::of(positions[i] = k.candidate(random, umin(first + i, last)));
    });
#pragma unroll 1
    for (int later = first + 8; later <= last; later += 8) {
      unrolled<32>([&](int i) { searches[i % 8].among(pairs[(later >> 1) + i / 8]); });
    }
#pragma unroll
    for (int i = 7; i >= 0; --i) {
      const uint32_t found = first + i < last ? searches[i].mask_if_found() : 0;
      positions[i] ^= (positions[i] ^ (first + i)) & found;
      const uint32_t pair = positions[i] | positions[i | 1] << 16;
      if (i % 2) {
        searches[i - 1].among(pair);
      } else {
        pairs[(first + i) >> 1] = pair;
        for (int j = 0; j < i; ++j) searches[j].among(pair);
      }
    }
  }
}

// Setting a bit must not touch a secret address, so it is done as a product on tensor cores. See
// the vector as rows of 32 bytes. Position k contributes the outer product of a column that is -1
// in its row, and a row that holds its bit in its byte. A sum carries only where positions
// repeat, which loses a one. Returns the ones that this lane wrote.
//
// Lane 4g + q has row g of each group of eight. Comparing for order is cheaper than for equality,
// so a position counts in its own group and in all later ones, and differences undo that.
TORCHPQC_DEVICE int scatter(const FixedWeight& k, uint64_t* to, const uint32_t* positions) {
  constexpr uint32_t kEach = 0x01010101;
  const int lane = threadIdx.x % kWarp, g = lane / 4, q = lane % 4;
  uint32_t biased_groups[kSteps][2], bits[kSteps][4][2];  // Four positions to a word.
#pragma unroll
  for (int i = 0; i < 2 * kSteps; ++i) {
    if (i >= 2 && i / 2 * 32 >= k.weight) break;
    const int first = 16 * i + 4 * q;
    const uint32_t a = positions[first / 2], b = positions[first / 2 + 1];
    const uint32_t low = __byte_perm(a, b, 0x6420), shifts = low & 7 * kEach;
    const uint32_t bit =
        __byte_perm(0x08040201, 0x80402010, __byte_perm(shifts | shifts >> 4, 0, 0x20));
    // Column g of a tile is byte 8 (g / 2) + 2 tile + g % 2, so a lane ends up with a whole word.
    const uint32_t mine = bit & low_ones(8 * (k.weight - first)) &
                          __vcmpeq4(low & 0xc8 * kEach, (g / 2 << 6 | g % 2 << 3) * kEach);
    const uint32_t odd = ptx::signs(low << 3), late = ptx::signs(low << 2);
    // 0x80 less the group, and less 0x40 more in another lane's row. A group is below 0x20.
    const uint32_t rows = __byte_perm(a, b, 0x7531);
    const uint32_t elsewhere = (((rows ^ g * kEach) & 7 * kEach) + 0x3f * kEach) & 0x40 * kEach;
    biased_groups[i / 2][i % 2] = 0x80 * kEach - (rows >> 3 & 0x1f * kEach) - elsewhere;
    unrolled<4>([&](int tile) {
      bits[i / 2][tile][i % 2] = mine & (tile % 2 ? odd : ~odd) & (tile / 2 ? late : ~late);
    });
  }
  int ones = 0;
  uint32_t earlier[2] = {};
#pragma unroll 1
  for (int first = 0; first < k.words(); first += 2 * kWarp) {
    const uint32_t group = first / kWarp * kEach;
    uint32_t sums[4][4] = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if (step > 0 && 32 * step >= k.weight) break;
      uint32_t matches[4];
      unrolled<4>([&](int i) {
        matches[i] = ptx::signs(biased_groups[step][i / 2] + (group + i % 2 * kEach));
      });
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
      const uint32_t low = earlier[0] - negated[0], high = earlier[1] - negated[1];
      if (word < k.words()) to[word] = Bits::join(low, high);
      ones += __popc(low) + __popc(high);
      earlier[0] = negated[0], earlier[1] = negated[1];
    }
  }
  return ones;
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

__global__ void __launch_bounds__(kWarp)
    sample_weight_pair(const __grid_constant__ SampleWeightPair k) {
  auto* const lists = reinterpret_cast<uint32_t*>(ptx::dynamic_shared());
  uint32_t* const first = lists + threadIdx.x * key_pitch(k.weight);
  uint32_t *const second = first + position_words(k.weight), *const block =
                                                                 second + position_words(k.weight);
  const auto* seed = reinterpret_cast<const uint64_t*>(input_of_thread(k));
  ThreadState state{{seed[0], seed[1], seed[2], seed[3], k.tail}};
  state.word[kShake256Rate / 8 - 1] = kLastBit;
  int at = kShake256Rate;
  const auto among = [](auto... arguments) { return mask_if_among(arguments...); };
  k.choose(among, reinterpret_cast<uint16_t*>(first), reinterpret_cast<uint16_t*>(second), [&] {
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

__global__ void __launch_bounds__(kWarp) sample_weight(const __grid_constant__ SampleWeight k) {
  auto* const lists = reinterpret_cast<uint32_t*>(ptx::dynamic_shared());
  const int pitch = position_words(k.weight);
  choose(k, lists + threadIdx.x * pitch, reinterpret_cast<const uint32_t*>(input_of_thread(k)));
  scatter_all(k, 1, lists, pitch);
}

// Reads one attempt of a seed into a list, and returns how many values were in range.
TORCHPQC_DEVICE int take_stream(const SampleError& k, const uint8_t* seed, uint32_t attempt,
                                uint16_t* chosen) {
  ThreadState state;
  k.spell(seed, attempt, [&](int i, uint64_t word) { state.word[i] = word; });
  state.word[kShake256Rate / 8 - 1] = kLastBit;
  int count = 0;
#pragma unroll 1
  for (int left = k.attempt_bytes; left > 0; left -= kShake256Rate) {
    state.permute();
#pragma unroll
    for (int i = 0; i < kShake256Rate / 2; ++i) {
      if (2 * i < left) k.take(state.word[i / 4] >> 16 * (i % 4), chosen, count);
    }
  }
  return count;
}

// The warp keeps a queue of open rows, so that no lane waits for an unlucky one. When fewer rows
// than lanes are left, each makes several attempts at once, of which the first to succeed counts.
__global__ void __launch_bounds__(kWarp) sample_error(const __grid_constant__ SampleError k) {
  auto* const queue = reinterpret_cast<uint2*>(ptx::dynamic_shared());  // A row, its next attempt.
  auto* const lists = reinterpret_cast<uint32_t*>(queue + kWarp);
  const int lane = threadIdx.x, pitch = position_words(k.weight);
  auto* const chosen = reinterpret_cast<uint16_t*>(lists + lane * pitch);
  uint32_t waiting = blockIdx.x * k.rows_in_warp;
  const uint32_t end = umin(waiting + k.rows_in_warp, k.rows);
  for (int open = 0; open || waiting < end;) {
    const int joining = umin(kWarp - open, end - waiting);
    if (lane < joining) queue[open + lane] = {waiting + lane, 0};
    open += joining, waiting += joining;
    __syncwarp();
    int shift = 0;
    while (1 << shift < open) ++shift;
    const int slots = (1 << shift) - 1;
    const uint2 mine = (lane & slots) < open ? queue[lane & slots] : uint2{end, 0};
    const uint32_t row = mine.x, attempt = mine.y + (lane >> shift),
                   next = mine.y + (kWarp >> shift);
    int count = 0;
    if (row < end && !k.attempts) count = take_stream(k, k.in[row], attempt, chosen);
    if (row < end && int(attempt) < k.attempts)
      count = k.take_all(k.in[row] + attempt * k.attempt_bytes, chosen);
    __syncwarp();
    uint32_t done = 0;  // A bit for each position in the queue.
    for (uint32_t full = __ballot_sync(kWholeWarp, count >= k.weight); full; full &= full - 1) {
      const int owner = __ffs(full) - 1;
      if (done >> (owner & slots) & 1) continue;
      auto* const to = reinterpret_cast<uint64_t*>(k.out[queue[owner & slots].x]);
      const uint32_t ones = __reduce_add_sync(kWholeWarp, scatter(k, to, lists + owner * pitch));
      done |= uint32_t(k.succeeded(ones)) << (owner & slots);
    }
    __syncwarp();
    const bool failed = lane < open && !(done >> lane & 1),
               spent = k.attempts && int(next) >= k.attempts;
    for (int w = 0; failed && spent && w < k.words(); ++w)
      reinterpret_cast<uint64_t*>(k.out[row])[w] = 0;
    const uint32_t staying = __ballot_sync(kWholeWarp, failed && !spent);
    if (failed && !spent) queue[__popc(staying & ((1u << lane) - 1))] = {row, next};
    open = __popc(staying);
  }
}

// A warp scatters its rows in turn, so it takes fewer of them while the GPU has warps to spare.
template <class Kernel>
void launch_sampler(void (*function)(Kernel), Kernel k, Stream stream, int pitch,
                    uint32_t warps = kSamplerWarps, uint32_t max_rows = kWarp) {
  k.rows_in_warp = std::min((k.rows + warps - 1) / warps, max_rows);
  launch(function, k, stream,
         {.block = kWarp, .rows_in_block = k.rows_in_warp, .shared_bytes = 4 * kWarp * pitch});
}

}  // namespace

void SampleWeightPair::cuda(Stream stream) const {
  launch_sampler(sample_weight_pair, *this, stream, key_pitch(weight));
}

void SampleWeight::cuda(Stream stream) const {
  launch_sampler(sample_weight, *this, stream, position_words(weight));
}

void SampleError::cuda(Stream stream) const {
  // A lane has two words of the queue beside its list.
  launch_sampler(sample_error, *this, stream, 2 + position_words(weight),
                 rows < 1 << 15 ? kSamplerWarps : 2112, 256);
}

}  // namespace torchpqc
