// What each wrapper of csrc/common/ptx.cuh means, in plain C++. It comes first on the include path.
#pragma once

#include <cuda_runtime.h>

namespace torchpqc::ptx {

template <int TruthTable>
inline uint32_t lop3(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t result = 0;
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    if (TruthTable >> i & 1) result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
  }
  return result;
}

inline void mma_s8_u8(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1,
                      emulator::Site site = emulator::Site::current()) {
  const auto* lanes = emulator::meet_warp(~0u, {a[0], a[1], a[2], a[3], b0, b1}, site);
  const int g = threadIdx.x % 32 / 4, q = threadIdx.x % 4;
  for (int i = 0; i < 4; ++i) {
    for (int k = 0; k < 8; ++k) {  // Words along a row of a and a column of b.
      const uint32_t x = lanes[4 * g + k % 4][k / 4 * 2 + i / 2];
      const uint32_t y = lanes[4 * (2 * q + i % 2) + k % 4][4 + k / 4];
      for (int bit = 0; bit < 32; bit += 8) c[i] += int8_t(x >> bit) * uint8_t(y >> bit);
    }
  }
}

}  // namespace torchpqc::ptx
