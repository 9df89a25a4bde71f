// The NTT of a warp's polynomial, as two matrix products on the integer tensor cores.
//
// The even and the odd coefficients are each evaluated at gamma(16r + c) = rho(r) omega(c), where
// omega(c)^16 = 1. With the coefficients numbered 16a + j, that takes three steps: a sum over a
// with the factors rho(r)^(16a), a twist by rho(r)^j, and a sum over j with omega(c)^j.
//
// Nothing is reduced on the way. A word enters a product as its four bytes, against the factor
// times 1, 2^8, 2^16 and 2^24 modulo kQ. Those have two signed limbs, which give two sums.
//
// Lane 4g + q has a = g or r = g, and as its pair u has j = 4q + u or c = 4q + u.
#pragma once

#include "common/ptx.cuh"
#include "encode/modular.cuh"

namespace torchpqc {
namespace {

constexpr int rho(int r, int n) { return power(gamma(16 * r), n & 255); }
constexpr int omega(int c, int n) { return power(mod_q(gamma(c) * power(gamma(0), 255)), n & 15); }

// w 256^bytes, at most kQ / 2 in size.
constexpr int shifted_factor(int w, int bytes) {
  return mod_q((int64_t(w) << 8 * bytes) + kQ / 2) - kQ / 2;
}

// One limb of each factor that the first `bytes` bytes of a word meet.
constexpr uint32_t limbs(int limb, int w, int bytes = 4) {
  uint32_t word = 0;
  for (int i = 0; i < bytes; ++i) {
    const int x = shifted_factor(w, i);
    word |= uint32_t(uint8_t(limb ? (x + 128) >> 8 : x)) << 8 * i;
  }
  return word;
}

// Constants of which each lane has its own, entry(g, q, i), in the order that a warp loads best.
template <int Count>
struct alignas(16) ByLane {
  using Mine = Table<uint32_t, Count>;
  static constexpr int kWidth = Count < 4 ? Count : 4;
  struct alignas(4 * kWidth) Vector {
    uint32_t word[kWidth];
  } vectors[Count / kWidth][kWarp] = {};

  constexpr explicit ByLane(auto entry) {
    for (int lane = 0; lane < kWarp; ++lane) {
      for (int i = 0; i < Count; ++i)
        vectors[i / kWidth][lane].word[i % kWidth] = entry(lane / 4, lane % 4, i);
    }
  }

  TORCHPQC_DEVICE Mine of(int lane) const {
    Mine mine;
    unrolled<Count / kWidth>([&](int v) {
      const Vector vector = vectors[v][lane];
      unrolled<kWidth>([&](int i) { mine.at[kWidth * v + i] = vector.word[i]; });
    });
    return mine;
  }
};

// (low + 256 high) w as an unsigned word. In: the sums have at most 32 terms of either sign, so
// that the result is within 32 * 255 * (128 + 7) * 1664 < 2 kLift of the multiple of kQ that is
// added.
TORCHPQC_DEVICE uint32_t twist(uint32_t low, uint32_t high, const uint32_t* w) {
  return low * w[0] + 2 * kLift + high * w[1];
}

// By limb.
__device__ constexpr ByLane<2> kSumOverA([](int g, int q, int limb) {
  return limbs(limb, rho(g, 32 * q), 2) | limbs(limb, rho(g, 32 * q + 16), 2) << 16;
});
// By u and limb.
__device__ constexpr ByLane<8> kTwist([](int g, int q, int i) {
  return shifted_factor(rho(g, 4 * q + i / 2), i % 2);
});
// By the parity of c, limb and u.
__device__ constexpr ByLane<16> kSumOverJ([](int g, int q, int i) {
  return limbs(i / 4 % 2, omega(2 * g + i / 8, 4 * q + i % 4));
});

// Algorithm 9. In: 0 <= f < 2^16. Out: |f| < 2^25.
struct Transform {
  const ByLane<2>::Mine over_a;
  const ByLane<8>::Mine twists;
  const ByLane<16>::Mine over_j;

  TORCHPQC_DEVICE explicit Transform(int lane)
      : over_a(kSumOverA.of(lane)), twists(kTwist.of(lane)), over_j(kSumOverJ.of(lane)) {}

