#include "toeplitz/kernels.h"
#include "toeplitz/simd.h"

namespace torchpqc {

template <>
void Tmvp::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    for (int i = 0; i < height; ++i) {
      Poly sum{};
      for (int j = 0; j < terms; ++j) {
        const Poly s = signed_bits<kSmallBits>(load<Poly>(vector[row] + j * kN));
        add_product(sum, s, load<Poly>(matrix[row] + entry(i, j)));
      }
      store(out[row] + i * kN, affine(sum, 0, sum, 0, bits, 0));
    }
  }
}

template <>
void Affine::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    store(out[row], affine(load<Poly>(a[row]), scale, load<Poly>(b[row]), offset, bits, drop));
  }
}

}  // namespace torchpqc
