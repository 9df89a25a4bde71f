// Keccak-f[1600] (FIPS 202) on the GPU. ThreadState keeps a state in one thread, for the highest
// throughput. PairState spreads it over two threads, which lowers the latency when there are too
// few states to fill the GPU. warp.cuh spreads it further.
#pragma once

#include "common/launch.cuh"
#include "common/ptx.cuh"
#include "keccak/keccak.h"

namespace torchpqc::keccak {
namespace {

__constant__ const auto kDeviceRoundConstants = kRoundConstants;

struct Bits {
  static TORCHPQC_DEVICE uint64_t join(uint32_t low, uint32_t high) {
    return uint64_t(high) << 32 | low;
  }
  // Left to itself the compiler shares theta's two-input XORs, which takes more instructions.
  static TORCHPQC_DEVICE uint64_t xor3(uint64_t a, uint64_t b, uint64_t c) {
    return join(ptx::lop3<0x96>(a, b, c), ptx::lop3<0x96>(a >> 32, b >> 32, c >> 32));
  }
  // Multiplying by 2^n gains nothing: on Hopper an upper product holds up the logic units too.
  static TORCHPQC_DEVICE uint64_t rotate(uint64_t x, int n) {
    const uint32_t low = n < 32 ? x : x >> 32, high = n < 32 ? x >> 32 : x;
    return join(__funnelshift_l(high, low, n), __funnelshift_l(low, high, n));
  }
};

struct ThreadState {
  static constexpr int kShift = 0;
  uint64_t word[kWords] = {};

  TORCHPQC_DEVICE void add(int i, uint64_t x) { word[i] ^= x; }
  TORCHPQC_DEVICE uint64_t whole(int i) const { return word[i]; }

  TORCHPQC_DEVICE void permute() {
#pragma unroll 2
    for (int r = 0; r < kRounds; ++r) round<Bits>(word, kDeviceRoundConstants.at[r], AllWords{});
  }
};

// An even lane holds the low half of each word, and the next lane the high half.
struct PairState {
  static constexpr int kShift = 1;
  const bool high = threadIdx.x % 2;
  uint32_t word[kWords] = {};

  static TORCHPQC_DEVICE uint32_t other(uint32_t x) { return __shfl_xor_sync(kWholeWarp, x, 1); }
  static TORCHPQC_DEVICE uint32_t xor3(uint32_t a, uint32_t b, uint32_t c) {
    return ptx::lop3<0x96>(a, b, c);
  }
  static TORCHPQC_DEVICE uint32_t rotate(uint32_t x, int n) {
    return n == 0 ? x : n < 32 ? __funnelshift_l(other(x), x, n) : __funnelshift_l(x, other(x), n);
  }

  TORCHPQC_DEVICE uint32_t half(uint64_t x) const { return high ? x >> 32 : x; }
  TORCHPQC_DEVICE void add(int i, uint64_t x) { word[i] ^= half(x); }
  TORCHPQC_DEVICE uint64_t whole(int i) const {
    const uint32_t theirs = other(word[i]);
    return high ? Bits::join(theirs, word[i]) : Bits::join(word[i], theirs);
  }

  TORCHPQC_DEVICE void permute() {
#pragma unroll 2
    for (int r = 0; r < kRounds; ++r) {
      round<PairState>(word, half(kDeviceRoundConstants.at[r]), AllWords{});
    }
  }
};

}  // namespace
}  // namespace torchpqc::keccak
