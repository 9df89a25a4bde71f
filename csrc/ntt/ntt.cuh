// The NTT of a team's polynomial. The three short layers stay within a lane. So do the four long
// ones after a transposition, and there every lane has the same, constant, twiddles.
#pragma once

#include "ntt/poly.cuh"

namespace torchpqc {
namespace {

// Twiddles are laid out as heaps: a layer of n blocks has entries n to 2n - 1.
constexpr int heap_entry(int (*twiddle)(int, int), int size, int lane, int index) {
  int blocks = 1;
  while (2 * blocks <= index) blocks *= 2;
  return index == 0 ? 0 : twiddle(size / 2 / blocks, lane * blocks + index - blocks);
}

template <int (*Twiddle)(int, int)>
constexpr auto kLongTwiddles =
    tabulate<uint32_t, 16>([](int i) { return fraction(heap_entry(Twiddle, kN, 0, i)); });

template <int (*Twiddle)(int, int)>
constexpr auto kShortTwiddles = tabulate<uint32_t, 8 * kTeam>(
    [](int i) { return fraction(heap_entry(Twiddle, kShare, i / 8, i % 8)); });

alignas(16) __device__ const auto kShortForward = kShortTwiddles<forward_twiddle>;
alignas(16) __device__ const auto kShortInverse = kShortTwiddles<inverse_twiddle>;

TORCHPQC_DEVICE Table<uint32_t, 8> twiddles_of(const Team& team,
                                               const Table<uint32_t, 8 * kTeam>& table) {
  const auto* mine = reinterpret_cast<const uint4*>(table.at + 8 * team.lane);
  const uint4 a = mine[0], b = mine[1];
  return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
}

// Calls butterfly(low, high, twiddle) on the layer that has Blocks blocks in a lane.
template <int Blocks, class Twiddles, class Butterfly>
TORCHPQC_DEVICE void layer(Poly& f, const Twiddles& twiddles, Butterfly butterfly) {
  constexpr int kHalf = kShare / 2 / Blocks;
#pragma unroll
  for (int i = 0; i < kShare / 2; ++i) {
    const int block = i / kHalf, low = i + block * kHalf;
    butterfly(f.c[low], f.c[low + kHalf], twiddles.at[Blocks + block]);
  }
}

// Algorithm 9. In: |f| <= 2^15. Out: |f| < 2^15 + 7q.
TORCHPQC_DEVICE Poly ntt(const Team& team, Poly f) {
  const auto butterfly = [](int32_t& low, int32_t& high, uint32_t w) {
    const int32_t sum = low + multiply_by_halves(high, w);
    high = low + low - sum;
    low = sum;
  };
  constexpr auto kLong = kLongTwiddles<forward_twiddle>;
  const auto mine = twiddles_of(team, kShortForward);
  team.transpose(f);
  layer<1>(f, kLong, butterfly);
  layer<2>(f, kLong, butterfly);
  layer<4>(f, kLong, butterfly);
  layer<8>(f, kLong, butterfly);
  team.transpose(f);
  layer<1>(f, mine, butterfly);
  layer<2>(f, mine, butterfly);
  layer<4>(f, mine, butterfly);
  return f;
}

constexpr uint32_t kScaledLastTwiddle = fraction(mod_q(inverse_twiddle(128, 0) * kInverse128));

// Algorithm 10. In: |f| < 2^13, so that sums of 128 stay below 2^20. Out: 0 <= f < q.
TORCHPQC_DEVICE Poly intt(const Team& team, Poly f) {
  const auto butterfly = [](int32_t& low, int32_t& high, uint32_t w) {
    const int32_t difference = high - low;
    low += high;
    high = multiply(difference, w);
  };
  constexpr auto kLong = kLongTwiddles<inverse_twiddle>;
  const auto mine = twiddles_of(team, kShortInverse);
  layer<4>(f, mine, butterfly);
  layer<2>(f, mine, butterfly);
  layer<1>(f, mine, butterfly);
  team.transpose(f);
  layer<8>(f, kLong, butterfly);
  layer<4>(f, kLong, butterfly);
  layer<2>(f, kLong, butterfly);
  layer<1>(f, kLong, [&](int32_t& low, int32_t& high, uint32_t) {
    butterfly(low, high, kScaledLastTwiddle);
    low = multiply(low, kFraction<kInverse128>);
  });
  team.transpose(f);
  return f;
}

// A sum of products in the NTT domain (Algorithm 11), reduced once at the end.
struct ProductSum {
  int32_t constant[kShare / 2] = {}, linear[kShare / 2] = {}, square[kShare / 2] = {};

  // In: the sum of 2 |a| |b| over all terms is below 2^31.
  TORCHPQC_DEVICE void add(const Poly& a, const Poly& b) {
#pragma unroll
    for (int i = 0; i < kShare / 2; ++i) {
      constant[i] += a.c[2 * i] * b.c[2 * i];
      linear[i] += a.c[2 * i] * b.c[2 * i + 1];
      linear[i] += a.c[2 * i + 1] * b.c[2 * i];
      square[i] += a.c[2 * i + 1] * b.c[2 * i + 1];
    }
  }

  // Out: |result| < 9q/4 < 2^13.
  TORCHPQC_DEVICE Poly total(const Team& team) const {
    const auto mine = twiddles_of(team, kShortForward);  // The last layer's are also the gammas.
    Poly f;
#pragma unroll
    for (int i = 0; i < kShare / 2; ++i) {
      const int32_t wrapped = multiply(reduce(square[i]), mine.at[4 + i / 2]);
      f.c[2 * i] = reduce(constant[i]) + (i % 2 ? -wrapped : wrapped);
      f.c[2 * i + 1] = reduce(linear[i]);
    }
    return f;
  }
};

}  // namespace
}  // namespace torchpqc
