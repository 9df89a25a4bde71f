// The GPU kernels for a ring Z_q[x] / (x^n + 1) of the caller's choice, with q < 2^31.
//
// The transforms are the negacyclic NTT of FIPS 204 (Algorithms 41 and 42), for any n from 64 to
// 4,096. A row has n / 16 threads with 16 coefficients each, and ntt.cuh says which those are.
// polymul_mod transforms both factors, multiplies them point by point and transforms back, with no
// intermediate result in global memory. In the other kernels, neighbouring lanes of a warp take
// neighbouring twiddle factors or coefficients, or in pack_mod neighbouring groups of eight.
//
// Every butterfly reduces its results to [0, q), and arithmetic.h shows why 32 bits suffice for
// that. A row has at most 2^24 fields of at most 64 bits, so an offset in bits is at most 2^30.
#include <algorithm>

#include "modular/ntt.cuh"

namespace torchpqc::modular {
namespace {

__global__ void __launch_bounds__(kBlock) ntt_twiddles(const Twiddles k) {
  const uint32_t i = blockIdx.y * kWarp + threadIdx.x % kWarp, row = row_of_warp();
  if (row < k.rows) reinterpret_cast<Twiddle*>(k.out[row])[i] = k.entry<Scalars>(i);
}

template <int LogN>
__global__ void __launch_bounds__(Transform<LogN>::kBlockThreads) ntt_mod(const Ntt k) {
  const Transform<LogN> ntt(k);
  Held x;
  ntt.load_transformed(x, k.a);
  ntt.template store<ntt.kValues>(x, k.out);
}

template <int LogN>
__global__ void __launch_bounds__(Transform<LogN>::kBlockThreads) intt_mod(const Ntt k) {
  const Transform<LogN> ntt(k);
  Held x;
  ntt.template load<ntt.kValues>(x, k.a);
  unrolled<kHeld>([&](int j) { x[j] = ntt.z.lift(x[j]); });
  ntt.store_inverse(x, k);
}

template <int LogN>
__global__ void __launch_bounds__(Transform<LogN>::kBlockThreads) polymul_mod(const Polymul k) {
  const Transform<LogN> ntt(k);
  Held a, b;
  ntt.load_transformed(a, k.a);
  ntt.wait_for_row();  // The second transform starts on other words than the first has ended on.
  ntt.load_transformed(b, k.b);
  unrolled<kHeld>([&](int j) { a[j] = ntt.z.multiply(a[j], b[j]); });
  ntt.store_inverse(a, k);
}

// The element-wise kernels give a warp 32 Count neighbouring items of a row at a time, and the
// gridDim.y warps of a row take turns. A lane computes all of its items before it writes any, so
// that its loads overlap.
template <int Count, class Compute, class Write>
TORCHPQC_DEVICE void for_each_item(const Batch& k, int items, Compute compute, Write write) {
  const uint32_t row = row_of_warp();
  if (row >= k.rows) return;
#pragma unroll 1
  for (int first = blockIdx.y * Count * kWarp + threadIdx.x % kWarp; first < items;
       first += gridDim.y * Count * kWarp) {
    decltype(compute(row, first)) results[Count];
    unrolled<Count>([&](int i) { results[i] = compute(row, umin(first + i * kWarp, items - 1)); });
    unrolled<Count>([&](int i) {
      if (first + i * kWarp < items) write(row, first + i * kWarp, results[i]);
    });
  }
}

constexpr int kItemsInLane = 4;

Grid grid_for_items(const Batch& k, int items, int count = kItemsInLane) {
  const int64_t turns = (items + count * kWarp - 1) / (count * kWarp);
  const int64_t warps = std::min<int64_t>(turns, kEnoughWarps / k.rows);
  return {.threads = kWarp, .y = int(std::max<int64_t>(warps, 1))};
}

__global__ void __launch_bounds__(kBlock) element_wise_mod(const ElementWise k) {
  for_each_item<kItemsInLane>(
      k, k.n,
      [&](uint32_t row, int i) { return k.apply<Scalars, uint32_t>(k.a[row][i], k.b[row][i]); },
      [&](uint32_t row, int i, uint32_t x) { k.out[row][i] = x; });
}

// An item is eight coefficients.
__global__ void __launch_bounds__(kBlock) pack_mod(const Pack k) {
  using Fields = Table<uint32_t, 8>;
  for_each_item<1>(
      k, k.n >> 3,
      [&](uint32_t row, int i) {
        const auto* const from = reinterpret_cast<const uint4*>(k.in[row]) + 2 * i;
        const uint4 low = from[0], high = from[1];
        Fields x{{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
        unrolled<8>([&](int j) { x.at[j] = k.field<Scalars>(x.at[j]); });
        return x;
      },
      [&](uint32_t row, int i, const Fields& x) { k.write_eight(k.out[row] + i * k.bits, x.at); });
}

__global__ void __launch_bounds__(kBlock) unpack_mod(const Unpack k) {
  for_each_item<kItemsInLane>(
      k, k.n,
      [&](uint32_t row, int i) {
        const BitString bits{k.in[row], 0, 8 * k.in.size};
        return k.coefficient<Scalars>(bits(i * k.bits), k.bits > 32 ? bits(i * k.bits + 32) : 0);
      },
      [&](uint32_t row, int i, uint32_t x) { k.out[row][i] = x; });
}

}  // namespace

void Twiddles::cuda(Stream stream) const {
  launch(ntt_twiddles, *this, stream, {.threads = kWarp, .y = (1 << log_n) / kWarp});
}

void Ntt::cuda(Stream stream) const {
  with_constant<kMinLogN, kMaxLogN>(log_n, [&](auto log) {
    launch(inverse ? intt_mod<log> : ntt_mod<log>, *this, stream, Transform<log>::kGrid);
  });
}

void Polymul::cuda(Stream stream) const {
  with_constant<kMinLogN, kMaxLogN>(
      log_n, [&](auto log) { launch(polymul_mod<log>, *this, stream, Transform<log>::kGrid); });
}

void ElementWise::cuda(Stream stream) const {
  launch(element_wise_mod, *this, stream, grid_for_items(*this, n));
}

void Pack::cuda(Stream stream) const {
  launch(pack_mod, *this, stream, grid_for_items(*this, n / 8, 1));
}

void Unpack::cuda(Stream stream) const {
  launch(unpack_mod, *this, stream, grid_for_items(*this, n));
}

}  // namespace torchpqc::modular
