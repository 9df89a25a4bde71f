#include "toeplitz/engines.cuh"
#include "toeplitz/kernels.h"

namespace torchpqc {
namespace {

// Height rows of the matrix at a time share the work on the vector.
template <class Engine, int Height>
__global__ void __launch_bounds__(kBlock) tmvp(const Tmvp k) {
  const Warp<Engine::kTileWords> warp;
  if (warp.row >= k.rows) return;
  const int16_t *matrix = k.matrix[warp.row], *vector = k.vector[warp.row];
  for (int first = 0; first < k.height; first += Height) {
    typename Engine::Sum sums[Height] = {};
    for (int j = 0; j < k.terms; ++j) {
      const Poly s = signed_bits<kSmallBits>(warp.load(vector + j * kN));
      Fields<16, 8> column[Height];  // Loaded ahead, so that the waits overlap.
#pragma unroll
      for (int i = 0; i < Height; ++i) {
        if (first + i < k.height)
          column[i] = warp.template fields<16>(matrix + k.entry(first + i, j));
      }
      const auto small = Engine::prepare(warp, s);
#pragma unroll
      for (int i = 0; i < Height; ++i) {
        if (first + i < k.height) Engine::add(warp, sums[i], small, column[i].unmasked());
      }
    }
#pragma unroll
    for (int i = 0; i < Height; ++i) {
      if (first + i >= k.height) break;
      const auto reduce = [&](int32_t x) { return x & ((1 << k.bits) - 1); };
      warp.store(k.out[warp.row] + (first + i) * kN, map(reduce, Engine::total(warp, sums[i])));
    }
  }
}

template <class Engine>
void launch_tmvp(const Tmvp& k, Stream stream) {
  launch(k.height == 1 ? tmvp<Engine, 1> : tmvp<Engine, 4>, k, stream, kWarpPerRow);
}

__global__ void __launch_bounds__(kBlock) affine(const Affine k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  const auto each = [&](uint32_t a, uint32_t b) {
    return ((a + k.scale * b + k.offset) & ((1 << k.bits) - 1)) >> k.drop;
  };
  warp.store(k.out[warp.row], map(each, warp.load(k.a[warp.row]), warp.load(k.b[warp.row])));
}

}  // namespace

void Tmvp::cuda(Stream stream) const {
  switch (method) {
    case TmvpMethod::kTensorSchoolbook:
      return launch_tmvp<TensorCores<kN>>(*this, stream);
    case TmvpMethod::kTensorTmvp:
      return launch_tmvp<TwoWay<TensorCores<kN / 2>>>(*this, stream);
    case TmvpMethod::kCoreTmvp:
      return launch_tmvp<TwoWay<Cores<kN / 2, 1>>>(*this, stream);
    case TmvpMethod::kDp2a:
      return launch_tmvp<Cores<kN, 2>>(*this, stream);
  }
}

void Affine::cuda(Stream stream) const { launch(affine, *this, stream, kWarpPerRow); }

}  // namespace torchpqc
