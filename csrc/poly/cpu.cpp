#include "poly/kernels.h"
#include "poly/simd.h"

namespace torchpqc {

template <>
void Ntt::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    const Poly f = load<Poly>(in[row]);
    store(out[row], canonical(inverse ? intt(f) : ntt(reduce(f))));
  }
}

template <>
void NttDot::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    Poly sum{};
    for (int j = 0; j < terms; ++j) {
      const Multiplier multiplier(load<Poly>(b[row] + j * kN));
      sum = canonical(sum + dot<1>(a[row] + j * kN, &multiplier));
    }
    store(out[row], sum);
  }
}

template <>
void PolyAdd::cpu<kIsa>(Range range) const {
  const auto add = [&](I16 x, I16 y) { return canonical(reduce(x) + splat(sign) * reduce(y)); };
  for (uint32_t row = range.begin; row < range.end; ++row) {
    store(out[row], map(add, load<Poly>(a[row]), load<Poly>(b[row])));
  }
}

}  // namespace torchpqc
