#include "poly/kernels.h"
#include "poly/ntt.cuh"

namespace torchpqc {
namespace {

__global__ void __launch_bounds__(kBlock) forward_ntt(const Ntt k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  const Transform ntt(warp.lane);
  const auto lift = [](int32_t x) { return x + (10 * kQ & x >> 31); };
  warp.store(k.out[warp.row], canonical(ntt(map(lift, warp.load(k.in[warp.row])))));
}

__global__ void __launch_bounds__(kBlock) inverse_ntt(const Ntt k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  const InverseTransform intt(warp.lane);
  warp.store(k.out[warp.row], canonical(intt(warp.load(k.in[warp.row]))));
}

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
