// Arithmetic in ML-KEM's ring Z_q[x] / (x^256 + 1), for q = 3329, as ops of their own on a GPU: the
// NTT, its inverse, sums of products in the NTT domain (FIPS 203, Algorithms 9 to 11) and addition.
//
// A warp has one row, and lane l holds coefficients 8l to 8l + 7 of a polynomial as int32. ntt.cuh
// has the transforms, which run on the tensor cores. Inputs are any int16. Every kernel ends with
// `canonical`, which takes |f| < 10^9 to [0, q). The transforms give it less than 2^25, and
// poly_add at most 2^16.
#include "poly/kernels.h"
#include "poly/ntt.cuh"

namespace torchpqc {
namespace {

__global__ void __launch_bounds__(kBlock) forward_ntt(const Ntt k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  const Transform ntt(warp.lane);
  // The transform takes 0 <= f < 2^16, and 10q = 33,290 lifts every negative int16 into that range.
  const auto lift = [](int32_t x) { return x + (10 * kQ & x >> 31); };
  warp.store(k.out[warp.row], canonical(ntt(map(lift, warp.load(k.in[warp.row])))));
}

__global__ void __launch_bounds__(kBlock) inverse_ntt(const Ntt k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  const InverseTransform intt(warp.lane);
  warp.store(k.out[warp.row], canonical(intt(warp.load(k.in[warp.row]))));
}

// `reduced` takes an int16 to [0, q], so a product's coefficients are at most 2 * 2^15 q < 2^28 in
// absolute value. The sum is reduced after every term, so any number of terms is safe.
__global__ void __launch_bounds__(kBlock) ntt_dot(const NttDot k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  const int16_t *a = k.a[warp.row], *b = k.b[warp.row];
  Poly sum{};
  for (int j = 0; j < k.terms; ++j) {
    ProductSum product;
    product.add(warp.load(a + j * kN), reduced(warp.load(b + j * kN)));
    sum = canonical(sum + product.total(warp.lane));
  }
  warp.store(k.out[warp.row], sum);
}

__global__ void __launch_bounds__(kBlock) poly_add(const PolyAdd k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  const auto add = [&](int32_t x, int32_t y) { return x + k.sign * y; };
  const Poly sum = map(add, warp.load(k.a[warp.row]), warp.load(k.b[warp.row]));
  warp.store(k.out[warp.row], canonical(sum));
}

}  // namespace

void Ntt::cuda(Stream stream) const {
  launch(inverse ? inverse_ntt : forward_ntt, *this, stream, kWarpPerRow);
}
void NttDot::cuda(Stream stream) const { launch(ntt_dot, *this, stream, kWarpPerRow); }
void PolyAdd::cuda(Stream stream) const { launch(poly_add, *this, stream, kWarpPerRow); }

}  // namespace torchpqc
