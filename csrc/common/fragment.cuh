// A lane's fragment of a polynomial that a group of lanes holds: as integers, or packed into bits.
#pragma once

#include "common/launch.cuh"

namespace torchpqc {

template <int Count>
struct Fragment {
  int32_t c[Count];
};

template <class F, int Count, class... Others>
TORCHPQC_DEVICE Fragment<Count> map(F f, const Fragment<Count>& first, const Others&... others) {
  Fragment<Count> result;
#pragma unroll
  for (int i = 0; i < Count; ++i) result.c[i] = f(first.c[i], others.c[i]...);
  return result;
}

template <int Count>
TORCHPQC_DEVICE Fragment<Count> operator+(const Fragment<Count>& a, const Fragment<Count>& b) {
  return map([](uint32_t x, uint32_t y) { return x + y; }, a, b);
}

template <int Count>
TORCHPQC_DEVICE Fragment<Count> operator-(const Fragment<Count>& a, const Fragment<Count>& b) {
  return map([](uint32_t x, uint32_t y) { return x - y; }, a, b);
}

template <int D, int Count>
TORCHPQC_DEVICE Fragment<Count> low_bits(const Fragment<Count>& f) {
  return map([](int32_t x) { return x & ((1 << D) - 1); }, f);
}

// Count fields of D bits, as a little-endian stream.
template <int D, int Count>
struct Fields {
  uint32_t word[D * Count / 32 + 1] = {};

  Fields() = default;

  // In: 0 <= f < 2^D.
  TORCHPQC_DEVICE explicit Fields(const Fragment<Count>& f) {
#pragma unroll
    for (int i = 0; i < Count; ++i) append(D * i, D, f.c[i]);
  }

  // The top D bits of each word. A funnel shift both takes a field and adds it to a run of them.
  static TORCHPQC_DEVICE Fields of_top_bits(const Fragment<Count>& f) {
    constexpr int kRun = 32 / D;
    Fields packed;
#pragma unroll
    for (int first = 0; first < Count; first += kRun) {
      const int count = Count - first < kRun ? Count - first : kRun;
      uint32_t run = 0;
#pragma unroll
      for (int i = count - 1; i >= 0; --i) run = __funnelshift_l(f.c[first + i], run, D);
      packed.append(D * first, D * count, run);
    }
    return packed;
  }

  // Puts the bits of x at the end of the stream so far, which is at `bit`.
  TORCHPQC_DEVICE void append(int bit, int bits, uint32_t x) {
    word[bit / 32] += x << bit % 32;
    if (bit % 32 + bits > 32) word[bit / 32 + 1] = x >> (32 - bit % 32);
  }

  // A word that starts with `needed` bits of the stream from `bit` on.
  TORCHPQC_DEVICE uint32_t from(int bit, int needed) const {
    const uint32_t low = word[bit / 32];
    return bit % 32 + needed <= 32 ? low >> bit % 32
                                   : __funnelshift_r(low, word[bit / 32 + 1], bit);
  }

  // Each field, with whatever lies above it.
  TORCHPQC_DEVICE Fragment<Count> unmasked() const {
    Fragment<Count> f;
#pragma unroll
    for (int i = 0; i < Count; ++i) f.c[i] = from(D * i, D);
    return f;
  }
};

}  // namespace torchpqc
