#include "x25519/simd.h"

namespace torchpqc {
namespace {

constexpr uint32_t kRows = kLanes<U64>;

// Word i of the rows from `first` on, one in each lane. Lanes past the end repeat the last row.
template <class T, int Count>
void gather(U64 (&words)[Count], const Rows<const T>& rows, uint32_t first, uint32_t end) {
  for (uint32_t lane = 0; lane < kRows; ++lane) {
    const char* const row = rows.address(first + lane < end ? first + lane : end - 1);
    for (int i = 0; i < Count; ++i) words[i][lane] = load<uint32_t>(row + 4 * i);
  }
}

void scatter(const VectorField& value, const Rows<uint8_t>& rows, uint32_t first, uint32_t end) {
  U64 words[kCurveWords];
  value.reduce_into(words);
  for (uint32_t lane = 0; lane < kRows && first + lane < end; ++lane) {
    for (int i = 0; i < kCurveWords; ++i)
      store(rows[first + lane] + 4 * i, uint32_t(words[i][lane]));
  }
}

// Each of these has a frame of its own, since together they would pass the limit on its size.
[[gnu::noinline]] Fraction<VectorField> times_point(const U64* scalar, const VectorField& point) {
  return ladder(point, [&](int i) { return scalar[i]; });
}

[[gnu::noinline]] Fraction<VectorField> times_base(const U64* scalar, const BaseTable& table) {
  return multiply_base<VectorField>(table, [&](int i) { return scalar[i]; });
}

[[gnu::noinline]] VectorField quotient(const Fraction<VectorField>& fraction) {
  return fraction.numerator * inverse(fraction.denominator);
}

}  // namespace

template <>
void X25519::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; row += kRows) {
    U64 k[kCurveWords] = {}, u[kCurveWords] = {};
    gather(k, scalar, row, range.end);
    if (!fixed_base) gather(u, point, row, range.end);
    const auto fraction =
        fixed_base ? times_base(k, *host_table) : times_point(k, VectorField::of(u));
    scatter(quotient(fraction), out, row, range.end);
  }
}

template <>
void HasLargeOrder::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) *out[row] = passes(row);
}

template <>
void FieldStep::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; row += kRows) {
    VectorField x{}, y{};
    gather(x.limb, a, row, range.end);
    gather(y.limb, b, row, range.end);
    scatter(apply(x, y), out, row, range.end);
  }
}

}  // namespace torchpqc
