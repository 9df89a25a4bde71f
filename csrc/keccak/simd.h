// Keccak on the CPU: one state in each 64-bit lane of a vector.
#pragma once

#include "common/simd.h"
#include "keccak/keccak.h"

namespace torchpqc::keccak {
namespace {

constexpr int kStates = kLanes<U64>;

// One block of input or output for each state, padded to whole vectors.
struct Blocks {
  alignas(kVectorBytes) uint8_t of[kStates][192];
};

struct States {
  U64 word[kWords] = {};

  static U64 xor3(U64 a, U64 b, U64 c) { return a ^ (b ^ c); }
  static U64 rotate(U64 x, int n) { return n == 0 ? x : (x << n) | (x >> (64 - n)); }

  __attribute__((noinline, flatten)) void permute() {
    States local = *this;  // A copy that can live in registers.
#pragma GCC unroll 2
    for (const uint64_t constant : kRoundConstants.at)
      round<States>(local.word, constant, AllWords{});
    *this = local;
  }

  // The blocks must be zero past the rate.
  void absorb(const Blocks& blocks, int rate) {
    for (int first = 0; 8 * first < rate; first += kStates) {
      U64 square[kStates];
      for (int s = 0; s < kStates; ++s) square[s] = load<U64>(blocks.of[s] + 8 * first);
      transpose(square);
      for (int i = 0; i < kStates; ++i) word[first + i] ^= square[i];
    }
  }

  void squeeze(Blocks& blocks, int bytes) const {
    for (int first = 0; 8 * first < bytes; first += kStates) {
      U64 square[kStates];
      for (int i = 0; i < kStates; ++i) square[i] = word[first + i];
      transpose(square);
      for (int s = 0; s < kStates; ++s) store(blocks.of[s] + 8 * first, square[s]);
    }
  }
};

// Permutes and copies out until each of the first `count` destinations has `length` bytes.
inline void squeeze_all(States& states, int rate, uint8_t* const* to, int count, int length) {
  Blocks blocks;
  for (int at = 0; at < length; at += rate) {
    const int bytes = length - at < rate ? length - at : rate;
    states.permute();
    states.squeeze(blocks, bytes);
    for (int s = 0; s < count; ++s) std::memcpy(to[s] + at, blocks.of[s], bytes);
  }
}

struct Job {
  uint32_t row;
  int stream;
};

// Calls body(jobs, count) with up to kStates jobs at a time, for every stream of every row.
template <class Body>
void for_each_group(Range range, int streams, Body body) {
  Job jobs[kStates];
  int count = 0;
  for (uint32_t row = range.begin; row < range.end; ++row) {
    for (int stream = 0; stream < streams; ++stream) {
      jobs[count++] = {row, stream};
      if (count == kStates) body(jobs, count), count = 0;
    }
  }
  if (count > 0) body(jobs, count);
}

}  // namespace
}  // namespace torchpqc::keccak