  TORCHPQC_DEVICE Poly operator()(Poly f) const {
    uint32_t x[2][4];
    unrolled<4>([&](int n) {
      uint32_t sums[4] = {};
      ptx::mma_s8_u8(sums, over_a.at, ptx::transpose_halves(f.c[n] + (uint32_t(f.c[4 + n]) << 16)));
      unrolled<2>(
          [&](int i) { x[i][n] = twist(sums[i], sums[2 + i], twists.at + 4 * i + n / 2 * 2); });
    });
    unrolled<2>([&](int odd) {
      uint32_t sums[2][4] = {};
      unrolled<4>([&](int i) {
        const uint32_t* b = over_j.at + 8 * odd + 2 * i;
        ptx::mma_u8_s8(sums[i / 2], x[i % 2], b[0], b[1]);
      });
      unrolled<4>([&](int i) { f.c[i % 2 * 4 + 2 * odd + i / 2] = sums[0][i] + 256 * sums[1][i]; });
    });
    return f;
  }
};

// By limb, u and the parity of j. Unless j is 0, half of a row is the negative of the other half.
// Where it is 0, the limbs of 1, 2^8, 2^16 and 2^24 are small enough.
__device__ constexpr ByLane<16> kSumOverC([](int g, int q, int i) {
  return limbs(i / 8, omega(4 * q + i / 2 % 4, -2 * g - i % 2));
});
// In between, the lane has j = 2g or 2g + 1, and r = 2q or 2q + 1. By those parities and limb.
__device__ constexpr ByLane<8> kUntwist([](int g, int q, int i) {
  return shifted_factor(rho(2 * q + i / 2 % 2, -2 * g - i / 4) * kInverse128, i % 2);
});
// By the parity of r, and limb.
__device__ constexpr ByLane<4> kSumOverR([](int g, int q, int i) {
  return limbs(i % 2, rho(2 * q + i / 2, -16 * g));
});

// Algorithm 10: the same steps backwards. In: |f| < 10^9. Out: |f| < 2^24.
struct InverseTransform {
  const ByLane<16>::Mine over_c;
  const ByLane<8>::Mine twists;
  const ByLane<4>::Mine over_r;

  TORCHPQC_DEVICE explicit InverseTransform(int lane)
      : over_c(kSumOverC.of(lane)), twists(kUntwist.of(lane)), over_r(kSumOverR.of(lane)) {}

  TORCHPQC_DEVICE Poly operator()(const Poly& f) const {
    Poly result;
    unrolled<2>([&](int odd) {
      uint32_t sums[2][4] = {}, x[4];
      unrolled<4>([&](int i) {
        const uint32_t* a = over_c.at + 4 * i;
        const int32_t* b = f.c + i % 2 * 4 + odd;
        ptx::mma_s8_u8(sums[i / 2], {a[0], a[1], a[2], a[3]}, b[0] + kLift, b[2] + kLift);
      });
      unrolled<4>([&](int i) { x[i] = twist(sums[0][i], sums[1][i], twists.at + 2 * i); });
      unrolled<2>([&](int half) {
        uint32_t last[4] = {};
        ptx::mma_s8_u8(last, over_r.at, x[2 * half], x[2 * half + 1]);
        unrolled<2>([&](int i) { result.c[4 * i + 2 * half + odd] = last[i] + 256 * last[2 + i]; });
      });
    });
    return result;
  }
};

__device__ constexpr ByLane<4> kGammas([](int g, int q, int u) {
  return gamma(16 * g + 4 * q + u);
});

// A sum of products in the NTT domain (Algorithm 11). It is not reduced.
struct ProductSum {
  int32_t constant[4] = {}, linear[4] = {}, square[4] = {};

  // In: the sum of 2 |a| |b| over all terms is below 2^31.
  TORCHPQC_DEVICE void add(const Poly& a, const Poly& b) {
    unrolled<4>([&](int u) {
      constant[u] += a.c[2 * u] * b.c[2 * u];
      linear[u] += a.c[2 * u] * b.c[2 * u + 1];
      linear[u] += a.c[2 * u + 1] * b.c[2 * u];
      square[u] += a.c[2 * u + 1] * b.c[2 * u + 1];
    });
  }

  // Out: odd coefficients within that sum, and even ones within half of it plus 2^24.
  TORCHPQC_DEVICE Poly total(int lane) const {
    const auto gammas = kGammas.of(lane);
    Poly f;
    unrolled<4>([&](int u) {
      f.c[2 * u] = constant[u] + reduce(square[u]) * gammas.at[u];
      f.c[2 * u + 1] = linear[u];
    });
    return f;
  }
};

}  // namespace
}  // namespace torchpqc
