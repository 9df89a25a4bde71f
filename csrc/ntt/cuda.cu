#include "ntt/kernels.h"
#include "ntt/ntt.cuh"

namespace torchpqc {
namespace {

__global__ void __launch_bounds__(kBlock) forward_ntt(const Ntt k) {
  const Team team(k);
  team.store(k.out[team.row], canonical(ntt(team, team.load(k.in[team.row]))));
}

__global__ void __launch_bounds__(kBlock) inverse_ntt(const Ntt k) {
  const Team team(k);
  team.store(k.out[team.row], intt(team, canonical(team.load(k.in[team.row]))));
}

__global__ void __launch_bounds__(kBlock) ntt_dot(const NttDot k) {
  const Team team(k);
  const int16_t *a = k.a[team.row], *b = k.b[team.row];
  Poly sum{};
  for (int j = 0; j < k.terms; ++j) {
    ProductSum product;
    product.add(team.load(a + j * kN), canonical(team.load(b + j * kN)));
    sum = canonical(sum + product.total(team));
  }
  team.store(k.out[team.row], sum);
}

__global__ void __launch_bounds__(kBlock) poly_add(const PolyAdd k) {
  const Team team(k);
  const auto add = [&](int32_t x, int32_t y) { return x + k.sign * y; };
  const Poly sum = map(add, team.load(k.a[team.row]), team.load(k.b[team.row]));
  team.store(k.out[team.row], canonical(sum));
}

}  // namespace

void Ntt::cuda(Stream stream) const {
  launch(inverse ? inverse_ntt : forward_ntt, *this, stream, kTeamPerRow);
}
void NttDot::cuda(Stream stream) const { launch(ntt_dot, *this, stream, kTeamPerRow); }
void PolyAdd::cuda(Stream stream) const { launch(poly_add, *this, stream, kTeamPerRow); }

}  // namespace torchpqc
