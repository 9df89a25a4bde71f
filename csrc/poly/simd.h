// Polynomials on the CPU: 16-bit lanes and Montgomery products, with R = 2^16.
#pragma once

#include "common/simd.h"
#include "poly/field.h"

namespace torchpqc {
namespace {

constexpr int kWidth = kLanes<I16>;
constexpr int kVectors = kN / kWidth;

struct Poly {
  I16 v[kVectors];
};

template <class F, class... Polys>
inline Poly map(F f, const Polys&... polys) {
  Poly result;
  for (int i = 0; i < kVectors; ++i) result.v[i] = f(polys.v[i]...);
  return result;
}

inline Poly operator+(const Poly& a, const Poly& b) {
  return map([](I16 x, I16 y) { return x + y; }, a, b);
}
inline Poly operator-(const Poly& a, const Poly& b) {
  return map([](I16 x, I16 y) { return x - y; }, a, b);
}

constexpr int kR = mod_q(1 << 16);
constexpr int16_t kQInverse = -3327;
static_assert(uint16_t(kQInverse* kQ) == 1);

// Constants to multiply by: w R mod q, centred, and that divided by q modulo R.
template <int Size>
struct Factors {
  alignas(kVectorBytes) int16_t scaled[Size];
  alignas(kVectorBytes) int16_t twisted[Size];

  template <class F>
  constexpr explicit Factors(F w) : scaled{}, twisted{} {
    for (int i = 0; i < Size; ++i) {
      scaled[i] = int16_t(mod_q(w(i) * kR + kQ / 2) - kQ / 2);
      twisted[i] = int16_t(scaled[i] * kQInverse);
    }
  }

