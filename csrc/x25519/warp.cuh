// X25519 spread over a warp, for batches that are too small to fill a GPU with a thread a row.
//
// Five neighbouring lanes hold an element of the field, with 51 bits in each, and four such groups
// do four products at a time. Lanes 20 to 31 compute along, and nobody reads them.
#pragma once

#include "x25519/thread.cuh"

namespace torchpqc {
namespace {

// Lane i of a group has the limbs of weight 2^(51 i) and 2^(51 i + 26). In a tight value they are
// below 2^26 and 2^25 + 2^14, and in a loose one below 3 * 2^26 and 3.1 * 2^25.
struct WarpField {
  static constexpr int kLanes = 5;
  static constexpr uint32_t kLow = (1 << 26) - 1, kHigh = (1 << 25) - 1;
  uint32_t low, high;

  static TORCHPQC_DEVICE int group() { return (threadIdx.x & 31) * 13 >> 6; }  // The lane over 5.
  static TORCHPQC_DEVICE int index() { return (threadIdx.x & 31) - kLanes * group(); }

  static TORCHPQC_DEVICE WarpField small(uint32_t n) { return {index() == 0 ? n : 0, 0}; }
  static TORCHPQC_DEVICE WarpField select(uint32_t mask, WarpField yes, WarpField no) {
    return {ptx::lop3<0xca>(mask, yes.low, no.low), ptx::lop3<0xca>(mask, yes.high, no.high)};
  }
  // Bit 255 is left out.
  static TORCHPQC_DEVICE WarpField load(const uint8_t* bytes) {
    const BitString bits{bytes, 0, 255};
    return {bits(51 * index()) & kLow, bits(51 * index() + 26) & kHigh};
  }

  TORCHPQC_DEVICE WarpField at_lane(int lane) const {
    return {__shfl_sync(kWholeWarp, low, lane), __shfl_sync(kWholeWarp, high, lane)};
  }
  TORCHPQC_DEVICE WarpField of_group(int other) const { return at_lane(kLanes * other + index()); }

  TORCHPQC_DEVICE WarpField operator+(WarpField b) const { return {low + b.low, high + b.high}; }
  // Adds 2p, whose limbs exceed those of a tight value.
  TORCHPQC_DEVICE WarpField operator-(WarpField b) const {
    return {low + 2 * kLow - (index() == 0 ? 36 : 0) - b.low, high + 2 * kHigh - b.high};
  }

  // In: low < 2^63, and high < 2^62 in every lane and below 2^59 in the last, whose carry counts 19
  // times. So the carry that a lane receives is below 2^39.
  static TORCHPQC_DEVICE WarpField carried(uint64_t low, uint64_t high) {
    high += low >> 26;
    const int before = kLanes * group() + (index() == 0 ? kLanes : index()) - 1;
    low = (low & kLow) + __shfl_sync(kWholeWarp, high >> 25, before) * (index() == 0 ? 19 : 1);
    return {uint32_t(low) & kLow, (uint32_t(high) & kHigh) + uint32_t(low >> 26)};
  }

  // A lane sums the products whose weight is its own, or 2^255 = 19 times that. The product of two
  // high limbs has twice the weight of the next lane's low one. With loose operands 19 b fits 32
  // bits, and a sum is at most 1,200 * 2^52, or 100 * 2^51 in the high limb of the last lane.
  TORCHPQC_DEVICE WarpField operator*(WarpField b) const {
    const int first = kLanes * group(), i = index();
    WarpField x[kLanes], y[kLanes + 1];
    unrolled<kLanes>([&](int j) {
      const bool wraps = j > i;
      x[j] = at_lane(first + j), y[j] = j ? b.at_lane(first + i - j + (wraps ? kLanes : 0)) : b;
      y[j].low *= wraps ? 19 : 1, y[j].high *= wraps ? 19 : 1;
    });
    y[kLanes].high = 19 * b.high;
    uint64_t lows = 0, highs = 0, mixed = 0, crossed = 0;
    unrolled<kLanes>([&](int j) {
      lows += uint64_t(x[j].low) * y[j].low, highs += uint64_t(x[j].high) * y[j + 1].high;
      mixed += uint64_t(x[j].low) * y[j].high, crossed += uint64_t(x[j].high) * y[j].low;
    });
    return carried(lows + 2 * highs, mixed + crossed);
  }
  TORCHPQC_DEVICE WarpField square() const { return *this * *this; }
  TORCHPQC_DEVICE WarpField times_a24_plus(WarpField b) const {
    return carried(uint64_t(low) * kA24 + b.low, uint64_t(high) * kA24 + b.high);
  }

  // Writes the first group's value, fully reduced. In: loose, so it is below 2^257.
  TORCHPQC_DEVICE void store(uint8_t* to) const {
    uint64_t sums[9] = {};
    unrolled<kLanes>([&](int j) {
      const WarpField limbs = at_lane(j);
      sums[51 * j >> 5] += uint64_t(limbs.low) << (51 * j & 31);
      sums[(51 * j + 26) >> 5] += uint64_t(limbs.high) << ((51 * j + 26) & 31);
    });
    uint32_t words[8];
    unrolled<8>([&](int i) { words[i] = sums[i], sums[i + 1] += sums[i] >> 32; });
    const ThreadField value = ThreadField::folded(words, sums[8]).reduced();
    if ((threadIdx.x & 31) == 0) value.store(to);
  }
};

// The ladder of curve.h in three rounds of products. Between steps, groups 0 to 3 hold x2, z2, x3
// and z3. Returns x2 / z2 in the first group.
//
//   round   group 0   group 1            group 2        group 3
//   1       aa        bb                 cb             da
//   2       aa bb     a24 e              (da + cb)^2    (cb - da)^2
//   3       times 1   (aa + a24 e) e     times 1        times x1
TORCHPQC_DEVICE WarpField ladder_by_warp(WarpField x1, const uint32_t* scalar) {
  using F = WarpField;
  const int group = F::group() & 3;
  const auto in_group = [&](int n) { return group == n ? ~0u : 0; };
  const uint32_t odd = group & 1 ? ~0u : 0, upper = group & 2 ? ~0u : 0;
  const auto sum_or_difference = [&](F value) {  // Of a pair of groups, in its even and odd one.
    const F other = value.of_group(group ^ 1);
    return F::select(odd, other - value, other + value);
  };
  F state = F::select(in_group(2), x1, F::small(group != 1));
  const F last_factor = F::select(in_group(3), x1, F::small(1));
  uint32_t previous = 0;
#pragma unroll 1
  for (int t = 254; t >= 0; --t) {
    const uint32_t bit = clamped(scalar[t >> 5], t >> 5) >> (t & 31) & 1;
    const uint32_t swap = ThreadField::mask(bit ^ previous);
    previous = bit;
    // Round 1. The groups' sums are a, b, c and d.
    const F sums = sum_or_difference(state), across = sums.of_group(group ^ 2);
    const F left = F::select(swap & ~upper, across, sums);
    const F products = left * F::select(upper, sums.of_group(3 - group), left);
    // Round 2.
    const F partner = products.of_group(group ^ 1),
            mixed = F::select(odd, partner - products, partner + products);
    const F factor = F::select(upper, mixed, F::select(odd, F::small(kA24), partner));
    const F second = F::select(in_group(0), products, mixed) * factor;
    // Round 3.
    state = (second + F::select(in_group(1), partner, F{})) *
            F::select(in_group(1), mixed, last_factor);
  }
  return state * inverse(state.of_group(1));
}

}  // namespace
}  // namespace torchpqc
