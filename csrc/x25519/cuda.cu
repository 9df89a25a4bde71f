// X25519 on a GPU. A large batch gives each row a thread, which leaves its result as a fraction,
// and a second kernel divides many rows with one inversion. A small batch gives each row a warp.
#include <algorithm>

#include "x25519/table.h"
#include "x25519/warp.cuh"

namespace torchpqc {
namespace {

__device__ const BaseTable kDeviceTable = x25519_table::kTable;

TORCHPQC_DEVICE const uint32_t* words_of(const uint8_t* bytes) {
  return reinterpret_cast<const uint32_t*>(bytes);
}

// A zero denominator would spoil the inversion that other rows share. It comes from a point of low
// order, whose result is 0, so that fraction becomes 0 / 1.
TORCHPQC_DEVICE void store_fraction(const Fraction<ThreadField>& fraction, uint8_t* work) {
  using F = ThreadField;
  const F denominator = fraction.denominator.reduced();
  uint32_t any = 0;
  unrolled<kCurveWords>([&](int i) { any |= denominator.word[i]; });
  const uint32_t zero = mask_if_zero(any);
  F::select(zero, F::small(0), fraction.numerator).store(work);
  F::select(zero, F::small(1), denominator).store(work + kCurveBytes);
}

__global__ void __launch_bounds__(kBlock) x25519_by_thread(const __grid_constant__ X25519 k) {
  const uint32_t row = blockIdx.x * kBlock + threadIdx.x;
  if (row >= k.rows) return;
  ThreadField x1 = ThreadField::of(words_of(k.point[row]));
  x1.word[7] &= 0x7fffffff;
  const uint32_t* const scalar = words_of(k.scalar[row]);
  store_fraction(ladder(x1, [&](int i) { return scalar[i]; }), k.work[row]);
}

__global__ void __launch_bounds__(kBlock) x25519_base(const __grid_constant__ X25519 k) {
  const uint32_t row = blockIdx.x * kBlock + threadIdx.x;
  if (row >= k.rows) return;
  const uint32_t* const scalar = words_of(k.scalar[row]);
  store_fraction(multiply_base<ThreadField>(kDeviceTable, [&](int i) { return scalar[i]; }),
                 k.work[row]);
}

// Montgomery's trick. Thread i of n has rows i, i + n and so on.
struct Division : Batch {
  Rows<uint8_t> out, work;
  uint32_t all_rows;  // `rows` counts the threads.
};

__global__ void __launch_bounds__(kBlock) x25519_divide(const __grid_constant__ Division k) {
  using F = ThreadField;
  const uint32_t first = blockIdx.x * kBlock + threadIdx.x;
  if (first >= k.rows) return;
  const auto part = [&](uint32_t row, int n) { return k.work[row] + n * kCurveBytes; };
  F product = F::small(1);
  uint32_t row = first;
#pragma unroll 1
  for (; row < k.all_rows; row += k.rows) {
    (product * F::of(words_of(part(row, 0)))).store(part(row, 0));
    product = product * F::of(words_of(part(row, 1)));
  }
  F rest = inverse(product);  // Of the denominators of the rows that are left.
#pragma unroll 1
  while (row != first) {
    row -= k.rows;
    (rest * F::of(words_of(part(row, 0)))).reduced().store(k.out[row]);
    rest = rest * F::of(words_of(part(row, 1)));
  }
}

__global__ void __launch_bounds__(kBlock) x25519_by_warp(const __grid_constant__ X25519 k) {
  const uint32_t row = row_of_warp();
  if (row >= k.rows) return;
  const WarpField x1 = k.fixed_base ? WarpField::small(9) : WarpField::load(k.point[row]);
  ladder_by_warp(x1, words_of(k.scalar[row])).store(k.out[row]);
}

__global__ void __launch_bounds__(kBlock) has_large_order(const __grid_constant__ HasLargeOrder k) {
  const uint32_t row = row_of_thread(k);
  *k.out[row] = k.passes(row);
}

__global__ void __launch_bounds__(kBlock) field_step(const __grid_constant__ FieldStep k) {
  const uint32_t row = row_of_warp();
  if (row >= k.rows) return;
  const auto *a = reinterpret_cast<const uint32_t*>(k.a[row]),
             *b = reinterpret_cast<const uint32_t*>(k.b[row]);
  if (k.method == CurveMethod::kWarp) {
    const int at = 2 * WarpField::index();
    k.apply(WarpField{a[at], a[at + 1]}, WarpField{b[at], b[at + 1]}).store(k.out[row]);
  } else if (threadIdx.x % kWarp == 0) {
    k.apply(ThreadField::of(a), ThreadField::of(b)).reduced().store(k.out[row]);
  }
}

}  // namespace

void X25519::cuda(Stream stream) const {
  // Warps are faster up to this many rows for each multiprocessor.
  const uint32_t count = multiprocessors(stream), few = (fixed_base ? 10 : 24) * count;
  if (method == CurveMethod::kWarp || (method == CurveMethod::kBest && rows <= few)) {
    return launch(x25519_by_warp, *this, stream, kWarpPerRow);
  }
  launch(fixed_base ? x25519_base : x25519_by_thread, *this, stream, {});
  // An inversion takes as long as the products for 66 rows, so a block for each multiprocessor is
  // enough.
  const Division division{{std::min((rows + 3) / 4, count * kBlock)}, out, work, rows};
  launch(x25519_divide, division, stream, {});
}

void HasLargeOrder::cuda(Stream stream) const { launch(has_large_order, *this, stream, {}); }
void FieldStep::cuda(Stream stream) const { launch(field_step, *this, stream, kWarpPerRow); }

}  // namespace torchpqc
