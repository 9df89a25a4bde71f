// Keccak-f[1600] on a whole warp, for the lowest latency. A round waits for two sets of shuffles.
//
// Between permutations, lane i < 25 holds word i. During one, each word is split into its even and
// its odd bits (bit interleaving), so that rotating it takes one 32-bit rotation of each half. Lane
// 6x + 2g + h then holds half h of two words of column x, for g < 3. One of the column's six slots
// is spare and holds zero, as do lanes 30 and 31.
//
// The first shuffles fetch the three partial parities of each neighbouring column, for theta. The
// second fetch the three rotated words that chi combines into each of the lane's two words. A
// shuffle reads the same register in every lane. So register 0 receives the planes y < 3 and
// register 1 the others, and a word is offered in the register of the plane to which pi moves it.
// The words are paired so that the two in a lane never need the same register.
#pragma once

#include "common/strings.h"
#include "keccak/keccak.cuh"

namespace torchpqc::keccak {
namespace {

constexpr int kZeroLane = kWarp - 1;

TORCHPQC_SHARED constexpr int register_of(int word) { return word / 5 >= 3; }

// The lane with a word's even bits. A word of register 1 joins the first word of register 0 in its
// column that has no partner yet, and that pi moves to the other register.
constexpr int lane_of(int word) {
  const int x = word % 5;
  if (register_of(word) == 0) return 6 * x + 2 * (word / 5);
  for (int partner = x;; partner += 5) {
    const bool taken = word / 5 == 4 && lane_of(word - 5) == lane_of(partner);
    if (!taken && register_of(pi(partner)) != register_of(pi(word))) return lane_of(partner);
  }
}

// Where a lane finds what it needs. The arrays of two are indexed by register.
struct Route {
  // The lanes that hold this lane's two words between permutations.
  uint8_t words[2] = {kZeroLane, kZeroLane};
  // The lanes with the partial parities of columns x - 1 and x + 1.
  uint8_t left[3] = {kZeroLane, kZeroLane, kZeroLane}, right[3] = {kZeroLane, kZeroLane, kZeroLane};
  bool swaps = false;  // Whether each word is offered in the other one's register.
  uint8_t rotations[2] = {};
  uint8_t chi[2][3] = {{kZeroLane, kZeroLane, kZeroLane}, {kZeroLane, kZeroLane, kZeroLane}};
  uint8_t home = 0;  // The lane_of the word that this lane holds between permutations.
};

constexpr Route route_of(int lane) {
  Route route;
  if (lane < kWords) route.home = lane_of(lane);
  const int half = lane % 2;
  for (int word = 0; word < kWords; ++word) {
    if (lane_of(word) != lane - half) continue;
    const int x = word % 5, received = register_of(word), offered = register_of(pi(word));
    route.words[received] = word;
    route.swaps = received != offered;
    // Rotating a word by an odd number of bits exchanges its halves.
    route.rotations[offered] = (kRho.at[word] + half) / 2;
    for (int i = 0; i < 3; ++i) {
      route.left[i] = 6 * ((x + 4) % 5) + 2 * i + half;
      route.right[i] = 6 * ((x + 1) % 5) + 2 * i + (half ^ 1);
      int source = 0;
      while (pi(source) != word - x + (x + i) % 5) ++source;
      route.chi[received][i] = lane_of(source) + (half ^ kRho.at[source] % 2);
    }
  }
  return route;
}

__device__ constexpr auto kRoutes = tabulate<Route, kWarp>(route_of);

// Half h of round r's constant is entry 2r + h.
__constant__ const auto kInterleavedConstants = tabulate<uint32_t, 2 * kRounds>([](int i) {
  uint32_t half = 0;
  for (int bit = 0; bit < 32; ++bit)
    half |= (kRoundConstants.at[i / 2] >> (2 * bit + i % 2) & 1) << bit;
  return half;
});

// The lanes from 25 on compute along, and nobody reads their `word`.
struct WarpState {
  const int lane = threadIdx.x % kWarp;
  const Route route = kRoutes.at[lane];
  uint64_t word = 0;

  template <class T>
  static TORCHPQC_DEVICE T from(T x, int lane) {
    return __shfl_sync(kWholeWarp, x, lane);
  }

  // Exchanges bits `level` and `level + 1` of every bit's position.
  static TORCHPQC_DEVICE uint32_t exchange(uint32_t x, int level) {
    const int gap = 1 << level;
    const uint32_t moved =
        (x ^ x >> gap) & ~positions_without(level) & positions_without(level + 1);
    return x ^ moved ^ moved << gap;
  }

  TORCHPQC_DEVICE void spread(uint32_t (&a)[2]) const {
    uint32_t low = lane < kWords ? word : 0, high = lane < kWords ? word >> 32 : 0;
    unrolled<3>([&](int level) { low = exchange(low, level), high = exchange(high, level); });
    const uint32_t even = __byte_perm(low, high, 0x6420), odd = __byte_perm(low, high, 0x7531);
    unrolled<2>([&](int i) {
      const uint32_t halves[] = {from(even, route.words[i]), from(odd, route.words[i])};
      a[i] = lane % 2 ? halves[1] : halves[0];
    });
  }

  TORCHPQC_DEVICE void gather(const uint32_t (&a)[2]) {
    const auto half = [&](int h) {
      const uint32_t registers[] = {from(a[0], route.home + h), from(a[1], route.home + h)};
      return register_of(lane) ? registers[1] : registers[0];
    };
    const uint32_t even = half(0), odd = half(1);
    uint32_t low = __byte_perm(even, odd, 0x5140), high = __byte_perm(even, odd, 0x7362);
    unrolled<3>([&](int i) { low = exchange(low, 2 - i), high = exchange(high, 2 - i); });
    word = Bits::join(low, high);
  }

  TORCHPQC_DEVICE void permute() {
    const auto rotate = [](uint32_t x, int n) { return __funnelshift_l(x, x, n); };
    const uint32_t has_even_iota = lane == 0 ? ~0u : 0, has_odd_iota = lane == 1 ? ~0u : 0;
    uint32_t a[2];
    spread(a);
    uint32_t parity = a[0] ^ a[1];
#pragma unroll 4
    for (int r = 0; r < kRounds; ++r) {
      const auto column = [&](const uint8_t (&lanes)[3]) {
        return ptx::lop3<0x96>(from(parity, lanes[0]), from(parity, lanes[1]),
                               from(parity, lanes[2]));
      };
      const uint32_t right = rotate(column(route.right), 1 - lane % 2), left = column(route.left);
      const uint32_t offered[] = {route.swaps ? a[1] : a[0], route.swaps ? a[0] : a[1]};
      unrolled<2>([&](int i) {
        const uint32_t b = rotate(ptx::lop3<0x96>(offered[i], left, right), route.rotations[i]);
        a[i] = from(b, route.chi[i][0]) ^ (~from(b, route.chi[i][1]) & from(b, route.chi[i][2]));
      });
      const uint32_t* constant = kInterleavedConstants.at + 2 * r;
      const uint32_t iota = (constant[0] & has_even_iota) | (constant[1] & has_odd_iota);
      parity = ptx::lop3<0x96>(a[0], a[1], iota);
      a[0] ^= iota;
    }
    gather(a);
  }
};

}  // namespace
}  // namespace torchpqc::keccak
