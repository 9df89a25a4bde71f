// What each wrapper of csrc/common/ptx.cuh means, in plain C++. It comes first on the include path.
#pragma once

#include <cstdint>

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

}  // namespace torchpqc::ptx
