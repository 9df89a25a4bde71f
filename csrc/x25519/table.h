// Computes the BaseTable while compiling. All of it is public.
#pragma once

#include "x25519/curve.h"

namespace torchpqc::x25519_table {

// The field in five limbs of 51 bits, each below 2^52 after every operation.
struct Exact {
  using Wide = unsigned __int128;
  static constexpr uint64_t kMask = (uint64_t(1) << 51) - 1;
  uint64_t a, b, c, d, e;

  static TORCHPQC_SHARED constexpr Exact carried(Wide a, Wide b, Wide c, Wide d, Wide e) {
    b += a >> 51, c += b >> 51, d += c >> 51, e += d >> 51;
    a = (a & kMask) + 19 * (e >> 51);
    return {uint64_t(a & kMask), uint64_t((b & kMask) + (a >> 51)), uint64_t(c & kMask),
            uint64_t(d & kMask), uint64_t(e & kMask)};
  }
  TORCHPQC_SHARED constexpr Exact operator+(Exact y) const {
    return carried(a + y.a, b + y.b, c + y.c, d + y.d, e + y.e);
  }
  TORCHPQC_SHARED constexpr Exact operator-(Exact y) const {
    constexpr uint64_t k = 4 * kMask;  // With k - 72 as its lowest limb, this makes 4p.
    return carried(a + k - 72 - y.a, b + k - y.b, c + k - y.c, d + k - y.d, e + k - y.e);
  }
  TORCHPQC_SHARED constexpr Exact operator*(Exact y) const {
    const Wide p = y.a, q = y.b, r = y.c, s = y.d, t = y.e;
    return carried(
        a * p + 19 * (b * t + c * s + d * r + e * q), a * q + b * p + 19 * (c * t + d * s + e * r),
        a * r + b * q + c * p + 19 * (d * t + e * s), a * s + b * r + c * q + d * p + 19 * (e * t),
        a * t + b * s + c * r + d * q + e * p);
  }
  TORCHPQC_SHARED constexpr Exact square() const { return *this * *this; }

  // Below 2^255, which is all that F::of asks.
  constexpr void store(uint32_t (&words)[kCurveWords]) const {
    if (b > kMask) return carried(a, b, c, d, e).store(words);
    const uint64_t quads[] = {a | b << 51, b >> 13 | c << 38, c >> 26 | d << 25, d >> 39 | e << 12};
    for (int i = 0; i < kCurveWords; ++i) words[i] = quads[i / 2] >> 32 * (i % 2);
  }
};

struct Point {
  Exact x, y, z, t;  // The point is (x / z, y / z), and t = xy / z.
};

constexpr Exact kHalf = inverse(Exact{2});
constexpr Exact kD = (Exact{0} - Exact{121665}) * inverse(Exact{121666});

constexpr Point add(const Point& p, const Point& q) {
  const Exact a = (p.y - p.x) * (q.y - q.x), b = (p.y + p.x) * (q.y + q.x);
  const Exact c = (p.t + p.t) * q.t * kD, d = (p.z + p.z) * q.z;
  const Exact e = b - a, f = d - c, g = d + c, h = b + a;
  return {e * f, g * h, f * g, e * h};
}

// The base point of RFC 8032, section 5.1, whose Montgomery form has u = 9.
constexpr Point base_point() {
  const Exact x{0x62d608f25d51a, 0x412a4b4f6592a, 0x75b7171a4b31d, 0x1ff60527118fe,
                0x216936d3cd6e5};
  const Exact y = Exact{4} * inverse(Exact{5});
  return {x, y, {1}, x * y};
}

struct Window {
  uint32_t entry[BaseTable::kEntries][3][kCurveWords];
  Point next;  // 32 times the window's first point.
  Point sum;   // Of the last entries of all windows so far.
};

constexpr Window window_after(const Point& first, const Point& sum) {
  constexpr int kLast = BaseTable::kEntries - 1;
  const Point twice = add(first, first);
  Point points[kLast + 1] = {first};
  Exact products[kLast + 1] = {{1}};  // Of the z of all earlier points, for one shared inversion.
  for (int e = 1; e <= kLast; ++e) {
    points[e] = add(points[e - 1], twice), products[e] = products[e - 1] * points[e - 1].z;
  }
  Window window{{}, add(points[kLast], first), add(sum, points[kLast])};
  Exact rest = inverse(products[kLast] * points[kLast].z);
  for (int e = kLast; e >= 0; rest = rest * points[e--].z) {
    const Exact reciprocal = rest * products[e], half = reciprocal * kHalf;
    ((points[e].y + points[e].x) * half).store(window.entry[e][0]);
    ((points[e].y - points[e].x) * half).store(window.entry[e][1]);
    (points[e].t * kD * reciprocal).store(window.entry[e][2]);
  }
  return window;
}

// Each window is a constant of its own, since compilers limit the work in one expression.
template <int W>
constexpr Window kWindow = window_after(kWindow<W - 1>.next, kWindow<W - 1>.sum);
constexpr Point kTwiceBase = add(base_point(), base_point());
template <>
inline constexpr Window kWindow<0> =
    window_after(add(kTwiceBase, kTwiceBase), {{0}, {1}, {1}, {0}});

template <int... W>
constexpr BaseTable assemble(std::integer_sequence<int, W...>) {
  BaseTable table{};
  const Window* const windows[] = {&kWindow<W>...};
  for (int w = 0; w < BaseTable::kWindows; ++w) {
    for (int e = 0; e < BaseTable::kEntries; ++e) {
      for (int i = 0; i < 3 * kCurveWords; ++i) {
        table.entry[w][e][i >> 3][i & 7] = windows[w]->entry[e][i >> 3][i & 7];
      }
    }
  }
  const Point& sum = windows[BaseTable::kWindows - 1]->sum;
  const Exact reciprocal = inverse(sum.z);
  (sum.x * reciprocal).store(table.start[0]);
  (sum.y * reciprocal).store(table.start[1]);
  (sum.t * reciprocal).store(table.start[2]);
  return table;
}

constexpr BaseTable kTable = assemble(std::make_integer_sequence<int, BaseTable::kWindows>{});

}  // namespace torchpqc::x25519_table
