#include "encode/simd.h"

namespace torchpqc {

template <>
void Pack::cpu<kIsa>(Range range) const {
  with_constant<1, kMaxPackedBits>(bits, [&](auto d) {
    for (uint32_t row = range.begin; row < range.end; ++row) {
      pack<d.value>(out[row], load<Poly>(in[row]));
    }
  });
}

template <>
void Unpack::cpu<kIsa>(Range range) const {
  with_constant<1, kMaxPackedBits>(bits, [&](auto d) {
    for (uint32_t row = range.begin; row < range.end; ++row) {
      store(out[row], unpack<d.value>(in[row]));
    }
  });
}

template <>
void Compress::cpu<kIsa>(Range range) const {
  with_constant<1, kMaxCompressedBits>(bits, [&]<int D>(Index<D>) {
    const auto low_bits = [](I16 x) { return I16(U16(x) & kLowBits<D>); };
    for (uint32_t row = range.begin; row < range.end; ++row) {
      const Poly f = load<Poly>(in[row]);
      store(out[row], inverse ? decompress<D>(map(low_bits, f)) : map(low_bits, compress<D>(f)));
    }
  });
}

template <>
void IsReduced::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    I16 room{};  // Turns negative in a lane that has seen q or more.
    for (int j = 0; j < polys; ++j) {
      for (const I16 x : unpack<12>(in[row] + j * packed_bytes(12)).v) room |= kQ - 1 - x;
    }
    uint16_t all = 0;
    for (int i = 0; i < kWidth; ++i) all |= room[i];
    *out[row] = 1 - (all >> 15);
  }
}

}  // namespace torchpqc