  // x w mod q. In: any x. Out: |result| <= q/4 + q/2 + 1, as |x| <= R/2 and |scaled| <= q/2.
  static I16 multiply(I16 x, I16 w, I16 w_twisted) {
    return mul_high(x, w) - mul_high(mul_low(x, w_twisted), splat(kQ));
  }
  I16 times(I16 x, int i) const { return multiply(x, splat(scaled[i]), splat(twisted[i])); }
  I16 times_lanes(I16 x, int vector) const {
    return multiply(x, load<I16>(scaled + kWidth * vector), load<I16>(twisted + kWidth * vector));
  }
};

template <int W>
inline I16 times(I16 x) {
  static constexpr Factors<1> kFactor([](int) { return W; });
  return kFactor.times(x, 0);
}

// In: any x. Out: |result| < q.
inline I16 reduce(I16 x) { return times<1>(x); }

// In: any x. Out: 0 <= result < q.
inline I16 canonical(I16 x) {
  x = reduce(x);
  return x + ((x >> 15) & kQ);
}

inline Poly reduce(const Poly& f) {
  return map([](I16 x) { return reduce(x); }, f);
}
inline Poly canonical(const Poly& f) {
  return map([](I16 x) { return canonical(x); }, f);
}

// Layers shorter than a vector work on two vectors at once, which trade pairs of coefficients until
// one has the lower and the other the upper input of each butterfly. Lane i then belongs to block
// i / Half of the two.
template <int Half, int (*Twiddle)(int, int)>
constexpr Factors<kN / 2> kLaneTwiddles([](int i) { return Twiddle(Half, i / Half); });

template <int Half>
inline void exchange_pairs(I16& a, I16& b) {
  U32 x = U32(a), y = U32(b);
  exchange<Half / 2>(x, y);
  a = I16(x), b = I16(y);
}

template <int Half>
inline void forward_layers(Poly& f) {
  for (int i = 0; i < kVectors / 2; ++i) {
    constexpr int kSpan = Half < kWidth ? 1 : Half / kWidth;
    I16 &low = f.v[i / kSpan * 2 * kSpan + i % kSpan], &high = (&low)[kSpan];
    if constexpr (Half < kWidth) exchange_pairs<Half>(low, high);
    const I16 t = kLaneTwiddles<Half, forward_twiddle>.times_lanes(high, i);
    high = low - t;
    low += t;
  }
  if constexpr (Half > 2) forward_layers<Half / 2>(f);
}

// In: |f| < q. Out: |f| < 7q, since each layer adds at most 3q/4 + 1.
inline Poly ntt(Poly f) {
  forward_layers<kN / 2>(f);
  for (int i = 0; i < kVectors; i += 2) {  // Even pairs are now in one vector, odd in the next.
    const U32 even = U32(f.v[i]), odd = U32(f.v[i + 1]);
    f.v[i] = I16(shuffle(even, odd, [](int j) { return j / 2 + j % 2 * kLanes<U32>; }));
    f.v[i + 1] =
        I16(shuffle(even, odd, [](int j) { return (j + kLanes<U32>) / 2 + j % 2 * kLanes<U32>; }));
  }
  return f;
}

// Sums double with each layer, so they are reduced after every third: 8q < 2^15.
template <int Half>
inline void inverse_layers(Poly& f) {
  for (int i = 0; i < kVectors / 2; ++i) {
    constexpr int kSpan = Half < kWidth ? 1 : Half / kWidth;
    I16 &low = f.v[i / kSpan * 2 * kSpan + i % kSpan], &high = (&low)[kSpan];
    const I16 sum = low + high;
    high = kLaneTwiddles<Half, inverse_twiddle>.times_lanes(high - low, i);
    low = Half == 8 || Half == 64 ? reduce(sum) : sum;
    if constexpr (Half < kWidth) exchange_pairs<Half>(low, high);
  }
  if constexpr (Half < kN / 2) inverse_layers<2 * Half>(f);
}

// In: any f. Out: |f| < 2q.
inline Poly intt(Poly f) {
  for (int i = 0; i < kVectors; i += 2) {  // Scaling first also reduces.
    const U32 a = U32(times<kInverse128>(f.v[i])), b = U32(times<kInverse128>(f.v[i + 1]));
    f.v[i] = I16(shuffle(a, b, [](int j) { return 2 * j; }));
    f.v[i + 1] = I16(shuffle(a, b, [](int j) { return 2 * j + 1; }));
  }
  inverse_layers<2>(f);
  return f;
}

// A transform made ready to multiply by: pair (b0, b1) as R (b0, gamma b1) and R (b1, b0).
struct Multiplier {
  Poly even, odd;

  Multiplier() = default;
  explicit Multiplier(const Poly& b) {  // In: any b.
    static constexpr Factors<kN> kEven([](int i) { return i % 2 ? mod_q(kR * gamma(i / 2)) : kR; });
    for (int i = 0; i < kVectors; ++i) {
      even.v[i] = kEven.times_lanes(b.v[i], i);
      const U32 scaled = U32(times<kR>(b.v[i]));
      odd.v[i] = I16(scaled << 16 | scaled >> 16);
    }
  }
};

// The sum of the products a[j] b[j] (Algorithm 11). In: any a, as Terms * 256 int16.
// Out: |result| < 4q, since |sum| / R < 2 Terms (R/2) (3q/4 + 1) / R and reducing adds q/2.
template <int Terms>
inline Poly dot(const void* a, const Multiplier* b) {
  static_assert(Terms <= 4);
  Poly result;
  for (int i = 0; i < kVectors; ++i) {
    I32 even{}, odd{};
    for (int j = 0; j < Terms; ++j) {
      const I16 x = load<I16>(static_cast<const int16_t*>(a) + j * kN + i * kWidth);
      even += mul_add_pairs(x, b[j].even.v[i]);
      odd += mul_add_pairs(x, b[j].odd.v[i]);
    }
    const I16 low = I16((U32(even) & 0xffff) | U32(odd) << 16);
    const I16 high = I16(U32(even) >> 16 | (U32(odd) & 0xffff0000));
    result.v[i] = high - mul_high(mul_low(low, splat(kQInverse)), splat(kQ));
  }
  return result;
}

}  // namespace
}  // namespace torchpqc
